"""Converts columns of text as Spark's CSV parser does. Its JSON parser shares most of the rules."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import ROUND_HALF_UP, Context, Decimal, InvalidOperation
from functools import partial
from typing import Any

import pyarrow as pa
from pyarrow import compute as pc
from pyspark.sql.types import DataType, DecimalType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.formats.arrow_types import arrow_type
from flow_assets.engines.sail.formats.date_patterns import compiled, moment, moments_like_the_first

_FORMAT_OPTIONS: dict[DataType, str] = {
    t.DATE: "dateFormat",
    t.TIMESTAMP: "timestampFormat",
    t.TIMESTAMP_NTZ: "timestampNTZFormat",
}
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_DAY = "[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}"
_MOST_SHAPES, _LONGEST_NUMBER = 16, 900
_NO_TEXT = pa.scalar(None, pa.string())


def require_patterns(options: Mapping[str, str]) -> None:
    """Spark refuses a wrong pattern even if no value needs it."""
    for option in options.keys() & _FORMAT_OPTIONS.values():
        compiled(options[option])


def converted(texts: Any, kind: DataType, options: Mapping[str, str]) -> Any:
    """Return the values, with NULL for each text that Spark refuses. Raises where Spark's answer is not known."""
    if kind == t.STRING:
        return texts
    wanted, pattern = arrow_type(kind), options.get(_FORMAT_OPTIONS.get(kind, ""))
    if _has_only_digits(texts, kind):
        # Arrow refuses all texts for one that it cannot read.
        with suppress(pa.ArrowInvalid):
            return texts.cast(wanted)
    values, others = pa.nulls(len(texts), wanted), texts
    for read in _readers(kind, pattern):
        if others.null_count == len(others):
            break
        try:
            found = read(others).cast(wanted)
        except pa.ArrowInvalid:
            break
        if found.null_count == texts.null_count:
            return found
        values, others = pc.coalesce(values, found), pc.if_else(found.is_valid(), _NO_TEXT, others)
    if others.null_count == len(others):
        return values
    distinct = others.dictionary_encode()
    found = pa.array([_value(text, kind, pattern) for text in distinct.dictionary.to_pylist()], wanted)
    return pc.coalesce(values, found.take(distinct.indices))


def _has_only_digits(texts: Any, kind: DataType) -> bool:
    """Of texts with no other characters, Arrow reads the numbers as Spark does. One look at all bytes shows it."""
    if not t.is_number(kind) or (data := texts.buffers()[2]) is None:
        return False
    if isinstance(kind, DecimalType) and (pc.max(pc.binary_length(texts)).as_py() or 0) + kind.scale > t.MOST_DIGITS:
        return False
    marks = b"-" if kind in t.INTEGERS else b"-.eE" if kind in t.FLOATS else b"-."
    return not data.to_pybytes().translate(None, b"0123456789" + marks)


def _readers(kind: DataType, pattern: str | None) -> list[Callable[[Any], Any]]:
    """Return functions that each read some of the texts at once, and give NULL for the others."""

    def usual(texts: Any) -> Any:
        texts = pc.if_else(pc.match_substring_regex(texts, f"^(?:{_usual(kind)})$"), texts, _NO_TEXT)
        if kind in t.MOMENTS:
            return texts.cast(pa.timestamp("us"))
        return pc.ascii_ltrim(texts, "+")

    by_shape = partial(moments_like_the_first, pattern=pattern, takes_zone=kind == t.TIMESTAMP)
    return [*[usual] * (pattern is None), *[by_shape] * (_MOST_SHAPES if kind in t.MOMENTS else 0)]


def _usual(kind: DataType) -> str:
    """Match the texts that Arrow reads as Spark does."""
    if kind in t.INTEGERS:
        return "[-+]?[0-9]+"
    if kind in t.FLOATS:
        return f"[-+]?{_NUMBER}"
    if isinstance(kind, DecimalType):
        whole = f"[0-9]{{1,{kind.precision - kind.scale}}}" if kind.precision > kind.scale else "0"
        return f"[-+]?{whole}" + (rf"(?:\.[0-9]{{1,{kind.scale}}})?" if kind.scale else "")
    if kind in t.MOMENTS:
        return _DAY if kind == t.DATE else rf"{_DAY}[T ](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]{{1,6}})?"
    if kind == t.BOOLEAN:
        return "true|false"
    raise NeedsSpark(f"parsing text as {kind.simpleString()}")


def _value(text: str, kind: DataType, pattern: str | None) -> object:
    if kind in t.MOMENTS:
        found = moment(text, pattern, takes_zone=kind == t.TIMESTAMP)
        return found.date() if found and kind == t.DATE else found
    if text.isascii() and len(text) < _LONGEST_NUMBER:
        if kind == t.BOOLEAN:
            return {"true": True, "false": False}.get(text.lower())
        if kind in t.INTEGERS:
            limit = 2 ** (t.bits(kind) - 1)
            return int(text) if re.fullmatch("[-+]?[0-9]+", text) and -limit <= int(text) < limit else None
        if isinstance(kind, DecimalType):
            if re.fullmatch(f"[-+]?{_NUMBER}", text) and not re.search("[eE][-+]?[0-9]{4}", text):
                return _rounded(text, kind)
            if not re.search("[0-9]", text):
                return None
        elif re.fullmatch("NaN|-?Inf(inity)?", text):
            return float(text)
        # Java also reads blanks around a number, hexadecimal digits and a suffix. Spark drops a decimal's commas.
        if not re.search("[0-9]|NaN|Inf", text) or re.search(r"[g-oq-wyzG-OQ-WYZ:/$%_](?<![InitNy])", text):
            return None
    raise NeedsSpark(f"unusual text for {kind.simpleString()} in a file")


def _rounded(text: str, kind: DecimalType) -> Decimal | None:
    try:
        return Decimal(text).quantize(Decimal(1).scaleb(-kind.scale), ROUND_HALF_UP, Context(prec=kind.precision))
    except InvalidOperation:
        return None
