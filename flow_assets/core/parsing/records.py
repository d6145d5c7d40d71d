"""Turns documents into records for Spark to parse. One that is broken as a whole gives one bad record, and no other."""

from __future__ import annotations

import json
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import Element, tostring

from flow_assets.core.parsing.archives import HEAD, Document, Unpacker, decompressor, is_archive
from flow_assets.core.parsing.csv_records import IN_MEMORY, CsvFile, text_spool
from flow_assets.core.parsing.decoding import (
    decoder_of,
    is_encoding,
    lines_of,
    lines_with_ends,
    text_chunks,
    with_line_feeds,
)
from flow_assets.core.parsing.format_options import FormatOptions
from flow_assets.core.parsing.json_records import Malformed, is_json_lines, json_items, json_lines, json_records
from flow_assets.core.parsing.json_values import JsonRules
from flow_assets.core.parsing.limits import BadArchive, BadDocument, DocumentLimits
from flow_assets.core.parsing.sheet_records import SheetFile, sheet_lines
from flow_assets.core.parsing.value_parser import ValueParser
from flow_assets.core.parsing.workbooks import Sheet, open_sheet
from flow_assets.core.parsing.xml_records import xml_records
from flow_assets.core.parsing.xml_values import XmlRules
from flow_assets.storage.local import explained
from loader.errors import ProjectError
from loader.field_types import Column

_ANY_LAYOUT = "JSON that is not one object a line"
_XLS = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"


class Record(NamedTuple):
    line: int | None
    text: str | None
    """A row of CSV or a JSON object, with NULL for what does not fit. None for a document that is broken."""
    reason: str | None
    original: str | None
    """The record as the document has it. May be None if that is `text`, or is costly and nothing is wrong."""


@dataclass(frozen=True)
class _Split:
    """A document's items with their line numbers, and the functions that turn an item into a record."""

    items: Iterable[tuple[int, Any]]
    value_parser: ValueParser
    text_of: Callable[[Any], str]
    original_of: Callable[[Any], str | None]

    def record(self, line: int, item: object) -> Record:
        self.value_parser.next_record()
        text = self.text_of(item)
        return Record(line, text, "; ".join(self.value_parser.problems) or None, self.original_of(item))


