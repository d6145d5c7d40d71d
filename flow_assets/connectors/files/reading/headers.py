"""Reads CSV headers, to infer a relation's columns and to match the cells of our own output to columns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, islice

from flow_assets.common.errors import BuildError
from flow_assets.connectors.files.reading.encoding_check import opener_of_starts, text_as_spark_sees_it
from flow_assets.connectors.files.reading.input_files import InputFile, opener_of, threads_for
from flow_assets.connectors.files.reading.own_output import has_doubled_quotes, own_options
from flow_assets.connectors.files.reading.reader_choice import ReadOptions, can_parse, can_unpack
from flow_assets.core.execution import Execution
from flow_assets.core.parsing.csv_header import looks_like_header, normalized
from flow_assets.core.parsing.csv_layout import HEAD_LINES, CsvLayout, layout_of_row
from flow_assets.core.parsing.csv_records import layout_of
from flow_assets.core.parsing.csv_syntax import Row, Syntax
from flow_assets.core.parsing.decoding import lines_with_ends
from flow_assets.core.parsing.formulas import escapes_formulas, unescaped_name
from flow_assets.core.parsing.input_errors import refuse_unless_lenient
from flow_assets.core.parsing.limits import BadArchive, BadDocument
from flow_assets.core.parsing.records import Parser
from flow_assets.core.parsing.value_parser import shown
from flow_assets.storage.manifest import attempt_of
from loader.errors import some
from loader.field_types import STRING, Column


@dataclass(frozen=True)
class _Start:
    """The first row and the line ending of a file that we wrote."""

    first: Row
    line_end: str


@dataclass
class Headers:
    parser: Parser
    execution: Execution
    own: Sequence[InputFile]
    """The files that we wrote."""
    _cells: dict[tuple[object, ...], tuple[Column, ...] | None] = field(default_factory=dict)

    def merged_columns(self, others: Sequence[InputFile]) -> list[Column] | None:
        """Merge the columns of all files by name. A column that some files lack is optional."""
        found = {**self._own_names(), **self._names_in(others if self.parser.detects else others[:1])}
        places = {names: place for place, names in sorted(found.items(), reverse=True) if names}
        headers = sorted(places, key=places.__getitem__)
        if not headers:
            return None
        is_by_name = self.parser.detects and self.parser.file_format.flag("header", False)
        if not is_by_name or self._may_hold_rename(headers, places):
            return [Column(name, STRING) for name in headers[0]]
        merged, keys = list(headers[0]), [set(map(normalized, names)) for names in headers]
        for names in headers[1:]:
            known = set(map(normalized, merged))
            merged += [name for name in names if normalized(name) not in known]
        return [Column(name, STRING, optional=any(normalized(name) not in each for each in keys)) for name in merged]

    def _may_hold_rename(self, headers: list[tuple[str, ...]], places: dict[tuple[str, ...], str]) -> bool:
        """Refuse headers that may differ by a rename. Two columns are known to be distinct if a file has both."""
        keys = {frozenset(map(normalized, names)): names for names in reversed(headers)}
        for later, earlier in sorted(combinations(keys, 2), key=lambda pair: len(pair[0] ^ pair[1])):
            if earlier - later and later - earlier and not any(earlier ^ later <= each for each in keys):
                lacks, adds = (
                    some([shown(name) for name in keys[one] if normalized(name) not in other])
                    for one, other in ((earlier, later), (later, earlier))
                )
                refuse_unless_lenient(
                    f"{places[keys[later]]} lacks {lacks} and adds {adds}, against {places[keys[earlier]]}",
                    "If that is a rename, mend the header. If not, declare a 'schema' with 'optional: true' on both.",
                    self.execution,
                )
                return True
        return False

    def _names_in(self, files: Sequence[InputFile]) -> dict[str, tuple[str, ...]]:
        """Return the column names by file, skipping bad files. The read itself reports those."""
        declared = self.parser.file_format
        opened = (opener_of if self.parser.reads_sheets else opener_of_starts)(files, self.execution)

        def layouts(file: InputFile) -> list[tuple[str, CsvLayout, list[str]]]:
            found = []
            with suppress(BadArchive), opened(file) as handle:
                for document in self.parser.documents(file.name, file.place, handle):
                    with suppress(BadDocument):
                        chunks = self.parser.open(document, set())[1]
                        lines = [*islice(lines_with_ends(chunks, self.parser.limits), HEAD_LINES)]
                        place = f"{file.place}: {document.name}" if document.archive else file.place
                        found.append((place, layout_of(iter(lines), None, declared, set(), self.parser.detects), lines))
            return found

        names = {}
        with threads_for(files, self.execution) as pool:
            for place, layout, lines in (each for found in pool.map(layouts, files) for each in found):
                names[place] = tuple(layout.names())
                if self.parser.detects and declared.option("header") is None:
                    self._check_header(place, [row for row in layout.syntax.rows(lines, set()) if row.text.strip()])
        return names

    def _check_header(self, place: str, rows: list[Row]) -> None:
        if rows and looks_like_header(rows[0], rows[1:]):
            problem = f"{place}: line {rows[0].line}, {shown(rows[0].text)}, looks like a header"
            remedy = "Set the option 'header' to true, or to false if it is a row."
            refuse_unless_lenient(problem, remedy, self.execution)

    def _own_names(self) -> dict[str, tuple[str, ...]]:
        has_header = self.parser.file_format.flag("header", False)
        return {
            file.place: tuple(layout_of_row(start.first, has_header).names())
            for file in self.own
            if (start := self._starts[_write_id(file)])
        }

    def options_for_own(self, file: InputFile, columns: Sequence[Column]) -> ReadOptions:
        declared, start = self.parser.file_format, self._starts[_write_id(file)]
        width, cells = len(start.first.cells) if start else len(columns), None
        if start and columns and self.parser.detects and declared.flag("header", False):
            if (key := (*start.first.cells, *columns)) not in self._cells:
                self._cells[key] = self._matched_cells(file, start.first, columns)
            cells = self._cells[key]
        is_doubled = has_doubled_quotes(file.stored, self.execution.stores)
        return ReadOptions(
            tuple(own_options(declared, width, is_doubled, start.line_end if start else "\n").items()), cells
        )

    def _matched_cells(self, file: InputFile, header: Row, columns: Sequence[Column]) -> tuple[Column, ...] | None:
        try:
            layout = layout_of_row(header, True, columns)
        except BadDocument as error:
            raise BuildError(f"{file.place}: {error}") from None
        if layout.problem:
            refuse_unless_lenient(f"{file.place}: {layout.problem}", "Or build that output again.", self.execution)
        return layout.cells(columns)

    @cached_property
    def _starts(self) -> dict[str, _Start | None]:
        """The start of one file for each write, since the files of a write all start alike."""
        samples = {_write_id(file): file for file in sorted(self.own, key=lambda each: each.stored.size)}
        files = list(samples.values())
        opened = opener_of_starts(files, self.execution)

        def start_of(file: InputFile) -> _Start | None:
            if can_parse(self.parser.file_format) and can_unpack(file):
                with suppress(BadDocument, BadArchive, UnicodeError), opened(file) as handle:
                    if text := text_as_spark_sees_it(self.parser, file, handle, set()):
                        return self._start(file, iter(text.readline, ""))
            return None

        with threads_for(files, self.execution) as pool:
            return dict(zip(samples, pool.map(start_of, files), strict=True))

    def _start(self, file: InputFile, lines: Iterator[str]) -> _Start | None:
        declared, last = self.parser.file_format, ""
        syntax = replace(Syntax.declared(declared, detects=True), comment="")
        syntax = syntax.doubling if has_doubled_quotes(file.stored, self.execution.stores) else syntax
        first = next(syntax.rows((last := line for line in lines), set()), None)
        if first is None or first.is_malformed:
            return None
        if escapes_formulas(declared):
            first = first._replace(cells=list(map(unescaped_name, first.cells)))
        return _Start(first, "\r\n" if last.endswith("\r\n") else "\n")


def _write_id(file: InputFile) -> str:
    return attempt_of(file.stored.name) or file.stored.uri
