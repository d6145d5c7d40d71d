"""Aggregate and window functions."""

from __future__ import annotations

from dataclasses import replace
from functools import partial, reduce
from typing import Protocol

from pyspark.sql.types import ArrayType, DataType, DecimalType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.casts import cast
from flow_assets.engines.sail.functions.arithmetic import quotient
from flow_assets.engines.sail.functions.table import Role, call, entry
from flow_assets.engines.sail.values import TRUE, Value, as_key, computed, hand_over, literal, only_if

aggregate = partial(entry, role=Role.AGGREGATE)
window = partial(entry, role=Role.WINDOW)
_DOUBLE_DIGITS = 15


class Aggregator(Protocol):
    def __call__(self, template: str, kind: DataType, *arguments: Value, nullable: bool = True) -> Value:
        """Compute one of Sail's own aggregates over the group or window. It has to pass over NULL."""

    def for_each_row(self, template: str, kind: DataType, value: Value, is_sorted: bool = False) -> Value:
        """Compute a window function ahead, so that the arguments of an aggregate can use it.

        It sees the whole group, in the order of the value if `is_sorted`.
        """


@aggregate("count", "any")
def count(of: Aggregator, value: Value) -> Value:
    return of("count({0})", t.LONG, cast(value, t.INT) if value.type == t.VOID else value, nullable=False)


@aggregate("count", "plain plain plain*")
def _count_together(of: Aggregator, *values: Value) -> Value:
    is_whole = reduce(partial(call, "and"), (call("isnotnull", each) for each in values))
    members = [part for at, each in enumerate(values) for part in (literal(f"m{at}", t.STRING), each)]
    if any(each.type in (t.VOID, *t.FLOATS) for each in values):
        raise NeedsSpark("`count` of several values of these types")
    return count(of, call("when", is_whole, call("named_struct", *members)))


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
    # With DISTINCT, one size can stand for two numbers.
    sizes = of("sum({0})", t.DOUBLE, computed("abs(CAST({0} AS DOUBLE))", t.DOUBLE, value))
    fits = only_if("{0} < 4.5e18D", "a sum that may overflow", sizes)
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


def without_negative_zero(value: Value) -> Value:
    return only_if("CASE WHEN abs({0}) = 0 THEN CAST({0} AS STRING) NOT LIKE '-%' ELSE TRUE END", "-0.0", value)


def finite(name: str, value: Value) -> Value:
    if value.type == t.VOID:
        raise NeedsSpark(f"`{name}` of NULL")
    if value.type not in t.FLOATS:
        return value
    return only_if("abs({0}) < CAST('Infinity' AS FLOAT)", f"`{name}` of NaN or infinity", value)


def _extreme(name: str, of: Aggregator, value: Value) -> Value:
    if value.type == t.BOOLEAN:
        # With many groups, Sail takes ten times as long for booleans as for numbers.
        return computed("({0} = 1)", t.BOOLEAN, _extreme(name, of, cast(value, t.INT)))
    found = of(f"{name}({{0}})", value.type, finite(name, value))
    if value.type not in t.FLOATS:
        return found
    # Of 0.0 and -0.0, Spark keeps the one that it meets first.
    lengths = computed("CASE WHEN abs({0}) = 0 THEN length(CAST({0} AS STRING)) END", t.INT, value)
    lowest, highest = (of(f"{each}({{0}})", t.INT, lengths) for each in ("min", "max"))
    are_mixed = "abs({0}) = 0 AND {1} <> {2}"
    unsure = hand_over(f"`{name}` of both 0.0 and -0.0", value.type)
    return computed(f"CASE WHEN {are_mixed} THEN {unsure} ELSE {{0}} END", value.type, found, lowest, highest)


for _name in ("min", "max"):
    aggregate(_name, "plain")(partial(_extreme, _name))
aggregate("bool_and every", "boolean")(partial(_extreme, "min"))
aggregate("bool_or any some", "boolean")(partial(_extreme, "max"))


def _at_extreme(name: str, of: Aggregator, value: Value, rank: Value) -> Value:
    rank = finite(name, as_key(rank))
    is_best = call("=", rank, of.for_each_row(f"{name}({{0}})", rank.type, rank))
    candidates = call("when", is_best, value)
    lowest, highest = (_extreme(each, of, candidates) for each in ("min", "max"))
    # Of the rows that tie, Spark keeps the last that it meets.
    agree = "{0} IS NULL OR {0} = {1} AND {2} = {3}"
    unsure = hand_over(f"rows that tie in `{name}_by`", value.type)
    counts = count(of, candidates), _count_if(of, is_best)
    return computed(f"CASE WHEN {agree} THEN {{0}} ELSE {unsure} END", value.type, lowest, highest, *counts)


for _name in ("min", "max"):
    aggregate(f"{_name}_by", "plain plain")(partial(_at_extreme, _name))


def _variance(is_of_sample: bool, of: Aggregator, value: Value) -> Value:
    value = only_if("abs({0}) < 1e100D", "the variance of very large numbers", value)
    found = of("var_samp({0})" if is_of_sample else "var_pop({0})", t.DOUBLE, value)
    lowest, highest = (of(f"{each}({{0}})", t.DOUBLE, value) for each in ("min", "max"))
    # Where the numbers are large beside their differences, rounding shows in more than the last bits.
    unsure = hand_over("the variance of numbers that hardly differ", t.DOUBLE)
    branches = f"WHEN {{1}} = {{2}} THEN 0D WHEN {{0}} * 1e8D > {{2}} * {{2}} THEN {{0}} ELSE {unsure}"
    template = f"CASE WHEN {{3}} <= {int(is_of_sample)} THEN CAST(NULL AS DOUBLE) {branches} END"
    return computed(template, t.DOUBLE, found, lowest, highest, count(of, value))


