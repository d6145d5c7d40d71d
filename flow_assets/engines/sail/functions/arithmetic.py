"""The arithmetic operators. Integers wrap around, and decimals are computed exactly and then rounded half up."""

from __future__ import annotations

from dataclasses import replace
from decimal import Decimal
from functools import partial

from pyspark.sql.types import DataType, DecimalType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.casts import cast
from flow_assets.engines.sail.functions.intervals import shifted
from flow_assets.engines.sail.functions.logic import beside_decimal, case
from flow_assets.engines.sail.functions.table import call, entry
from flow_assets.engines.sail.values import Value, computed, literal, only_if, opaque, tried, unproved

_WIDEST = 76
_DIGITS_KEPT = 34
_TRY = {"+": "try_add", "-": "try_subtract", "*": "try_multiply"}
_PLACES_ADDED = 4
"""Sail's quotient has this many places more than its dividend, and is cut there."""


def _operands(left: Value, right: Value) -> tuple[Value, Value]:
    """Two decimals, or else two numbers of one type."""
    left, right = beside_decimal(left, right), beside_decimal(right, left)
    if isinstance(kind := t.common_type([left.type, right.type]), DecimalType):
        return cast(left, t.as_decimal(left.type)), cast(right, t.as_decimal(right.type))
    return cast(left, kind), cast(right, kind)


def _sizes(value: Value) -> tuple[int, int]:
    kind = t.as_decimal(value.type)
    return kind.precision, kind.scale


def _widened(slot: str, scale: int, digits: int) -> str:
    return f"CAST({slot} AS DECIMAL({t.MOST_DIGITS if digits <= t.MOST_DIGITS else _WIDEST}, {scale}))"


def _exact(operator: str, left: Value, right: Value) -> Value:
    (p1, s1), (p2, s2) = _sizes(left), _sizes(right)
    scale = s1 + s2 if operator == "*" else max(s1, s2)
    digits = p1 + p2 + 1 if operator == "*" else max(p1 - s1, p2 - s2) + scale + 1
    kind = t.adjusted(digits, scale)
    operands = ("{0}", "{1}") if digits <= t.MOST_DIGITS else (_widened("{0}", s1, digits), _widened("{1}", s2, digits))
    exact = f" {operator} ".join(operands)
    template = f"CAST({exact} AS {t.spelled(kind)})" if digits <= t.MOST_DIGITS else tried(exact, kind)
    return computed(template, kind, left, right, nullable=True)


def _combined(operator: str, is_try: bool, left: Value, right: Value) -> Value:
    left, right = _operands(left, right)
    if isinstance(kind := left.type, DecimalType):
        return _exact(operator, left, right)
    if kind in t.FLOATS or not is_try:
        return computed(f"({{0}} {operator} {{1}})", kind, left, right, nullable=is_try or None)
    if kind == t.LONG:
        return computed(f"{_TRY[operator]}({{0}}, {{1}})", kind, left, right, nullable=True)
    exact = f"CAST({{0}} AS BIGINT) {operator} CAST({{1}} AS BIGINT)"
    return computed(tried(exact, kind), kind, left, right, nullable=True)


def _with_null(rewrite: partial[Value], left: Value, right: Value) -> Value:
    """An untyped NULL takes the type of the other side."""
    if rewrite.func is _divided and left.type == t.VOID:
        left = cast(left, t.DOUBLE)
    left = cast(left, right.type) if left.type == t.VOID and t.is_number(right.type) else left
    right = cast(right, left.type) if right.type == t.VOID and t.is_number(left.type) else right
    if not all(t.is_number(each.type) or each.type in (t.STRING, t.VOID) for each in (left, right)):
        return _of_dates(rewrite, left, right)
    return rewrite(*(each if t.is_number(each.type) else cast(each, t.DOUBLE) for each in (left, right)))


def _of_dates(rewrite: partial[Value], left: Value, right: Value) -> Value:
    operator, is_try = rewrite.args if rewrite.func is _combined else (None, False)
    day, days = (right, left) if operator == "+" and right.type == t.DATE else (left, right)
    if operator in ("+", "-") and day.type == t.DATE and days.type in (t.BYTE, t.SHORT, t.INT):
        moved = call("date_add" if operator == "+" else "date_sub", day, days)
        return replace(moved, nullable=moved.nullable or is_try)
    raise NeedsSpark(f"arithmetic on {left.type.simpleString()} and {right.type.simpleString()}")


def _unless_zero(template: str, kind: DataType, left: Value, right: Value) -> Value:
    if right.constant == 0:
        return computed(literal(None, kind).sql, kind, left, right, nullable=True)
    if right.constant:
        return computed(template, kind, left, right, nullable=True)
    size = "abs({1})" if right.type in t.FLOATS else "{1}"
    return computed(f"CASE WHEN {size} <> 0 THEN {template} END", kind, left, right, nullable=True)


