"""The casts that give Spark's answer on Sail, each with its rewrite. Any other is unproved."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import date

from pyspark.sql.types import ArrayType, DataType, DecimalType, StructType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.values import (
    Value,
    computed,
    hand_over,
    literal,
    member,
    only_if,
    opaque,
    text,
    tried,
    unproved,
)

Rewrite = Callable[[Value, DataType, bool], Value]
CASTS: dict[tuple[str, str], Rewrite] = {}
"""By the families of the two types. A rewrite is also told whether it is a `try_cast`."""

_BLANKS = r"[\x00-\x20\x7f]*"
_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_JAVA_BLANKS = r"[\x00-\x20]*"
_TIME = r"([01][0-9]|2[0-3]):[0-5][0-9]"
_NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)"
_DATE_WORDS = r"(?is:\P{L}*(epoch|now|today|yesterday|tomorrow).*)"
"""Spark takes these for a date, but only in a constant."""
_SPARE_PLACES = text(r"(\.[0-9]{39})[0-9]+")
EXACT_DOUBLES = "9e15D"
"""From about here on, Java 17 spells some doubles with more digits than they need."""
_IS_SMALL_POWER = (
    "CASE WHEN abs({0}) > 0D AND abs({0}) < 1e-7D THEN abs({0}) = power(2D, round(log2(abs({0})))) ELSE FALSE END"
)
"""Java 17 does so too for a small power of two."""


def family(kind: DataType) -> str:
    return "integer" if kind in t.INTEGERS else "floating" if kind in t.FLOATS else kind.typeName()


def cast(value: Value, to: DataType, is_try: bool = False) -> Value:
    result = _cast(value, to, is_try)
    may_fail = is_try and not (t.same(value.type, to) or to == t.STRING or _is_wider(value.type, to))
    return replace(result, is_folded=result.is_literal, nullable=result.nullable or may_fail)


def _cast(value: Value, to: DataType, is_try: bool) -> Value:
    if t.same(value.type, to):
        return value
    if value.is_null and (value.type == t.VOID or ((family(value.type), family(to)) in CASTS and not t.is_nested(to))):
        return literal(None, to)
    if value.type == t.VOID or value.always_stops:
        return replace(_plain(value, to, is_try), always_stops=value.always_stops)
    if t.is_interval(value.type) and to == t.STRING:
        # The guard of a sum with an interval spells it for its message.
        return Value(hand_over("an interval as text", to), to)
    if value.is_literal and (folded := _folded(value, to)):
        return folded
    if rewrite := CASTS.get((family(value.type), family(to))):
        return rewrite(value, to, is_try)
    what = f"a cast from {value.type.simpleString()} to {to.simpleString()}"
    if to != t.STRING and family(value.type) != family(to) and (t.is_nested(value.type) or t.is_nested(to)):
        # Spark refuses it even in a branch that is never taken.
        raise NeedsSpark(what)
    return unproved(what, to)


def _is_wider(source: DataType, to: DataType) -> bool:
    if isinstance(to, DecimalType) and family(source) in ("integer", "decimal"):
        have = t.as_decimal(source)
        return to.scale >= have.scale and to.precision - to.scale >= have.precision - have.scale
    order = t.INTEGERS + t.FLOATS
    return source in order and to in order[order.index(source) :]


def _folded(value: Value, to: DataType) -> Value | None:
    if value.type == t.BINARY and to == t.STRING:
        with suppress(UnicodeError):
            return literal(value.constant.decode(), to)
    if value.type in t.INTEGERS and to in t.INTEGERS and abs(value.constant) < 2 ** (t.bits(to) - 1):
        return literal(value.constant, to)
    if value.type in t.INTEGERS and to in t.FLOATS and abs(value.constant) < 2**24:
        return literal(float(value.constant), to)
    if value.type == t.STRING and to in t.INTEGERS + t.FLOATS and re.fullmatch("0|-?[1-9][0-9]{0,17}", value.constant):
        number = _folded(literal(int(value.constant), t.LONG), to)
        return number and replace(number, nullable=True)
    if value.type == t.STRING and to == t.DATE and re.fullmatch(_DAY, value.constant):
        with suppress(ValueError):
            return replace(literal((date.fromisoformat(value.constant) - date(1970, 1, 1)).days, to), nullable=True)
    return None


def is_within_calendar(kind: DataType) -> str:
    """A condition on `{0}`."""
    first, last = (-719162, 2932896) if kind == t.DATE else (-62135596800 * 10**6, 253402300800 * 10**6 - 1)
    return f"{{0}} BETWEEN {literal(first, kind).sql} AND {literal(last, kind).sql}"


def within_calendar(value: Value) -> Value:
    """Outside the years 1 to 9999, the engines spell and count differently."""
    return only_if(is_within_calendar(value.type), "a date outside the years 1 to 9999", value)


def _casts(sources: str, targets: str) -> Callable[[Rewrite], Rewrite]:
    def register(rewrite: Rewrite) -> Rewrite:
        CASTS.update({(source, target): rewrite for source in sources.split() for target in targets.split()})
        return rewrite

    return register


@_casts("integer floating boolean", "floating")
@_casts("integer boolean", "string")
@_casts("boolean", "integer")
@_casts("string", "binary")
def _plain(value: Value, to: DataType, is_try: bool) -> Value:
    return computed(f"CAST({{0}} AS {t.spelled(to)})", to, value)


def _tried(value: Value, to: DataType) -> Value:
    return computed(tried("{0}", to), to, value, nullable=True)


def _matches(pattern: str) -> str:
    return f"{{0}} RLIKE {text(f'^(?:{pattern})$')}"


@_casts("integer", "integer")
def _resized(value: Value, to: DataType, is_try: bool) -> Value:
    if t.bits(to) > t.bits(value.type):
        return _plain(value, to, is_try)
    if is_try:
        return _tried(value, to)
    span = 2 ** t.bits(to)
    wrapped = f"((CAST({{0}} AS BIGINT) % {span}L + {span + span // 2}L) % {span}L - {span // 2}L)"
    return computed(f"CAST({wrapped} AS {t.spelled(to)})", to, value)


@_casts("floating", "integer")
def _floating_as_integer(value: Value, to: DataType, is_try: bool) -> Value:
    """Java clamps what is out of range, and gets to the small types by way of an int."""
    if not is_try and t.bits(to) < t.bits(t.INT):
        return cast(cast(value, t.INT), to)
    value, limit = cast(value, t.DOUBLE), 2 ** (t.bits(to) - 1)
    zero, least, most = (literal(each, to).sql for each in (0, -limit, limit - 1))
    if not is_try:
        special = (
            f"WHEN isnan({{0}}) THEN {zero} WHEN {{0}} >= {limit}D THEN {most} WHEN {{0}} < -{limit}D THEN {least}"
        )
    elif to == t.LONG:
        # Spark compares with the largest bigint as a double, which is one more.
        special = f"WHEN {{0}} = {limit}D THEN {most}"
    else:
        return _tried(value, to)
    return computed(f"CASE {special} ELSE try_cast({{0}} AS {t.spelled(to)}) END", to, value, nullable=True)


@_casts("decimal", "integer")
def _decimal_as_integer(value: Value, to: DataType, is_try: bool) -> Value:
    have, limit = t.as_decimal(value.type), 2 ** (t.bits(to) - 1)
    size = "abs(CAST({0} AS DOUBLE))"
    if not is_try and 10 ** (have.precision - have.scale) >= limit:
        value = only_if(f"{size} < {limit}D", "a number that overflows in a cast", value)
    elif is_try and have.scale and have.precision > 15 and to != t.LONG:
        # Spark may take the nearest double first.
        is_clear = f"{size} > 3e9D OR abs({{0}} - {tried('{0}', t.LONG)}) < 0.99999"
        value = only_if(is_clear, "a decimal that is nearly whole", value)
    return _tried(value, to)


@_casts("integer decimal", "decimal")
def _rescaled(value: Value, to: DataType, is_try: bool) -> Value:
    return _plain(value, to, is_try) if _is_wider(value.type, to) else _tried(value, to)


@_casts("decimal", "floating")
def _decimal_as_floating(value: Value, to: DataType, is_try: bool) -> Value:
    # Sail divides by a power of ten, which rounds twice once the digits fill a double.
    have = t.as_decimal(value.type)
    by_text = f"CAST(CAST({{0}} AS STRING) AS {t.spelled(to)})"
    if to == t.FLOAT or have.scale > 22:
        return computed(by_text, to, value)
    direct = "CAST({0} AS DOUBLE)"
    checked = f"CASE WHEN abs({direct}) < 1e{15 - have.scale}D THEN {direct} ELSE {by_text} END"
    return computed(direct if have.precision <= 15 else checked, to, value)


@_casts("floating", "decimal")
def _floating_as_decimal(value: Value, to: DataType, is_try: bool) -> Value:
    """Spark rounds the shortest spelling of the number, not its binary value."""
    have = t.as_decimal(to)
    limit, name = f"1e{have.precision - have.scale}D", t.spelled(to)
    large = f"WHEN abs({{0}}) <= {limit} THEN {hand_over('a large double as a decimal', to)}"
    template = (
        f"CASE WHEN abs({{0}}) < 1e-5D THEN {_in_full_as_decimal('{0}', to)} "
        f"WHEN abs({{0}}) < {EXACT_DOUBLES} THEN try_cast(CAST({{0}} AS STRING) AS {name}) {large} END"
    )
    value = cast(value, t.DOUBLE)
    if have.scale > 20:
        # Spelled in full, a short binary fraction may lie halfway between two last digits, and then rounds up.
        is_short = f"abs({{0}}) > 0D AND abs({{0}}) < 1e-5D AND abs({{0}} * {2**30}D % 1D) = 0D"
        value = only_if(f"NOT ({_IS_SMALL_POWER} OR {is_short})", "a very small binary fraction as a decimal", value)
    return computed(template, to, value, nullable=True)


def _in_full_as_decimal(double: str, to: DataType) -> str:
    """Sail's cast reads no exponent, nor hundreds of places."""
    return f"try_cast(regexp_replace(format_string('%s', {double}), {_SPARE_PLACES}, '$1') AS {t.spelled(to)})"


