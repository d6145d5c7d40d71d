"""Finds a workbook's sheet, and gives its cells as text that remembers what was a number or an error."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import time, timedelta
from decimal import Decimal
from types import ModuleType
from typing import TYPE_CHECKING, Any

from flow_assets.core.parsing.archives import Unpacker
from flow_assets.core.parsing.limits import BadArchive, BadDocument, DocumentLimits
from flow_assets.core.parsing.xlsx_scan import XlsxScan, scan_xlsx
from loader.errors import ProjectError, some

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

EXACT_BELOW = 2**53
"""From this size on, a cell cannot hold every whole number."""
_BYTES_IN_A_CELL = 32
"""The memory that calamine takes for each cell of a sheet's rectangle, filled or not."""


class Number(str):
    """A numeric cell, written with a decimal point however the sheet shows it."""


class ErrorCell(str):
    """What a formula has in place of a value, such as `#DIV/0!`."""


NOT_CALCULATED, TOO_EARLY = ErrorCell("=..."), ErrorCell("#####")


@dataclass(frozen=True)
class Sheet:
    _cells: CalamineSheet
    _scan: XlsxScan

    @property
    def columns_before(self) -> int:
        """The number of empty columns at the left, which `rows` leaves out."""
        return (self._cells.start or (0, 0))[1]

    def rows(self) -> Iterator[list[str]]:
        """Yield the rows from row 1 on, all of one length."""
        error_type, missing, first = _calamine().CellError, self._scan.not_calculated, self.columns_before + 1
        height, width = self._scan.rows, max(self._cells.width, self._scan.columns - self.columns_before)
        with _explained():
            rows: Iterator[list[Any]] = self._cells.iter_rows(preserve_errors=True) if self._cells.start else iter(())
            number = 0
            # calamine ends above a last row that holds only formulas without results.
            while (row := next(rows, None)) is not None or (missing and number < height):
                number += 1
                cells = [ErrorCell(each.value) if type(each) is error_type else _text_of(each) for each in row or ()]
                for at, each in enumerate(row or ()) if self._scan.negative else ():
                    if type(each) is time and (number, first + at) in self._scan.negative:
                        cells[at] = TOO_EARLY
                if missing:
                    cells += [""] * (width - len(cells))
                    cells = [NOT_CALCULATED if (number, at) in missing else c for at, c in enumerate(cells, first)]
                yield cells


def open_sheet(content: bytes, name: str | None, limits: DocumentLimits) -> Sheet:
    """Open the named sheet, or else the only one that is visible and not empty."""
    calamine = _calamine()
    with _explained():
        package = _within_limits(content, limits)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        if name is not None:
            return _loaded(book, package, _named(book, name), limits)
        kind = (calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible)
        names = [each.name for each in book.sheets_metadata if (each.typ, each.visible) == kind]
        sheets = (_loaded(book, package, each, limits) for each in names)
        filled = (sheet for sheet in sheets if any(map(any, sheet.rows())))
        first = next(filled, None)
        if next(filled, None) or (first is None and names != book.sheet_names):
            raise BadDocument(f"it has the sheets {_listed(book)}; name one in the option 'sheet'")
        return first or _loaded(book, package, names[0], limits)


def _calamine() -> ModuleType:
    try:
        import python_calamine
    except ImportError:
        hint = "Run: pip install 'flow-assets[excel]'"
        raise ProjectError("the format 'excel' needs the package python-calamine", hint=hint) from None
    return python_calamine


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except BadArchive as error:
        raise BadDocument(str(error)) from error
    except _calamine().PasswordError as error:
        raise BadDocument("it is encrypted; save it without a password") from error
    except BadDocument:
        raise
    except BaseException as error:
        # A panic in Rust is no `Exception`.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise BadDocument(f"it is no workbook (xlsx, xlsb, xls or ods), or a damaged one: {error}") from error


def _within_limits(content: bytes, limits: DocumentLimits) -> zipfile.ZipFile | None:
    """Check the archive limits, as calamine unpacks without any. Returns the zip, or None for xls."""
    if not content.startswith(b"PK"):
        return None
    for part in Unpacker("", "", limits, None).documents(io.BytesIO(content)):
        stream = part.open()
        while stream.read(1 << 20):
            pass
    return zipfile.ZipFile(io.BytesIO(content))


def _named(book: CalamineWorkbook, name: str) -> str:
    alike = [each for each in book.sheet_names if each.strip().casefold() == name.strip().casefold()]
    if name not in alike and len(alike) != 1:
        raise BadDocument(f"it has no sheet '{name}', only {_listed(book)}; correct the option 'sheet'")
    return name if name in alike else alike[0]


def _listed(book: CalamineWorkbook) -> str:
    return some([f"'{name}'" for name in book.sheet_names], limit=20)


def _loaded(book: CalamineWorkbook, package: zipfile.ZipFile | None, name: str, limits: DocumentLimits) -> Sheet:
    found = scan_xlsx(package, name) if package else XlsxScan()
    if found.rows * found.columns * _BYTES_IN_A_CELL > limits.unpacked_size:
        raise BadDocument(
            f"the sheet '{name}' reaches to row {found.rows:,} and column {found.columns:,}, which takes more than "
            f"{limits.unpacked_size:,} bytes ('limits.unpackedSize')"
        )
    return Sheet(book.get_sheet_by_name(name, load_merged_cells=False), found)


def _text_of(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        if not abs(value) < EXACT_BELOW:
            return Number(value)
        return Number(int(value) if value == int(value) else format(Decimal(repr(value)), "f"))
    if isinstance(value, timedelta):
        hours, rest = divmod(abs(value), timedelta(hours=1))
        return f"{'-' if value < timedelta() else ''}{hours:02}{str(rest)[1:]}"
    # Dates and times print as in ISO 8601.
    return str(value)
