"""Reads the starts of CSV files: for the columns of a relation without a schema, and to place those of our own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, islice

from flow_assets.common.errors import BuildError
from flow_assets.connectors.files.reading.encoding_check import opener_of_starts, text_as_spark_sees_it
from flow_assets.connectors.files.reading.input_files import InputFile, opener_of, threads_for
from flow_assets.connectors.files.reading.own_output import has_doubled_quotes, own_options
from flow_assets.connectors.files.reading.reader_choice import ReadOptions, can_parse, can_unpack
from flow_assets.core.execution import Execution
from flow_assets.core.parsing.csv_header import folded, looks_like_header
from flow_assets.core.parsing.csv_records import table_of
from flow_assets.core.parsing.csv_syntax import Row, Syntax
from flow_assets.core.parsing.csv_table import HEAD_LINES, CsvLayout, table_under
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
    """Of a file of ours."""

    first: Row
    line_end: str


@dataclass
class Headers:
    parser: Parser
    execution: Execution
    own: Sequence[InputFile]
    """The files that we wrote."""

    def merged_columns(self, others: Sequence[InputFile]) -> list[Column] | None:
        """Those of all files, by name. One that some lack is optional."""
        found = {**self._own_names(), **self._names_in(others if self.parser.detects else others[:1])}
        places = {names: place for place, names in sorted(found.items(), reverse=True) if names}
        headers = sorted(places, key=places.__getitem__)
        if not headers:
            return None
        is_by_name = self.parser.detects and self.parser.file_format.flag("header", False)
        if not is_by_name or self._may_hold_rename(headers, places):
            return [Column(name, STRING) for name in headers[0]]
        merged, keys = list(headers[0]), [set(map(folded, names)) for names in headers]
        for names in headers[1:]:
            known = set(map(folded, merged))
            merged += [name for name in names if folded(name) not in known]
        return [Column(name, STRING, optional=any(folded(name) not in each for each in keys)) for name in merged]

    def _may_hold_rename(self, headers: list[tuple[str, ...]], places: dict[tuple[str, ...], str]) -> bool:
        """Two columns are known to be different ones where a file has both."""
        keys = {frozenset(map(folded, names)): names for names in reversed(headers)}
        for later, earlier in sorted(combinations(keys, 2), key=lambda pair: len(pair[0] ^ pair[1])):
            if earlier - later and later - earlier and not any(earlier ^ later <= each for each in keys):
                lacks, adds = (
                    some([shown(name) for name in keys[one] if folded(name) not in other])
                    for one, other in ((earlier, later), (later, earlier))
                )
                self._refuse(
                    f"{places[keys[later]]} lacks {lacks} and adds {adds}, against {places[keys[earlier]]}",
                    "If that is a rename, mend the header. If not, declare a 'schema' with 'optional: true' on both.",
                )
                return True
        return False

    def _refuse(self, problem: str, remedy: str) -> None:
        refuse_unless_lenient(problem, remedy, self.execution)

    def _names_in(self, sources: Sequence[InputFile]) -> dict[str, tuple[str, ...]]:
        """By place. What is wrong with a file is said when it is read."""
        declared = self.parser.file_format
        opened = (opener_of if self.parser.reads_sheets else opener_of_starts)(sources, self.execution)

        def tables(source: InputFile) -> list[tuple[str, CsvLayout, list[str]]]:
            found = []
            with suppress(BadArchive), opened(source) as file:
                for document in self.parser.documents(source.name, source.place, file):
                    with suppress(BadDocument):
                        lines = [
                            *islice(
                                lines_with_ends(self.parser.open(document, set())[1], self.parser.limits), HEAD_LINES
                            )
                        ]
                        place = f"{source.place}: {document.name}" if document.archive else source.place
                        found.append((place, table_of(iter(lines), None, declared, set(), self.parser.detects), lines))
            return found

        names = {}
        with threads_for(sources, self.execution) as pool:
            for place, table, lines in (each for found in pool.map(tables, sources) for each in found):
                names[place] = tuple(table.names())
                if self.parser.detects and declared.option("header") is None:
                    self._mind_header(place, [row for row in table.syntax.rows(lines, set()) if row.text.strip()])
        return names

    def _mind_header(self, place: str, rows: list[Row]) -> None:
        if rows and looks_like_header(rows[0], rows[1:]):
            problem = f"{place}: line {rows[0].line}, {shown(rows[0].text)}, looks like a header"
            self._refuse(problem, "Set the option 'header' to true, or to false if it is a row.")

    def _own_names(self) -> dict[str, tuple[str, ...]]:
        has_header = self.parser.file_format.flag("header", False)
        return {
            source.place: tuple(table_under(start.first, has_header).names())
            for source in self.own
            if (start := self._starts[_write_of(source)])
        }

    def way_of_own(self, source: InputFile, columns: Sequence[Column]) -> ReadOptions:
        declared, start = self.parser.file_format, self._starts[_write_of(source)]
        width, cells = len(start.first.cells) if start else len(columns), None
        if start and columns and self.parser.detects and declared.flag("header", False):
            if (key := (*start.first.cells, *columns)) not in self._cells:
                self._cells[key] = self._placed(source, start.first, columns)
            cells = self._cells[key]
        is_doubled = has_doubled_quotes(source.file, self.execution.stores)
        return ReadOptions(
            tuple(own_options(declared, width, is_doubled, start.line_end if start else "\n").items()), cells
        )

    def _placed(self, source: InputFile, header: Row, columns: Sequence[Column]) -> tuple[Column, ...] | None:
        try:
            table = table_under(header, True, columns)
        except BadDocument as error:
            raise BuildError(f"{source.place}: {error}") from None
        if table.problem:
            self._refuse(f"{source.place}: {table.problem}", "Or build that output again.")
        return table.cells(columns)

    @cached_property
    def _cells(self) -> dict[tuple[object, ...], tuple[Column, ...] | None]:
        return {}

    @cached_property
    def _starts(self) -> dict[str, _Start | None]:
        """The files of one write all start alike."""
        samples = {_write_of(source): source for source in sorted(self.own, key=lambda each: each.file.size)}
        sources = list(samples.values())
        opened = opener_of_starts(sources, self.execution)

        def start_of(source: InputFile) -> _Start | None:
            if can_parse(self.parser.file_format) and can_unpack(source):
                with suppress(BadDocument, BadArchive, UnicodeError), opened(source) as file:
                    if text := text_as_spark_sees_it(self.parser, source, file, set()):
                        return self._start(source, iter(text.readline, ""))
            return None

        with threads_for(sources, self.execution) as pool:
            return dict(zip(samples, pool.map(start_of, sources), strict=True))

    def _start(self, source: InputFile, lines: Iterator[str]) -> _Start | None:
        declared, last = self.parser.file_format, ""
        syntax = replace(Syntax.declared(declared, detects=True), comment="")
        syntax = syntax.doubling if has_doubled_quotes(source.file, self.execution.stores) else syntax
        first = next(syntax.rows((last := line for line in lines), set()), None)
        if first is None or first.is_malformed:
            return None
        if escapes_formulas(declared):
            first = first._replace(cells=list(map(unescaped_name, first.cells)))
        return _Start(first, "\r\n" if last.endswith("\r\n") else "\n")


def _write_of(source: InputFile) -> str:
    return attempt_of(source.file.name) or source.file.uri