@_casts("integer floating decimal", "boolean")
def _is_not_zero(value: Value, to: DataType, is_try: bool) -> Value:
    return computed("(abs(CAST({0} AS DOUBLE)) <> 0D)", to, value)


@_casts("floating", "string")
def _floating_as_text(value: Value, to: DataType, is_try: bool) -> Value:
    return java_spelling(value, hand_over("a very large or small floating-point number as text", to))


def java_spelling(value: Value, otherwise: str) -> Value:
    """A floating-point number as text. `otherwise` is the SQL for a `{0}` whose digits in Java are not known."""
    size, in_full = "abs(CAST({0} AS DOUBLE))", "CAST({0} AS STRING)"
    first_and_rest = text(r"^(-?)0*([1-9])([0-9]*[1-9]|0)0*$")
    digits = f"regexp_replace(concat(replace({in_full}, '.', ''), '0'), {first_and_rest}, '$1$2.$3')"
    exponent = f"CAST(length(regexp_extract({in_full}, '[0-9]([0-9]*)', 1)) AS STRING)"
    least, most = ("1e-300D", EXACT_DOUBLES) if value.type == t.DOUBLE else ("1e-7D", "1.6e7D")
    template = (
        f"CASE WHEN {size} >= 0.001D AND {size} < 1e7D OR {size} = 0D OR isnan({{0}}) THEN CAST({{0}} AS STRING) "
        f"WHEN {size} >= {least} AND {size} < 1D AND NOT {_IS_SMALL_POWER} "
        f"THEN CASE WHEN contains({in_full}, 'e') THEN upper(regexp_replace({in_full}, '^(-?[0-9])e', '$1.0e')) "
        f"ELSE concat({digits}, {_negative_exponent(in_full)}) END "
        f"WHEN {size} >= 1D AND {size} < {most} THEN concat({digits}, 'E', {exponent}) "
        f"WHEN {size} = {literal(math.inf, t.DOUBLE).sql} THEN replace(CAST({{0}} AS STRING), 'inf', 'Infinity') "
        f"WHEN {{0}} IS NOT NULL THEN {otherwise} END"
    )
    return computed(template, t.STRING, value)


