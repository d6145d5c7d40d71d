"""Functions of dates and timestamps, in UTC."""

from __future__ import annotations

import re
from functools import partial

from pyspark.sql.types import DataType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.casts import cast, within_calendar
from flow_assets.engines.sail.functions.table import entry, template
from flow_assets.engines.sail.values import Value, computed, hand_over, only_if, text

_FIELDS = {
    "yyyy": (0, "[0-9]{4}"),
    "MM": (5, "[0-9]{2}"),
    "dd": (8, "[0-9]{2}"),
    "HH": (11, "([01][0-9]|2[0-3])"),
    "mm": (14, "[0-5][0-9]"),
    "ss": (17, "[0-5][0-9]"),
}
"""For each field of a format, where it stands in ISO's spelling, and what it looks like."""
_EPOCH = "1970-01-01 00:00:00"
_FORMAT_PART = re.compile(r"([A-Za-z])\1*|'T'|.", re.DOTALL)


def _part(name: str, value: Value) -> Value:
    return computed(f"CAST({name}({{0}}) AS INT)", t.INT, within_calendar(value))


for _name in ("year", "quarter", "month", "day", "dayofmonth", "dayofweek", "dayofyear", "weekday", "weekofyear"):
    entry(_name, "date")(partial(_part, _name))
for _name in ("hour", "minute", "second"):
    entry(_name, "timestamp")(partial(_part, _name))
template("unix_date", "day", t.INT, "CAST(unix_date({0}) AS INT)")
template("datediff date_diff", "date date", t.INT, "(CAST(unix_date({0}) AS INT) - CAST(unix_date({1}) AS INT))")


def _moved(operator: str, day: Value, days: Value) -> Value:
    return computed(f"date_from_unix_date(CAST(unix_date({{0}}) AS INT) {operator} {{1}})", t.DATE, day, days)


entry("date_add dateadd", "date small")(partial(_moved, "+"))
entry("date_sub", "date small")(partial(_moved, "-"))


def _from_count(microseconds: int, count: Value) -> Value:
    count = only_if(f"abs(CAST({{0}} AS DOUBLE)) < {9e18 / microseconds}D", "a timestamp that overflows", count)
    return computed(f"timestamp_micros({{0}} * {microseconds}L)", t.TIMESTAMP, count)


for _name, _microseconds in {"seconds": 10**6, "millis": 10**3, "micros": 1}.items():
    entry(f"timestamp_{_name}", "long")(partial(_from_count, _microseconds))


def _format_parts(date_format: str) -> list[str]:
    parts = [match[0] for match in _FORMAT_PART.finditer(date_format)]
    if not parts or not all(part in _FIELDS or part in (*" -/.:,_", "'T'") for part in parts):
        raise NeedsSpark(f"the date format '{date_format}'")
    return [part.strip("'") for part in parts]


@entry("date_format", "timestamp =text")
def _formatted(value: Value, date_format: Value) -> Value:
    pieces = [
        f"substr({{0}}, {_FIELDS[part][0] + 1}, {len(part)})" if part in _FIELDS else text(part)
        for part in _format_parts(date_format.constant)
    ]
    return computed(f"concat(substr({{0}}, 1, 0), {', '.join(pieces)})", t.STRING, cast(value, t.STRING))


def parsed(to: DataType, value: Value, date_format: Value) -> Value:
    """Read text whose fields have fixed widths, by putting them in ISO's order."""
    parts, starts, at = _format_parts(date_format.constant), {}, 1
    for part in parts:
        starts[part], at = at, at + len(part)
    fields = [part for part in parts if part in _FIELDS]
    if sorted(fields) != sorted(list(_FIELDS)[: len(fields)]):
        raise NeedsSpark(f"the date format '{date_format.constant}'")
    pieces = []
    for name, (start, _) in list(_FIELDS.items())[: 3 if to == t.DATE else 6]:
        found = f"substr({{0}}, {starts[name]}, {len(name)})" if name in starts else None
        pieces += [text(_EPOCH[start - 1])] * bool(start) + [found or text(_EPOCH[start : start + len(name)])]
    shape = "".join(_FIELDS[part][1] if part in _FIELDS else f"[{part}]" for part in parts)
    # Java takes a sign before a year of more digits, and a letter in either case.
    unusual = f"{{0}} RLIKE {text('[+t]|(^|[^0-9])-[0-9]{4}')} THEN {hand_over('an unusual date', to)}"
    known = f"{{0}} RLIKE {text(f'^{shape}$')} THEN try_cast(concat({', '.join(pieces)}) AS {t.spelled(to)})"
    return computed(f"CASE WHEN {known} WHEN {unusual} END", to, value, nullable=True)


for _names, _kind in {"to_date try_to_date": t.DATE, "to_timestamp try_to_timestamp": t.TIMESTAMP}.items():
    entry(_names, "string =text")(partial(parsed, _kind))
entry("to_date", "date")(lambda day: computed("{0}", t.DATE, day, nullable=True))
entry("to_timestamp", "timestamp")(lambda time: computed("{0}", t.TIMESTAMP, time, nullable=True))

_UNITS = {
    **dict.fromkeys(("year", "yyyy", "yy"), "year"),
    **dict.fromkeys(("month", "mm", "mon"), "month"),
    **{unit: unit for unit in ("quarter", "week")},
}


@entry("date_trunc", "=text timestamp")
def _truncated(unit: Value, value: Value) -> Value:
    name = _UNITS.get(name := unit.constant.lower(), name)
    if name not in (*_UNITS.values(), "day", "hour", "minute", "second"):
        raise NeedsSpark(f"`date_trunc` to '{unit.constant}'")
    return computed(f"date_trunc('{name}', {{0}})", t.TIMESTAMP, within_calendar(value), nullable=True)


@entry("trunc", "date =text")
def _truncated_day(day: Value, unit: Value) -> Value:
    if unit.constant.lower() not in _UNITS:
        raise NeedsSpark(f"`trunc` to '{unit.constant}'")
    return cast(_truncated(unit, cast(day, t.TIMESTAMP)), t.DATE)