def quotient(left: Value, right: Value, kind: DecimalType) -> Value:
    """Divide two decimals, with a place to spare for the rounding."""
    (p1, s1), (p2, s2) = _sizes(left), _sizes(right)
    scale = max(s1, kind.scale + 1 - _PLACES_ADDED)
    digits = max(p1 - s1 + scale + _PLACES_ADDED + s2, p2)
    if digits > _WIDEST:
        return unproved("a division of decimals with this many places", kind)
    exact = f"{_widened('{0}', scale, digits)} / {_widened('{1}', s2, digits)}"
    return _unless_zero(tried(exact, kind), kind, left, right)


def _divided(left: Value, right: Value) -> Value:
    if not isinstance(t.common_type([left.type, right.type]), DecimalType):
        return _unless_zero("({0} / {1})", t.DOUBLE, cast(left, t.DOUBLE), cast(right, t.DOUBLE))
    left, right = _operands(left, right)
    (p1, s1), (p2, s2) = _sizes(left), _sizes(right)
    scale = max(6, s1 + p2 + 1)
    return quotient(left, right, t.adjusted(p1 - s1 + s2 + scale, scale))


def _remainder(left: Value, right: Value) -> Value:
    left, right = _operands(left, right)
    if not isinstance(kind := left.type, DecimalType):
        return _unless_zero(f"CAST({{0}} % {{1}} AS {t.spelled(kind)})", kind, left, right)
    (p1, s1), (p2, s2) = _sizes(left), _sizes(right)
    scale = max(s1, s2)
    kind, digits = t.adjusted(min(p1 - s1, p2 - s2) + scale, scale), max(p1 - s1, p2 - s2) + scale
    # Sail takes `x % 1` for 0 if it knows that x is never NULL.
    exact = f"{_widened(opaque('{0}', left.type), scale, digits)} % {_widened('{1}', scale, digits)}"
    return _unless_zero(f"CAST({exact} AS {t.spelled(kind)})", kind, left, right)


entry("+", "moment interval")(partial(shifted, 1))
entry("+", "interval moment")(lambda interval, moment: shifted(1, moment, interval))
entry("-", "moment interval")(partial(shifted, -1))
entry("try_add", "moment interval")(lambda moment, interval: replace(shifted(1, moment, interval), nullable=True))
entry("try_add", "interval moment")(lambda interval, moment: call("try_add", moment, interval))
entry("try_subtract", "moment interval")(lambda moment, interval: replace(shifted(-1, moment, interval), nullable=True))
for _operator, _try_name in _TRY.items():
    entry(_operator, "plain plain")(partial(_with_null, partial(_combined, _operator, False)))
    entry(_try_name, "plain plain")(partial(_with_null, partial(_combined, _operator, True)))
entry("/ try_divide", "plain plain")(partial(_with_null, partial(_divided)))
entry("% mod try_mod", "plain plain")(partial(_with_null, partial(_remainder)))


@entry("div", "integer integer")
def _whole_quotient(left: Value, right: Value) -> Value:
    # The least bigint wraps around when it is divided by -1, where Sail raises.
    template = (
        "({0} DIV {1})" if (right.constant or 0) > 0 else "CASE WHEN {1} = -1L THEN 0L - {0} ELSE {0} DIV {1} END"
    )
    return _unless_zero(template, t.LONG, cast(left, t.LONG), cast(right, t.LONG))


@entry("pmod", "floating floating")
@entry("pmod", "integer integer")
def _positive_remainder(left: Value, right: Value) -> Value:
    left, right = _operands(left, right)
    if (kind := left.type) in (t.BYTE, t.SHORT):
        return cast(_positive_remainder(cast(left, t.INT), right), kind)
    rest = _remainder(left, right)
    again = _remainder(_combined("+", False, rest, right), right)
    return case(call("<", rest, literal(0, t.INT)), again, rest)


@entry("negative", "number")
def _negative(value: Value) -> Value:
    if value.type in t.FLOATS:
        return computed("({0} * {1})", value.type, value, literal(-1.0, value.type))
    if isinstance(value.type, DecimalType):
        value = _unrounded(value)
    return computed(f"CAST(CAST(0 AS {t.spelled(value.type)}) - {{0}} AS {t.spelled(value.type)})", value.type, value)


@entry("abs", "number")
def _abs(value: Value) -> Value:
    return computed("abs({0})", value.type, _unrounded(value))


def _unrounded(value: Value) -> Value:
    """Spark rounds a decimal to 34 digits when it changes its sign."""
    if not isinstance(kind := value.type, DecimalType) or kind.precision <= _DIGITS_KEPT:
        return value
    limit = literal(Decimal(1).scaleb(_DIGITS_KEPT - kind.scale), kind)
    return only_if(f"abs({{0}}) < {limit.sql}", "the sign of a decimal with more than 34 digits", value)


@entry("positive", "number")
def _positive(value: Value) -> Value:
    return replace(value, is_literal=False, constant=None)
