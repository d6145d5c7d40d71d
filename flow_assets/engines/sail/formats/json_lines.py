"""Has Arrow parse plain lines of JSON, many times faster than Python. Where Arrow declines, Python decides."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import json
from pyspark.sql import types as T

from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.formats.arrow_types import arrow_type
from flow_assets.engines.sail.formats.blocks import as_cell, matches
from flow_assets.engines.sail.formats.cells import converted
from flow_assets.engines.sail.formats.json_values import KEEPS_SPELLING

_HEX = "[0-9a-fA-F]"
_CHARACTER = rf"[0-9a-cefA-CEF]{_HEX}{{3}}|[dD][0-7]{_HEX}{{2}}|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}"
_STRING = rf'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u(?:{_CHARACTER}))*"'
_NUMBER = r"(?:0|-?[1-9][0-9]{0,39}|-?(?:0|[1-9][0-9]{0,39})\.[0-9]{1,40})(?:[eE][-+]?[0-9]{1,2})?"
_WORD = rf"(?:{_NUMBER}|true|false|null)[ \t]*"
_LINES = rf"\A(?:\{{(?:{_STRING}|[ \t:,\[\]{{}}]|{_WORD}[,\]}}])*(?:{_WORD})?\}}[ \t]*\r?\n)*\z"
"""Arrow checks how the tokens are arranged, but takes some tokens that Spark refuses or reads differently."""


def plain_columns(block: bytes, fields: T.StructType, options: Mapping[str, str]) -> list[Any] | None:
    """Return the columns, or None unless each line is one object whose values all fit."""
    leaves = list(_leaves(fields, ""))
    if not matches(data := as_cell(block), _LINES) or any(isinstance(kind, T.MapType) for _, kind in leaves):
        return None
    # Arrow gives a number's digits only if they are in quotes.
    exact = {name for name, kind in leaves if isinstance(kind, T.DecimalType)}
    texts = {name for name, kind in leaves if kind == t.STRING and KEEPS_SPELLING in options}
    others = {name for name, kind in leaves if kind != t.STRING and not isinstance(kind, T.DecimalType)}
    first = block[: block.find(b"\n")]
    likely = {name for name in texts if re.search(rb'"%b"[ \t]*:[ \t]*[-0-9]' % re.escape(name.encode()), first)}
    for quoted in dict.fromkeys(frozenset((exact | names) - others) for names in (likely, texts)):
        try:
            table = _table(_with_quotes(data, quoted), _as_stored(fields), "ignore")
            columns = [_converted(table[each.name].combine_chunks(), each.dataType, options) for each in fields]
        except pa.ArrowInvalid:
            continue
        return columns if len(table) == block.count(b"\n") else None
    return None


def has_only(block: bytes, fields: T.StructType) -> bool:
    """Whether each line is one object, with no other keys and no other sorts of value than the fields have."""
    try:
        is_plain = matches(data := as_cell(block), _LINES)
        return is_plain and len(_table(data, _as_stored(fields), "error")) == block.count(b"\n")
    except pa.ArrowInvalid:
        return False


def _table(data: Any, stored: Any, other_keys: str) -> Any:
    buffer = data[0].as_buffer()
    return json.read_json(
        pa.BufferReader(buffer),
        json.ReadOptions(use_threads=False, block_size=buffer.size + 1),
        json.ParseOptions(explicit_schema=pa.schema(stored), unexpected_field_behavior=other_keys),
    )


def _leaves(kind: T.DataType, name: str) -> Iterator[tuple[str, T.DataType]]:
    """Yield each type that is no struct or array, with its key. An element of an array has none."""
    if isinstance(kind, T.StructType):
        for member in kind:
            yield from _leaves(member.dataType, member.name)
    elif isinstance(kind, T.ArrayType):
        yield from _leaves(kind.elementType, "")
    else:
        yield name, kind


def _with_quotes(data: Any, names: frozenset[str]) -> Any:
    keys = "|".join(re.escape(name) for name in sorted(names) if re.fullmatch(r"[\w .-]+", name, re.ASCII))
    if not keys:
        return data
    return pc.replace_substring_regex(data, rf'([{{,][ \t]*"(?:{keys})"[ \t]*:[ \t]*)([-0-9][-+.0-9eE]*)', r'\1"\2"')


def _is_text_first(kind: T.DataType) -> bool:
    return kind in t.MOMENTS or isinstance(kind, T.DecimalType | T.BinaryType)


def _as_stored(kind: T.DataType) -> Any:
    if isinstance(kind, T.StructType):
        return pa.struct([(each.name, _as_stored(each.dataType)) for each in kind])
    if isinstance(kind, T.ArrayType):
        return pa.list_(_as_stored(kind.elementType))
    return pa.null() if kind == t.VOID else pa.string() if _is_text_first(kind) else arrow_type(kind)


def _converted(values: Any, kind: T.DataType, options: Mapping[str, str]) -> Any:
    if not any(map(_is_text_first, t.leaves(kind))):
        return values
    if isinstance(kind, T.StructType):
        members = [_converted(values.field(each.name), each.dataType, options) for each in kind]
        return pa.StructArray.from_arrays(members, kind.names, mask=values.is_null())
    if isinstance(kind, T.ArrayType):
        elements = _converted(values.values, kind.elementType, options)
        return pa.ListArray.from_arrays(values.offsets, elements, mask=values.is_null())
    if (found := converted(values, kind, options)).null_count > values.null_count:
        raise pa.ArrowInvalid
    return found
