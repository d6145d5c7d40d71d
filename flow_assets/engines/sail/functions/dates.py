"""Functions of dates and timestamps, in UTC."""

from __future__ import annotations

from functools import partial

from flow_assets.engines.choice import current_attempt
from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.casts import as_count, cast, from_count, within_calendar
from flow_assets.engines.sail.functions.table import call, entry, template
from flow_assets.engines.sail.values import Value, computed, hand_over, literal, only_if, opaque

_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
FIELDS = {
    "year": "year y years yr yrs",
    "quarter": "quarter qtr",
    "month": "month mon mons months",
    "weekofyear": "week w weeks",
    "day": "day d days",
    "dayofweek": "dayofweek dow",
    "dayofyear": "doy",
    "hour": "hour h hours hr hrs",
    "minute": "minute m min mins minutes",
}
"""For each function, the fields of `extract` that mean it."""


def _part(name: str, value: Value) -> Value:
    return computed(f"CAST({name}({{0}}) AS INT)", t.INT, within_calendar(value))


for _name in ("year", "quarter", "month", "day", "dayofmonth", "dayofweek", "dayofyear", "weekofyear"):
    entry(_name, "date")(partial(_part, _name))
for _name in ("hour", "minute", "second"):
    entry(_name, "timestamp")(partial(_part, _name))
template("weekday", "date", t.INT, "CAST(pmod(CAST(unix_date({0}) AS BIGINT) + 3L, 7L) AS INT)")
template("date_from_unix_date", "small", t.DATE, "date_from_unix_date({0})")
template("unix_date", "day", t.INT, "CAST(unix_date({0}) AS INT)")
template("datediff date_diff", "date date", t.INT, "(CAST(unix_date({0}) AS INT) - CAST(unix_date({1}) AS INT))")


def _moved(operator: str, day: Value, days: Value) -> Value:
    return computed(f"date_from_unix_date(CAST(unix_date({{0}}) AS INT) {operator} {{1}})", t.DATE, day, days)


entry("date_add dateadd", "date small")(partial(_moved, "+"))
entry("date_sub", "date small")(partial(_moved, "-"))


@entry("date_part datepart", "=text plain")
def _extract(field: Value, value: Value) -> Value:
    for name, fields in FIELDS.items():
        if field.constant.lower() in fields.split():
            return call(name, value)
    raise NeedsSpark(f"the field '{field.constant}' of a date")


@entry("add_months", "date int")
def add_months(day: Value, months: Value) -> Value:
    months = only_if("{0} BETWEEN -120000 AND 120000", "a date outside the years 1 to 9999", months)
    return computed("add_months({0}, {1})", t.DATE, within_calendar(day), months)


@entry("last_day", "date")
def _last_day(day: Value) -> Value:
    return computed("last_day({0})", t.DATE, within_calendar(day))


@entry("next_day", "date =text")
def _next_day(day: Value, weekday: Value) -> Value:
    found = [at for at, name in enumerate(_WEEKDAYS) if weekday.constant.lower() in (name, name[:2], name[:3])]
    if not found:
        raise NeedsSpark(f"the weekday '{weekday.constant}'")
    days = computed(f"(({found[0] + 6} - {{0}}) % 7 + 1)", t.INT, call("weekday", day), nullable=True)
    return _moved("+", day, days)


@entry("make_date", "int int int")
def _make_date(year: Value, month: Value, day: Value) -> Value:
    parts = ", '-', ".join(f"lpad(CAST({{{at}}} AS STRING), {width}, '0')" for at, width in enumerate((4, 2, 2)))
    template = (
        f"CASE WHEN {{1}} BETWEEN 1 AND 12 AND {{2}} BETWEEN 1 AND 31 THEN CASE WHEN {{0}} BETWEEN 0 AND 9999 "
        f"THEN try_cast(concat({parts}) AS DATE) "
        f"WHEN {{0}} IS NOT NULL THEN {hand_over('a date outside the years 1 to 9999', t.DATE)} END END"
    )
    return computed(template, t.DATE, year, month, day, nullable=True)


