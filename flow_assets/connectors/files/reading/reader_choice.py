"""Chooses the reader for each CSV and JSON file: Spark where it gets the file right, otherwise Python."""

from __future__ import annotations

import io
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, islice

from flow_assets.connectors.files.formats import Format
from flow_assets.connectors.files.reading.encoding_check import opener_of_starts, text_as_spark_sees_it
from flow_assets.connectors.files.reading.input_files import (
    InputFile,
    Opener,
    are_too_large_to_fetch,
    opener_of,
    partitions_of,
    threads_for,
)
from flow_assets.core.execution import Execution
from flow_assets.core.parsing.archives import has_hadoop_codec
from flow_assets.core.parsing.csv_layout import HEAD_LINES, CsvLayout
from flow_assets.core.parsing.csv_records import layout_of
from flow_assets.core.parsing.csv_syntax import LINE_BREAKS, Syntax
from flow_assets.core.parsing.decoding import is_encoding
from flow_assets.core.parsing.fast_path_patterns import FastPathPattern, csv_pattern, json_pattern
from flow_assets.core.parsing.format_options import FormatOptions
from flow_assets.core.parsing.limits import BadArchive, BadDocument
from flow_assets.core.parsing.records import Parser
from flow_assets.engines.spark import F
from flow_assets.engines.spark.errors import file_uri
from loader.field_types import Column

_SPARKS_OWN_SYNTAX = ("allow", "unescapedquotehandling", "chartoescapequoteescaping")


@dataclass(frozen=True)
class ReadOptions:
    """How Spark has to read some files, where that differs from the declared format."""

    overrides: tuple[tuple[str, str], ...] = ()
    cells: tuple[Column, ...] | None = None
    """The column of each cell, or None if the cells are the schema's columns in order."""

    def format(self, declared: Format) -> Format:
        return declared.overriding(**dict(self.overrides))


@dataclass(frozen=True)
class _Candidate:
    """The options that a file's start suggests. They hold if the rest of the file passes `pattern`."""

    options: ReadOptions
    pattern: FastPathPattern
    notes: frozenset[str]
    header: str = ""


@dataclass
class FilesByReader:
    by_spark: dict[ReadOptions, list[InputFile]] = field(default_factory=lambda: defaultdict(list))
    by_python: list[InputFile] = field(default_factory=list)
    notes: dict[InputFile, frozenset[str]] = field(default_factory=dict)
    """What was detected in each file that Spark reads."""

    def move_to_python(self, files: Collection[InputFile]) -> None:
        """Move files from Spark to Python."""
        self.drop(files)
        self.by_python = list(dict.fromkeys([*self.by_python, *files]))

    def drop(self, files: Collection[InputFile]) -> None:
        """Take files away from Spark."""
        gone = set(files)
        self.notes = {file: notes for file, notes in self.notes.items() if file not in gone}
        for group in self.by_spark.values():
            group[:] = [file for file in group if file not in gone]


def can_parse(declared: FormatOptions) -> bool:
    """Whether the Python parser knows the syntax that the options describe."""
    if declared.is_a("xml"):
        return True
    syntax, encoding = Syntax.declared(declared, detects=False), declared.option("encoding")
    return (
        declared.is_parsed
        and all(len(mark) <= 1 for mark in (syntax.separator, syntax.quote, syntax.escape, syntax.comment))
        and declared.option("lineSep") in (None, "\n", "\r\n")
        and is_encoding(encoding or declared.option("charset") or "utf-8")
        and not any(name.lower().startswith(_SPARKS_OWN_SYNTAX) for name in declared.options)
    )


def can_unpack(file: InputFile) -> bool:
    return not has_hadoop_codec(file.name)


def _first_row_end(lines: Sequence[str], syntax: Syntax) -> str:
    ends = (
        line
        for line, quotes in zip(lines, accumulate(line.count(syntax.quote) for line in lines), strict=True)
        if quotes % 2 == 0
    )
    return next(ends, "".join(lines[:1]))[-2:]


