"""Converts the values of strict JSON to types as Spark does. Anything that is in doubt goes to Spark."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from itertools import accumulate, chain
from typing import Any

import pyarrow as pa
from pyarrow import compute as pc
from pyspark.sql import types as T

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.formats.arrow_types import arrow_type
from flow_assets.engines.sail.formats.cells import converted

_NOT_FINITE = {"NaN": "NaN", "+INF": "Inf", "+Infinity": "Inf", "Infinity": "Inf", "-INF": "-Inf", "-Infinity": "-Inf"}
KEEPS_SPELLING = "keeps spelling"
"""An option of ours, for the sources from which Spark takes a number as text just as it is written."""
RESPELLS = "respells"
"""An option of ours, for the sources from which Spark writes a number, object or array anew to have it as text."""
_NO_RECORD = re.compile(r"[ \t]*[-0-9A-Za-z<][^\x00]*")
_UNUSUAL = "a JSON object, array or unusual number as text"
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


def loaded_records(texts: Sequence[str]) -> list[Any]:
    """As `loaded`, with None for a text that starts with no bracket. Of other bad texts, Spark keeps some values."""
    return loaded(["null" if _NO_RECORD.fullmatch(each) else each for each in texts])


def is_malformed(text: str) -> bool:
    """Whether Spark's parser fails on the text too, with its default options. It takes more than strict JSON."""
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        is_alike = text.startswith("{") and "\0" not in text and error.msg.startswith(("Expect", "Illegal", "Unterm"))
        return is_alike and text[error.pos : error.pos + 1] not in tuple("'+-IN")
    except RecursionError:
        pass
    return False


def fitting(values: list[Any], kind: T.DataType, options: Mapping[str, str]) -> Any:
    """Convert nested values. Spark's rules for what is left of a record in which one does not fit are intricate."""
    column = column_of(values, kind, options)
    if column.null_count > values.count(None):
        raise NeedsSpark("a nested JSON value that does not fit its type")
    return column


def column_of(values: list[Any], kind: T.DataType, options: Mapping[str, str]) -> Any:
    """Convert the values, with NULL for those that do not fit."""
    sorts = set(map(type, values)) - {type(None)}
    if t.is_nested(kind):
        sort = list if isinstance(kind, T.ArrayType) else dict
        return _nested([each if type(each) is sort else None for each in values], kind, options)
    if kind == t.STRING:
        is_plain = sorts <= {str}
        texts = values if is_plain else [None if each is None else _as_text(each, options) for each in values]
        return pa.array(texts, pa.string())
    if kind == t.BINARY:
        raise NeedsSpark("JSON as binary")
    if kind == t.BOOLEAN:
        return pa.array([each if isinstance(each, bool) else None for each in values], pa.bool_())
    usual = {str} if kind in t.MOMENTS else {Whole} if kind in t.INTEGERS else {Whole, Fraction}
    if kind == t.TIMESTAMP and Whole in sorts:
        seconds = converted(pa.array([e if type(e) is Whole else None for e in values], pa.string()), t.LONG, {})
        others = column_of([None if type(each) is Whole else each for each in values], kind, options)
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
    return any(type(each) is Whole and len(each) == 3 and 127 < int(each) < 256 for each in values)


def _other(value: object, kind: T.DataType) -> str:
    """Return the text to convert for a value that is not of the usual sort for its type."""
    if type(value) is not str or not value:
        return _MISFIT
    if kind in t.FLOATS:
        return _NOT_FINITE.get(value, _MISFIT)
    return value if isinstance(kind, T.DecimalType) else _MISFIT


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


def _as_text(value: object, options: Mapping[str, str]) -> str:
    if type(value) is str or (isinstance(value, str) and KEEPS_SPELLING in options):
        return str(value)
    anew = _written_anew(value)
    if RESPELLS in options or anew == value or isinstance(value, bool):
        return anew
    raise NeedsSpark(_UNUSUAL)


def _written_anew(value: object) -> str:
    """Spell a value as Jackson does, as far as that is as Python does."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{_written_anew(key)}:{_written_anew(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_written_anew, value))}]"
    if type(value) is Whole:
        return "0" if value == "-0" else str(value)
    if type(value) is Fraction:
        if value in _NOT_FINITE:
            return f'"{value}"'
        if (0.001 <= abs(number := float(value)) < 1e7 or not number) and len(repr(number)) < 17:
            return repr(number)
    elif not (isinstance(value, str) and re.search("[\x00-\x07\x0b\x0e-\x1f\U00010000-\U0010ffff]", value)):
        return json.dumps(value, ensure_ascii=False)
    raise NeedsSpark(_UNUSUAL)
