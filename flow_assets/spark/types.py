"""Between our column types and Spark's."""

from __future__ import annotations

from collections.abc import Iterable

from flow_assets.spark import F, T, sql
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
    return T.DataType.fromDDL(field_type.name)


def spark_schema(columns: Iterable[Column]) -> T.StructType:
    return T.StructType([T.StructField(column.name, spark_type(column.type)) for column in columns])


def field_type_of(data_type: T.DataType) -> FieldType:
    match data_type:
        case T.StructType():
            return FieldType("struct", members=tuple(columns_of(data_type)))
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


def column(*path: str) -> sql.Column:
    """A column by its exact name, whatever characters that holds."""
    return F.col(".".join(map(quote, path)))


def empty_frame(spark: sql.SparkSession, columns: Iterable[Column]) -> sql.DataFrame:
    # createDataFrame would start Python workers.
    return spark.range(0).select(*(F.lit(None).cast(spark_type(c.type)).alias(c.name) for c in columns))
