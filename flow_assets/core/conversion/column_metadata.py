"""Carries what Spark's types cannot hold, such as descriptions and text lengths, in the metadata of columns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from flow_assets.core.conversion.conformer import Conformer
from flow_assets.core.schemas.spark_json import noted, notes_of
from flow_assets.engines.spark import T, sql
from flow_assets.engines.spark.types import column, field_type_of, spark_type
from loader.field_types import Column, FieldType

_TEXT = "flow_assets.text"


def declaring(value: sql.Column, declared: Column) -> sql.Column:
    """Alias a value with the column's name and metadata. Spark keeps the metadata until the value is changed."""
    return value.alias(declared.name, metadata=_metadata(declared))


def replaced(frame: sql.DataFrame, values: dict[str, sql.Column]) -> sql.DataFrame:
    """Put each aliased value in place of the column of its name, or else at the end."""
    if not values:
        return frame
    if len(present := {name.lower(): column(name) for name in frame.columns}) < len(frame.columns):
        return frame.withColumns(values)
    # Through Spark Connect, `withColumns` drops the metadata of its values.
    return frame.select(*(present | {name.lower(): value for name, value in values.items()}).values())


def declared_columns_of(schema: T.StructType) -> list[Column]:
    return [noted(f.name, _recovered(f.dataType, f.metadata), f.nullable, f.metadata) for f in schema.fields]


def declared_frame(spark: sql.SparkSession, columns: Iterable[Column]) -> sql.DataFrame:
    """Return an empty frame whose columns carry all that was declared, nullability included."""
    # With the limit, Spark never runs the Python side of the frame.
    return spark.createDataFrame([], _struct(columns)).limit(0)


def enforce(frame: sql.DataFrame, wanted: Sequence[Column], conformer: Conformer | None = None) -> sql.DataFrame:
    """Fits the rows to the columns. A column without a description keeps the one that it came with."""
    descriptions = {c.name.lower(): c.description for c in declared_columns_of(frame.schema)}
    fitted = (conformer or Conformer()).conform(frame, wanted)
    values = []
    for have, want in zip(declared_columns_of(fitted.schema), wanted, strict=True):
        value = column(have.name)
        if want.type.members and have.type.ddl() == want.type.ddl():
            # Changes no value, but gives the members their metadata.
            value = value.cast(declared_type(want.type.made_nullable()))
        description = want.description or descriptions.get(want.name.lower())
        values.append(declaring(value, replace(want, description=description)))
    return fitted.select(*values)


def without_lengths(frame: sql.DataFrame) -> sql.DataFrame:
    """Declares all text as plain strings."""
    return redeclared(frame, _unbounded)


def redeclared(frame: sql.DataFrame, change: Callable[[Column], Column]) -> sql.DataFrame:
    """Change the columns' metadata, and no value. A name that two columns share is left alone."""
    names = [name.lower() for name in frame.columns]
    changed = {}
    for old in declared_columns_of(frame.schema):
        if (new := change(old)) != old and names.count(old.name.lower()) == 1:
            value = column(old.name).cast(declared_type(new.type)) if new.type.members else column(old.name)
            changed[old.name] = declaring(value, new)
    return replaced(frame, changed)


def _unbounded(declared: Column) -> Column:
    members = tuple(map(_unbounded, declared.type.members))
    plain = FieldType("string") if declared.type.is_text else replace(declared.type, members=members)
    return replace(declared, type=plain)


def _metadata(declared: Column) -> dict[str, Any]:
    # Plain text says so too, or it would inherit the length of its source.
    return notes_of(declared) | ({_TEXT: str(declared.type)} if declared.type.is_text else {})


def _struct(columns: Iterable[Column]) -> T.StructType:
    return T.StructType([T.StructField(c.name, declared_type(c.type), c.nullable, _metadata(c)) for c in columns])


def declared_type(field_type: FieldType) -> T.DataType:
    """Return Spark's type, with the nullability and the metadata of its members."""
    match field_type.name, field_type.members:
        case "struct", members:
            return _struct(members)
        case "array", [element]:
            return T.ArrayType(declared_type(element.type), element.nullable)
        case "map", [key, value]:
            return T.MapType(declared_type(key.type), declared_type(value.type), value.nullable)
    return spark_type(field_type)


def _recovered(data_type: T.DataType, metadata: dict[str, Any]) -> FieldType:
    match data_type:
        case T.StructType():
            return FieldType("struct", members=tuple(declared_columns_of(data_type)))
        case T.ArrayType():
            return FieldType.array(_recovered(data_type.elementType, {}), data_type.containsNull)
        case T.MapType():
            key, value = _recovered(data_type.keyType, {}), _recovered(data_type.valueType, {})
            return FieldType.map(key, value, data_type.valueContainsNull)
        case T.StringType() if _TEXT in metadata:
            return FieldType.parse(metadata[_TEXT])
    return field_type_of(data_type)
