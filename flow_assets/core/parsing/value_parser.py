"""Parses numbers, dates and booleans as people write them, where the document leaves only one meaning."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from functools import partial

from flow_assets.core.conversion.casts import BELOW_MICROSECONDS
from flow_assets.core.parsing.format_options import FormatOptions
from loader.errors import ProjectError
from loader.field_types import INTEGER_BITS, FieldType

FORMAT_OPTIONS = {"date": "dateFormat", "timestamp": "timestampFormat", "decimal": "locale"}
"""By type, the option with which Spark is left to read its values."""
DECIMAL_OPTION = "decimalSeparator"
_LARGEST = {"float": 3.4028235e38, "double": math.nextafter(math.inf, 0), "decimal": math.inf}
FRACTIONS = tuple(_LARGEST)
"""The types whose values may have a fraction."""
_WHOLE_OR_TINY = re.compile(r"(?P<whole>-?[0-9]{8,}(?:\.0*)?)|-?[0-9.]+[eE]-[0-9]{2,3}")
_NANOSECONDS = re.compile(BELOW_MICROSECONDS)
_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "infinity": "Infinity", "-inf": "-Infinity", "-infinity": "-Infinity"}
_BOOLS = dict.fromkeys(("true", "t", "yes", "y", "1"), "true") | dict.fromkeys(("false", "f", "no", "n", "0"), "false")
_NUMBERS = {
    mark: re.compile(
        rf"(?P<sign>[-+\u2212]?)(?=\{mark}?[0-9])"
        rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?P<group>[{other} '\u2019\xa0\u202f])[0-9]{{3}}(?:(?P=group)[0-9]{{3}})*)"
        rf"(?:\{mark}(?P<fraction>[0-9]*))?(?P<exponent>[eE][-+]?[0-9]{{1,3}})?"
    )
    for mark, other in (".,", ",.")
}
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: number for number, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)}
_DAYS = (
    r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
    r"(?P<year>(?:1[6-9]|2[01])\d\d)(?P<month>\d\d)(?P<day>\d\d)",
    r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<year>\d{4})",
    r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[- ](?P<month>[a-z]{3,9})\.?,?[- ](?P<year>\d{4})",
    r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{4})",
)
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<seconds>\d\d(?:[.,]\d+)?))?"
    r"(?:[ \u202f]?(?P<half>[ap])m)?(?: ?(?P<zone>z|utc|gmt|[-+]\d\d(?::?\d\d)?|[a-z]+/[\w/]+))?)?"
)
_DATE_PATTERNS = [re.compile(day + _TIME, re.IGNORECASE | re.ASCII) for day in _DAYS]
_ISO_DAY = re.compile(r"\d{4}-\d\d?-\d\d?", re.ASCII)


class _BadValue(Exception):
    """A value does not fit its type. The message continues "'x' is '1,234', which"."""


def parses_type(wanted: FieldType, file_format: FormatOptions) -> bool:
    """Whether Python parses values of the type, rather than leaving them to Spark."""
    if wanted.name in FORMAT_OPTIONS:
        return file_format.option(FORMAT_OPTIONS[wanted.name]) is None
    return wanted.name in (*INTEGER_BITS, *_LARGEST, "boolean")


def declared_mark(file_format: FormatOptions) -> str | None:
    if (mark := file_format.option(DECIMAL_OPTION)) not in (None, ".", ","):
        raise ProjectError(f"the option '{DECIMAL_OPTION}' is '{mark}'", hint="It is '.' or ','.")
    return mark


def shown(text: str) -> str:
    return f"'{text}'" if len(text) <= 100 else f"'{text[:100]}...'"


class ValueParser:
    """Parses one document's values. A record with an ambiguous value is deferred until all have been seen."""

    def __init__(self, file_format: FormatOptions, notes: set[str], detects: bool, usual_mark: str = ".") -> None:
        self.problems: list[str] = []
        self.is_deferred = self.has_seen_all = False
        self._file_format, self._notes, self._detects, self._usual_mark = file_format, notes, detects, usual_mark
        self._declared_mark = declared_mark(file_format)
        self._readers: dict[str, Callable[[str, str], str] | None] = {}
        self._marks: dict[str, set[str]] = defaultdict(set)
        """By column, the decimal marks that a value has proved."""
        self._grouped: set[str] = set()
        self._orders: dict[str, set[str]] = defaultdict(set)
        """By column, what a value has proved to come first in a date."""

    def next_record(self) -> None:
        self.problems, self.is_deferred = [], False

    def reads(self, wanted: FieldType) -> bool:
        return self._reader_of(wanted) is not None

    def read(self, text: str, wanted: FieldType, column: str) -> str | None:
        """Return the value as Spark spells it, or None if it is blank or has been added to `problems`."""
        if (reader := self._reader_of(wanted)) is None:
            if wanted.name == "timestamp_ntz":
                self.check_rounding(text, wanted, column)
            return text
        try:
            value = reader(text, column) if (text := text.strip()) else None
        except _BadValue as bad_value:
            self.problems.append(f"'{column}' is {shown(text)}, which {bad_value}")
            return None
        if value and not self.is_deferred:
            self.check_rounding(value, wanted, column)
        return value

    def check_rounding(self, number: str, wanted: FieldType, column: str) -> None:
        """Add to `problems` if Spark would round the value."""
        if wanted.name == "decimal" and is_rounded(number, wanted):
            remedy = "declare more places, or read it as text and round it in SQL"
        elif wanted.name in ("float", "double") and _is_another_number(number, wanted):
            remedy = "declare a wider type, a decimal or text"
        elif wanted.name in ("timestamp", "timestamp_ntz") and _NANOSECONDS.search(number):
            remedy = "it holds microseconds, so read it as text and cast it in SQL"
        else:
            return
        self.problems.append(f"'{column}' is {shown(number)}, which {wanted} would round; {remedy}")

    def _reader_of(self, wanted: FieldType) -> Callable[[str, str], str] | None:
        if wanted.name not in self._readers:
            readers = {"boolean": self._boolean, "date": self._date_or_time, "timestamp": self._date_or_time}
            reader = partial(readers.get(wanted.name, self._number), wanted.name)
            self._readers[wanted.name] = reader if parses_type(wanted, self._file_format) else None
        return self._readers[wanted.name]

    def _detected(self, what: str, otherwise: _BadValue) -> None:
        if not self._detects:
            raise otherwise
        self._notes.add(what)

    def _boolean(self, wanted: str, text: str, column: str) -> str:
        bad_value = _BadValue(f"is no {wanted}")
        if (boolean := _BOOLS.get(text.lower())) is None:
            raise bad_value
        if boolean != text.lower():
            self._detected("other words for true and false", bad_value)
        return boolean

    def _number(self, wanted: str, text: str, column: str) -> str:
        if wanted in ("float", "double") and (special := _NOT_FINITE.get(text.lower().removeprefix("+"))):
            return special
        marks = self._declared_mark or (".," if self._detects else ".")
        found = {mark: match for mark in marks if (match := _NUMBERS[mark].fullmatch(text))}
        if not found:
            advice = "" if any(map(str.isdigit, text)) else "; if it stands for NULL, set the option 'nullValue'"
            raise _BadValue(f"is no {wanted}{advice}")
        mark = next(iter(found))
        if len(found) == 1:
            self._marks[column].add(mark)
            self._grouped.update([column] if found[mark]["group"] else [])
        elif seen := next((each for each in ".," if each in text), None):
            mark = self._mark_of(seen, text, column, is_whole=wanted in INTEGER_BITS)
        match = found[mark]
        if not (self._declared_mark or self.is_deferred):
            if mark == "," and match["fraction"] is not None:
                self._notes.add("decimal commas")
            if match["group"]:
                self._detected("numbers with thousands separators", _BadValue(f"is no {wanted}"))
        return _normalized_number(match, wanted)

    def _mark_of(self, seen: str, text: str, column: str, is_whole: bool) -> str:
        """Return the decimal mark for a number such as `1,234`, whose `seen` mark may also group thousands."""
        other = "." if seen == "," else ","
        if not self.has_seen_all:
            self.is_deferred = True
            if is_whole and other == self._usual_mark == "." and not text.endswith("000"):
                self._marks[column].add(other)
            return other
        own, anywhere = self._marks[column], set[str]().union(*self._marks.values())
        if (own or anywhere or {self._usual_mark} & {"."}) == {seen}:
            return seen
        # One stray value must not multiply the rest by a thousand.
        proved = own or (anywhere if is_whole else set())
        if proved == {other} and (other == self._usual_mark or is_whole or column in self._grouped):
            return other
        raise _BadValue(f"may or may not have thousands; set the option '{DECIMAL_OPTION}'")

    def _date_or_time(self, wanted: str, text: str, column: str) -> str:
        advice = f"set the option '{FORMAT_OPTIONS[wanted]}'"
        bad_value = _BadValue(f"is no {wanted} that can be read without a pattern; {advice}")
        parts = next((match.groupdict() for pattern in _DATE_PATTERNS if (match := pattern.fullmatch(text))), None)
        if parts is None:
            raise bad_value
        if not _ISO_DAY.match(text) or parts["half"]:
            self._detected("other spellings of dates", bad_value)
        if "first" in parts:
            parts["day"], parts["month"] = self._day_and_month(parts["first"], parts["second"], column, advice)
        month = int(parts["month"]) if parts["month"].isdigit() else _MONTH_NUMBERS.get(parts["month"].lower(), 0)
        try:
            day = date(int(parts["year"]), month, int(parts["day"])).isoformat()
        except ValueError:
            raise _BadValue("is no day of the calendar") from None
        time = _normalized_time(parts)
        if wanted == "timestamp":
            return day + time
        if time.removesuffix("Z").strip("T0:."):
            raise _BadValue("has a time of day, and the column is a date")
        return day

    def _day_and_month(self, first: str, second: str, column: str, advice: str) -> tuple[str, str]:
        if max(int(first), int(second)) > 12:
            self._orders[column].add(order := "day" if int(first) > 12 else "month")
        elif int(first) == int(second) or not self.has_seen_all:
            order, self.is_deferred = "day", self.is_deferred or int(first) != int(second)
        elif len(self._orders[column]) == 1:
            (order,) = self._orders[column]
        else:
            raise _BadValue(f"may start with the day or the month; {advice}")
        return (first, second) if order == "day" else (second, first)


