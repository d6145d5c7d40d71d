"""Presents a sheet as CSV, so that its titles, header and values go by the same rules."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TypeVar

from flow_assets.core.parsing.csv_records import SYNTAX_OPTIONS, CsvFile
from flow_assets.core.parsing.csv_syntax import Row
from flow_assets.core.parsing.format_options import FormatOptions
from flow_assets.core.parsing.value_parser import DECIMAL_OPTION, FORMAT_OPTIONS, ValueParser, shown
from flow_assets.core.parsing.workbooks import EXACT_BELOW, NOT_CALCULATED, TOO_EARLY, ErrorCell, Number, Sheet
from loader.errors import ProjectError
from loader.field_types import Column

_LINE_BREAK = re.compile("\r\n|\r|\n")
_DATE_TYPES = ("date", "timestamp")
_LEAST_DAY = 1600_01_01
"""A smaller number is no date such as 20130123."""
_FLOATS = ("float", "double")
_Options = TypeVar("_Options", bound=FormatOptions)


def as_csv(declared: _Options) -> _Options:
    """Return the CSV format in which a sheet's lines are written."""
    if declared.option("locale"):
        # Spark would read the cells that are numbers by it too.
        raise ProjectError("the format 'excel' takes no option 'locale'", hint=f"Set '{DECIMAL_OPTION}'.")
    return replace(declared, name="csv").overriding(**SYNTAX_OPTIONS)


def sheet_lines(sheet: Sheet) -> Iterator[str]:
    """Yield a CSV line for each row, so that line numbers are row numbers."""
    for cells in sheet.rows():
        line = ",".join('"' + cell.replace('"', '""') + '"' if cell else "" for cell in cells)
        yield _LINE_BREAK.sub(" ", line) + "\n"


@dataclass
class SheetFile(CsvFile):
    """A sheet whose layout is detected from its CSV lines, and whose values come from the cells themselves."""

    sheet: Sheet

    def __post_init__(self) -> None:
        super().__post_init__()
        self._numbers = ValueParser(self.file_format.overriding(**{DECIMAL_OPTION: "."}), set(), self.detects)

    def rows(self) -> Iterator[tuple[int, Row]]:
        numbered = enumerate(self.sheet.rows(), 1)
        # Without a header, nothing shows that a sheet has a last column that is empty.
        least = 0 if self.layout.header or self.sheet.columns_before else self.layout.width
        for line, row in super().rows():
            cells = next(cells for number, cells in numbered if number == line)
            yield line, row._replace(cells=cells + [""] * (least - len(cells)))

    def as_record(self, row: Row) -> str:
        cells, problems = list(row.cells), []
        for column, place in zip(self.columns, self.layout.places, strict=True):
            if place is not None and place < len(cells) and (problem := self._problem(cells[place], column)):
                problems.append(f"'{column.name}' is {shown(cells[place])}, which {problem}")
                cells[place] = ""
        record = super().as_record(row._replace(cells=cells))
        self.value_parser.problems += problems
        return record

    def _problem(self, cell: str, column: Column) -> str | None:
        if isinstance(cell, ErrorCell) and cell == NOT_CALCULATED:
            return "is a formula without a result; open the workbook in a spreadsheet program, and save it"
        if isinstance(cell, ErrorCell) and cell == TOO_EARLY:
            return "is a date before the workbook's calendar starts; store it as text"
        if isinstance(cell, ErrorCell) and cell != self.file_format.option("nullValue"):
            return "is an error; mend the formula, or if it stands for NULL, set the option 'nullValue'"
        if isinstance(cell, Number) and column.type.name not in _FLOATS and abs(float(cell)) >= EXACT_BELOW:
            return "has more digits than a cell keeps of a number; store it as text, or declare a double"
        pattern = FORMAT_OPTIONS.get(column.type.name) if column.type.name in _DATE_TYPES else None
        if isinstance(cell, Number) and pattern and float(cell) < _LEAST_DAY and not self.file_format.option(pattern):
            return "is a number; give the cell the format of a date"
        return None

    def _value(self, cell: str, column: Column) -> str:
        """Read a cell. Numeric cells get their own parser: they say nothing about the decimal mark of text cells."""
        is_numeric = column.type.name not in ("boolean", *_DATE_TYPES)
        if not (isinstance(cell, Number) and is_numeric) or cell == self.file_format.option("nullValue"):
            return super()._value(cell, column)
        if "." in cell and column.type.name not in _FLOATS:
            # A spreadsheet works to 15 digits, so that its 0.1 + 0.2 is 0.3.
            cell = format(Decimal(f"{float(cell):.15g}"), "f") if abs(float(cell)) < 1e14 else cell
        self._numbers.problems = self.value_parser.problems
        return self._numbers.read(cell, column.type, column.name) or ""
