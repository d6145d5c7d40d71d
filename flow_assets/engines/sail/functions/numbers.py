"""Functions of numbers."""

from __future__ import annotations

from functools import partial

from pyspark.sql.types import DecimalType

from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.casts import cast
from flow_assets.engines.sail.functions.table import entry, template
from flow_assets.engines.sail.values import Value, computed, only_if, unproved

template("sqrt", "double", t.DOUBLE, "sqrt({0})", nullable=True)
template("sign signum", "double", t.DOUBLE, "CASE WHEN abs({0}) = 0D OR isnan({0}) THEN {0} ELSE signum({0}) END", True)
template("isnan", "floating", t.BOOLEAN, "coalesce(isnan({0}), FALSE)", nullable=False)


@entry("abs", "number")
def _abs(value: Value) -> Value:
    return computed("abs({0})", value.type, value)


@entry("round", "number =int?")
def _round(value: Value, digits: Value | None = None) -> Value:
    places, kind = digits.constant if digits else 0, value.type
    if not 0 <= places <= 20:
        return unproved("`round` to tens or to more than 20 places", kind)
    if kind in t.INTEGERS:
        return computed("{0}", kind, value, nullable=True)
    if isinstance(kind, DecimalType):
        scale = min(kind.scale, places)
        return computed(
            "{0}", to := t.bounded(kind.precision - kind.scale + 1 + scale, scale), cast(value, to), nullable=True
        )
    rounded = cast(cast(value, DecimalType(16 + places, places)), kind)
    return computed("CASE WHEN abs({0}) <= 1e38D THEN {1} ELSE {0} END", kind, value, rounded, nullable=True)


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