@dataclass(frozen=True)
class Parser:
    file_format: FormatOptions
    limits: DocumentLimits
    detects: bool = True
    members: str | None = None
    """A glob for the archive members to read."""
    reads_sheets: bool = False
    """Whether the documents are workbooks. The format is then that of a sheet's lines."""
    replaces: bool = False
    """Whether bytes that are not in the encoding become U+FFFD, as in Spark."""

    @property
    def is_xml(self) -> bool:
        return self.file_format.is_a("xml")

    @cached_property
    def row_tag(self) -> str:
        return self.file_format.option("rowTag") or ""

    @property
    def declared_encoding(self) -> str | None:
        """The encoding that the options name, which may be one that only Java knows."""
        return self.file_format.option("encoding") or self.file_format.option("charset")

    @cached_property
    def encoding(self) -> str | None:
        if (name := self.declared_encoding) and not is_encoding(name):
            raise ProjectError(f"the encoding '{name}' is unknown", hint="Write it like UTF-8 or windows-1252.")
        return name

    def documents(self, name: str, place: str, file: IO[bytes]) -> Iterator[Document]:
        return Unpacker(name, place, self.limits, self.members, self.file_format.is_a("csv")).documents(file)

    def records(
        self, document: Document, columns: Sequence[Column] | None, notes: set[str], bad_lines: list[int] | None = None
    ) -> Iterator[Record]:
        """Adds to `notes` what it has detected, and to `bad_lines` where it replaces bytes.

        JSON with no `columns` is left as it is.
        """
        head = b""
        with explained("write to", tempfile.gettempdir()), ExitStack() as spools:
            held, count = spools.enter_context(tempfile.SpooledTemporaryFile(IN_MEMORY)), 0
            try:
                sheet = self._sheet(document) if self.reads_sheets else None
                head, chunks = (b"", sheet_lines(sheet)) if sheet else self.open(document, notes, bad_lines)
                split = self._split(chunks, columns, notes, spools, sheet)
                if document.archive or self.file_format.flag("multiLine", False):
                    notes.discard(_ANY_LAYOUT)
                for line, item in split.items:
                    record, count = split.record(line, item), count + 1
                    pickle.dump((line, item) if split.value_parser.is_deferred else record, held)
            except (BadDocument, RecursionError) as error:
                reason = str(error) if isinstance(error, BadDocument) else "it is nested too deeply"
                notes.clear()
                yield Record(None, None, reason, self._as_text(head))
                return
            held.seek(0)
            split.value_parser.has_seen_all = True
            for _ in range(count):
                kept = pickle.load(held)
                yield kept if isinstance(kept, Record) else split.record(*kept)

    def open(
        self, document: Document, notes: set[str], bad_lines: list[int] | None = None
    ) -> tuple[bytes, Iterator[str]]:
        """Return a document's first bytes, and its text in chunks."""
        if self.reads_sheets:
            return b"", sheet_lines(self._sheet(document))
        stream = document.open()
        head = stream.peek(HEAD)
        if head.startswith(_XLS) or (is_archive(head) and not document.archive):
            raise BadDocument("it is a workbook; read it with 'format: excel'")
        if is_archive(head) or decompressor(head):
            raise BadDocument("it is packed once more, and only one level is unpacked")
        bad_lines = [] if bad_lines is None else bad_lines
        chunks = text_chunks(stream, self.encoding, notes, bad_lines if self.replaces else None)
        return head, chunks if any(map(self.file_format.is_a, ("csv", "text"))) else with_line_feeds(chunks)

    def _sheet(self, document: Document) -> Sheet:
        return open_sheet(document.open().read(), self.file_format.option("sheet"), self.limits)

    def keys_in(self, document: Document) -> Iterator[object]:
        """Yield each JSON or XML record, parsed only as far as needed to see its keys."""
        chunks = self.open(document, set())[1]
        if self.is_xml:
            rules = self._xml_rules(set())
            return (rules.keys_of(row) for _, row in self._elements(chunks))
        return json_items(chunks, self.limits)

    def xml_columns(self, documents: Iterable[Document]) -> list[Column]:
        def rows() -> Iterator[Element]:
            for document in documents:
                with suppress(BadDocument, BadArchive):
                    yield from (row for _, row in self._elements(self.open(document, set())[1]))

        return self._xml_rules(set()).infer(rows())

    def _as_text(self, head: bytes) -> str:
        with suppress(BadDocument, ValueError):
            return decoder_of(head, self.encoding, set(), "backslashreplace").decode(head[:HEAD], True)
        return head[:HEAD].decode(errors="backslashreplace")

    def _split(
        self,
        chunks: Iterator[str],
        columns: Sequence[Column] | None,
        notes: set[str],
        spools: ExitStack,
        sheet: Sheet | None,
    ) -> _Split:
        if self.file_format.is_a("text"):
            return self._split_text(chunks, columns or [])
        if self.file_format.is_a("json"):
            return self._split_json(chunks, columns, notes)
        if self.is_xml:
            rules = self._xml_rules(notes)
            as_json = partial(rules.as_json, columns=columns or [])
            return _Split(self._elements(chunks), rules.value_parser, as_json, partial(_as_xml, rules.value_parser))
        spool = spools.enter_context(text_spool())
        for line in lines_with_ends(chunks, self.limits):
            spool.write(line)
        given = (spool, columns or [], self.file_format, notes, self.detects)
        file = SheetFile(*given, sheet) if sheet else CsvFile(*given)
        return _Split(file.rows(), file.value_parser, file.as_record, lambda row: row.text)

    def _split_text(self, chunks: Iterator[str], columns: Sequence[Column]) -> _Split:
        """Split text into lines as Spark's format `text` does."""
        end = self.file_format.option("lineSep")
        if self.file_format.flag("wholetext", False):
            lines: Iterable[str] = ["".join(chunks)]
        else:
            lines = lines_of(chunks, self.limits, end) if end else lines_of(with_line_feeds(chunks), self.limits)
        values = ValueParser(self.file_format, set(), detects=False)
        return _Split(enumerate(lines, 1), values, lambda line: json.dumps({columns[0].name: line}), lambda _: None)

    def _split_json(self, chunks: Iterator[str], columns: Sequence[Column] | None, notes: set[str]) -> _Split:
        values, head = ValueParser(self.file_format, notes, self.detects), next(chunks, "")
        rules, chunks = JsonRules(columns or [], values, notes), chain([head] if head else [], chunks)
        is_by_line = is_json_lines(head)
        if not is_by_line and ("\n" in head.strip() or head.lstrip().startswith("[")):
            notes.add(_ANY_LAYOUT)
        items = (
            json_lines(lines_of(chunks, self.limits), self.limits) if is_by_line else json_records(chunks, self.limits)
        )

        def text_of(item: str | Malformed) -> str:
            if isinstance(item, Malformed) or not item.startswith("{"):
                values.problems.append(item.problem if isinstance(item, Malformed) else "the record is no JSON object")
                return "{}"
            return rules.as_json(item) if columns and self.detects else item

        return _Split(items, values, text_of, lambda item: item.text if isinstance(item, Malformed) else item)

    def _xml_rules(self, notes: set[str]) -> XmlRules:
        prefix = self.file_format.option("attributePrefix")
        return XmlRules(
            value_parser=ValueParser(self.file_format, notes, self.detects),
            attribute_prefix="_" if prefix is None else prefix,
            value_tag=self.file_format.option("valueTag") or "_VALUE",
            null_value=self.file_format.option("nullValue"),
            takes_attributes=not self.file_format.flag("excludeAttribute", False),
            trims=self.file_format.flag("ignoreSurroundingSpaces", True),
            infers_types=self.file_format.flag("inferSchema", True),
        )

    def _elements(self, chunks: Iterator[str]) -> Iterator[tuple[int, Element]]:
        return xml_records(chunks, self.row_tag, self.file_format.flag("ignoreNamespace", False), self.limits)


def _as_xml(value_parser: ValueParser, row: Element) -> str | None:
    return tostring(row, "unicode") if value_parser.problems else None
