"""Writes the rows of a CSV file again, in one syntax and in the schema's order, for Spark to parse."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import IO

from flow_assets.core.parsing.csv_layout import (
    HEAD_LINES,
    CsvLayout,
    declared_layout,
    detected_layout,
    infers_types,
    is_empty,
)
from flow_assets.core.parsing.csv_syntax import LINE_BREAKS, QUOTED_EMPTY, SPACES, Row
from flow_assets.core.parsing.format_options import FormatOptions
from flow_assets.core.parsing.value_parser import ValueParser
from loader.errors import counted
from loader.field_types import Column, FieldType

SYNTAX_OPTIONS = {"sep": ",", "quote": '"', "escape": '"'}
"""The syntax in which the records are handed to Spark."""
IN_MEMORY = 1 << 22
"""A spool of more bytes goes to disk."""
_AMBIGUOUS_ESCAPE = (
    "two backslashes in quotes may stand for one; set the option 'escape' to '\"' to keep both, or to '\\'"
)
_FRACTION = re.compile(r"[-+]?[0-9]*[.,][0-9.,]+")
_NOT_FINITE = {"NaN": ("nanValue", "NaN"), "Infinity": ("positiveInf", "Inf"), "-Infinity": ("negativeInf", "-Inf")}


def text_spool() -> IO[str]:
    return tempfile.SpooledTemporaryFile(IN_MEMORY, "w+", encoding="utf-8", newline="", errors="surrogatepass")


def layout_of(
    lines: Iterator[str], columns: Sequence[Column] | None, options: FormatOptions, notes: set[str], detects: bool
) -> CsvLayout:
    head = list(islice(lines, HEAD_LINES))
    return detected_layout(head, columns, options, notes) if detects else declared_layout(head, columns, options)


@dataclass
class CsvFile:
    """A CSV file, read from a spool since only its last line may show how it escapes quotes."""

    spool: IO[str]
    columns: Sequence[Column]
    file_format: FormatOptions
    notes: set[str]
    detects: bool

    def __post_init__(self) -> None:
        layout = layout_of(self._lines(), self.columns, self.file_format, self.notes, self.detects)
        if self.detects and self.file_format.option("escape") is None:
            layout = replace(layout, syntax=layout.syntax.fitted_to(self._lines))
        if layout.syntax.is_spaced:
            rows = (
                row
                for row in layout.syntax.rows(self._lines(), set())
                if row.line > layout.lines_above and not is_empty(row)
            )
            if not layout.syntax.has_spaces(chain([layout.header] if layout.header else [], rows)):
                layout = replace(layout, syntax=replace(layout.syntax, is_spaced=False))
                self.notes.discard(SPACES)
        self.layout = layout
        self.value_parser = ValueParser(self.file_format, self.notes, self.detects, layout.usual_mark)
        self._not_finite = {
            word: self.file_format.option(option) or default for word, (option, default) in _NOT_FINITE.items()
        }
        self._null_texts = {self.file_format.option("nullValue"), ""}
        self._checks_decimal_marks = layout.usual_mark == "," and infers_types(self.columns, self.file_format)
        self._not_finite_texts = set(self._not_finite.values())

    def _lines(self) -> Iterator[str]:
        self.spool.seek(0)
        return iter(self.spool.readline, "")

    def rows(self) -> Iterator[tuple[int, Row]]:
        found: set[str] = set()
        for row in self.layout.syntax.rows(self._lines(), found):
            if row.line <= self.layout.lines_above or not row.text.strip():
                continue
            if self.detects and is_empty(row):
                found.add("rows of empty cells, which are left out")
            else:
                yield row.line, row
        self.notes |= found - ({LINE_BREAKS} if self.file_format.option("multiLine") else set())

    def as_record(self, row: Row) -> str:
        """Rewrite a row for Spark. It starts with an empty cell, so that a row of one NULL is no empty line."""
        cells, layout, record = row.cells, self.layout, [""]
        if layout.problem:
            self.value_parser.problems.append(layout.problem)
        elif row.is_malformed:
            self.value_parser.problems.append("its quotes do not match; check the options 'quote' and 'escape'")
        elif layout.syntax.is_ambiguous(row):
            self.value_parser.problems.append(_AMBIGUOUS_ESCAPE)
        elif len(cells) != layout.width or "".join(cells[layout.filled_width :]).strip():
            wanted = layout.width if len(cells) != layout.width else layout.filled_width
            self.value_parser.problems.append(f"it has {counted(len(cells), 'cell')}, not {wanted}")
        is_malformed = bool(self.value_parser.problems)
        for column, place in zip(self.columns, layout.places, strict=True):
            cell = cells[place] if place is not None and place < len(cells) else ""
            if not column.type.is_text:
                cell = self._value(cell, column)
            elif self._checks_decimal_marks and _FRACTION.fullmatch(cell):
                self.value_parser.read(cell, FieldType("double"), column.name)
            record.append('"' + cell.replace('"', '""') + '"' if cell or cell is QUOTED_EMPTY else "")
        if is_malformed:
            del self.value_parser.problems[1:]
        return ",".join(record)

    def _value(self, cell: str, column: Column) -> str:
        if cell.strip() in self._null_texts:
            return ""
        if cell in self._not_finite_texts and column.type.name in ("float", "double"):
            return cell
        value = self.value_parser.read(cell, column.type, column.name) or ""
        return self._not_finite.get(value, value)
