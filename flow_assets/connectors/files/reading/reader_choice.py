"""Sorts CSV and JSON files into those that Spark's own reader gets right, and those that this process has to read."""

from __future__ import annotations

import io
from collections import defaultdict
from collections.abc import Collection, Sequence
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
    parts_of,
    threads_for,
)
from flow_assets.core.execution import Execution
from flow_assets.core.parsing.archives import has_hadoop_codec
from flow_assets.core.parsing.csv_records import table_of
from flow_assets.core.parsing.csv_syntax import LINE_BREAKS, Syntax
from flow_assets.core.parsing.csv_table import HEAD_LINES, CsvLayout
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
    """How Spark reads some files, as far as that is not as declared."""

    options: tuple[tuple[str, str], ...] = ()
    cells: tuple[Column, ...] | None = None
    """What a row holds, where that is not the schema's columns in their order."""

    def format(self, declared: Format) -> Format:
        return declared.overriding(**dict(self.options))


@dataclass(frozen=True)
class _Attempt:
    """What the start of a file suggests. It holds if all that follows passes the screen."""

    way: ReadOptions
    screen: FastPathPattern
    notes: frozenset[str]
    header: str = ""


@dataclass
class FilesByReader:
    by_spark: dict[ReadOptions, list[InputFile]] = field(default_factory=lambda: defaultdict(list))
    by_us: list[InputFile] = field(default_factory=list)
    notes: dict[InputFile, frozenset[str]] = field(default_factory=dict)
    """What was detected in those that go to Spark."""

    def take(self, sources: Collection[InputFile]) -> None:
        """From Spark, for this process."""
        self.drop(sources)
        self.by_us = list(dict.fromkeys([*self.by_us, *sources]))

    def drop(self, sources: Collection[InputFile]) -> None:
        """From Spark."""
        gone = set(sources)
        self.notes = {source: notes for source, notes in self.notes.items() if source not in gone}
        for group in self.by_spark.values():
            group[:] = [source for source in group if source not in gone]


def can_parse(declared: FormatOptions) -> bool:
    """Whether this process knows the syntax that the options describe."""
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


def can_unpack(source: InputFile) -> bool:
    return not has_hadoop_codec(source.name)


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

    @property
    def _declared(self) -> FormatOptions:
        return self.parser.file_format

    def sort(self, sources: Sequence[InputFile], columns: Sequence[Column]) -> FilesByReader:
        by_spark = are_too_large_to_fetch(sources, self.execution)
        examine = partial(
            self._examine, (opener_of_starts if by_spark else opener_of)(sources, self.execution), by_spark
        )
        # Unpacking and screening let go of Python's lock.
        with threads_for(sources, self.execution) as pool:
            claims = dict(zip(sources, pool.map(partial(examine, columns), sources), strict=True))
        result, refuted = FilesByReader(), self._refuted_by_spark(claims) if by_spark else set()
        for source, claim in claims.items():
            if claim is None or source.file.uri in refuted:
                result.by_us.append(source)
            else:
                result.by_spark[claim.way].append(source)
                result.notes[source] = claim.notes
        return result

    def _examine(
        self, opened: Opener, only_start: bool, columns: Sequence[Column], source: InputFile
    ) -> _Attempt | None:
        notes: set[str] = set()
        with suppress(BadDocument, BadArchive, UnicodeError), opened(source) as file:
            if (text := text_as_spark_sees_it(self.parser, source, file, notes)) is None:
                return None
            lines = [*islice(iter(partial(text.readline, self.parser.limits.record_size), ""), HEAD_LINES)]
            claims, above = self._claims(lines, columns, notes, only_start)
            if not claims or claims[0].screen.passes("".join(lines[above:]), io.StringIO() if only_start else text):
                return claims[0] if claims else None
            for claim in claims[1:]:
                with opened(source) as again:
                    text = text_as_spark_sees_it(self.parser, source, again, set()) or io.StringIO()
                    start = "".join([*islice(text, HEAD_LINES)][above:])
                    if claim.screen.passes(start, io.StringIO() if only_start else text):
                        return claim
        return None

    @property
    def _spans_lines(self) -> bool:
        return self._declared.flag("multiLine", False)

    def _claims(
        self, lines: list[str], columns: Sequence[Column], notes: set[str], only_start: bool
    ) -> tuple[list[_Attempt], int]:
        """The ways in which Spark may get a file right, the cheapest first; and the lines above its rows."""
        if self._declared.is_a("json"):
            return [_Attempt(ReadOptions(), json_pattern(columns, self._declared), frozenset(notes))], 0
        table = table_of(iter(lines), columns, self._declared, notes, detects=True)
        is_odd = table.header is not None and (table.header.is_malformed or bool(set(table.header.text) & set("\r\n")))
        if table.has_preamble or table.problem or is_odd:
            return [], 0
        may_double = self._declared.option("escape") is None
        if may_double and table.syntax.shown_by(lambda: lines) is None:
            table = replace(table, syntax=replace(table.syntax, is_escape_unsure=True))
        tables = [table, replace(table, syntax=table.syntax.doubling)] if may_double else [table]
        # Spark screens by the line, and so cannot confirm that rows span several.
        may_span = self._declared.option("multiLine") is None and not only_start
        spans = [
            each for each in ([False, True] if may_span else [self._spans_lines]) if not each or table.lines_above < 2
        ]
        has_crlf = _first_row_end(lines, table.syntax) == "\r\n"
        claims = [self._claim(each, columns, span, has_crlf, notes) for span in spans for each in tables]
        return claims, table.lines_above

    def _claim(
        self, table: CsvLayout, columns: Sequence[Column], spans: bool, has_crlf: bool, notes: set[str]
    ) -> _Attempt:
        declared, separator = Syntax.declared(self._declared, detects=True), table.syntax.separator
        separator += " " * table.syntax.is_spaced
        changes = {
            "sep": separator != declared.separator and separator,
            "escape": table.syntax.escape != declared.escape and table.syntax.escape,
            "header": table.header is not None and not self._declared.flag("header", False) and "true",
            "multiLine": spans and "true",
            # Without it, Spark changes the line ends inside cells.
            "lineSep": spans and ("\r\n" if has_crlf else "\n"),
        }
        way = ReadOptions(tuple((name, value) for name, value in changes.items() if value), table.cells(columns))
        screen = csv_pattern(table, columns, self._declared.overriding(multiLine=str(spans)), has_crlf)
        found = notes | ({LINE_BREAKS} if spans and not self._spans_lines else set())
        return _Attempt(way, screen, frozenset(found), table.header.text if table.header else "")

    def _refuted_by_spark(self, claims: dict[InputFile, _Attempt | None]) -> set[str]:
        """Spark screens by the line, and in UTF-8. Of files that are declared otherwise, the start decides."""
        if self._spans_lines or (self.parser.encoding or "UTF-8").upper() != "UTF-8":
            return set()
        groups: dict[_Attempt, list[InputFile]] = defaultdict(list)
        for source, claim in claims.items():
            if claim:
                groups[claim].append(source)
        refuted = set()
        for claim, sources in groups.items():
            # A file that is damaged fails the read itself, which then names all such files.
            lines = Format("text", {"ignoreCorruptFiles": "true"}).scan(parts_of(sources), None, self.execution)
            odd = lines.where((F.col("value") != claim.header) & claim.screen.stops(F.col("value")))
            refuted |= {file_uri(path) for (path,) in odd.select("_metadata.file_path").distinct().collect()}
        return refuted
