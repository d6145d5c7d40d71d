"""Finds, at the start of a CSV file, its separator, its header, and the cell that holds each column."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from flow_assets.core.parsing.csv_header import Header, distinct_names
from flow_assets.core.parsing.csv_syntax import SPACES, Row, Syntax, declared_separator
from flow_assets.core.parsing.format_options import FormatOptions
from flow_assets.core.parsing.limits import BadDocument
from flow_assets.core.parsing.value_parser import FRACTIONS, ValueParser, shown
from loader.errors import counted
from loader.field_types import STRING, Column

HEAD_LINES = 200
_HEAD_ROWS = 50
_SEPARATORS = ",;\t|"
_POINT = re.compile(r"[-+]?(?![1-9][0-9]{0,2}\.[0-9]{3}$)[0-9]*\.[0-9]+")
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\1*\s*', re.IGNORECASE)


@dataclass(frozen=True)
class CsvLayout:
    syntax: Syntax
    places: tuple[int | None, ...]
    """For each column, the index of its cell. An optional one may have none."""
    width: int
    """How many cells a row has."""
    filled_width: int
    """How many cells may hold a value. Any further ones have to be empty."""
    header: Row | None = None
    lines_above: int = 0
    """How many lines come before the first row, the header included."""
    has_preamble: bool = False
    """Whether one of those lines is neither the header, blank, nor a comment."""
    usual_mark: str = "."
    """The likely decimal mark. Programs that separate cells by semicolons write decimal commas."""
    shows_points: bool = False
    """Whether a number in the first rows has what can only be a decimal point."""
    problem: str | None = None
    """Why the header does not fit the columns. Then no row does, and the places are Spark's."""

    def names(self) -> list[str]:
        """Return the column names for a relation without a schema."""
        names = self.header.cells if self.header else []
        return distinct_names([*names, *[""] * (self.filled_width - len(names))])[: self.filled_width]

    def cells(self, columns: Sequence[Column]) -> tuple[Column, ...] | None:
        """Return the column of each cell, or None if the cells are the columns in order."""
        by_place = dict(zip(self.places, columns, strict=True))
        cells = tuple(by_place.get(at, Column(f"_unread_{at}", STRING)) for at in range(self.width))
        return None if cells == tuple(columns) else cells


def layout_of_row(first: Row, is_header: bool, columns: Sequence[Column] | None = None) -> CsvLayout:
    """Return the layout of a file whose rows are all as wide as its first. Its `syntax` is only the default."""
    width = len(first.cells)
    layout = CsvLayout(Syntax(), tuple(range(width)), width, width, first if is_header else None)
    if columns is None:
        return layout
    if (header := Header(first, columns)).goes_by_name:
        return replace(layout, places=header.places_by_name(set()))
    return replace(
        layout, places=tuple(range(len(columns))), width=len(columns), problem=header.why_not_by_position(width)
    )


def infers_types(columns: Sequence[Column], file_format: FormatOptions) -> bool:
    return file_format.flag("inferSchema", False) and all(column.type.is_text for column in columns)


def is_empty(row: Row) -> bool:
    """Whether a row has no value. `""` alone does not count, since it is the NULL of a file with one column."""
    return not "".join(row.cells).strip() and (len(row.cells) > 1 or not row.text.strip())


def declared_layout(lines: Sequence[str], columns: Sequence[Column] | None, file_format: FormatOptions) -> CsvLayout:
    """Return the layout that the options declare, with cells matched by position."""
    syntax = Syntax.declared(file_format, detects=False)
    first = next((row for row in syntax.rows(lines, set()) if row.text.strip()), None)
    width = len(columns) if columns is not None else len(first.cells) if first else 0
    header = first if file_format.flag("header", False) else None
    return CsvLayout(syntax, tuple(range(width)), width, width, header, _last_line(header))


def detected_layout(
    lines: Sequence[str], columns: Sequence[Column] | None, file_format: FormatOptions, notes: set[str]
) -> CsvLayout:
    syntax, declared = Syntax.declared(file_format, detects=True), declared_separator(file_format)
    separators = [syntax.separator, *_SEPARATORS] if columns is not None or not declared else [declared]
    if stated := _SEPARATOR_LINE.fullmatch(lines[0] if lines else ""):
        notes.add("a 'sep=' line")
        lines, separators = ["", *lines[1:]], [stated[1]]
    tried: list[_Candidate] = []
    for separator in dict.fromkeys(separators):
        if not tried or (not tried[0].is_by_name and any(separator in line for line in lines)):
            tried.append(_candidate(replace(syntax, separator=separator), lines, columns, file_format))
    layout = _best(tried, is_declared=bool(declared)).layout(notes)
    if layout.syntax.separator != syntax.separator:
        notes.add(f"the separator {layout.syntax.separator!r}")
    return replace(layout, has_preamble=True, lines_above=max(1, layout.lines_above)) if stated else layout


