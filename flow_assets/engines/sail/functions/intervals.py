"""Moves dates and timestamps by a number of units, and counts the units between them."""

from __future__ import annotations

from pyspark.sql.types import DayTimeIntervalType, YearMonthIntervalType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.casts import cast, within_calendar
from flow_assets.engines.sail.functions.dates import add_months
from flow_assets.engines.sail.functions.table import call, entry
from flow_assets.engines.sail.values import Value, computed, literal

_DAY = 86400 * 10**6
_MONTHS = {"year": (12, YearMonthIntervalType.YEAR), "month": (1, YearMonthIntervalType.MONTH)}
_MICROSECONDS = {
    "week": (7 * _DAY, DayTimeIntervalType.DAY),
    "day": (_DAY, DayTimeIntervalType.DAY),
    "hour": (3600 * 10**6, DayTimeIntervalType.HOUR),
    "minute": (60 * 10**6, DayTimeIntervalType.MINUTE),
    "second": (10**6, DayTimeIntervalType.SECOND),
}
"""For each unit, its length and the field of its type."""


def interval(count: int, unit: str) -> Value:
    """A literal, whose constant is in months or microseconds. Sail never sees it: it can only be added to a time."""
    if abs(count) > 10**6 or unit not in _MONTHS | _MICROSECONDS:
        raise NeedsSpark(f"the interval {count} {unit}")
    length, field = (_MONTHS | _MICROSECONDS)[unit]
    kind = YearMonthIntervalType(field) if unit in _MONTHS else DayTimeIntervalType(field)
    return Value("NULL", kind, False, count * length, unproved="an interval in this place")


def shifted(sign: int, moment: Value, by: Value) -> Value:
    count = sign * by.constant
    if isinstance(by.type, YearMonthIntervalType):
        return _months_later(moment, literal(count, t.INT))
    if moment.type == t.DATE and by.type == DayTimeIntervalType(DayTimeIntervalType.DAY):
        return call("date_add", moment, literal(count // _DAY, t.INT))
    return _later(cast(moment, t.TIMESTAMP) if moment.type == t.DATE else moment, literal(count, t.LONG))


def _later(time: Value, microseconds: Value) -> Value:
    start = within_calendar(time) if time.type == t.TIMESTAMP else cast(time, t.TIMESTAMP)
    return cast(computed("timestamp_micros(unix_micros({0}) + {1})", t.TIMESTAMP, start, microseconds), time.type)


def _months_later(moment: Value, months: Value) -> Value:
    day = cast(moment, t.DATE)
    if moment.type == t.DATE:
        return add_months(day, months)
    days = call("datediff", add_months(day, months), day)
    return _later(moment, computed(f"(CAST({{0}} AS BIGINT) * {_DAY}L)", t.LONG, days))


@entry("timestampdiff", "=text timestamp timestamp")
def _units_between(unit: Value, start: Value, end: Value) -> Value:
    if unit.constant.lower() not in _MICROSECONDS:
        raise NeedsSpark(f"`timestampdiff` in the unit {unit.constant}")
    template = f"((unix_micros({{1}}) - unix_micros({{0}})) DIV {_MICROSECONDS[unit.constant.lower()][0]}L)"
    return computed(template, t.LONG, within_calendar(start), within_calendar(end))
