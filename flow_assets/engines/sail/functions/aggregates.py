"""Aggregate and window functions."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Protocol

from pyspark.sql.types import DataType, DecimalType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.casts import cast
from flow_assets.engines.sail.functions.arithmetic import quotient
from flow_assets.engines.sail.functions.table import Role, call, entry
from flow_assets.engines.sail.values import TRUE, Value, computed, literal, only_if

aggregate = partial(entry, role=Role.AGGREGATE)
window = partial(entry, role=Role.WINDOW)
_DOUBLE_DIGITS = 15


class Aggregator(Protocol):
    def __call__(self, template: str, kind: DataType, *arguments: Value, nullable: bool = True) -> Value:
        """Compute one of Sail's own aggregates over the group or window. It has to pass over NULL."""


@aggregate("count", "any")
def count(of: Aggregator, value: Value) -> Value:
    return of("count({0})", t.LONG, cast(value, t.INT) if value.type == t.VOID else value, nullable=False)


@aggregate("count_if", "boolean")
def _count_if(of: Aggregator, condition: Value) -> Value:
    return count(of, call("when", condition, TRUE))


def _decimal_total(of: Aggregator, value: Value) -> Value:
    have = t.as_decimal(value.type)
    kind = t.bounded(have.precision + 10, have.scale)
    if have.precision + 10 > t.MOST_DIGITS:
        # Sail would wrap around. Ten billion numbers of this size still fit.
        value = only_if(f"abs(CAST({{0}} AS DOUBLE)) < 1e{28 - have.scale}D", "a sum of very large decimals", value)
    return of("sum({0})", kind, value)


@aggregate("sum", "number")
def _sum(of: Aggregator, value: Value) -> Value:
    if isinstance(value.type, DecimalType):
        return _decimal_total(of, value)
    kind = t.LONG if value.type in t.INTEGERS else t.DOUBLE
    total = of("sum({0})", kind, cast(value, kind))
    # Spark starts from a positive zero.
    return total if kind == t.LONG else computed("CASE WHEN abs({0}) = 0D THEN 0D ELSE {0} END", kind, total)


@aggregate("try_sum", "number")
def _try_sum(of: Aggregator, value: Value) -> Value:
    if value.type != t.LONG:
        return _sum(of, value)
    # Whether a total overflows on the way depends on the order of the rows, unless all sizes together fit.
    sizes = of("sum({0})", t.DOUBLE, computed("abs(CAST({0} AS DOUBLE))", t.DOUBLE, value))
    fits = only_if("{0} < 9e18D", "a sum that may overflow", sizes)
    return computed("CASE WHEN {1} IS NOT NULL THEN {0} END", t.LONG, _sum(of, value), fits)


@aggregate("avg mean", "number")
def _average(of: Aggregator, value: Value) -> Value:
    if not isinstance(have := value.type, DecimalType):
        return call("/", _sum(of, cast(value, t.DOUBLE)), count(of, value))
    kind, total, rows = t.bounded(have.precision + 4, have.scale + 4), _decimal_total(of, value), count(of, value)
    if have.precision + 4 > _DOUBLE_DIGITS:
        return quotient(total, cast(rows, DecimalType(20, 0)), kind)
    # Spark averages short decimals as doubles, which can round a tie the other way.
    unscaled = cast(call("*", total, literal(10**have.scale, t.LONG)), t.DOUBLE)
    return cast(call("/", call("/", unscaled, rows), literal(10.0**have.scale, t.DOUBLE)), kind)


def _extreme(name: str, of: Aggregator, value: Value) -> Value:
    if value.type in t.FLOATS:
        value = only_if("abs({0}) < CAST('Infinity' AS FLOAT)", f"`{name}` of NaN or infinity", value)
    if value.type == t.VOID:
        raise NeedsSpark(f"`{name}` of NULL")
    return of(f"{name}({{0}})", value.type, value)


for _name in ("min", "max"):
    aggregate(_name, "plain")(partial(_extreme, _name))
aggregate("bool_and every", "boolean")(partial(_extreme, "min"))
aggregate("bool_or any some", "boolean")(partial(_extreme, "max"))


@aggregate("first", "any =boolean", in_sql=False)
def _any_value(of: Aggregator, value: Value, ignores_nulls: Value) -> Value:
    if not ignores_nulls.constant:
        raise NeedsSpark("`first`")
    return of("first({0}, TRUE)", value.type, value)


def _rank(name: str, kind: DataType, of: Aggregator) -> Value:
    return computed(f"CAST({{0}} AS {t.spelled(kind)})", kind, of(f"{name}()", kind, nullable=False))


for _name in ("row_number", "rank", "dense_rank"):
    window(_name, "")(partial(_rank, _name, t.INT))
for _name in ("percent_rank", "cume_dist"):
    window(_name, "")(partial(_rank, _name, t.DOUBLE))


def _neighbour(
    name: str, of: Aggregator, value: Value, distance: Value | None = None, default: Value | None = None
) -> Value:
    rows = distance.constant if distance else 1
    if rows < 1 or value.type == t.VOID:
        raise NeedsSpark(f"`{name}` with these arguments")
    found = of(f"{name}({{0}}, {rows})", value.type, value)
    if default is None or default.is_null:
        return found
    if not default.is_literal or t.common_type([value.type, default.type]) != value.type:
        raise NeedsSpark(f"`{name}` with this default")
    is_there = of(f"{name}({{0}}, {rows})", t.BOOLEAN, TRUE)
    return replace(call("when", is_there, found, default), nullable=value.nullable)


for _name in ("lag", "lead"):
    window(_name, "plain =int? plain?")(partial(_neighbour, _name))
