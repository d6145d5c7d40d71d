"""The median and other percentiles."""

from __future__ import annotations

from pyspark.sql.types import DecimalType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.casts import cast
from flow_assets.engines.sail.functions.aggregates import Aggregator, aggregate, count, finite, without_negative_zero
from flow_assets.engines.sail.values import Value, computed, hand_over, literal, only_if

PERCENTILES = ("percentile", "percentile_approx", "approx_percentile")
_ERROR = 1 / 10_000
"""The error that `percentile_approx` allows itself. It drops no value while twice that is less than one row."""


def _share(written: Value) -> Value:
    if written.constant is None or not t.is_number(written.type) or not 0 <= written.constant <= 1:
        raise NeedsSpark("a percentile that is no literal from 0 to 1")
    return literal(float(written.constant), t.DOUBLE)


def _at(place: str, of: Aggregator, value: Value, share: Value) -> Value:
    """The value at a place in the sorted group, from 1. In `place`, `{0}` is the share and `{1}` the count."""
    value = finite("percentile", without_negative_zero(value)) if value.type in t.FLOATS else value
    rows = computed("CAST({0} AS DOUBLE)", t.DOUBLE, of.for_each_row("count({0})", t.LONG, value))
    number = of.for_each_row("row_number()", t.LONG, value, is_sorted=True)
    chosen = computed(
        f"CASE WHEN CAST({{2}} AS BIGINT) = {place} THEN {{3}} END", value.type, share, rows, number, value
    )
    return of("max({0})", value.type, chosen)


@aggregate("percentile", "number plain")
def _percentile(of: Aggregator, value: Value, share: Value) -> Value:
    share = _share(share)
    lower, higher = (_at(f"{end}(({{1}} - 1D) * {{0}}) + 1L", of, value, share) for end in ("floor", "ceil"))
    place = computed("((CAST({0} AS DOUBLE) - 1D) * {1})", t.DOUBLE, count(of, value), share)
    between = "(CAST(ceil({4}) AS DOUBLE) - {4}) * {2} + ({4} - CAST(floor({4}) AS DOUBLE)) * {3}"
    template = f"CASE WHEN {{0}} = {{1}} THEN {{2}} ELSE {between} END"
    return computed(template, t.DOUBLE, lower, higher, cast(lower, t.DOUBLE), cast(higher, t.DOUBLE), place)


@aggregate("median", "number")
def _median(of: Aggregator, value: Value) -> Value:
    return _percentile(of, value, literal(0.5, t.DOUBLE))


@aggregate("percentile_approx approx_percentile", "number plain")
def _approximate(of: Aggregator, value: Value, share: Value) -> Value:
    share = _share(share)
    if value.type == t.LONG or isinstance(value.type, DecimalType):
        # Spark keeps the values as doubles.
        digits = 15 - t.as_decimal(value.type).scale
        value = only_if(f"abs(CAST({{0}} AS DOUBLE)) < 1e{digits}D", "`percentile_approx` of very long numbers", value)
    found = _at("greatest(ceil({0} * {1}), 1L)", of, value, share)
    unsure = hand_over("`percentile_approx` of many rows", value.type)
    return computed(
        f"CASE WHEN {{1}} < {round(0.5 / _ERROR)} THEN {{0}} ELSE {unsure} END", value.type, found, count(of, value)
    )
