"""Checks that CSV, JSON and XML files agree with their folders, where they also hold a folder's column."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

from flow_assets.connectors.files.formats import without
from flow_assets.connectors.files.reading.columns import ReadColumns
from flow_assets.connectors.files.reading.encoding_check import opener_of_starts
from flow_assets.connectors.files.reading.folder_conflicts import CONFLICT_HINT, comparable, conflict_message
from flow_assets.connectors.files.reading.input_files import (
    InputFile,
    Opener,
    are_too_large_to_fetch,
    opener_of,
    threads_for,
)
from flow_assets.core.parsing.archives import Document
from flow_assets.core.parsing.csv_header import normalized
from flow_assets.core.parsing.csv_layout import HEAD_LINES, CsvLayout
from flow_assets.core.parsing.csv_records import layout_of
from flow_assets.core.parsing.fast_path_patterns import constant_cell_pattern, constant_key_pattern
from flow_assets.core.parsing.input_errors import refuse_unless_lenient
from flow_assets.core.parsing.limits import BadArchive, BadDocument
from flow_assets.core.parsing.records import Parser
from flow_assets.core.parsing.value_parser import ValueParser
from loader.field_types import STRING, Column, FieldType


@dataclass(frozen=True)
class FolderValueCheck:
    parser: Parser
    schema: ReadColumns

    def check(self, files: Sequence[InputFile]) -> None:
        execution = self.schema.execution
        if not (files := [file for file in files if any(file.folder_values.values())]):
            return
        whole = opener_of(files, execution)
        starts = opener_of_starts(files, execution) if are_too_large_to_fetch(files, execution) else None
        with threads_for(files, execution) as pool:
            conflict = next(filter(None, list(pool.map(partial(self._conflict, whole, starts), files))), None)
        if conflict:
            refuse_unless_lenient(conflict, CONFLICT_HINT, execution)

    def _conflict(self, whole: Opener, starts: Opener | None, file: InputFile) -> str | None:
        """With `starts`, a file is fetched only if its start may differ."""

        def documents(opened: Opener) -> Iterator[Document]:
            with opened(file) as handle:
                yield from self.parser.documents(file.name, file.place, handle)

        own = self.schema.in_files([file])
        # The read itself reports a damaged file.
        with suppress(BadArchive):
            for name, given in ((name, given) for name, given in file.folder_values.items() if given):
                if any(self._may_differ(each, own, name, given, bool(starts)) for each in documents(starts or whole)):
                    for found in chain.from_iterable(self._values(each, own, name) for each in documents(whole)):
                        if not self._agrees(found, given):
                            return conflict_message(file, name, found, given)
        return None

    def _may_differ(self, document: Document, own: Sequence[Column], name: str, given: str, is_cut: bool) -> bool:
        """Looks for other spellings than the folder's, which is many times quicker than parsing the records."""
        with suppress(BadDocument):
            chunks = self.parser.open(document, set())[1]
            if is_cut:
                chunks = (chunk.rpartition("\n")[0] or chunk for chunk in chunks)
            if self.parser.is_xml:
                return any(name.casefold() in chunk.casefold() for chunk in chunks)
            if self.parser.file_format.is_a("csv"):
                start = io.StringIO(next(chunks, ""), newline="")
                lines = [*islice(start, HEAD_LINES)]
                if (found := self._cell_of(lines, own, name)) is None:
                    return False
                layout, place = found
                pattern = constant_cell_pattern(layout.syntax, place, given)
                chunks = chain(["".join(lines[layout.lines_above :]) + start.read()], chunks)
            else:
                pattern = constant_key_pattern(name, given)
            return not all(pattern.passes(chunk, io.StringIO()) for chunk in chunks)
        return False

    def _cell_of(self, lines: list[str], own: Sequence[Column], name: str) -> tuple[CsvLayout, int] | None:
        """Finds the column in the schema, or else in the header. Most files have it in neither."""
        key, keys = normalized(name), [normalized(each.name) for each in own]
        if key not in keys and key.partition("_")[0] not in "".join(lines).casefold():
            return None
        layout = layout_of(iter(lines), own, self.parser.file_format, set(), self.parser.detects)
        header = map(normalized, layout.header.cells if layout.header else ())
        places = {cell: at for at, cell in enumerate(header)} | dict(zip(keys, layout.places, strict=False))
        return None if (place := places.get(key)) is None else (layout, place)

    def _values(self, document: Document, own: Sequence[Column], name: str) -> Iterator[str]:
        """Yields the column's values as text, from the records that can be parsed."""
        wanted, is_csv = Column(name, STRING, optional=True), self.parser.file_format.is_a("csv")
        # A header is found by all of its names.
        columns = [replace(each, type=STRING) for each in (*own, *without([wanted], own))] if is_csv else [wanted]
        at, last = [each.name.lower() for each in columns].index(name.lower()), None
        for record in self.parser.records(document, columns, set()):
            if record.text and not record.reason:
                value = next(csv.reader([record.text]))[at + 1] if is_csv else json.loads(record.text).get(name)
                if value not in (last, None, "", self.parser.file_format.option("nullValue")):
                    yield (last := value if isinstance(value, str) else json.dumps(value))

    def _agrees(self, found: str, given: str) -> bool:
        if comparable(found.strip()) == comparable(given):
            return True
        if not re.fullmatch(r"\d{4}-\d\d-\d\d", given):
            return False
        day = (values := ValueParser(self.parser.file_format, set(), detects=True)).read(found, FieldType("date"), "")
        if day and not values.is_deferred:
            return comparable(day) == comparable(given)
        # The folder settles whether the day or the month comes first.
        return sorted(map(int, re.findall(r"\d{1,9}", found))) == sorted(map(int, given.split("-")))
