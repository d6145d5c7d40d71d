"""Writes columns in the notations that the schema kinds `avro` and `spark` read."""

import json
import re
from collections.abc import Iterable
from typing import Any

from flow_assets.core.schemas.spark_json import struct_to_json
from loader.errors import ProjectError, suggest
from loader.field_types import Column, FieldType

FORMATS = ("avro", "spark")
_AVRO: dict[str, Any] = {
    "void": "null", "boolean": "boolean", "tinyint": "int", "smallint": "int", "int": "int", "bigint": "long",
    "float": "float", "double": "double", "string": "string", "varchar": "string", "char": "string", "binary": "bytes",
    "date": {"type": "int", "logicalType": "date"},
    "timestamp": {"type": "long", "logicalType": "timestamp-millis"},
    "timestamp_ntz": {"type": "long", "logicalType": "local-timestamp-millis"},
}  # fmt: skip
_HINT = "The format 'spark' can hold it."


def export_schema(columns: Iterable[Column], format: str) -> str:
    """Return the text of a schema file. Avro has no short integers and no text lengths."""
    if (wanted := format.strip().lower()) not in FORMATS:
        raise ProjectError(f"'{format}' is not a schema format", hint=suggest(format, FORMATS))
    data = _record(columns, ["topLevelRecord"]) if wanted == "avro" else struct_to_json(columns)
    return json.dumps(data, indent=2, ensure_ascii=False) + "\n"


def _record(columns: Iterable[Column], path: list[str]) -> dict[str, Any]:
    fields = []
    for column in columns:
        if not re.fullmatch(r"(?!\d)\w+", column.name):
            raise ProjectError(f"Avro does not allow the column name '{column.name}'", hint=_HINT)
        doc = {"doc": column.description} if column.description else {}
        fields.append({"name": column.name, "type": _member(column, [*path, column.name]), **doc})
    # The path as the namespace keeps apart two structs of one name.
    namespace = {"namespace": ".".join(path[:-1])} if path[1:] else {}
    return {"type": "record", "name": path[-1], **namespace, "fields": fields}


def _member(column: Column, path: list[str]) -> Any:
    avro = _type(column.type, path)
    return [avro, "null"] if column.nullable and avro != "null" else avro


def _type(field_type: FieldType, path: list[str]) -> Any:
    match field_type.name, field_type.members:
        case "struct", members:
            return _record(members, path)
        case "array", [element]:
            return {"type": "array", "items": _member(element, path)}
        case "map", [key, value] if key.type.is_text:
            return {"type": "map", "values": _member(value, path)}
        case "decimal", _:
            precision, scale = field_type.sizes
            return {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale}
        case name, _ if name in _AVRO:
            return _AVRO[name]
    raise ProjectError(f"Avro has no type for the column '{'.'.join(path[1:])}', which is {field_type}", hint=_HINT)