def _candidate(
    syntax: Syntax, lines: Sequence[str], columns: Sequence[Column] | None, file_format: FormatOptions
) -> _Candidate:
    if not syntax.trims_left and syntax.separator != " " and any(f"{syntax.separator} " in line for line in lines):
        spaced = _Candidate(replace(syntax, is_spaced=True), lines, columns, file_format)
        if spaced.fitted.has_spaces(row for row in spaced.rows if row not in spaced.titles):
            return spaced
    return _Candidate(syntax, lines, columns, file_format)


def _best(tried: list[_Candidate], is_declared: bool) -> _Candidate:
    expected, *others = tried
    if not (candidates := [each for each in others if each.fits]):
        return expected
    best = max(each.score for each in [expected, *candidates])
    winners = [each for each in [expected, *candidates] if each.score == best]
    if winners[0] is expected and (is_declared or expected.columns is None):
        return expected
    if expected.columns is None and expected.usual_width == 1 and winners[0].may_be_one_column:
        winners = [expected, *winners]
    if len(winners) > 1:
        choices = " and ".join(repr(each.syntax.separator) for each in winners)
        raise BadDocument(f"line {winners[0].rows[0].line} splits on {choices} alike; set the option 'sep'")
    return winners[0]


@dataclass
class _Candidate:
    """How the file reads with one particular separator."""

    syntax: Syntax
    lines: Sequence[str]
    columns: Sequence[Column] | None
    file_format: FormatOptions

    @cached_property
    def fitted(self) -> Syntax:
        is_declared = self.file_format.option("escape") is not None
        return self.syntax if is_declared else self.syntax.fitted_to(lambda: self.lines)

    @cached_property
    def rows(self) -> list[Row]:
        return list(islice((row for row in self.fitted.rows(self.lines, set()) if not is_empty(row)), _HEAD_ROWS))

    @property
    def _count(self) -> int:
        return len(self.columns or ())

    @cached_property
    def usual_width(self) -> int:
        """The commonest cell count in the later half of the rows, which holds no titles."""
        widths = Counter(len(row.cells) for row in reversed(self.rows[len(self.rows) // 2 :]))
        return max(widths, key=widths.__getitem__, default=0)

    def _as_header(self, row: Row) -> Header:
        return Header(row, self.columns or (), self.file_format.flag("header", False))

    def _matches(self, row: Row) -> int:
        return self._as_header(row).matches

    @cached_property
    def _first_of_full_width(self) -> Header | None:
        """The first row if it is evidently the header, or else the first that is wide enough and no title."""
        if self.rows and (first := self._as_header(self.rows[0])).is_evident:
            return first
        needed = sum(not column.optional for column in self.columns or ())
        return next((self._as_header(r) for r in self.rows if len(r.cells) >= needed and not _is_title(r)), None)

    @cached_property
    def header(self) -> Row | None:
        if self.file_format.option("header") is None:
            return found.row if (found := self._first_of_full_width) and found.is_evident else None
        if not (self.rows and self.file_format.flag("header", False)):
            return None
        if named := next((row for row in self.rows if self._as_header(row).goes_by_name), None):
            return named
        first = self.rows[0]
        if (self._count or self.usual_width) > 1:
            first = next((row for row in self.rows if not _is_title(row) or self._matches(row)), first)
        return first if self._matches(first) else next((row for row in self.rows if self._matches(row) > 1), first)

    @cached_property
    def is_by_name(self) -> bool:
        return self.header is not None and self._as_header(self.header).goes_by_name

    @cached_property
    def titles(self) -> list[Row]:
        return [row for row in self.rows if self.header and row.line < self.header.line]

    @property
    def may_be_one_column(self) -> bool:
        """Whether what passes for its title may as well be the name of a single column."""
        return self.header is not None and [(r.line + 1, len(r.cells)) for r in self.titles] == [(self.header.line, 1)]

    @cached_property
    def _data(self) -> list[Row]:
        return [row for row in self.rows if not self.header or row.line > self.header.line]

    @cached_property
    def _widths(self) -> tuple[int, int]:
        """How many cells may hold a value, and how many there are. Some programs end each row with a separator."""
        named = self.header.cells if self.header else []
        filled = self._count
        if self.is_by_name or (self.columns is None and named):
            filled = len(named) - next((at for at, cell in enumerate(reversed(named)) if cell.strip()), 0)
        elif self.columns is None:
            return (len(self.rows[0].cells),) * 2 if self.rows else (0, 0)
        widths = Counter(len(row.cells) for row in self._data)
        usual, rows = widths.most_common(1)[0] if widths else (filled, 0)
        if usual <= filled:
            return filled, filled
        if usual == len(named) and (self.is_by_name or self.columns is None):
            return usual, usual
        is_padded = not any("".join(row.cells[filled:]).strip() for row in self._data if len(row.cells) == usual)
        return filled, usual if is_padded and (usual == len(named) or rows == len(self._data) > 1) else filled

    @property
    def fits(self) -> bool:
        if self.is_by_name:
            return True
        first = self.header or (self.rows[0] if self.rows else None)
        if first is None or len(first.cells) < 2 or (self.columns is None and self.header is None):
            return False
        return len(first.cells) in (self._widths if self.columns is not None else (self.usual_width,))

    @cached_property
    def score(self) -> tuple[int, ...]:
        matches = self._matches(self.header) if self.header else 0
        return self.is_by_name, self.fits, matches, -len(self.titles), -sum(map(self._faults, self._data))

    def _faults(self, row: Row) -> int:
        value_parser = ValueParser(self.file_format, set(), detects=True)
        for column, cell in zip(self.columns or (), row.cells, strict=False):
            value_parser.read(cell, column.type, column.name)
        return len(value_parser.problems) + (len(row.cells) != self._widths[1])

    def layout(self, notes: set[str]) -> CsvLayout:
        filled, width = self._widths
        places: tuple[int | None, ...] = tuple(range(filled if self.columns is None else self._count))
        if self.header and self.is_by_name:
            places = self._as_header(self.header).places_by_name(notes)
        problem = None if self.is_by_name or not self.columns else self._problem_by_position(notes)
        if self.titles:
            notes.add(f"{counted(len(self.titles), 'title row')} above the header")
        if self.header and self.file_format.option("header") is None:
            notes.add("a header")
        if width > filled:
            notes.add("a separator at the end of each row")
        if self.syntax.is_spaced:
            notes.add(SPACES)
        above = [line for line in self.lines[: self.header.line - 1] if line.strip()] if self.header else []
        has_preamble = any(not (self.syntax.comment and line.startswith(self.syntax.comment)) for line in above)
        layout = CsvLayout(self.syntax, places, width, filled, self.header, _last_line(self.header), has_preamble)
        if self.syntax.separator == ";":
            layout = replace(layout, usual_mark=",", shows_points=self._shows_points(places))
        return replace(layout, problem=problem)

    def _shows_points(self, places: Sequence[int | None]) -> bool:
        columns = self.columns or ()
        is_open = infers_types(columns, self.file_format)
        chosen = [at for at, each in zip(places, columns, strict=False) if is_open or each.type.name in FRACTIONS]
        cells = (row.cells[at] for row in self._data for at in chosen if at is not None and at < len(row.cells))
        return any(map(_POINT.fullmatch, cells))

    def _problem_by_position(self, notes: set[str]) -> str | None:
        if (header := self.header) is None:
            first = self._first_of_full_width if self.file_format.option("header") is None else None
            if first and first.is_likely and not self._faults(first.row):
                return f"line {first.row.line}, {shown(first.row.text)}, looks like a header; set the option 'header'"
            return None
        has_values = any(not column.type.is_text for column in self.columns or ())
        if has_values and not (self._matches(header) or self._faults(header)) and all(map(str.strip, header.cells)):
            if self.titles:
                raise BadDocument(f"neither line {self.titles[0].line} nor line {header.line} is the schema's header")
            notes.add("a header that looks like a row, and is left out as the option 'header' says")
        return self._as_header(header).why_not_by_position(self.usual_width)


def _is_title(row: Row) -> bool:
    return not "".join(row.cells[1:]).strip()


def _last_line(row: Row | None) -> int:
    return row.line + len(re.findall(r"\r\n?|\n", row.text)) if row else 0