@dataclass(frozen=True)
class ReaderChooser:
    parser: Parser
    execution: Execution
    _known: dict[Hashable, _Candidate] = field(default_factory=dict)
    """Most files of a relation are laid out alike, and a pattern takes longer to make than a small file to check."""

    @property
    def _declared(self) -> FormatOptions:
        return self.parser.file_format

    def choose(self, files: Sequence[InputFile], columns: Sequence[Column]) -> FilesByReader:
        self._known.clear()
        is_large = are_too_large_to_fetch(files, self.execution)
        examine = partial(self._examine, (opener_of_starts if is_large else opener_of)(files, self.execution), is_large)
        # Decompression and pattern matching release the GIL.
        with threads_for(files, self.execution) as pool:
            candidates = dict(zip(files, pool.map(partial(examine, columns), files), strict=True))
        result, failed = FilesByReader(), self._failing_in_spark(candidates) if is_large else set()
        for file, candidate in candidates.items():
            if candidate is None or file.stored.uri in failed:
                result.by_python.append(file)
            else:
                result.by_spark[candidate.options].append(file)
                result.notes[file] = candidate.notes
        return result

    def _examine(
        self, opened: Opener, only_start: bool, columns: Sequence[Column], file: InputFile
    ) -> _Candidate | None:
        notes: set[str] = set()
        with suppress(BadDocument, BadArchive, UnicodeError), opened(file) as handle:
            if (text := text_as_spark_sees_it(self.parser, file, handle, notes)) is None:
                return None
            lines = [*islice(iter(partial(text.readline, self.parser.limits.record_size), ""), HEAD_LINES)]
            candidates, above = self._candidates(lines, columns, notes, only_start)
            start = "".join(lines[above:])
            if not candidates or candidates[0].pattern.passes(start, io.StringIO() if only_start else text):
                return candidates[0] if candidates else None
            for candidate in candidates[1:]:
                with opened(file) as again:
                    text = text_as_spark_sees_it(self.parser, file, again, set()) or io.StringIO()
                    start = "".join([*islice(text, HEAD_LINES)][above:])
                    if candidate.pattern.passes(start, io.StringIO() if only_start else text):
                        return candidate
        return None

    @property
    def _spans_lines(self) -> bool:
        return self._declared.flag("multiLine", False)

    def _candidates(
        self, lines: list[str], columns: Sequence[Column], notes: set[str], only_start: bool
    ) -> tuple[list[_Candidate], int]:
        """Return the options that may read a file correctly, cheapest first, and how many lines precede its rows."""
        if self._declared.is_a("json"):
            return [_Candidate(ReadOptions(), json_pattern(columns, self._declared), frozenset(notes))], 0
        layout = layout_of(iter(lines), columns, self._declared, notes, detects=True)
        is_odd = (header := layout.header) and (header.is_malformed or set(header.text) & set("\r\n"))
        if layout.has_preamble or layout.problem or is_odd:
            return [], 0
        may_double = self._declared.option("escape") is None
        if may_double and layout.syntax.shown_by(lambda: lines) is None:
            layout = replace(layout, syntax=replace(layout.syntax, is_escape_unsure=True))
        layouts = [layout, replace(layout, syntax=layout.syntax.doubling)] if may_double else [layout]
        # Spark matches the pattern line by line, and so cannot confirm that rows span several.
        may_span = self._declared.option("multiLine") is None and not only_start
        spans = [
            each for each in ([False, True] if may_span else [self._spans_lines]) if not each or layout.lines_above < 2
        ]
        has_crlf = _first_row_end(lines, layout.syntax) == "\r\n"
        candidates = [self._candidate(each, columns, span, has_crlf, notes) for span in spans for each in layouts]
        return candidates, layout.lines_above

    def _candidate(
        self, layout: CsvLayout, columns: Sequence[Column], spans: bool, has_crlf: bool, notes: set[str]
    ) -> _Candidate:
        header = layout.header and layout.header.text
        key = replace(layout, header=None), header, spans, has_crlf, frozenset(notes)
        if (known := self._known.get(key)) is None:
            known = self._known[key] = self._new_candidate(layout, columns, spans, has_crlf, notes)
        return known

    def _new_candidate(
        self, layout: CsvLayout, columns: Sequence[Column], spans: bool, has_crlf: bool, notes: set[str]
    ) -> _Candidate:
        declared, separator = Syntax.declared(self._declared, detects=True), layout.syntax.separator
        separator += " " * layout.syntax.is_spaced
        changes = {
            "sep": separator != declared.separator and separator,
            "escape": layout.syntax.escape != declared.escape and layout.syntax.escape,
            "header": layout.header is not None and not self._declared.flag("header", False) and "true",
            "multiLine": spans and "true",
            # Without it, Spark changes the line ends inside cells.
            "lineSep": spans and ("\r\n" if has_crlf else "\n"),
        }
        options = ReadOptions(tuple((name, value) for name, value in changes.items() if value), layout.cells(columns))
        pattern = csv_pattern(layout, columns, self._declared.overriding(multiLine=str(spans)), has_crlf)
        found = notes | ({LINE_BREAKS} if spans and not self._spans_lines else set())
        return _Candidate(options, pattern, frozenset(found), layout.header.text if layout.header else "")

    def _failing_in_spark(self, candidates: dict[InputFile, _Candidate | None]) -> set[str]:
        """Have Spark find the files that fail their pattern. Of multi-line or non-UTF-8 files, the start decides."""
        if self._spans_lines or (self.parser.encoding or "UTF-8").upper() != "UTF-8":
            return set()
        groups: dict[_Candidate, list[InputFile]] = defaultdict(list)
        for file, candidate in candidates.items():
            if candidate:
                groups[candidate].append(file)
        failed = set()
        for candidate, files in groups.items():
            # A file that is damaged fails the read itself, which then names all such files.
            lines = Format("text", {"ignoreCorruptFiles": "true"}).scan(partitions_of(files), None, self.execution)
            odd = lines.where((F.col("value") != candidate.header) & candidate.pattern.fails(F.col("value")))
            failed |= {file_uri(path) for (path,) in odd.select("_metadata.file_path").distinct().collect()}
        return failed