def _negative_exponent(in_full: str) -> str:
    return f"concat('E-', CAST(length(regexp_extract({in_full}, '[.](0*[1-9]|0+$)', 1)) AS STRING))"


@_casts("decimal", "string")
def _decimal_as_text(value: Value, to: DataType, is_try: bool) -> Value:
    """Spark spells a very small decimal with an exponent, except in `try_cast`."""
    if is_try or t.as_decimal(value.type).scale <= 6:
        return _plain(value, to, is_try)
    plain = "CAST({0} AS STRING)"
    digits = f"rtrim('.', regexp_replace({plain}, '0[.]0*([0-9])', '$1.'))"
    small = f"concat({digits}, {_negative_exponent(plain)})"
    return computed(f"CASE WHEN {plain} RLIKE '^-?0[.]000000' THEN {small} ELSE {plain} END", to, value)


@_casts("string", "integer")
def _text_as_integer(value: Value, to: DataType, is_try: bool) -> Value:
    name = t.spelled(to)
    number = "[+-]?[0-9]+" if is_try else r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]*)"
    digits = f"regexp_replace({{0}}, {text(f'^{_BLANKS}([+-]?)([0-9]*)(?s:.*)')}, '$1 0$2')"
    unusual = f"WHEN {_matches(_BLANKS + number + _BLANKS)} THEN try_cast(replace({digits}, ' ', '') AS {name})"
    template = f"CASE WHEN {_matches('[+-]?[0-9]+')} THEN try_cast({{0}} AS {name}) {unusual} END"
    return computed(template, to, value, nullable=True)


