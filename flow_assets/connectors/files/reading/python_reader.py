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
from flow_assets.core.parsing.frames import RecordParser, Texts, frame_of_texts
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
_RECORD_COLUMNS = ("name", "source", "place", "archive", "line", "text", "reason", "original")


def parsed_format(relation: RelationOfFiles) -> Format:
    """Return the format that the parser sees, which for Excel is CSV."""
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
    schema: ReadColumns
    """Its `columns` are filled in here if they have to be inferred from the records."""
    policy: BadRecordPolicy
    files: Sequence[InputFile]
    damaged: dict[InputFile, str]
    """The files that give no rows, with the reason. It includes those that Spark has found."""
    note: Callable[[str, Collection[str]], None]
    """Called with a document's name and what was detected in it."""
    _documents: int = 0

    def read(self, infers_types: bool, others: Totals) -> sql.DataFrame | None:
        """Return the rows, or None if there are only damaged files."""
        schema, in_spark = self.schema, RecordParser(self.parser, infers_types and not self.parser.is_xml)
        if self.files and self.parser.is_xml and schema.columns is None:
            schema.columns = self.parser.xml_columns(document for _, document in self._unpacked())
        if self.parser.file_format.is_a("text"):
            schema.columns, infers_types = schema.columns or [Column("value", STRING)], False
        records = self._records()
        if self.files and infers_types and not self.parser.is_xml:
            schema.columns = in_spark.inferred(records, schema.columns)
        columns = schema.in_files(self.files) if self.files else [Column("value", STRING)]
        records = in_spark.parsed(records, columns)
        total, bad = records.agg(F.count("*"), F.count_if("is_bad")).collect()[0]
        totals, lost = Totals(others.records + total, others.files + self._documents), 0
        if bad:
            lost = self.policy.apply(records.where("is_bad").withColumn("reason", in_spark.reason(columns)), totals)
        note_source(python_rows=total - lost)
        if not self.files:
            return None
        self._check_not_empty(total)
        values = [F.col("row").getField(each.name).alias(each.name) for each in without(columns, schema.appended)]
        values += [
            F.col(f"key{at}").cast(spark_type(key.type)).alias(key.name) for at, key in enumerate(schema.folder_columns)
        ]
        values += [F.col("name").alias(name)] if (name := schema.file_format.name_column) else []
        return records.where(~F.col("is_bad") | self.policy.is_kept).select(*values)

    def _check_not_empty(self, records: int) -> None:
        if not self.schema.columns:
            hint = "Check the option 'rowTag', or add a 'schema'." if self.parser.is_xml else "Add a 'schema'."
            raise BuildError("the documents hold no records to take the columns from", hint=hint)
        if not records:
            wanted = f"element '{self.parser.row_tag}'" if self.parser.is_xml else "record"
            log.warning("%s: no %s in %s", self.policy.relation.label, wanted, counted(self._documents, "document"))

    def _records(self) -> sql.DataFrame:
        names = [*_RECORD_COLUMNS, *(f"key{at}" for at in range(len(self.schema.folder_columns)))]
        records = frame_of_texts(self.schema.execution.spark, names, self._texts())
        if not self._documents:
            raise BuildError("no archive holds a member to read", hint="Check the archive, and the glob in 'members'.")
        # An archive may show its damage only after some of its members.
        broken = [file.place for file in self.files if file in self.damaged]
        return records.where(F.col("archive").isNull() | ~F.col("archive").isin(broken)) if broken else records

    def _unpacked(self) -> Iterator[tuple[InputFile, Document]]:
        opened = opener_of(self.files, self.schema.execution)
        for file in self.files:
            with opened(file) as handle:
                try:
                    for document in self.parser.documents(file.name, file.place, handle):
                        yield file, document
                except BadArchive as error:
                    self.damaged[file] = str(error)

    def _texts(self) -> Iterator[Texts]:
        columns = self.schema.columns and self.schema.in_files(self.files)
        for file, document in self._unpacked():
            if file in self.damaged:
                continue
            notes: set[str] = set()
            bad_lines: list[int] = []
            member = document.name if document.archive else None
            try:
                yield from self._located(self.parser.records(document, columns, notes, bad_lines), file, member)
            except BadArchive as error:
                self.damaged[file] = str(error)
            else:
                self.note(member or file.path, notes)
                if bad_lines:
                    place = f"{member} in {file.place}" if member else file.place
                    finding = replaced_finding(len(bad_lines), "line", f"{place}, such as line {bad_lines[0]},")
                    self.schema.execution.parse_losses.append(finding)
        for file, reason in self.damaged.items():
            yield from self._located(iter([Record(None, None, reason, None)]), file, None)

    def _located(self, records: Iterator[Record], file: InputFile, member: str | None) -> Iterator[Texts]:
        where = (member or file.name, member or file.path, file.place, member and file.place)
        constants = [file.folder_values.get(each.name) for each in self.schema.folder_columns]
        for line, text, reason, original in records:
            yield *where, None if line is None else str(line), text, reason, original, *constants
        self._documents += 1