def _deviation(is_of_sample: bool, of: Aggregator, value: Value) -> Value:
    return computed("sqrt({0})", t.DOUBLE, _variance(is_of_sample, of, value))


aggregate("var_samp variance", "double")(partial(_variance, True))
aggregate("var_pop", "double")(partial(_variance, False))
aggregate("stddev_samp stddev std", "double")(partial(_deviation, True))
aggregate("stddev_pop", "double")(partial(_deviation, False))


@aggregate("only_value", "any", in_sql=False)
def _only_value(of: Aggregator, value: Value) -> Value:
    """The value of a scalar subquery. Spark raises an error if there are several."""
    several = hand_over("a subquery that gives several rows", value.type)
    found, rows = _any_value(of, value, TRUE), count(of, TRUE)
    return computed(f"CASE WHEN {{1}} <= 1 THEN {{0}} ELSE {several} END", value.type, found, rows)


@aggregate("first", "any =boolean", in_sql=False)
def _any_value(of: Aggregator, value: Value, ignores_nulls: Value) -> Value:
    if not ignores_nulls.constant:
        raise NeedsSpark("`first`")
    return of("first({0}, TRUE)", value.type, value)


@aggregate("first last any_value", "plain =boolean?")
def _agreed(of: Aggregator, value: Value, ignores_nulls: Value | None = None) -> Value:
    """Which row comes first does not matter if they all have the same value."""
    lowest, highest = (_extreme(each, of, value) for each in ("min", "max"))
    is_whole = "TRUE" if ignores_nulls and ignores_nulls.constant else "{2} = {3}"
    unsure = hand_over("a choice among the different values of a group", value.type)
    template = f"CASE WHEN {{0}} IS NULL OR {{0}} = {{1}} AND {is_whole} THEN {{0}} ELSE {unsure} END"
    return computed(template, value.type, lowest, highest, count(of, value), count(of, TRUE))


@aggregate("collect_sorted", "plain =boolean?", in_sql=False)
def _collected_in_order(of: Aggregator, value: Value, ascends: Value | None = None) -> Value:
    """Stands for `sort_array` of `collect_list`, and with DISTINCT for that of `collect_set`."""
    if value.type in (t.VOID, t.BINARY, *t.FLOATS):
        raise NeedsSpark(f"collecting values of {value.type.simpleString()}")
    collected = of("collect_list({0})", kind := ArrayType(value.type, False), value, nullable=False)
    return computed("sort_array({0}, {1})", kind, collected, ascends or TRUE)


def _rank(name: str, kind: DataType, of: Aggregator) -> Value:
    return computed(f"CAST({{0}} AS {t.spelled(kind)})", kind, of(f"{name}()", kind, nullable=False))


for _name in ("row_number", "rank", "dense_rank"):
    window(_name, "")(partial(_rank, _name, t.INT))
for _name in ("percent_rank", "cume_dist"):
    window(_name, "")(partial(_rank, _name, t.DOUBLE))


@window("ntile", "=int")
def _bucket(of: Aggregator, buckets: Value) -> Value:
    """The first buckets get one row more, if the rows do not divide evenly."""
    if buckets.constant < 1:
        raise NeedsSpark("`ntile` of no buckets")
    number = of("row_number()", t.LONG)
    rows = of.for_each_row("count({0})", t.LONG, TRUE)
    before, size, larger = "(CAST({0} AS BIGINT) - 1L)", "({1} DIV {2})", "({1} % {2})"
    early, late = f"{before} DIV ({size} + 1L)", f"({before} - {larger}) DIV greatest({size}, 1L)"
    bucket = f"CASE WHEN {before} < {larger} * ({size} + 1L) THEN {early} ELSE {late} END"
    return computed(f"CAST({bucket} + 1L AS INT)", t.INT, number, rows, cast(buckets, t.LONG), nullable=False)


def _end_of_frame(name: str, of: Aggregator, value: Value, ignores_nulls: Value | None = None) -> Value:
    if value.type == t.VOID:
        raise NeedsSpark(f"`{name}` of NULL")
    return of(f"{name}({{0}}){' IGNORE NULLS' if ignores_nulls and ignores_nulls.constant else ''}", value.type, value)


for _name in ("first_value", "last_value"):
    window(_name, "plain =boolean?")(partial(_end_of_frame, _name))


def _neighbour(
    name: str, of: Aggregator, value: Value, distance: Value | None = None, default: Value | None = None
) -> Value:
    rows = distance.constant if distance else 1
    if rows < 1 or value.type == t.VOID:
        raise NeedsSpark(f"`{name}` with these arguments")
    found = of(f"{name}({{0}}, {rows})", value.type, value)
    if default is None or default.is_null:
        return found
    are_numbers = default.type in t.INTEGERS and t.is_number(value.type)
    if not default.is_literal or not (are_numbers or t.common_type([value.type, default.type]) == value.type):
        raise NeedsSpark(f"`{name}` with this default")
    default = cast(default, value.type)
    is_there = of(f"{name}({{0}}, {rows})", t.BOOLEAN, TRUE)
    return replace(call("when", is_there, found, default), nullable=value.nullable or default.nullable)


for _name in ("lag", "lead"):
    window(_name, "plain =int? plain?")(partial(_neighbour, _name))
