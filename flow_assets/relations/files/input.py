"""One read of a relation's files: Spark reads those that it gets right, and this process the others."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from flow_assets.documents.archives import has_archive_name
from flow_assets.execution import Execution
from flow_assets.metrics.sources import SourceNotes, note_source, taking_notes
from flow_assets.relations.files.audit import Audit
from flow_assets.relations.files.formats import without
from flow_assets.relations.files.own_reader import OwnReader, parser_for
from flow_assets.relations.files.shape import Shape
from flow_assets.relations.files.sources import Source, parts_of
from flow_assets.relations.files.spark_text import TextCheck
from flow_assets.relations.files.triage import Sorted, Triage, Way, can_parse, can_unpack
from flow_assets.relations.files.typed import TYPED_FORMATS, read_typed
from flow_assets.relations.files.unreadable import OnError, Rulings, Totals
from flow_assets.spark import sql
from flow_assets.spark.types import columns_of
from flow_assets.web.discretion import excerpt
from loader.errors import counted, some
from loader.field_types import STRING, Column

if TYPE_CHECKING:
    from flow_assets.relations.files.relation import RelationOfFiles

log = logging.getLogger(__name__)
# Spark writes a line break inside quotes, but by default does not read it back.
_AS_WE_WROTE_CSV = Way((("multiLine", "true"),))


def read_files(
    relation: RelationOfFiles, sources: list[Source], debris: Sequence[str], execution: Execution
) -> sql.DataFrame:
    # Spark stops at the first file that it cannot read. Only then is a pass spent on finding the others.
    execution.diagnoses.append((relation.origin, lambda: _Input(relation, sources, execution).read(is_audited=True)))
    reading = _Input(relation, sources, execution)
    reading.detected["files that are no data"] += sorted(debris)
    try:
        return reading.read(is_audited=reading.has_to_know_first)
    finally:
        found = [f"{what} ({some(sorted(files))})" for what, files in sorted(reading.detected.items()) if files]
        if found and not execution.only_describes:
            note_source(detected=found)
            log.warning("%s: detected %s", relation.label, "; ".join(found))


class _Input:
    def __init__(self, relation: RelationOfFiles, sources: list[Source], execution: Execution) -> None:
        self._parser = parser_for(relation, execution)
        self._relation, self._execution, self._format = relation, execution, self._parser.file_format
        declared = relation.columns_in_files(execution)
        # A file of no bytes is a valid one of these formats alone.
        takes_empty = self._format.is_a("binaryFile") or self._format.is_a("text")
        self._sources = [source for source in sources if source.file.size or takes_empty]
        self._shape = Shape(self._format, relation.layout, self._sources, declared, execution)
        self._text_check = TextCheck(self._parser, self._sources, execution)
        self._rulings = Rulings(relation, execution)
        self._infers_types = declared is None and self._format.flag("inferSchema", not self._format.is_a("csv"))
        bad_rows = self._format.option("columnNameOfCorruptRecord") or "_corrupt_record"
        keeps_bad_rows = any(each.name == bad_rows for each in declared or ())
        self._knows_syntax = can_parse(self._format) and not keeps_bad_rows
        self._minds_misfits = self._format.is_parsed and self._rulings.mode in ("", "FAILFAST") and not keeps_bad_rows
        self._damaged: dict[Source, str] = {}
        self.detected: dict[str, list[str]] = defaultdict(list)
        """The files, by what was detected in them."""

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
            reader = OwnReader(self._parser, self._shape, self._rulings, files.by_us, self._damaged, self._note)
            own = reader.read(self._infers_types, Totals(rows_in_spark, sum(map(len, groups.values()))))
        frames = [
            self._text_check.guarded(self._read_by_spark(way, sources), sources) for way, sources in groups.items()
        ]
        if own is not None or len(frames) > 1 or any(way.cells for way in groups):
            return self._shape.joined(frames if own is None else [*frames, own])
        return frames[0] if frames else self._read_by_spark(Way(), [])

    def _note(self, file: str, notes: Collection[str]) -> None:
        for note in notes:
            self.detected[note].append(file)

    def _is_only_for_us(self, source: Source) -> bool:
        is_packed = has_archive_name(source.name) or self._relation.members_read is not None
        is_document = self._format.is_a("json") and (is_packed or source.is_out_of_reach)
        return self._parser.is_xml or self._parser.reads_sheets or is_document

    def _can_parse(self, source: Source) -> bool:
        return not source.is_ours and can_unpack(source) and (self._knows_syntax or self._is_only_for_us(source))

    def _sorted(self) -> Sorted:
        shape, triage = self._shape, Triage(self._parser, self._execution)
        known = list(filter(self._can_parse, self._sources))
        if shape.columns is None and self._format.is_a("csv") and (names := triage.header_names(known)):
            shape.columns = [Column(name, STRING) for name in names]
        unsure = [source for source in known if self._relation.detect and not self._is_only_for_us(source)]
        files = triage.sort(unsure, shape.in_files(unsure)) if unsure else Sorted()
        files.by_us += filter(self._is_only_for_us, known)
        misread, self._damaged = self._text_check.sort({*unsure, *files.by_us}, self._can_parse)
        files.by_us += misread
        placed = {*unsure, *files.by_us, *self._damaged}
        for source in (source for source in self._sources if source not in placed):
            spans_lines = source.is_ours and self._format.is_a("csv") and self._format.option("multiLine") is None
            files.by_spark[_AS_WE_WROTE_CSV if spans_lines else Way()].append(source)
        if self._infers_types and (files.by_us or len(files.by_spark) > 1):
            # Types have to be inferred from all rows at once.
            files.take(known)
        elif self._infers_types and shape.columns:
            self._infer_in_spark(shape.columns, *next(iter(files.by_spark.items())))
        return files

    def _infer_in_spark(self, named: list[Column], way: Way, sources: list[Source]) -> None:
        with taking_notes(SourceNotes()):
            found = columns_of(way.format(self._format).scan(parts_of(sources), None, self._execution).schema)
        self._shape.columns = [replace(each, type=typed.type) for each, typed in zip(named, found, strict=False)]

    def _audit(self, files: Sorted) -> int:
        """Takes from Spark the files that it would fail on, and counts the rows of the others."""
        audit = Audit(self._execution)
        for way, sources in files.by_spark.items():
            audit.examine(sources, way.format(self._format), way.cells or self._shape.in_files(sources) or None)
        misfits = audit.misfits if self._minds_misfits else {}
        again = list(filter(self._can_parse, misfits))
        for source in misfits.keys() - again:
            rows, example = misfits[source]
            if self._rulings.excuses_misfits:
                self._rulings.excuse(rows, f"{source.place}: {example}")
            else:
                audit.damaged[source] = f"{counted(rows, 'row')} cannot be parsed, such as {excerpt(example)}"
        files.take([each for each in audit.rows if self._can_parse(each)] if again and self._infers_types else again)
        files.drop(audit.damaged)
        self._damaged |= audit.damaged
        return sum(audit.rows.get(source, 0) for sources in files.by_spark.values() for source in sources)

    def _read_by_spark(self, way: Way, sources: list[Source]) -> sql.DataFrame:
        source_format, columns = way.format(self._format), self._shape.columns
        if source_format.name.lower() in TYPED_FORMATS:
            return read_typed(self._relation, sources, columns, self._execution)
        if self._minds_misfits and not self._rulings.excuses_misfits:
            source_format = source_format.defaulting(mode="FAILFAST")
        frame = source_format.read(parts_of(sources), self._relation.layout, way.cells or columns, self._execution)
        return frame.drop(*(each.name for each in without(way.cells, columns or []))) if way.cells else frame
