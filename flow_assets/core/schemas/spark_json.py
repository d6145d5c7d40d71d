"""Spark's JSON form of a type, read and written without Spark."""

from collections.abc import Iterable
from typing import Any

from loader.errors import ProjectError
from loader.field_types import Column, FieldType

_SPELLINGS = {"tinyint": "byte", "smallint": "short", "int": "integer", "bigint": "long"}
_ONLY_IN_SPARK = ("timestamp_ntz", "variant", "interval ", "time(")
_NOTES = {
    "comment": "description", "default": "default", "size": "size", "format": "format",
    "charset": "charset", "collation": "collation",
}  # fmt: skip
_BOUNDED_TEXT = "__CHAR_VARCHAR_TYPE_STRING"


def notes_of(column: Column) -> dict[str, Any]:
    """Return a column's description, default and the like as Spark metadata."""
    return {key: value for key, name in _NOTES.items() if (value := getattr(column, name)) is not None}


def noted(name: str, field_type: FieldType, nullable: bool, metadata: dict[str, Any]) -> Column:
    notes = {note: metadata[key] for key, note in _NOTES.items() if metadata.get(key) is not None}
    return Column(name, field_type, nullable, **{k: v if k == "size" else str(v) for k, v in notes.items()})  # type: ignore[arg-type]


def struct_to_json(columns: Iterable[Column]) -> dict[str, Any]:
    fields = [
        {"name": c.name, "type": to_json(c.type), "nullable": c.nullable, "metadata": notes_of(c)} for c in columns
    ]
    return {"type": "struct", "fields": fields}


def to_json(field_type: FieldType) -> Any:
    match field_type.name, field_type.members:
        case "struct", members:
            return struct_to_json(members)
        case "array", [element]:
            return {"type": "array", "elementType": to_json(element.type), "containsNull": element.nullable}
        case "map", [key, value]:
            sides = {"keyType": to_json(key.type), "valueType": to_json(value.type)}
            return {"type": "map", **sides, "valueContainsNull": value.nullable}
    return _SPELLINGS.get(field_type.name, str(field_type))


def from_json(data: Any) -> FieldType:
    """Raises ValueError, KeyError or TypeError for data that is no type."""
    if isinstance(data, str):
        try:
            return FieldType(data) if data.startswith(_ONLY_IN_SPARK) else FieldType.parse(data)
        except ProjectError:
            raise ValueError(f"'{data}' is not a type") from None
    match data["type"]:
        case "struct":
            return FieldType.struct(map(_column, data["fields"]))
        case "array":
            return FieldType.array(from_json(data["elementType"]), _flag(data, "containsNull"))
        case "map":
            key, value = from_json(data["keyType"]), from_json(data["valueType"])
            return FieldType.map(key, value, _flag(data, "valueContainsNull"))
    raise ValueError(f"'{data['type']}' is not struct, array or map")


def _column(field: Any) -> Column:
    if not isinstance(field["name"], str):
        raise ValueError(f"the field name {field['name']} is not text")
    metadata = field.get("metadata") or {}
    written = metadata.get(_BOUNDED_TEXT, "string") if field["type"] == "string" else field["type"]
    return noted(field["name"], from_json(written), _flag(field, "nullable"), metadata)


def _flag(data: dict[str, Any], key: str) -> bool:
    if not isinstance(flag := data.get(key, True), bool):
        raise ValueError(f"'{key}' is {flag!r}, not true or false")
    return flag
