"""Writes and reads dates and timestamps by Java's patterns, in UTC."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from itertools import pairwise

from pyspark.sql.types import DataType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.casts import as_count, cast, from_count, within_calendar
from flow_assets.engines.sail.functions.table import entry
from flow_assets.engines.sail.values import Value, computed, hand_over, literal, text

_PART = re.compile(r"([A-Za-z])\1*|'[A-Za-z]+'(?!')|.", re.DOTALL)
_MARKS = " -/.:,_"
_MONTHS = [
    "january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november",
    "december",
]  # fmt: skip
_READ = {
    "yyyy": "[0-9]{4}",
    "yy": "[0-9]{2}",
    "MMMM": f"(?i-u:{'|'.join(_MONTHS)})",
    "MMM": f"(?i-u:{'|'.join(each[:3] for each in _MONTHS)})",
    "MM": "[0-9]{2}",
    "M": "[0-9]{1,2}",
    "dd": "[0-9]{2}",
    "d": "[0-9]{1,2}",
    "HH": "[01][0-9]|2[0-3]",
    "H": "[01]?[0-9]|2[0-3]",
    "hh": "0[1-9]|1[0-2]",
    "h": "0?[1-9]|1[0-2]",
    "mm": "[0-5][0-9]",
    "ss": "[0-5][0-9]",
    "a": "(?i-u:[ap]m)",
    "XXX": "Z|[+-](?:0[0-9]|1[0-7]):[0-5][0-9]",
    **{"S" * places: f"[0-9]{{1,{places}}}" for places in range(1, 7)},
}
"""What each field looks like in usual text."""
_ALSO_READ = {"yyyy": "[+-][0-9]{4,}", "XXX": "z|[+-][0-9:]+", **dict.fromkeys("MdHh", "[+-]?[0-9]+")}
"""What else Java may take for it."""
_FIXED = {"yyyy", "yy", "MM", "dd", "HH", "hh", "mm", "ss"}
_WRITTEN = {*_READ, "m", "s", "E", "EEE", "EEEE", "Q", "D"}
_USUAL = literal("yyyy-MM-dd HH:mm:ss", t.STRING)


def _refused(pattern: Value) -> NeedsSpark:
    return NeedsSpark(f"the date format '{pattern.constant}'")


def _parts(pattern: Value, fields: set[str]) -> list[str]:
    parts = [match[0] for match in _PART.finditer(pattern.constant)]
    if not parts or not all(part in fields or part in _MARKS or (part[0] == "'" and part[1:]) for part in parts):
        raise _refused(pattern)
    return parts


@entry("date_format", "timestamp =text")
def _formatted(value: Value, pattern: Value) -> Value:
    _parts(pattern, _WRITTEN)
    return computed("date_format({0}, {1})", t.STRING, within_calendar(value), pattern)


entry("dayname", "date")(lambda day: _formatted(cast(day, t.TIMESTAMP), literal("EEE", t.STRING)))
entry("monthname", "date")(lambda day: _formatted(cast(day, t.TIMESTAMP), literal("MMM", t.STRING)))


@entry("from_unixtime", "long =text?")
def _seconds_formatted(seconds: Value, pattern: Value = _USUAL) -> Value:
    return replace(_formatted(from_count(10**6, seconds), pattern), nullable=True)


def _parsed(to: DataType, value: Value, pattern: Value) -> Value:
    """Read text by putting its fields in ISO's order."""
    parts = _parts(pattern, set(_READ))
    letters = "".join(sorted((part[0] for part in parts if part in _READ), key="yMdHhamsSX".index))
    is_whole = re.fullmatch("y(M(d((H|ha)(m(sS?)?)?X?)?)?)?", letters) and not (to == t.DATE and "X" in letters)
    # Java shares out the digits of neighbouring fields, unless their widths are fixed.
    numbers = [part if _READ.get(part, "(")[0] in "[0" else None for part in parts]
    if not is_whole or any(a and b and not {a, b} <= _FIXED for a, b in pairwise(numbers)):
        raise _refused(pattern)
    usual = "".join(f"({_READ[part]})" if part in _READ else _as_it_stands(part) for part in parts)
    other = "".join(
        f"(?:{_READ[part]}|{_ALSO_READ.get(part, _READ[part])})" if part in _READ else _as_it_stands(part)
        for part in parts
    )
    shape = text(f"^{usual}$")
    template = (
        f"CASE WHEN {{0}} RLIKE {shape} THEN try_cast({_in_iso(_fields(parts, shape), to)} AS {t.spelled(to)}) "
        f"WHEN {{0}} RLIKE {text(f'(?i)^{other}$')} THEN {hand_over('an unusual date', to)} END"
    )
    return computed(template, to, value, nullable=True)


