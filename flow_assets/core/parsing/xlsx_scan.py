"""What calamine does not tell of an xlsx sheet: how far its cells reach, and which formulas have no result."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

_BLOCK = 1 << 22
_BOOK, _PARTS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_CELL = rb"""<(?:\w+:)?c\s(?=[^<>]*?\br=["']([A-Z]{1,3})([0-9]{1,10})["'])"""
_FILLED = re.compile(_CELL + rb"[^<>]*(?<!/)>\s*<(?!/)")
_FORMULA = rb"<(?:\w+:)?f\b[^<>]*(?:/>|>[^<]*</(?:\w+:)?f>)\s*"
_NO_RESULT = rb"(?:<(?:\w+:)?v\s*(?:/>|></(?:\w+:)?v>)\s*)?</(?:\w+:)?c>"
_NEGATIVE = re.compile(_CELL + rb"""(?=[^<>]*\bs=["'][1-9])[^<>]*>\s*(?:""" + _FORMULA + rb")?<(?:\w+:)?v>-")
# The result of a formula of the type `str` may be an empty text.
_NOT_CALCULATED = re.compile(
    _CELL + rb"""(?![^<>]*\bt=["']str["'][^<>]*>[^<]*<[^<]*<[^<]*<(?:\w+:)?v)[^<>]*>\s*""" + _FORMULA + _NO_RESULT
)


@dataclass
class XlsxScan:
    rows: int = 0
    columns: int = 0
    not_calculated: set[tuple[int, int]] = field(default_factory=set)
    """The row and column, from 1, of each formula without a result."""
    negative: set[tuple[int, int]] = field(default_factory=set)
    """The row and column of each formatted negative number. calamine makes a time of day of such a date."""


def scan_xlsx(package: ZipFile, sheet: str) -> XlsxScan:
    """Scan a sheet's XML. The result is empty for a workbook that is not xlsx."""
    found = XlsxScan()
    for block in _blocks(package, part) if (part := _part_of(package, sheet)) else ():
        if cells := _FILLED.findall(block):
            found.rows = max(found.rows, *(int(row) for row in {row for _, row in cells}))
            found.columns = max(found.columns, *map(_number_of, {letters for letters, _ in cells}))
        if b"<f" in block or b":f" in block:
            found.not_calculated |= {(int(row), _number_of(letters)) for letters, row in _NOT_CALCULATED.findall(block)}
        if b"v>-" in block:
            found.negative |= {(int(row), _number_of(letters)) for letters, row in _NEGATIVE.findall(block)}
    return found


def _part_of(package: ZipFile, sheet: str) -> str | None:
    if not {_BOOK, _PARTS} <= set(names := package.namelist()):
        return None
    entries = (each for each in fromstring(package.read(_BOOK)).iterfind(".//{*}sheet") if each.get("name") == sheet)
    keys = [value for entry in entries for name, value in entry.items() if name.endswith("}id")]
    targets = [each.get("Target", "") for each in fromstring(package.read(_PARTS)) if each.get("Id") in keys]
    return next(
        (name for name in names for target in targets if target in (f"/{name}", name.removeprefix("xl/"))), None
    )


def _blocks(package: ZipFile, part: str) -> Iterator[bytes]:
    """Yield the sheet's XML in blocks of whole rows."""
    rest = b""
    with package.open(part) as stream:
        while data := stream.read(_BLOCK):
            block, end, rest = (rest + data).rpartition(b"row>")
            yield block + end


def _number_of(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
