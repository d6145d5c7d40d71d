"""One read of a relation's files: Spark reads those that it gets right, and this process the others."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import TYPE_CHECKING

from flow_assets.common.http.redaction import excerpt
from flow_assets.connectors.files.formats import without
from flow_assets.connectors.files.reading.absent_keys import AbsentKeys
from flow_assets.connectors.files.reading.bad_records import BadRecordPolicy, OnError, Totals
from flow_assets.connectors.files.reading.columns import ReadColumns
from flow_assets.connectors.files.reading.encoding_check import EncodingCheck
from flow_assets.connectors.files.reading.full_scan import FullScan
from flow_assets.connectors.files.reading.headers import Headers
from flow_assets.connectors.files.reading.input_files import InputFile, parts_of
from flow_assets.connectors.files.reading.own_output import is_own, own_options, with_recorded, without_escapes
from flow_assets.connectors.files.reading.python_reader import PythonReader, parsed_format, parser_for
from flow_assets.connectors.files.reading.reader_choice import (
    FilesByReader,
    ReaderChooser,
    ReadOptions,
    can_parse,
    can_unpack,
)
from flow_assets.connectors.files.reading.typed import TYPED_FORMATS, read_typed
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.sources import SourceNotes, note_source, taking_notes
from flow_assets.core.parsing.archives import has_archive_name
from flow_assets.core.parsing.exact_numbers import doubles_as_text, read_unrounded
from flow_assets.core.parsing.json_keys import KeysDiffer, inferred_columns
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import column, columns_of, spark_type
from loader.errors import counted, some
from loader.field_types import Column

if TYPE_CHECKING:
    from flow_assets.connectors.files.relation import RelationOfFiles

log = logging.getLogger(__name__)


def read_files(
    relation: RelationOfFiles, sources: list[InputFile], debris: Sequence[str], execution: Execution
) -> sql.DataFrame:
    # Spark stops at the first file that it cannot read. Only then is a pass spent on finding the others.
    execution.diagnoses.append((relation.origin, lambda: reading.again().read(is_audited=True)))
    reading = _Input(relation, sources, execution)
    try:
        return reading.read(is_audited=reading.has_to_know_first)
    except KeysDiffer as differing:
        reading = _Input(relation, sources, execution, differing.columns)
        if not all(map(reading.minds_case, sources)):
            raise
        return reading.read(is_audited=reading.has_to_know_first)
    finally:
        reading.detected["files that are no data"] += sorted(debris)
        found = [f"{what} ({some(sorted(files))})" for what, files in sorted(reading.detected.items()) if files]
        if found and not execution.only_describes:
            note_source(detected=found)
            log.warning("%s: detected %s", relation.label, "; ".join(found))


class _Input:
    def __init__(
        self,
        relation: RelationOfFiles,
        sources: list[InputFile],
        execution: Execution,
        merged: list[Column] | None = None,
    ) -> None:
        """`merged` are the columns of JSON without a schema, where its keys differ in case."""
        self._parser = parser_for(relation, execution)
        self._relation, self._execution, self._format = relation, execution, parsed_format(relation)
        self._merged, self._has_schema = merged, (declared := relation.columns_in_files(execution)) is not None
        declared = merged or declared
        # A file of no bytes is a valid one of these formats alone.
        takes_empty = self._format.is_a("binaryFile") or self._format.is_a("text")
        self._sources = [source for source in sources if source.file.size or takes_empty]
        self._shape = ReadColumns(self._format, relation.layout, self._sources, declared, execution)
        self._text_check = EncodingCheck(self._parser, self._sources, execution)
        self._rulings = BadRecordPolicy(relation, execution)
        self._infers_types = declared is None and self._format.flag("inferSchema", not self._format.is_a("csv"))
        bad_rows = self._format.option("columnNameOfCorruptRecord") or "_corrupt_record"
        keeps_bad_rows = any(each.name == bad_rows for each in declared or ())
        self._knows_syntax = can_parse(self._format) and not keeps_bad_rows
        self._minds_misfits = self._format.is_parsed and self._rulings.mode in ("", "FAILFAST") and not keeps_bad_rows
        self._damaged: dict[InputFile, str] = {}
        self._own = set() if merged else {each for each in self._sources if is_own(each, self._format, declared)}
        self._screened: set[InputFile] = set()
        self.detected: dict[str, list[str]] = defaultdict(list)
        """The files, by what was detected in them."""

    def again(self) -> _Input:
        return _Input(self._relation, self._sources, self._execution, self._merged)

    @property
    def has_to_know_first(self) -> bool:
        """Whether Spark's failing on a bad row will not do."""
        return self._rulings.on_error is OnError.REJECT or (self._minds_misfits and self._rulings.excuses_misfits)

    def read(self, is_audited: bool) -> sql.DataFrame:
        files = self._sorted()
        rows_in_spark = self._audit(files) if is_audited else 0
        groups = {way: sources for way, sources in files.by_spark.items() if sources}
        if is_audited or not groups:
            note_source(rows=rows_in_spark)
        for source, notes in files.notes.items():
            self._note(source.path, notes)
        own = None
        if files.by_us or self._damaged:
            reader = PythonReader(self._parser, self._shape, self._rulings, files.by_us, self._damaged, self._note)
            own = reader.read(self._infers_types, Totals(rows_in_spark, sum(map(len, groups.values()))))
        frames = [
            self._text_check.guarded(self._read_by_spark(way, sources), sources) for way, sources in groups.items()
        ]
        if own is not None or len(frames) > 1 or any(way.cells for way in groups):
            return self._shape.joined(frames if own is None else [*frames, own])
        return frames[0] if frames else self._read_by_spark(ReadOptions(), [])

    def _note(self, file: str, notes: Collection[str]) -> None:
        for note in notes:
            self.detected[note].append(file)

    def _is_only_for_us(self, source: InputFile) -> bool:
        is_packed = has_archive_name(source.name) or self._relation.members_read is not None
        is_document = self._format.is_a("json") and (is_packed or source.is_out_of_reach)
        return self._parser.is_xml or self._parser.reads_sheets or is_document

    def _can_parse(self, source: InputFile) -> bool:
        return source not in self._own and can_unpack(source) and (self._knows_syntax or self._is_only_for_us(source))

    def minds_case(self, source: InputFile) -> bool:
        """Whether a key of the file finds its column in any case."""
        return self._can_parse(source) and (self._relation.detect or self._parser.is_xml)

    def _take_all(self, files: FilesByReader, sources: Collection[InputFile]) -> None:
        """Types have to be inferred from all rows at once, and of JSON the columns too."""
        self._own = set() if self._format.is_a("json") else self._own
        files.take(list(filter(self._can_parse, sources)))

    def _sorted(self) -> FilesByReader:
        shape, is_csv = self._shape, self._format.is_a("csv")
        known = list(filter(self._can_parse, self._sources))
        own = [source for source in self._sources if source in self._own]
        headers = Headers(self._parser, self._execution, own)
        if shape.columns is None and is_csv:
            shape.columns = headers.merged_columns(known)
        elif self._has_schema and self._format.is_parsed and not is_csv:
            readable = list(filter(can_unpack, self._sources))
            wanted = without(shape.in_files(readable), shape.tail)
            AbsentKeys(self._parser, self._execution, self.minds_case).mind(readable, wanted)
        unsure = [source for source in known if self._relation.detect and not self._is_only_for_us(source)]
        files = (
            ReaderChooser(self._parser, self._execution).sort(unsure, shape.in_files(unsure))
            if unsure
            else FilesByReader()
        )
        self._screened = set(unsure)
        files.by_us += filter(self._is_only_for_us, known)
        misread, self._damaged = self._text_check.sort({*unsure, *files.by_us}, self._can_parse)
        files.by_us += misread
        placed = {*unsure, *files.by_us, *self._damaged}
        for source in (source for source in self._sources if source not in placed):
            files.by_spark[self._way_of_unscreened(source, headers)].append(source)
        if self._infers_types and (files.by_us or len(files.by_spark) > 1):
            self._take_all(files, self._sources)
        if self._infers_types and shape.columns and not files.by_us:
            self._infer_in_spark(shape.columns, files)
        return files

    def _way_of_unscreened(self, source: InputFile, headers: Headers) -> ReadOptions:
        is_csv = self._format.is_a("csv")
        if source in self._own and is_csv:
            way = headers.way_of_own(source, self._shape.in_files([source]))
        else:
            way = ReadOptions(tuple(own_options(self._format, None, False).items()) if source in self._own else ())
        if is_csv and self._relation.detect and not (self._has_schema or self._format.option("enforceSchema")):
            # Of a header that only Spark can read, it can at least tell that it is another.
            is_unread = not (can_parse(self._format) and can_unpack(source))
            way = replace(way, options=(*way.options, ("enforceSchema", "false"))) if is_unread else way
        return way

    def _infer_in_spark(self, named: list[Column], files: FilesByReader) -> None:
        frames = []
        for way, sources in files.by_spark.items():
            with taking_notes(SourceNotes()):
                frame = way.format(self._format).scan(parts_of(sources), None, self._execution)
            pairs = zip(frame.columns, way.cells or named, strict=False)
            frames.append(frame.select(*(column(name).alias(each.name) for name, each in pairs)))
        whole = reduce(lambda left, right: left.unionByName(right, allowMissingColumns=True), frames)
        found = {each.name: each.type for each in columns_of(whole.schema)}
        self._shape.columns = [replace(each, type=found.get(each.name, each.type)) for each in named]

    def _audit(self, files: FilesByReader) -> int:
        """Takes from Spark the files that it would fail on, and counts the rows of the others."""
        audit = FullScan(self._execution)
        for way, sources in files.by_spark.items():
            audit.examine(
                sources, way.format(self._format), self._typed_cells(way) or self._shape.in_files(sources) or None
            )
        misfits = audit.misfits if self._minds_misfits else {}
        again = list(filter(self._can_parse, misfits))
        for source in misfits.keys() - again:
            rows, example = misfits[source]
            if self._rulings.excuses_misfits:
                self._rulings.excuse(rows, f"{source.place}: {example}")
            else:
                audit.damaged[source] = f"{counted(rows, 'row')} cannot be parsed, such as {excerpt(example)}"
        self._take_all(files, audit.rows) if again and self._infers_types else files.take(again)
        files.drop(audit.damaged)
        self._damaged |= audit.damaged
        return sum(audit.rows.get(source, 0) for sources in files.by_spark.values() for source in sources)

    def _read_by_spark(self, way: ReadOptions, sources: list[InputFile]) -> sql.DataFrame:
        source_format, columns = way.format(self._format), self._shape.columns
        if source_format.name.lower() in TYPED_FORMATS:
            return read_typed(self._relation, sources, columns, self._execution)
        if self._minds_misfits and not self._rulings.excuses_misfits:
            source_format = source_format.defaulting(mode="FAILFAST")
        parts, layout, execution = parts_of(sources), self._relation.layout, self._execution
        if columns is None and sources and self._format.is_a("json"):
            with taking_notes(SourceNotes()):
                columns = inferred_columns(execution.spark, lambda: source_format.scan(parts, None, execution))
            columns = without(with_recorded(columns, sources), self._shape.tail) or columns
        cells = self._typed_cells(way) or columns
        is_screened = self._screened.issuperset(sources) and self._format.option("locale") is None
        read = partial(source_format.read, parts, layout, execution=execution)
        if cells and self._format.is_a("json") and not (self._has_schema or self._own.issuperset(sources)):
            frame = read_unrounded(read, cells, self._relation.origin, execution, True, doubles_as_text)
        elif cells is None or is_screened or not (self._has_schema and self._minds_misfits):
            frame = read(cells)
        else:
            frame = read_unrounded(read, cells, self._relation.origin, execution, are_files=True)
        if self._own.issuperset(sources):
            frame = without_escapes(frame, self._format, [each.name for each in self._shape.tail])
        if not way.cells:
            return frame
        absent = without(columns or [], [*way.cells, *self._shape.tail])
        frame = frame.drop(*(each.name for each in without(way.cells, columns or [])))
        return frame.select("*", *(F.lit(None).cast(spark_type(each.type)).alias(each.name) for each in absent))

    def _typed_cells(self, way: ReadOptions) -> list[Column] | None:
        """With the types that have been inferred since the way was found."""
        types = {each.name: each.type for each in self._shape.columns or ()}
        return [replace(each, type=types.get(each.name, each.type)) for each in way.cells] if way.cells else None