def _parsed(value: Value, to: DataType, cases: dict[str, str], unusual: str | None = None) -> Value:
    """Read text by the first pattern that it matches. What matches `unusual` is left to Spark, and the rest is NULL."""
    if unusual:
        cases = cases | {unusual: hand_over(f"unusual text in a cast to {to.simpleString()}", to)}
    known = " ".join(f"WHEN {_matches(pattern)} THEN {result}" for pattern, result in cases.items())
    return computed(f"CASE {known} END", to, value, nullable=True)


def _padded(pattern: str) -> str:
    return f"{_JAVA_BLANKS}(?:{pattern}){_JAVA_BLANKS}"


def _without(pattern: str) -> str:
    return f"regexp_replace({{0}}, {text(pattern)}, '')"


@_casts("string", "floating")
def _text_as_floating(value: Value, to: DataType, is_try: bool) -> Value:
    number, name = f"{_NUMBER}([eE][+-]?[0-9]{{1,4}})?", t.spelled(to)
    bare = _without(r"[\x00-\x20fFdD]")
    cases = {
        number: f"try_cast({{0}} AS {name})",
        _padded(f"{number}[fFdD]?"): f"try_cast({bare} AS {name})",
        _padded("[+-]NaN|(?i-u:nan)"): literal(math.nan, to).sql,
        _padded("[+]?(?i-u:inf|infinity)"): literal(math.inf, to).sql,
        _padded("-(?i-u:inf|infinity)"): literal(-math.inf, to).sql,
    }
    # Java also reads hexadecimal digits.
    return _parsed(value, to, cases, _padded(f"[+-]?0[xX].*[pP].*|{_NUMBER}[eE][+-]?[0-9]+[fFdD]?"))


