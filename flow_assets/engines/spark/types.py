"""Converts between our column types and Spark's."""

from __future__ import annotations

from collections.abc import Iterable
from weakref import WeakKeyDictionary

from flow_assets.engines.spark import F, T, sql, uses_connect
from flow_assets.engines.spark.conditions import any_of
from loader.errors import ProjectError
from loader.field_types import Column, FieldType
from loader.sql import quote

_CLASSES = {
    "string": "StringType", "varchar": "StringType", "char": "StringType", "tinyint": "ByteType",
    "smallint": "ShortType", "int": "IntegerType", "bigint": "LongType", "float": "FloatType",
    "double": "DoubleType", "boolean": "BooleanType", "binary": "BinaryType", "date": "DateType",
    "timestamp": "TimestampType", "timestamp_ntz": "TimestampNTZType", "void": "NullType",
    "interval": "CalendarIntervalType", "variant": "VariantType",
}  # fmt: skip
_TYPES: WeakKeyDictionary[sql.DataFrame, dict[str, list[T.StructField]]] = WeakKeyDictionary()


def spark_type(field_type: FieldType) -> T.DataType:
    """Nullable at every depth: nullability is a check here, and a cast to a stricter type would fail."""
    members = [spark_type(member.type) for member in field_type.members]
    match field_type.name:
        case "struct":
            return spark_schema(field_type.members)
        case "array":
            return T.ArrayType(members[0])
        case "map":
            return T.MapType(members[0], members[1])
        case "decimal":
            return T.DecimalType(*field_type.sizes)
        case "duration":
            raise ProjectError("a column cannot have the type duration")
        case name if name in _CLASSES:
            plain: T.DataType = getattr(T, _CLASSES[name])()
            return plain
    if uses_connect():
        # PySpark would ask the process's Spark, which may not exist.
        from flow_assets.engines.sail.parsing.queries import parse_type

        return parse_type(field_type.name)
    return T.DataType.fromDDL(field_type.name)


def spark_schema(columns: Iterable[Column]) -> T.StructType:
    return T.StructType([T.StructField(column.name, spark_type(column.type)) for column in columns])


def field_type_of(data_type: T.DataType) -> FieldType:
    match data_type:
        case T.StructType():
            return FieldType.struct(columns_of(data_type))
        case T.ArrayType():
            return FieldType.array(field_type_of(data_type.elementType), data_type.containsNull)
        case T.MapType():
            key, value = field_type_of(data_type.keyType), field_type_of(data_type.valueType)
            return FieldType.map(key, value, data_type.valueContainsNull)
        case T.DecimalType():
            return FieldType("decimal", (data_type.precision, data_type.scale))
        case T.VarcharType() | T.CharType():
            return FieldType.parse(data_type.simpleString())
    return FieldType(data_type.simpleString())


def columns_of(schema: T.StructType) -> list[Column]:
    return [Column(f.name, field_type_of(f.dataType), f.nullable, f.metadata.get("comment")) for f in schema.fields]


def fields_named(frame: sql.DataFrame, name: str) -> list[T.StructField]:
    """Return the columns of that name in any case. They are cached, since Spark Connect copies the schema each time."""
    if frame not in _TYPES:
        by_name: dict[str, list[T.StructField]] = {}
        for field in frame.schema.fields:
            by_name.setdefault(field.name.lower(), []).append(field)
        _TYPES[frame] = by_name
    return _TYPES[frame].get(name.lower(), [])


def column(*path: str) -> sql.Column:
    """A column by its exact name, whatever characters that holds."""
    return F.col(".".join(map(quote, path)))


def path_in(frame: sql.DataFrame, name: str) -> tuple[str, ...]:
    """A name from YAML is a column if there is one so named, and else a path through structs."""
    return (name,) if name.lower() in map(str.lower, frame.columns) else tuple(name.split("."))


def named_column(frame: sql.DataFrame, name: str) -> sql.Column:
    return column(*path_in(frame, name))


def required_members(field_type: FieldType) -> list[str]:
    """The paths of the members, at any depth, that may not be NULL. A map's keys never are."""
    members = field_type.members[1:] if field_type.name == "map" else field_type.members
    return [m.name for m in members if not m.nullable] + [
        f"{m.name}.{path}" for m in members for path in required_members(m.type)
    ]


def required_columns(columns: Iterable[Column]) -> list[str]:
    return required_members(FieldType.struct(columns))


def required_nulls(value: sql.Column, field_type: FieldType) -> sql.Column:
    """Whether a member, at any depth, is NULL where its type forbids that. A NULL parent has no members."""

    def offends(member: Column, inner: sql.Column) -> sql.Column:
        below = required_nulls(inner, member.type)
        return below if member.nullable else inner.isNull() | below

    if not required_members(field_type):
        return F.lit(False)
    if field_type.name == "struct":
        return value.isNotNull() & any_of(offends(m, value.getField(m.name)) for m in field_type.members)
    elements = F.map_values(value) if field_type.name == "map" else value
    return F.exists(elements, lambda element: offends(field_type.members[-1], element))


def empty_frame(spark: sql.SparkSession, columns: Iterable[Column]) -> sql.DataFrame:
    # createDataFrame would start Python workers.
    return spark.range(0).select(*(F.lit(None).cast(spark_type(c.type)).alias(c.name) for c in columns))
