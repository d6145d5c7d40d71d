"""Reads dates and times as Spark's CSV and JSON parsers do, by a pattern of Java's or else in ISO's spelling."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta, timezone
from functools import cache
from typing import Any

import pyarrow as pa
from pyarrow import compute as pc

from flow_assets.engines.fallback import NeedsSpark

_ISO = re.compile(
    r"(?P<y>[0-9]{4})-(?P<M>[0-9]{2})-(?P<d>[0-9]{2})"
    r"(?:[T ](?P<H>[0-9]{2}):(?P<m>[0-9]{2})"
    r"(?::(?P<s>[0-9]{2})(?:\.(?P<S>[0-9]{1,9}))?(?P<X>Z|[-+][0-9]{2}(?::?[0-9]{2})?)?)?)?"
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_FIELDS = {
    "yyyy": "[0-9]{4}",
    "MMM": "|".join(_MONTHS),
    "XXX": "Z|[-+][0-9]{2}:[0-9]{2}",
    **{letter * 2: "[0-9]{2}" for letter in "MdHms"},
    **dict.fromkeys("MdH", "[0-9]{1,18}+"),
    **{"S" * places: f"[0-9]{{1,{places}}}+" for places in range(1, 7)},
}
_PART = re.compile(r"([A-Za-z])\1*|'T'|.", re.DOTALL)
_MARKS = {"[": "(?:", "]": ")?+", "'T'": "T"} | {mark: re.escape(mark) for mark in " -/.:,_"}
_SIGNED_YEAR = re.compile(r"(?:^|[^0-9])[-+][0-9]{4}|\+[0-9]{5}")
_UNUSUAL = "an unusual date in a file"


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Java never goes back on an optional section, and so neither does the expression."""
    parts, pieces = [match[0] for match in _PART.finditer(pattern)], []
    for at, part in enumerate(parts):
        after = next((each for each in parts[at + 1 :] if each not in "[]"), "")
        # Java shares out the digits of neighbouring fields, unless their widths are fixed.
        is_unsure = (len(part) == 1 or part[0] == "S") and part in _FIELDS and after in _FIELDS and after != "XXX"
        is_unsure |= part == "yyyy" and after in ("M", "d", "H")
        if is_unsure or not (part in _FIELDS or part in _MARKS):
            raise NeedsSpark(f"the date format '{pattern}'")
        # A year takes all the digits that no field after it needs.
        end = "(?![0-9])" if part == "yyyy" and parts[at + 1 : at + 2] not in (["MM"], ["dd"], ["HH"]) else ""
        pieces.append(_MARKS.get(part) or f"(?P<{part[0]}{at}>{_FIELDS[part]}){end}")
    try:
        return re.compile("".join(pieces), re.IGNORECASE | re.ASCII)
    except re.error:
        raise NeedsSpark(f"the date format '{pattern}'") from None


def moment(text: str, pattern: str | None, takes_zone: bool) -> datetime | None:
    """Return the time in UTC, or None if Spark refuses the text."""
    if match := (_ISO if pattern is None else compiled(pattern)).fullmatch(text):
        found = [(name[0], value) for name, value in match.groupdict().items() if value is not None]
        fields = dict(found)
        times = "".join(letter for letter in "HmsS" if letter in fields)
        is_whole = len(fields) == len(found) and fields.keys() >= set("yMd") and "HmsS".startswith(times)
        if not is_whole or ("X" in fields and not takes_zone):
            raise NeedsSpark(_UNUSUAL)
        return _assembled(fields)
    if not text.isascii() or re.search("[0-9]" if pattern is None else _SIGNED_YEAR, text):
        raise NeedsSpark(_UNUSUAL)
    # Java's offsets may have seconds.
    if pattern is not None and re.search(r"[-+][0-9]{2}:[0-9]{2}:", text):
        raise NeedsSpark(_UNUSUAL)
    return None


def moments_like_the_first(texts: Any, pattern: str | None, takes_zone: bool) -> Any:
    """Read at once the texts that differ from the first only in the digits of their fields. The others give NULL."""
    first, nothing = texts.drop_null()[0].as_py(), pa.scalar(None, pa.string())
    match = (_ISO if pattern is None else compiled(pattern)).fullmatch(first)
    if not (match and moment(first, pattern, takes_zone)):
        raise pa.ArrowInvalid
    spans = {name[0]: match.span(name) for name, value in match.groupdict().items() if value is not None}
    shape = list(map(re.escape, first))
    for letter, (start, end) in spans.items():
        if first[start:end].isdigit():
            shape[start:end] = ["[1-8]" if letter == "y" else "[0-9]", *["[0-9]"] * (end - start - 1)]
    texts = pc.if_else(pc.match_substring_regex(texts, f"^{''.join(shape)}$"), texts, nothing)

    def digits(letter: str) -> Any:
        start, end = spans.get(letter, (0, 0))
        if not first[start:end].isdigit():
            return f"{_MONTHS.index(first[start:end].lower()) + 1:02}" if letter == "M" else "00"
        piece = pc.binary_slice(texts.view(pa.binary()), start, min(end, start + 6 if letter == "S" else end))
        return pc.ascii_lpad(piece.view(pa.string()), 2, "0") if letter != "S" else piece.view(pa.string())

    parts = [part for letter, mark in zip("yMdHms", "--T::.", strict=True) for part in (digits(letter), mark)]
    zone = first[slice(*spans["X"])].upper() if "X" in spans else "Z"
    return pc.binary_join_element_wise(*parts, digits("S"), zone, "").cast(pa.timestamp("us", "UTC"))


def _assembled(fields: Mapping[str, str]) -> datetime | None:
    month = int(fields["M"]) if fields["M"].isdigit() else _MONTHS.index(fields["M"].lower()) + 1
    year, day, hour, minute, second = (int(fields.get(letter, 0)) for letter in "ydHms")
    zone = fields.get("X", "Z").replace(":", "")
    hours, minutes = int(zone[1:3] or 0), int(zone[3:] or 0)
    is_near_a_limit = not year or ("X" in fields and year in (1, 9999))
    if is_near_a_limit or max(month, day) > 99 or hour > 23 or hours > 17 or max(second, minutes) > 59:
        raise NeedsSpark(_UNUSUAL)
    offset = timezone(timedelta(hours=hours, minutes=minutes) * (-1 if zone[0] == "-" else 1))
    microseconds = int(fields.get("S", "").ljust(6, "0")[:6])
    try:
        return datetime(year, month, day, hour, minute, second, microseconds, offset).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
