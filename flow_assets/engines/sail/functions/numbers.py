"""Functions of numbers."""

from __future__ import annotations

from functools import partial

from pyspark.sql.types import DecimalType

from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.casts import EXACT_DOUBLES, cast
from flow_assets.engines.sail.functions.table import entry, template
from flow_assets.engines.sail.values import Value, computed, hand_over, only_if, unproved

template("sqrt", "double", t.DOUBLE, "sqrt({0})", nullable=True)
template("sign signum", "double", t.DOUBLE, "CASE WHEN abs({0}) = 0D OR isnan({0}) THEN {0} ELSE signum({0}) END", True)
template("pi", "", t.DOUBLE, "3.141592653589793D")
template("isnan", "floating", t.BOOLEAN, "coalesce(isnan({0}), FALSE)", nullable=False)


@entry("pow power", "double double")
def _power(base: Value, exponent: Value) -> Value:
    """Other powers differ from Java's in the last bit, as do logarithms and trigonometry."""
    if exponent.constant == 2:
        return computed("({0} * {0})", t.DOUBLE, base)
    other = hand_over("a power that is no whole number", t.DOUBLE)
    template = (
        f"CASE WHEN {{1}} = 2D THEN {{0}} * {{0}} WHEN {{1}} = 0.5D AND {{0}} > 0D THEN sqrt({{0}}) "
        f"WHEN abs({{0}} % 1D) = 0D AND abs({{1}} % 1D) = 0D AND {{1}} >= 0D "
        f"THEN CASE WHEN abs(power({{0}}, abs({{1}}))) < 9e15D THEN power({{0}}, abs({{1}})) ELSE {other} END "
        f"WHEN {{0}} IS NOT NULL AND {{1}} IS NOT NULL THEN {other} END"
    )
    return computed(template, t.DOUBLE, base, exponent)


@entry("round", "number =int?")
def _round(value: Value, digits: Value | None = None) -> Value:
    places, kind = digits.constant if digits else 0, value.type
    if -9 <= places < 0 and kind in t.INTEGERS:
        step, value = 10**-places, only_if("abs(CAST({0} AS DOUBLE)) < 9e18D", "`round` that overflows", value)
        away = f"({{0}} + CASE WHEN {{0}} < 0L THEN -{step // 2}L ELSE {step // 2}L END)"
        return cast(computed(f"({away} DIV {step}L * {step}L)", t.LONG, cast(value, t.LONG), nullable=True), kind)
    if not 0 <= places <= 20:
        return unproved("`round` of a fraction to tens, or to more than 20 places", kind)
    if kind in t.INTEGERS:
        return computed("{0}", kind, value, nullable=True)
    if isinstance(kind, DecimalType):
        scale = min(kind.scale, places)
        return computed(
            "{0}", to := t.bounded(kind.precision - kind.scale + 1 + scale, scale), cast(value, to), nullable=True
        )
    if kind == t.DOUBLE and not places:
        # A half is exact in binary, so no digits are needed. The sum drops the sign of a zero.
        return computed("(round({0}) + 0D)", kind, value, nullable=True)
    double = cast(value, t.DOUBLE)
    by_digits = cast(cast(double, DecimalType(16 + places, places)), kind)
    template = f"WHEN abs({{0}}) < {EXACT_DOUBLES} THEN {{1}} ELSE {{2}}"
    if kind == t.DOUBLE:
        # Away from a tie, the error of the product cannot change the result, and no text is needed.
        shifted = f"({{0}} * 1e{places}D + 0.5D)"
        is_clear = f"abs({shifted}) < 1e11D AND abs(abs({shifted} % 1D) - 0.5D) < 0.499D"
        template = f"WHEN {is_clear} THEN CAST(floor({shifted}) AS DOUBLE) / 1e{places}D {template}"
    return computed(f"CASE {template} END", kind, double, by_digits, value, nullable=True)


def _whole(name: str, value: Value) -> Value:
    if isinstance(kind := value.type, DecimalType):
        to = t.bounded(kind.precision - kind.scale + 1, 0) if kind.scale else kind
        return computed(f"CAST({name}({{0}}) AS {t.spelled(to)})", to, value, nullable=True)
    if kind in t.INTEGERS:
        return computed("{0}", t.LONG, cast(value, t.LONG), nullable=True)
    value = only_if("abs({0}) < 9e18D", f"`{name}` of a number that is no bigint", cast(value, t.DOUBLE))
    return computed(f"CAST({name}({{0}}) AS BIGINT)", t.LONG, value, nullable=True)


entry("floor", "number")(partial(_whole, "floor"))
entry("ceil ceiling", "number")(partial(_whole, "ceil"))
