"""The casts that give Spark's answer on Sail, each with its rewrite. Any other is unproved."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from pyspark.sql.types import ArrayType, DataType, DecimalType

from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.values import Value, computed, hand_over, literal, only_if, text, unproved

Rewrite = Callable[[Value, DataType, bool], Value]
CASTS: dict[tuple[str, str], Rewrite] = {}
"""By the families of the two types. A rewrite is also told whether it is a `try_cast`."""

_BLANKS = r"[\x00-\x20\x7f]*"
_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_TIME = r"([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]{1,6})?)?"


def family(kind: DataType) -> str:
    return "integer" if kind in t.INTEGERS else "floating" if kind in t.FLOATS else kind.typeName()


def cast(value: Value, to: DataType, is_try: bool = False) -> Value:
    if t.same(value.type, to):
        return value
    if value.is_null:
        return literal(None, to)
    if value.type == t.VOID or value.always_stops:
        return replace(_plain(value, to), always_stops=value.always_stops)
    if value.is_literal and (folded := _folded(value, to)):
        return folded
    if rewrite := CASTS.get((family(value.type), family(to))):
        return rewrite(value, to, is_try)
    return unproved(f"a cast from {value.type.simpleString()} to {to.simpleString()}", to)


def _folded(value: Value, to: DataType) -> Value | None:
    if value.type == t.BINARY and to == t.STRING:
        with suppress(UnicodeError):
            return literal(value.constant.decode(), to)
    if value.type in t.INTEGERS and to in t.INTEGERS and abs(value.constant) < 2 ** (t.bits(to) - 1):
        return literal(value.constant, to)
    if value.type in t.INTEGERS and to in t.FLOATS and abs(value.constant) < 2**24:
        return literal(float(value.constant), to)
    return None


def within_calendar(value: Value) -> Value:
    """Outside the years 1 to 9999, the engines spell and count differently."""
    first, last = (-719162, 2932896) if value.type == t.DATE else (-62135596800 * 10**6, 253402300800 * 10**6 - 1)
    bounds = f"{literal(first, value.type).sql} AND {literal(last, value.type).sql}"
    return only_if(f"{{0}} BETWEEN {bounds}", "a date outside the years 1 to 9999", value)


def _casts(sources: str, targets: str) -> Callable[[Rewrite], Rewrite]:
    def register(rewrite: Rewrite) -> Rewrite:
        CASTS.update({(source, target): rewrite for source in sources.split() for target in targets.split()})
        return rewrite

    return register


@_casts("integer floating boolean", "floating")
@_casts("integer boolean decimal", "string")
@_casts("boolean", "integer")
@_casts("string", "binary")
def _plain(value: Value, to: DataType, is_try: bool = False) -> Value:
    # Spark spells a very small decimal with an exponent.
    if to == t.STRING and isinstance(value.type, DecimalType) and value.type.scale > 6:
        value = only_if("abs({0}) >= 0.000001", "a very small decimal as text", value)
    return computed(f"CAST({{0}} AS {t.spelled(to)})", to, value, nullable=is_try or None)


def _tried(value: Value, to: DataType, nullable: bool | None = True) -> Value:
    return computed(f"try_cast({{0}} AS {t.spelled(to)})", to, value, nullable=nullable)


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


@_casts("floating decimal", "integer")
def _truncated(value: Value, to: DataType, is_try: bool) -> Value:
    # Spark wraps or clamps what is out of range, and the two engines draw the line differently.
    limit = 2 ** (t.bits(to) - 1) - 1 if to != t.LONG else 9e18
    beyond = "NULL" if is_try else hand_over("a number that overflows in a cast", to)
    size, name = "abs(CAST({0} AS DOUBLE))", t.spelled(to)
    near = f"WHEN {size} <= {2.0 ** t.bits(to)}D THEN {hand_over('a number near the limit of its type', to)}"
    template = (
        f"CASE WHEN {size} <= {limit}D THEN CAST({{0}} AS {name}) {near} WHEN {{0}} IS NOT NULL THEN {beyond} END"
    )
    return computed(template, to, value, nullable=True)


@_casts("integer decimal", "decimal")
def _rescaled(value: Value, to: DataType, is_try: bool) -> Value:
    have, want = t.as_decimal(value.type), t.as_decimal(to)
    fits = want.scale >= have.scale and want.precision - want.scale >= have.precision - have.scale
    return _plain(value, to, is_try) if fits else _tried(value, to)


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
    # Java 17 spells some large numbers with more digits than they need.
    value = only_if("abs({0}) < 1e15D OR abs({0}) > 1e38D", "a large double as a decimal", cast(value, t.DOUBLE))
    name = t.spelled(to)
    plain, short = f"try_cast(format_string('%s', {{0}}) AS {name})", f"try_cast(CAST({{0}} AS STRING) AS {name})"
    template = f"CASE WHEN abs({{0}}) < 1e-4D AND abs({{0}}) > 0D THEN {plain} WHEN abs({{0}}) < 1e15D THEN {short} END"
    return computed(template, to, value, nullable=True)


@_casts("integer floating decimal", "boolean")
def _is_not_zero(value: Value, to: DataType, is_try: bool) -> Value:
    return computed("(abs(CAST({0} AS DOUBLE)) <> 0D)", to, value)


@_casts("floating", "string")
def _floating_as_text(value: Value, to: DataType, is_try: bool) -> Value:
    is_plain = "abs({0}) >= 0.001D AND abs({0}) < 1e7D OR abs({0}) = 0D OR isnan({0})"
    return _plain(only_if(is_plain, "a very large or small floating-point number as text", value), to)


@_casts("string", "integer")
def _text_as_integer(value: Value, to: DataType, is_try: bool) -> Value:
    name = t.spelled(to)
    number = "[+-]?[0-9]+" if is_try else r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]*)"
    digits = f"regexp_replace({{0}}, {text(f'^{_BLANKS}([+-]?)([0-9]*)(?s:.*)')}, '$1 0$2')"
    unusual = f"WHEN {_matches(_BLANKS + number + _BLANKS)} THEN try_cast(replace({digits}, ' ', '') AS {name})"
    template = f"CASE WHEN {_matches('[+-]?[0-9]+')} THEN try_cast({{0}} AS {name}) {unusual} END"
    return computed(template, to, value, nullable=True)


def _parsed(value: Value, to: DataType, cases: dict[str, str], invalid: str) -> Value:
    """Read text by the first pattern that it matches. It is NULL if it matches `invalid`, and else left to Spark."""
    known = " ".join(f"WHEN {_matches(pattern)} THEN {result}" for pattern, result in cases.items())
    unknown = hand_over(f"unusual text in a cast to {to.simpleString()}", to)
    return computed(f"CASE {known} WHEN NOT {_matches(invalid)} THEN {unknown} END", to, value, nullable=True)


@_casts("string", "floating")
def _text_as_floating(value: Value, to: DataType, is_try: bool) -> Value:
    name = t.spelled(to)
    cases = {
        r" *[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,4})? *": f"CAST(trim({{0}}) AS {name})",
        "NaN|nan|[+-]?([Ii]nf|Infinity)": f"CAST({{0}} AS {name})",
    }
    # Java also reads hexadecimal digits, a suffix such as `d`, and words for NaN and infinity.
    return _parsed(value, to, cases, r"[^0-9nN]*|(?s:.*)[[!-~]&&[^-+.0-9a-fA-FxXpPiInNtTyY]](?s:.*)")


@_casts("string", "decimal")
def _text_as_decimal(value: Value, to: DataType, is_try: bool) -> Value:
    cases = {r" *[+-]?[0-9]{1,38}(\.[0-9]{1,38})? *": f"try_cast(trim({{0}}) AS {t.spelled(to)})"}
    return _parsed(value, to, cases, r"\D*|(?s:.*)[[!-~]&&[^-+.0-9eE]](?s:.*)")


@_casts("string", "boolean")
def _text_as_boolean(value: Value, to: DataType, is_try: bool) -> Value:
    words = {"TRUE": "t|true|y|yes|1", "FALSE": "f|false|n|no|0"}
    return _parsed(value, to, {f"{_BLANKS}(?i-u:{w}){_BLANKS}": result for result, w in words.items()}, "(?s:.*)")


@_casts("string", "date timestamp")
def _text_as_moment(value: Value, to: DataType, is_try: bool) -> Value:
    if to == t.DATE:
        cases = {f"{_DAY}([ T](?s:.*))?": "try_cast(substr({0}, 1, 10) AS DATE)"}
    else:
        cases = {
            _DAY: "CAST(try_cast({0} AS DATE) AS TIMESTAMP)",
            f"{_DAY}[ T][0-9]{{2}}:[0-9]{{2}}:[0-9]{{2}}(\\.[0-9]{{1,6}})?(Z|[+-](0[0-9]|1[0-7]):[0-5][0-9])?": (
                f"CASE WHEN {_matches(f'.{{11}}{_TIME}([Z+-].*)?')} THEN try_cast({{0}} AS TIMESTAMP) END"
            ),
        }
    # Spark takes words such as `today` for a date, but only in a literal.
    invalid = " *" if value.is_literal else r"[^0-9]*|[0-9]{1,2}[./-][0-9]{1,2}[./-][0-9]{2,4}|[0-9]{8}"
    return _parsed(value, to, cases, invalid)


@_casts("date timestamp timestamp_ntz", "string date timestamp timestamp_ntz")
def _from_moment(value: Value, to: DataType, is_try: bool) -> Value:
    return _plain(within_calendar(value), to)


@_casts("timestamp", "integer")
def _as_seconds(value: Value, to: DataType, is_try: bool) -> Value:
    if to != t.LONG:
        return unproved(f"a cast from timestamp to {to.simpleString()}", to)
    return computed("((unix_micros({0}) - pmod(unix_micros({0}), 1000000L)) DIV 1000000L)", to, within_calendar(value))


@_casts("array", "array")
def _elements(value: Value, to: DataType, is_try: bool) -> Value:
    assert isinstance(value.type, ArrayType)
    assert isinstance(to, ArrayType)
    if value.type.elementType == t.VOID:
        return _plain(value, to)
    name = f"e{len(to.simpleString())}"
    element = cast(Value(name, value.type.elementType), to.elementType, is_try)
    return computed(f"transform({{0}}, {name} -> {{1}})", to, value, element, nullable=value.nullable)
