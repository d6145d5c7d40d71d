"""Writes the rows of a CSV file again, in one syntax and in the schema's order, for Spark to parse."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import IO

from flow_assets.core.parsing.csv_syntax import LINE_BREAKS, QUOTED_EMPTY, SPACES, Row
from flow_assets.core.parsing.csv_table import (
    HEAD_LINES,
    CsvLayout,
    declared_table,
    detected_table,
    infers_types,
    is_empty,
)
from flow_assets.core.parsing.format_options import FormatOptions
from flow_assets.core.parsing.value_parser import ValueParser
from loader.errors import counted
from loader.field_types import Column, FieldType

SYNTAX_OPTIONS = {"sep": ",", "quote": '"', "escape": '"'}
"""Of the records."""
IN_MEMORY = 1 << 22
"""A spool of more bytes goes to disk."""
_AMBIGUOUS_ESCAPE = (
    "two backslashes in quotes may stand for one; set the option 'escape' to '\"' to keep both, or to '\\'"
)
_FRACTION = re.compile(r"[-+]?[0-9]*[.,][0-9.,]+")
_NOT_FINITE = {"NaN": ("nanValue", "NaN"), "Infinity": ("positiveInf", "Inf"), "-Infinity": ("negativeInf", "-Inf")}


def text_spool() -> IO[str]:
    return tempfile.SpooledTemporaryFile(IN_MEMORY, "w+", encoding="utf-8", newline="", errors="surrogatepass")


def table_of(
    lines: Iterator[str], columns: Sequence[Column] | None, file_format: FormatOptions, notes: set[str], detects: bool
) -> CsvLayout:
    head = list(islice(lines, HEAD_LINES))
    return detected_table(head, columns, file_format, notes) if detects else declared_table(head, columns, file_format)


@dataclass
class CsvFile:
    """Is read from a spool, since how it escapes quotes may show only in its last line."""

    spool: IO[str]
    columns: Sequence[Column]
    file_format: FormatOptions
    notes: set[str]
    detects: bool

    def __post_init__(self) -> None:
        table = table_of(self._lines(), self.columns, self.file_format, self.notes, self.detects)
        if self.detects and self.file_format.option("escape") is None:
            table = replace(table, syntax=table.syntax.fitted_to(self._lines))
        if table.syntax.is_spaced:
            rows = (
                row
                for row in table.syntax.rows(self._lines(), set())
                if row.line > table.lines_above and not is_empty(row)
            )
            if not table.syntax.has_spaces(chain([table.header] if table.header else [], rows)):
                table = replace(table, syntax=replace(table.syntax, is_spaced=False))
                self.notes.discard(SPACES)
        self.table = table
        self.speller = ValueParser(self.file_format, self.notes, self.detects, table.usual_mark)
        self._not_finite = {
            word: self.file_format.option(option) or default for word, (option, default) in _NOT_FINITE.items()
        }
        self._as_they_are = {self.file_format.option("nullValue"), ""}
        self._doubts_points = table.usual_mark == "," and infers_types(self.columns, self.file_format)
        self._floats_as_they_are = set(self._not_finite.values())

    def _lines(self) -> Iterator[str]:
        self.spool.seek(0)
        return iter(self.spool.readline, "")

    def rows(self) -> Iterator[tuple[int, Row]]:
        found: set[str] = set()
        for row in self.table.syntax.rows(self._lines(), found):
            if row.line <= self.table.lines_above or not row.text.strip():
                continue
            if self.detects and is_empty(row):
                found.add("rows of empty cells, which are left out")
            else:
                yield row.line, row
        self.notes |= found - ({LINE_BREAKS} if self.file_format.option("multiLine") else set())

    def as_record(self, row: Row) -> str:
        """After an empty cell, so that a row of one NULL is no empty line."""
        cells, table, record = row.cells, self.table, [""]
        if table.problem:
            self.speller.problems.append(table.problem)
        elif row.is_malformed:
            self.speller.problems.append("its quotes do not match; check the options 'quote' and 'escape'")
        elif table.syntax.is_ambiguous(row):
            self.speller.problems.append(_AMBIGUOUS_ESCAPE)
        elif len(cells) != table.width or "".join(cells[table.filled_width :]).strip():
            wanted = table.width if len(cells) != table.width else table.filled_width
            self.speller.problems.append(f"it has {counted(len(cells), 'cell')}, not {wanted}")
        is_misshapen = bool(self.speller.problems)
        for column, place in zip(self.columns, table.places, strict=True):
            cell = cells[place] if place is not None and place < len(cells) else ""
            if not column.type.is_text:
                cell = self._value(cell, column)
            elif self._doubts_points and _FRACTION.fullmatch(cell):
                self.speller.read(cell, FieldType("double"), column.name)
            record.append('"' + cell.replace('"', '""') + '"' if cell or cell is QUOTED_EMPTY else "")
        if is_misshapen:
            del self.speller.problems[1:]
        return ",".join(record)

    def _value(self, cell: str, column: Column) -> str:
        if cell.strip() in self._as_they_are:
            return ""
        if cell in self._floats_as_they_are and column.type.name in ("float", "double"):
            return cell
        value = self.speller.read(cell, column.type, column.name) or ""
        return self._not_finite.get(value, value)
