"""Parses strict JSON into a schema as Spark does. Anything that is in doubt goes to Spark."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, chain
from typing import IO, Any

import pyarrow as pa
from pyarrow import compute as pc
from pyspark.sql import types as T

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.formats.arrow_types import arrow_type
from flow_assets.engines.sail.formats.cells import converted
from flow_assets.engines.sail.formats.records import BLOCK, Records, scan_records, spans_lines
from flow_assets.engines.sail.formats.scans import File, Scratch, compression_suffix
from flow_assets.engines.sail.planning.plan import Plan

MOST_BYTES = 128 * 1024**2
"""With more JSON than this, Spark's parser makes up for the time that Spark takes to start."""
_COMPRESSION = 8
_NOT_FINITE = {"NaN": "NaN", "+INF": "Inf", "+Infinity": "Inf", "Infinity": "Inf", "-INF": "-Inf", "-Infinity": "-Inf"}
_MISFIT = "?"
"""A text that fits no type but text."""


class Whole(str):
    """A number without a fraction or an exponent, as it was written."""


class Fraction(str):
    """Any other number, as it was written."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise NeedsSpark("JSON with a key twice in one object")
    return found


_decode = json.JSONDecoder(
    parse_int=Whole, parse_float=Fraction, parse_constant=Fraction, object_pairs_hook=_object
).decode


def loaded(texts: Sequence[str]) -> list[Any]:
    try:
        return list(map(_decode, texts))
    except (ValueError, RecursionError):
        raise NeedsSpark("text that is not strict JSON") from None


def read(files: Sequence[File], schema: T.StructType | None, options: Mapping[str, str], scratch: Scratch) -> Plan:
    size = sum(os.path.getsize(file.path) * (_COMPRESSION if compression_suffix(file.path) else 1) for file in files)
    if size > MOST_BYTES:
        raise NeedsSpark("so much JSON")
    return scan_records(_file_records, files, schema, options, scratch)


def file_texts(lines: IO[str], options: Mapping[str, str]) -> Iterator[list[str]]:
    """Yield the JSON texts of a file, in batches."""
    while texts := [lines.read()] if spans_lines(options) else lines.readlines(BLOCK):
        if texts == [""]:
            return
        if texts := [each for each in texts if each.strip(" \t\r\n")]:
            yield texts


def _file_records(lines: IO[str], fields: T.StructType, options: Mapping[str, str]) -> Iterator[Records]:
    for texts in file_texts(lines, options):
        values = loaded(texts)
        has_arrays = list in map(type, values)
        if has_arrays:
            values = [*chain.from_iterable(each if isinstance(each, list) else [each] for each in values)]
        records = _records(values, fields, options, lambda texts=texts: pa.array([e.rstrip("\r\n") for e in texts]))
        if records.misfits and (has_arrays or spans_lines(options)):
            raise NeedsSpark("a bad record in JSON that is not one object a line")
        yield records


def parse_texts(texts: Any, fields: T.StructType, options: Mapping[str, str]) -> Records:
    """Parse one object from each text."""
    return _records(loaded(texts.to_pylist()), fields, options, lambda: texts)


def _records(values: list[Any], fields: T.StructType, options: Mapping[str, str], texts: Any) -> Records:
    if set(map(type, values)) - {dict}:
        raise NeedsSpark("a JSON record that is no object")
    columns, misfits = [], {}
    for at, field in enumerate(fields):
        given = [each.get(field.name) for each in values]
        columns.append(column := _column(given, field.dataType, options))
        if column.null_count > given.count(None):
            misfits[at] = pc.and_(column.is_null(), pa.array([each is not None for each in given]))
    return Records(columns, misfits, texts)


def fitting(values: list[Any], kind: T.DataType, options: Mapping[str, str]) -> Any:
    """Convert nested values. Spark's rules for what is left of a record in which one does not fit are intricate."""
    column = _column(values, kind, options)
    if column.null_count > values.count(None):
        raise NeedsSpark("a nested JSON value that does not fit its type")
    return column


