"""Sorts CSV and JSON files into those that Spark's own reader gets right, and those that this process has to read."""

from __future__ import annotations

import io
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import IO

from flow_assets.documents.archives import has_hadoop_codec
from flow_assets.documents.csv_records import table_of
from flow_assets.documents.csv_syntax import DOUBLED_QUOTES, Syntax
from flow_assets.documents.csv_table import HEAD_LINES, Table
from flow_assets.documents.decoding import is_encoding, lines_of
from flow_assets.documents.limits import BadArchive, BadDocument
from flow_assets.documents.records import Parser
from flow_assets.documents.screens import Screen, csv_screen, json_screen
from flow_assets.execution import Execution
from flow_assets.relations.files.formats import Format
from flow_assets.relations.files.sources import Opener, Source, are_too_large_to_fetch, opener_of, parts_of, threads_for
from flow_assets.relations.files.spark_text import text_as_spark_sees_it
from flow_assets.spark import F
from flow_assets.spark.errors import file_uri
from loader.field_types import STRING, Column

_SPARKS_OWN_SYNTAX = ("allow", "unescapedquotehandling", "chartoescapequoteescaping")


@dataclass(frozen=True)
class Way:
    """How Spark reads some files, as far as that is not as declared."""

    options: tuple[tuple[str, str], ...] = ()
    cells: tuple[Column, ...] | None = None
    """What a row holds, where that is not the schema's columns in their order."""

    def format(self, declared: Format) -> Format:
        return declared.overriding(**dict(self.options))


@dataclass(frozen=True)
class _Claim:
    """What the start of a file suggests. It holds if all that follows passes the screen."""

    way: Way
    screen: Screen
    notes: frozenset[str]
    header: str = ""


@dataclass
class Sorted:
    by_spark: dict[Way, list[Source]] = field(default_factory=lambda: defaultdict(list))
    by_us: list[Source] = field(default_factory=list)
    notes: dict[Source, frozenset[str]] = field(default_factory=dict)
    """What was detected in those that go to Spark."""

    def take(self, sources: Collection[Source]) -> None:
        """From Spark, for this process."""
        self.drop(sources)
        self.by_us = list(dict.fromkeys([*self.by_us, *sources]))

    def drop(self, sources: Collection[Source]) -> None:
        """From Spark."""
        gone = set(sources)
        self.notes = {source: notes for source, notes in self.notes.items() if source not in gone}
        for group in self.by_spark.values():
            group[:] = [source for source in group if source not in gone]


def can_parse(declared: Format) -> bool:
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


def can_unpack(source: Source) -> bool:
    return not has_hadoop_codec(source.name)


@dataclass(frozen=True)
class Triage:
    parser: Parser
    execution: Execution

    @property
    def _declared(self) -> Format:
        return self.parser.file_format

    def header_names(self, sources: Sequence[Source]) -> list[str] | None:
        """Of the first CSV file that has any."""
        for source in sources:
            with suppress(BadDocument, BadArchive), opener_of([source], self.execution)(source) as file:
                for document in self.parser.documents(source.name, source.place, file):
                    lines = lines_of(self.parser.open(document, set())[1], self.parser.limits)
                    if names := table_of(lines, None, self._declared, set(), self.parser.detects).names():
                        return names
        return None

    def sort(self, sources: Sequence[Source], columns: Sequence[Column]) -> Sorted:
        by_spark = are_too_large_to_fetch(sources, self.execution)
        examine = partial(self._examine, self._start_of if by_spark else opener_of(sources, self.execution), by_spark)
        # Unpacking and screening let go of Python's lock.
        with threads_for(sources, self.execution) as pool:
            claims = dict(zip(sources, pool.map(partial(examine, columns), sources), strict=True))
        result, refuted = Sorted(), self._refuted_by_spark(claims) if by_spark else set()
        for source, claim in claims.items():
            if claim is None or source.file.uri in refuted:
                result.by_us.append(source)
            else:
                result.by_spark[claim.way].append(source)
                result.notes[source] = claim.notes
        return result

    @contextmanager
    def _start_of(self, source: Source) -> Iterator[IO[bytes]]:
        yield io.BytesIO(next(self.execution.stores.of(source.file.uri).chunks(source.file), b""))

    def _examine(self, opened: Opener, only_start: bool, columns: Sequence[Column], source: Source) -> _Claim | None:
        may_double = self._declared.is_a("csv") and self._declared.option("escape") is None
        for doubles_quotes in (False, True) if may_double else (False,):
            notes: set[str] = set()
            with suppress(BadDocument, BadArchive, UnicodeError), opened(source) as file:
                if (text := text_as_spark_sees_it(self.parser, source, file, notes)) is None:
                    return None
                lines = [*islice(iter(partial(text.readline, self.parser.limits.record_size), ""), HEAD_LINES)]
                if self._declared.is_a("json"):
                    claim, start = _Claim(Way(), json_screen(columns, self._declared), frozenset(notes)), lines
                elif (table := self._table(lines, columns, doubles_quotes, notes)).has_preamble:
                    return None
                else:
                    claim, start = self._claim(table, columns, lines, notes), lines[table.lines_above :]
                if claim.screen.passes("".join(start), io.StringIO() if only_start else text):
                    return claim
        return None

    @property
    def _spans_lines(self) -> bool:
        return self._declared.flag("multiLine", False)

    def _table(self, lines: list[str], columns: Sequence[Column], doubles_quotes: bool, notes: set[str]) -> Table:
        table = table_of((line.rstrip("\r\n") for line in lines), columns, self._declared, notes, detects=True)
        if doubles_quotes:
            notes.add(DOUBLED_QUOTES)
            table = replace(table, syntax=table.syntax.doubling)
        is_odd = table.header is not None and (table.header.is_malformed or "\n" in table.header.text)
        return replace(
            table, has_preamble=table.has_preamble or is_odd or (self._spans_lines and table.lines_above > 1)
        )

    def _claim(self, table: Table, columns: Sequence[Column], lines: list[str], notes: set[str]) -> _Claim:
        declared = Syntax.declared(self._declared, detects=True)
        changes = {
            "sep": table.syntax.separator != declared.separator and table.syntax.separator,
            "escape": table.syntax.escape != declared.escape and table.syntax.escape,
            "header": table.header is not None and not self._declared.flag("header", False) and "true",
        }
        by_place = dict(zip(table.places, columns, strict=True))
        cells = tuple(by_place.get(at, Column(f"_unread_{at}", STRING)) for at in range(table.width))
        options = tuple((name, value) for name, value in changes.items() if value)
        screen = csv_screen(table, columns, self._declared, has_crlf="".join(lines[:1]).endswith("\r\n"))
        way = Way(options, None if cells == tuple(columns) else cells)
        return _Claim(way, screen, frozenset(notes), table.header.text if table.header else "")

    def _refuted_by_spark(self, claims: dict[Source, _Claim | None]) -> set[str]:
        """Spark screens by the line, and in UTF-8. Of files that are declared otherwise, the start decides."""
        if self._spans_lines or (self.parser.encoding or "UTF-8").upper() != "UTF-8":
            return set()
        groups: dict[_Claim, list[Source]] = defaultdict(list)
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