@entry("months_between", "timestamp timestamp =boolean?")
@entry("months_between", "day day =boolean?")
def _months_between(end: Value, start: Value, rounds: Value | None = None) -> Value:
    """Each month counts as 31 days. The time of day counts only if the days of the month differ."""
    months = "CAST((year({0}) - year({1})) * 12 + month({0}) - month({1}) AS DOUBLE)"
    ends = " AND ".join(f"day({each}) = day(last_day(CAST({each} AS DATE)))" for each in ("{0}", "{1}"))
    # Dates are not cast to timestamps, which would take most of the time.
    time = "" if end.type == t.DATE else " + pmod(unix_micros({0}), 86400000000L) DIV 1000000L"
    seconds = [f"(day({each}) * 86400L{time.format(each)})" for each in ("{0}", "{1}")]
    exact = f"({months} + CAST({' - '.join(seconds)} AS DOUBLE) / 2678400D)"
    result = f"CAST(floor({exact} * 1e8D + 0.5D) AS DOUBLE) / 1e8D" if not rounds or rounds.constant else exact
    template = f"CASE WHEN day({{0}}) = day({{1}}) OR {ends} THEN {months} ELSE {result} END"
    return computed(template, t.DOUBLE, within_calendar(end), within_calendar(start))


def _count(microseconds: int, time: Value) -> Value:
    if time.type != t.TIMESTAMP:
        raise NeedsSpark(f"a count since 1970 of {time.type.simpleString()}")
    return as_count(microseconds, time)


for _name, _microseconds in {"seconds": 10**6, "millis": 10**3, "micros": 1}.items():
    entry(f"timestamp_{_name}", "long")(partial(from_count, _microseconds))
    entry(f"unix_{_name}", "moment")(partial(_count, _microseconds))


@entry("current_timestamp now", "")
def _now() -> Value:
    """It is the same throughout a target, as on Spark throughout a query."""
    return Value(literal(int(current_attempt().started * 10**6), t.TIMESTAMP).sql, t.TIMESTAMP, nullable=False)


entry("current_date curdate", "")(lambda: cast(_now(), t.DATE))
entry("to_date", "date")(lambda day: computed("{0}", t.DATE, day, nullable=True))
entry("to_timestamp", "timestamp")(lambda time: computed("{0}", t.TIMESTAMP, time, nullable=True))

_UNITS = {
    **dict.fromkeys(("year", "yyyy", "yy"), "year"),
    **dict.fromkeys(("month", "mm", "mon"), "month"),
    **{unit: unit for unit in ("quarter", "week")},
}


_SECONDS = {"day": 86400, "dd": 86400, "hour": 3600, "minute": 60, "second": 1}


@entry("date_trunc", "=text timestamp")
def _truncated(unit: Value, value: Value) -> Value:
    """Sail's own function knows only the years 1678 to 2261."""
    if not (seconds := _SECONDS.get(unit.constant.lower())):
        day = computed("CAST({0} AS DATE)", t.DATE, within_calendar(value))
        return computed(opaque("CAST({0} AS TIMESTAMP)", t.TIMESTAMP), t.TIMESTAMP, _first_day(day, unit))
    template = f"timestamp_micros(unix_micros({{0}}) - pmod(unix_micros({{0}}), {seconds * 10**6}L))"
    return computed(template, t.TIMESTAMP, within_calendar(value), nullable=True)


@entry("trunc", "date =text")
def _truncated_day(day: Value, unit: Value) -> Value:
    return _first_day(within_calendar(day), unit)


def _first_day(day: Value, unit: Value) -> Value:
    if not (name := _UNITS.get(unit.constant.lower())):
        raise NeedsSpark(f"cutting a date down to '{unit.constant}'")
    earlier = {"year": "dayofyear({0}) - 1", "week": "pmod(unix_date({0}) + 3, 7)"}.get(name, "day({0}) - 1")
    first = f"date_from_unix_date(CAST(unix_date({{0}}) - ({earlier}) AS INT))"
    template = f"add_months({first}, 0 - (month({{0}}) - 1) % 3)" if name == "quarter" else first
    return computed(template, t.DATE, day, nullable=True)
