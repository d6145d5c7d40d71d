"""Fits the keys and values of a JSON record to a schema, where Spark would miss or misread them."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from flow_assets.core.parsing.json_keys import MergedColumn
from flow_assets.core.parsing.limits import BadDocument
from flow_assets.core.parsing.value_parser import ValueParser
from loader.field_types import INTEGER_BITS, Column, FieldType

_SECONDS = re.compile(r"0|-?\d{7,11}")
quoted = json.JSONEncoder(ensure_ascii=False).encode


class _Number(str):
    """A JSON number, kept as text so that it loses no digits."""


_parse = json.JSONDecoder(parse_int=_Number, parse_float=_Number, parse_constant=_Number).decode


def as_literal(value: str | None, wanted: FieldType) -> str:
    """Write a value that a `ValueParser` has read as JSON."""
    if value is None:
        return "null"
    is_bare = wanted.name in ("boolean", *INTEGER_BITS) or (wanted.name in ("float", "double") and value[-1].isdigit())
    return value if is_bare else quoted(value)


@dataclass(frozen=True)
class JsonRules:
    columns: Sequence[Column]
    value_parser: ValueParser
    notes: set[str]

    def as_json(self, record: str) -> str:
        return self._struct(_parse(record), self.columns, "")

    def _struct(self, record: dict[str, object], columns: Sequence[Column], path: str) -> str:
        pairs, names = [], {column.name for column in columns}
        for column in columns:
            keys = _keys_of(column, record, names)
            self.notes.update(["keys in another case, or padded"] if set(keys) - names else [])
            if len(keys) > 1:
                self.value_parser.problems.append(f"'{keys[0]}' and '{keys[1]}' may both be '{path}{column.name}'")
            elif keys:
                pairs.append(f"{quoted(column.name)}:{self._value(record[keys[0]], column.type, path + column.name)}")
        return "{" + ",".join(pairs) + "}"

    def _value(self, value: object, wanted: FieldType, path: str) -> str:
        if isinstance(value, dict) and wanted.name == "struct":
            return self._struct(value, wanted.members, f"{path}.")
        if isinstance(value, dict) and wanted.name == "map":
            pairs = (f"{quoted(key)}:{self._value(each, wanted.members[1].type, path)}" for key, each in value.items())
            return "{" + ",".join(pairs) + "}"
        if isinstance(value, list) and wanted.name == "array":
            return "[" + ",".join(self._value(each, wanted.members[0].type, path) for each in value) + "]"
        if isinstance(value, _Number) or (isinstance(value, str) and wanted.name == "timestamp_ntz"):
            self.value_parser.check_rounding(value, wanted, path)
        if not isinstance(value, str) or not self.value_parser.reads(wanted):
            return _written(value)
        if isinstance(value, _Number):
            is_exact = wanted.name == "timestamp" and _SECONDS.fullmatch(value)
            if is_exact or wanted.name in ("float", "double", "decimal"):
                return value
            # A point in a number of JSON's own groups no thousands.
            value = re.sub(r"\.0+$", "", value)
            if not value.removeprefix("-").isdigit():
                self.value_parser.problems.append(f"'{path}' is {value}, which is no {wanted.name}")
                return "null"
        elif wanted.name in (*INTEGER_BITS, "float", "double", "boolean") and value.strip():
            self.notes.add("numbers or truth values in quotes")
        return as_literal(self.value_parser.read(value, wanted, path), wanted)


def with_declared_keys(record: str, columns: Sequence[Column]) -> str:
    """Changes nothing but the keys that differ from a column's in case or padding."""

    def renamed(value: object, wanted: FieldType) -> object:
        if isinstance(value, list) and wanted.name == "array":
            return [renamed(each, wanted.members[0].type) for each in value]
        if not isinstance(value, dict) or wanted.name not in ("struct", "map"):
            return value
        if wanted.name == "map":
            return {key: renamed(each, wanted.members[1].type) for key, each in value.items()}
        pairs, names = {}, {member.name for member in wanted.members}
        for member in wanted.members:
            if len(keys := _keys_of(member, value, names)) > 1:
                raise BadDocument(f"'{keys[0]}' and '{keys[1]}' may both be '{member.name}'")
            if keys:
                pairs[member.name] = renamed(value[keys[0]], member.type)
        return pairs

    return _written(renamed(_parse(record), FieldType("struct", members=tuple(columns))))


def _keys_of(column: Column, record: dict[str, object], names: set[str]) -> list[str]:
    """Return the record's keys that may stand for the column."""
    if column.name in record and not isinstance(column, MergedColumn):
        return [column.name]
    keys = [k for k in record if (k == column.name or k not in names) and k.strip().lower() == column.name.lower()]
    return [key for key in keys if record[key] is not None] or keys[:1]


def _written(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{quoted(key)}:{_written(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_written, value)) + "]"
    return value if isinstance(value, _Number) else quoted(value)