def _as_it_stands(part: str) -> str:
    return f"[{part}]" if part in _MARKS else part.strip("'")


def _fields(parts: list[str], shape: str) -> dict[str, str]:
    """SQL for the text of each field, by its letter. Cutting it out by position is faster than by a group."""
    fields: dict[str, str] = {}
    start: int | None = 1
    for part in parts:
        if start and part in _FIXED:
            fields[part[0]] = f"substr({{0}}, {start}, {len(part)})"
        elif part in _READ:
            fields[part[0]], start = f"regexp_extract({{0}}, {shape}, {len(fields) + 1})", None
        start = start and start + len(part.strip("'"))
        if part in _READ:
            fields[part[0]] = _in_digits(part, fields[part[0]])
    return fields


def _in_digits(part: str, found: str) -> str:
    if part in ("MMM", "MMMM"):
        names = text("".join(f"{each[:3]} " for each in _MONTHS))
        return _two_digits(f"(instr({names}, lower(substr({found}, 1, 3))) + 3) DIV 4")
    if part == "yy":
        return f"concat('20', {found})"
    return f"lpad({found}, 2, '0')" if part in ("M", "d", "H") else found


def _two_digits(number: str) -> str:
    return f"lpad(CAST({number} AS STRING), 2, '0')"


def _in_iso(fields: dict[str, str], to: DataType) -> str:
    if "h" in fields:
        fields["H"] = _two_digits(f"try_cast({fields['h']} AS INT) % 12 + if(lower({fields['a']}) = 'pm', 12, 0)")
    pieces = [fields["y"], "'-'", fields.get("M", "'01'"), "'-'", fields.get("d", "'01'")]
    if to != t.DATE:
        for mark, letter in zip(" ::.", "HmsS", strict=True):
            pieces += [text(mark), fields.get(letter, "'00'")]
        pieces.append(fields.get("X", "''"))
    return f"concat({', '.join(pieces)})"


for _names, _kind in {"to_date try_to_date": t.DATE, "to_timestamp try_to_timestamp": t.TIMESTAMP}.items():
    entry(_names, "string =text")(partial(_parsed, _kind))


@entry("unix_timestamp to_unix_timestamp", "moment =text?")
@entry("unix_timestamp to_unix_timestamp", "string =text?")
def _seconds(value: Value, pattern: Value = _USUAL) -> Value:
    if value.type == t.STRING:
        return as_count(10**6, _parsed(t.TIMESTAMP, value, pattern))
    _parts(pattern, set(_READ))
    # Unlike a cast, it rounds towards 1970.
    return computed("(unix_micros({0}) DIV 1000000L)", t.LONG, cast(value, t.TIMESTAMP), nullable=True)


@entry("to_date", "integer =text")
def _date_of_digits(value: Value, pattern: Value) -> Value:
    return _parsed(t.DATE, cast(value, t.STRING), pattern)


@entry("to_date", "moment =text")
def _date_of_moment(value: Value, pattern: Value) -> Value:
    """Spark has no use for the pattern."""
    _parts(pattern, set(_READ))
    return replace(cast(value, t.DATE), nullable=True)
