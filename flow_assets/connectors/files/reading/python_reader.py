"""Reads, in this process, the files that Spark's own readers would miss or misread."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from flow_assets.common.errors import BuildError
from flow_assets.connectors.files.formats import Format, without
from flow_assets.connectors.files.reading.bad_records import BadRecordPolicy, OnError, Totals
from flow_assets.connectors.files.reading.columns import ReadColumns
from flow_assets.connectors.files.reading.encoding_check import replaced_finding
from flow_assets.connectors.files.reading.input_files import InputFile, opener_of
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.sources import note_source
from flow_assets.core.parsing.archives import Document
from flow_assets.core.parsing.frames import RecordParser, Texts, shipped
from flow_assets.core.parsing.limits import BadArchive, DocumentLimits
from flow_assets.core.parsing.records import Parser, Record
from flow_assets.core.parsing.sheet_records import as_csv
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import spark_type
from loader.errors import counted
from loader.field_types import STRING, Column

if TYPE_CHECKING:
    from flow_assets.connectors.files.relation import RelationOfFiles

log = logging.getLogger(__name__)
_SHIPPED = ("name", "source", "place", "archive", "line", "text", "reason", "original")


def parsed_format(relation: RelationOfFiles) -> Format:
    """A sheet is parsed as CSV."""
    declared = relation.file_format
    return as_csv(declared) if declared.is_a("excel") else declared


def parser_for(relation: RelationOfFiles, execution: Execution) -> Parser:
    return Parser(
        parsed_format(relation),
        relation.limits or DocumentLimits(),
        relation.detect,
        relation.members_read,
        reads_sheets=relation.file_format.is_a("excel"),
        replaces=execution.lenient and relation.on_error is not OnError.REJECT,
    )


@dataclass
class PythonReader:
    parser: Parser
    shape: ReadColumns
    """Is told the columns, where it takes the records to know them."""
    rulings: BadRecordPolicy
    sources: Sequence[InputFile]
    damaged: dict[InputFile, str]
    """Files that give no rows, with the reason. Those that Spark has found are settled here too."""
    note: Callable[[str, Collection[str]], None]
    """Takes a document's name, and what was detected in it."""
    _documents: int = 0

    def read(self, infers_types: bool, others: Totals) -> sql.DataFrame | None:
        """None if there are no files but the damaged ones."""
        shape, in_spark = self.shape, RecordParser(self.parser, infers_types and not self.parser.is_xml)
        if self.sources and self.parser.is_xml and shape.columns is None:
            shape.columns = self.parser.xml_columns(document for _, document in self._unpacked())
        if self.parser.file_format.is_a("text"):
            shape.columns, infers_types = shape.columns or [Column("value", STRING)], False
        records = self._records()
        if self.sources and infers_types and not self.parser.is_xml:
            shape.columns = in_spark.inferred(records, shape.columns)
        columns = shape.in_files(self.sources) if self.sources else []
        records = in_spark.parsed(records, columns)
        total, bad = records.agg(F.count("*"), F.count_if("is_bad")).collect()[0]
        totals, lost = Totals(others.records + total, others.files + self._documents), 0
        if bad:
            lost = self.rulings.settle(records.where("is_bad").withColumn("reason", in_spark.reason(columns)), totals)
        note_source(shipped=total - lost)
        if not self.sources:
            return None
        self._mind_emptiness(total)
        values = [F.col("row").getField(each.name).alias(each.name) for each in without(columns, shape.tail)]
        values += [
            F.col(f"key{at}").cast(spark_type(key.type)).alias(key.name) for at, key in enumerate(shape.constants)
        ]
        values += [F.col("name").alias(name)] if (name := shape.file_format.name_column) else []
        return records.where(~F.col("is_bad") | self.rulings.stays).select(*values)

    def _mind_emptiness(self, records: int) -> None:
        if not self.shape.columns:
            hint = "Check the option 'rowTag', or add a 'schema'." if self.parser.is_xml else "Add a 'schema'."
            raise BuildError("the documents hold no records to take the columns from", hint=hint)
        if not records:
            wanted = f"element '{self.parser.row_tag}'" if self.parser.is_xml else "record"
            log.warning("%s: no %s in %s", self.rulings.relation.label, wanted, counted(self._documents, "document"))

    def _records(self) -> sql.DataFrame:
        names = [*_SHIPPED, *(f"key{at}" for at in range(len(self.shape.constants)))]
        records = shipped(self.shape.execution.spark, names, self._texts())
        if not self._documents:
            raise BuildError("no archive holds a member to read", hint="Check the archive, and the glob in 'members'.")
        # An archive may show its damage only after some of its members.
        broken = [source.place for source in self.sources if source in self.damaged]
        return records.where(F.col("archive").isNull() | ~F.col("archive").isin(broken)) if broken else records

    def _unpacked(self) -> Iterator[tuple[InputFile, Document]]:
        opened = opener_of(self.sources, self.shape.execution)
        for source in self.sources:
            with opened(source) as file:
                try:
                    for document in self.parser.documents(source.name, source.place, file):
                        yield source, document
                except BadArchive as error:
                    self.damaged[source] = str(error)

    def _texts(self) -> Iterator[Texts]:
        columns = self.shape.columns and self.shape.in_files(self.sources)
        for source, document in self._unpacked():
            if source in self.damaged:
                continue
            notes: set[str] = set()
            bad_lines: list[int] = []
            member = document.name if document.archive else None
            try:
                yield from self._placed(self.parser.records(document, columns, notes, bad_lines), source, member)
            except BadArchive as error:
                self.damaged[source] = str(error)
            else:
                self.note(member or source.path, notes)
                if bad_lines:
                    place = f"{member} in {source.place}" if member else source.place
                    finding = replaced_finding(len(bad_lines), "line", f"{place}, such as line {bad_lines[0]},")
                    self.shape.execution.parse_losses.append(finding)
        for source, reason in self.damaged.items():
            yield from self._placed(iter([Record(None, None, reason, None)]), source, None)

    def _placed(self, records: Iterator[Record], source: InputFile, member: str | None) -> Iterator[Texts]:
        where = (member or source.name, member or source.path, source.place, member and source.place)
        constants = [source.constants.get(each.name) for each in self.shape.constants]
        for line, text, reason, original in records:
            yield *where, None if line is None else str(line), text, reason, original, *constants
        self._documents += 1