def _column(values: list[Any], kind: T.DataType, options: Mapping[str, str]) -> Any:
    """Convert the values, with NULL for those that do not fit."""
    sorts = set(map(type, values)) - {type(None)}
    if t.is_nested(kind):
        if sorts - {list if isinstance(kind, T.ArrayType) else dict}:
            raise NeedsSpark(f"a JSON value that is no {kind.typeName()}")
        return _nested(values, kind, options)
    if kind == t.STRING:
        is_plain = sorts <= {str}
        return pa.array(values if is_plain else [None if e is None else _as_text(e) for e in values], pa.string())
    if sorts & {list, dict} or kind == t.BINARY:
        raise NeedsSpark(f"a JSON value that is no {kind.typeName()}")
    if kind == t.BOOLEAN:
        return pa.array([each if isinstance(each, bool) else None for each in values], pa.bool_())
    usual = {str} if kind in t.MOMENTS else {Whole} if kind in t.INTEGERS else {Whole, Fraction}
    if kind == t.TIMESTAMP and Whole in sorts:
        seconds = converted(pa.array([e if type(e) is Whole else None for e in values], pa.string()), t.LONG, {})
        others = _column([None if type(each) is Whole else each for each in values], kind, options)
        if any(type(each) is Whole and len(each) > 11 for each in values):
            raise NeedsSpark("a timestamp that overflows")
        return pc.coalesce(pc.multiply(seconds, 10**6).cast(arrow_type(kind)), others)
    # Jackson has rules of its own for a zero with a sign, and for bytes above 127.
    if (kind in t.FLOATS and "-0" in values) or (kind == t.BYTE and _has_unsigned_byte(values)):
        raise NeedsSpark(f"an unusual JSON number for {kind.simpleString()}")
    if not sorts <= usual or "" in values:
        values = [e if e is None or (type(e) in usual and e) else _other(e, kind) for e in values]
    return converted(pa.array(values, pa.string()), kind, options)


def _has_unsigned_byte(values: list[Any]) -> bool:
    return any(type(each) is Whole and 127 < int(each) < 256 for each in values)


def _other(value: object, kind: T.DataType) -> str:
    """Return the text to convert for a value that is not of the usual sort for its type."""
    if type(value) is not str or not value:
        return _MISFIT
    return value if isinstance(kind, T.DecimalType) else _NOT_FINITE.get(value, _MISFIT) if kind in t.FLOATS else _MISFIT


def _nested(values: list[Any], kind: T.DataType, options: Mapping[str, str]) -> Any:
    mask = pa.array([each is None for each in values], pa.bool_())
    if isinstance(kind, T.StructType):
        members = [fitting([e.get(m.name) if e else None for e in values], m.dataType, options) for m in kind]
        return pa.StructArray.from_arrays(members, kind.names, mask=mask)
    present = [each for each in values if each]
    offsets = pa.array(accumulate((len(each or ()) for each in values), initial=0), pa.int32())
    if isinstance(kind, T.ArrayType):
        return pa.ListArray.from_arrays(offsets, fitting([*chain(*present)], kind.elementType, options), mask=mask)
    if not isinstance(kind, T.MapType) or kind.keyType != t.STRING:
        raise NeedsSpark(f"JSON as {kind.simpleString()}")
    items = fitting([item for each in present for item in each.values()], kind.valueType, options)
    return pa.MapArray.from_arrays(offsets, pa.array([*chain(*present)], pa.string()), items, mask=mask)


def _as_text(value: object) -> str:
    """Depending on its source, Spark keeps a value's spelling or writes it anew. These values are alike either way."""
    if isinstance(value, bool):
        return str(value).lower()
    if type(value) is str or (type(value) is Whole and value != "-0"):
        return str(value)
    if type(value) is Fraction and re.fullmatch(r"-?[0-9]{1,7}\.[0-9]+", value):
        if repr(number := float(value)) == value and (abs(number) >= 0.001 or not number):
            return str(value)
    raise NeedsSpark("a JSON object, array or unusual number as text")
