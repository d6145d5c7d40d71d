"""Converts between our column types, BigQuery's and Arrow's."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
from google.cloud.bigquery import SchemaField

from flow_assets.common.errors import BuildError
from loader.field_types import INTEGER_BITS, STRING, Column, FieldType

_STORED_AS = {
    **dict.fromkeys(INTEGER_BITS, "INTEGER"), "float": "FLOAT", "double": "FLOAT", "boolean": "BOOLEAN",
    "varchar": "STRING", "char": "STRING", "string": "STRING", "binary": "BYTES", "date": "DATE",
    "timestamp": "TIMESTAMP", "timestamp_ntz": "DATETIME",
}  # fmt: skip
# The last of each is the widest.
_READ_AS = {stored: name for name, stored in _STORED_AS.items()}
_SYNONYMS = {"INT64": "INTEGER", "FLOAT64": "FLOAT", "BOOL": "BOOLEAN", "STRUCT": "RECORD"}
_DECIMALS = {"NUMERIC": (38, 9), "BIGNUMERIC": (76, 38)}
_ARROW = {
    "tinyint": pa.int8(), "smallint": pa.int16(), "int": pa.int32(), "bigint": pa.int64(), "float": pa.float32(),
    "double": pa.float64(), "boolean": pa.bool_(), "binary": pa.binary(), "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"), "timestamp_ntz": pa.timestamp("us"),
}  # fmt: skip
_SPARKS_DIGITS, _LONGEST_DESCRIPTION = 38, 1024


def kind_of(field: SchemaField) -> str:
    return _SYNONYMS.get(field.field_type, field.field_type)


def by_name(fields: Iterable[Any]) -> dict[str, Any]:
    """Index fields by their lower-case name, since BigQuery ignores case."""
    return {field.name.lower(): field for field in fields}


def field_of(column: Column, above: str = "") -> SchemaField:
    """Make a column's field. It is never REQUIRED: NULLs are left to our checks, which `--lenient` may waive."""
    path, repeats = above + column.name, column.type.name in ("array", "map")
    found = column.type.members[0].type if column.type.name == "array" else column.type
    given: dict[str, Any] = {"mode": "REPEATED" if repeats else "NULLABLE"}
    if column.description:
        given["description"] = column.description[:_LONGEST_DESCRIPTION]
    if column.type.name == "array" and found.name in ("array", "map"):
        raise BuildError(f"the column '{path}' is an array of {found.name}s", hint="BigQuery needs a struct between.")
    if found.name in ("struct", "map"):
        return SchemaField(column.name, "RECORD", fields=[field_of(m, f"{path}.") for m in found.members], **given)
    if found.name == "decimal":
        precision, scale = found.sizes
        kind = "NUMERIC" if _has_room(_DECIMALS["NUMERIC"], (precision, scale)) else "BIGNUMERIC"
        return SchemaField(column.name, kind, precision=precision, scale=scale, **given)
    if found.name not in _STORED_AS:
        raise BuildError(f"the column '{path}' has the type {found}, which BigQuery lacks", hint="Cast it.")
    return SchemaField(column.name, _STORED_AS[found.name], **given)


def _digits(field: SchemaField) -> tuple[int, int]:
    return (field.precision, field.scale or 0) if field.precision else _DECIMALS[kind_of(field)]


def _has_room(outer: tuple[int, int], inner: tuple[int, int]) -> bool:
    return inner[1] <= outer[1] and inner[0] - inner[1] <= outer[0] - outer[1]


def _spelled(field: SchemaField) -> str:
    name = kind_of(field) + (str(_digits(field)) if kind_of(field) in _DECIMALS else "")
    return f"REPEATED {name}" if field.mode == "REPEATED" else name


def widened(live: Sequence[SchemaField], wanted: Sequence[SchemaField], above: str = "") -> list[SchemaField]:
    """The table's fields, and after them the wanted ones that it lacks. Raises where one cannot take the values."""
    fields, left = [], by_name(wanted)
    for field in live:
        if (new := left.pop(field.name.lower(), None)) is not None:
            if not _takes(field, new):
                raise BuildError(
                    f"the column '{above}{field.name}' is {_spelled(field)} in BigQuery, and {_spelled(new)} here",
                    hint="Give it a type that fits in the relation's schema, or alter the table.",
                )
            if field.fields:
                members = widened(field.fields, new.fields, f"{above}{field.name}.")
                field = SchemaField.from_api_repr(field.to_api_repr() | {"fields": [m.to_api_repr() for m in members]})
        fields.append(field)
    return [*fields, *left.values()]


def _takes(field: SchemaField, new: SchemaField) -> bool:
    if (field.mode == "REPEATED") != (new.mode == "REPEATED"):
        return False
    if kind_of(field) in _DECIMALS and kind_of(new) in _DECIMALS:
        # BigQuery would round in silence.
        return _has_room(_digits(field), _digits(new))
    return kind_of(field) == kind_of(new)


def column_of(field: SchemaField, declared: Column | None = None) -> Column:
    """Make a column of the field's real type. The declared type only tells a map from an array of structs."""
    hint = declared.type if declared else None
    if field.mode != "REPEATED":
        return Column(field.name, _single(field, hint))
    if hint and hint.name == "map" and [member.name for member in field.fields] == ["key", "value"]:
        key, value = (column_of(*pair).type for pair in zip(field.fields, hint.members, strict=True))
        return Column(field.name, FieldType.map(key, value))
    element = hint.members[0].type if hint and hint.name == "array" else None
    return Column(field.name, FieldType.array(_single(field, element)))


def _single(field: SchemaField, hint: FieldType | None) -> FieldType:
    kind = kind_of(field)
    if kind == "RECORD":
        declared = by_name(hint.members if hint and hint.name == "struct" else ())
        return FieldType("struct", members=tuple(column_of(m, declared.get(m.name.lower())) for m in field.fields))
    if kind in _DECIMALS:
        return FieldType("decimal", _digits(field)) if _digits(field)[0] <= _SPARKS_DIGITS else STRING
    return FieldType(_READ_AS.get(kind, "string"))


def parsed_as(field: SchemaField, column: Column) -> SchemaField:
    """Makes the client leave as text what Spark has no type for, such as JSON or TIME."""
    found = column.type.members[0].type if column.type.name == "array" else column.type
    members = [parsed_as(*pair) for pair in zip(field.fields, found.members, strict=True)]
    return SchemaField(field.name, "STRING" if found.is_text else field.field_type, field.mode, fields=members)


def arrow_schema(columns: Iterable[Column]) -> pa.Schema:
    return pa.schema([(column.name, _arrow(column.type)) for column in columns])


def _arrow(found: FieldType) -> pa.DataType:
    match found.name:
        case "struct":
            return pa.struct(arrow_schema(found.members))
        case "array":
            return pa.list_(_arrow(found.members[0].type))
        case "map":
            return pa.map_(*(_arrow(member.type) for member in found.members))
        case "decimal":
            return pa.decimal128(*found.sizes)
    return pa.string() if found.is_text else _ARROW[found.name]


def as_loaded(column: Column) -> Column:
    """Return the column with each map as an array of `key` and `value`."""
    found = replace(column.type, members=tuple(map(as_loaded, column.type.members)))
    return replace(column, type=FieldType.array(replace(found, name="struct")) if found.name == "map" else found)