def is_rounded(number: str, wanted: FieldType) -> bool:
    _, digits, exponent = Decimal(number).as_tuple()
    return isinstance(exponent, int) and (extra := -exponent - wanted.sizes[1]) > 0 and any(digits[-extra:])


def _is_another_number(number: str, wanted: FieldType) -> bool:
    """Whether a float would lose an integer's last digits, or become zero. Rounding a fraction is no loss."""
    if not (match := _WHOLE_OR_TINY.fullmatch(number)):
        return False
    import numpy

    stored, exact = (numpy.float32 if wanted.name == "float" else float)(number), Decimal(number)
    return exact not in (Decimal(float(stored)), Decimal(str(stored))) if match["whole"] else stored == 0 != exact


def _normalized_number(match: re.Match[str], wanted: str) -> str:
    sign = "-" if match["sign"] not in ("", "+") else ""
    whole = (match["whole"].replace(match["group"], "") if match["group"] else match["whole"]).lstrip("0") or "0"
    if bits := INTEGER_BITS.get(wanted):
        # A spreadsheet's exponent has dropped digits.
        is_whole = not ((match["fraction"] or "").strip("0") or match["exponent"]) and len(whole) < 20
        if is_whole and -(2 ** (bits - 1)) <= (value := int(sign + whole)) < 2 ** (bits - 1):
            return str(value)
        raise _BadValue(f"is no {wanted}")
    number = sign + whole + (f".{match['fraction']}" if match["fraction"] else "") + (match["exponent"] or "")
    if abs(float(number)) > _LARGEST[wanted]:
        raise _BadValue(f"is no {wanted}")
    return number


def _normalized_time(parts: dict[str, str]) -> str:
    if not parts["hour"]:
        return ""
    hour, half, zone = int(parts["hour"]), (parts["half"] or "").lower(), parts["zone"] or ""
    seconds = (parts["seconds"] or "00").replace(",", ".")
    if hour > (12 if half else 23) or int(parts["minute"]) > 59 or int(seconds[:2]) > 59:
        raise _BadValue("is no time of day")
    hour = hour % 12 + (12 if half == "p" else 0) if half else hour
    return f"T{hour:02}:{parts['minute']}:{seconds}{'Z' if zone.lower() in ('z', 'utc', 'gmt') else zone}"