@_casts("string", "decimal")
def _text_as_decimal(value: Value, to: DataType, is_try: bool) -> Value:
    name, bare = t.spelled(to), _without(r"[\x00-\x20]")
    cases = {
        r"[+-]?[0-9]{1,38}(\.[0-9]{1,38})?": f"try_cast({{0}} AS {name})",
        _padded(_NUMBER): f"try_cast(regexp_replace({bare}, {_SPARE_PLACES}, '$1') AS {name})",
        # A double keeps fifteen digits.
        r"[+-]?[1-9](\.[0-9]{0,14})?[eE][+-]?[0-9]{1,3}": _in_full_as_decimal("try_cast({0} AS DOUBLE)", to),
    }
    # Java reads the digits of any script.
    return _parsed(value, to, cases, _padded(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"))


@_casts("string", "boolean")
def _text_as_boolean(value: Value, to: DataType, is_try: bool) -> Value:
    words = {"TRUE": "t|true|y|yes|1", "FALSE": "f|false|n|no|0"}
    return _parsed(value, to, {f"{_BLANKS}(?i-u:{w}){_BLANKS}": result for result, w in words.items()})


def _any_date(year_digits: int) -> str:
    return f"{_BLANKS}[+-]?[0-9]{{4,{year_digits}}}(-[0-9]{{1,2}}(-[0-9]{{1,2}}([ T](?s:.*))?)?)?{_BLANKS}"


@_casts("string", "date")
def _text_as_date(value: Value, to: DataType, is_try: bool) -> Value:
    cases = {_DAY: "try_cast({0} AS DATE)", f"{_DAY}[ T](?s:.*)": "try_cast(substr({0}, 1, 10) AS DATE)"}
    return _parsed(value, to, cases, f"{_any_date(7)}|{_DATE_WORDS}")


@_casts("string", "timestamp timestamp_ntz")
def _text_as_timestamp(value: Value, to: DataType, is_try: bool) -> Value:
    name = t.spelled(to)
    zone = "(Z|[+-](0[0-9]|1[0-7]):[0-5][0-9])?" if to == t.TIMESTAMP else ""
    cases = {
        rf"{_DAY}[ T]{_TIME}:[0-5][0-9](\.[0-9]{{1,6}})?{zone}": f"try_cast({{0}} AS {name})",
        _DAY: f"CAST(try_cast({{0}} AS DATE) AS {name})",
        f"{_DAY}[ T]{_TIME}": f"try_cast(concat({{0}}, ':00') AS {name})",
        f"{_DAY}[ T]([2-9][4-9]|[3-9].|..:[6-9].|..:..:[6-9].)(:[0-9:]*)?": literal(None, to).sql,
    }
    time_alone = f"{_BLANKS}[+-]?(T[0-9]|[0-9]{{1,2}}:[0-9])(?s:.*)"
    return _parsed(value, to, cases, f"{_any_date(6)}|{time_alone}|{_DATE_WORDS}")


@_casts("date timestamp timestamp_ntz", "string date timestamp timestamp_ntz")
def _from_moment(value: Value, to: DataType, is_try: bool) -> Value:
    may_be_null = value.nullable or {value.type, to} == {t.DATE, t.TIMESTAMP_NTZ}
    template = opaque(f"CAST({{0}} AS {t.spelled(to)})", to)
    return computed(template, to, within_calendar(value), nullable=may_be_null)


def from_count(microseconds: int, count: Value) -> Value:
    """The time that lies so many units after 1970, each of so many microseconds."""
    count = only_if(f"abs(CAST({{0}} AS DOUBLE)) < {9e18 / microseconds}D", "a timestamp that overflows", count)
    return computed(f"timestamp_micros({{0}} * {microseconds}L)", t.TIMESTAMP, count)


def as_count(microseconds: int, time: Value) -> Value:
    """The units since 1970, rounded down."""
    template = f"((unix_micros({{0}}) - pmod(unix_micros({{0}}), {microseconds}L)) DIV {microseconds}L)"
    return computed(template, t.LONG, within_calendar(time))


@_casts("integer", "timestamp")
def _from_seconds(value: Value, to: DataType, is_try: bool) -> Value:
    return from_count(10**6, cast(value, t.LONG))


@_casts("timestamp", "integer")
def _as_seconds(value: Value, to: DataType, is_try: bool) -> Value:
    seconds = as_count(10**6, value)
    return seconds if to == t.LONG else _tried(seconds, to)


@_casts("timestamp", "floating")
def _as_fractional_seconds(value: Value, to: DataType, is_try: bool) -> Value:
    return cast(computed("(CAST(unix_micros({0}) AS DOUBLE) / 1e6D)", t.DOUBLE, value), to)


@_casts("binary", "string")
def _decoded(value: Value, to: DataType, is_try: bool) -> Value:
    is_text = "{0} IS NULL OR try_cast({0} AS STRING) IS NOT NULL"
    return computed("try_cast({0} AS STRING)", to, only_if(is_text, "bytes that are no UTF-8 as text", value))


@_casts("struct", "struct")
def _members(value: Value, to: DataType, is_try: bool) -> Value:
    """Members are matched by their positions."""
    assert isinstance(value.type, StructType)
    assert isinstance(to, StructType)
    if len(value.type) != len(to) or not all(each.nullable for each in to):
        return unproved(f"a cast from {value.type.simpleString()} to {to.simpleString()}", to)
    members = [cast(member(value, have), want.dataType, is_try) for have, want in zip(value.type, to, strict=True)]
    listed = ", ".join(f"{text(name)}, {{{at}}}" for at, name in enumerate(to.names, start=1))
    template = f"CASE WHEN {{0}} IS NOT NULL THEN named_struct({listed}) END"
    return computed(template, to, value, *members, nullable=value.nullable)


@_casts("array", "array")
def _elements(value: Value, to: DataType, is_try: bool) -> Value:
    assert isinstance(value.type, ArrayType)
    assert isinstance(to, ArrayType)
    if value.type.elementType == t.VOID:
        return _plain(value, to, is_try)
    name = f"e{len(to.simpleString())}"
    element = cast(Value(name, value.type.elementType), to.elementType, is_try)
    return computed(f"transform({{0}}, {name} -> {{1}})", to, value, element, nullable=value.nullable)
