"""Reads a relation's files: Spark reads those that it gets right, and Python the others."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import TYPE_CHECKING

from flow_assets.common.http.redaction import excerpt
from flow_assets.connectors.files.formats import URL_COLUMN, without
from flow_assets.connectors.files.reading.absent_keys import AbsentKeys
from flow_assets.connectors.files.reading.bad_records import BadRecordPolicy, OnError, Totals
from flow_assets.connectors.files.reading.columns import ReadColumns
from flow_assets.connectors.files.reading.encoding_check import EncodingCheck
from flow_assets.connectors.files.reading.folder_value_check import FolderValueCheck
from flow_assets.connectors.files.reading.full_scan import FullScan
from flow_assets.connectors.files.reading.headers import Headers
from flow_assets.connectors.files.reading.input_files import InputFile, partitions_of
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
from flow_assets.core.metrics.sources import collecting, note_source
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
    relation: RelationOfFiles, files: list[InputFile], non_data: Sequence[str], execution: Execution
) -> sql.DataFrame:
    # Spark stops at the first file that it cannot read. Only then is a pass spent on finding the others.
    execution.diagnoses.append((relation.origin, lambda: reader.again().read(scans_first=True)))
    reader = _FileReader(relation, files, execution)
    try:
        return reader.read(scans_first=reader.needs_full_scan)
    except KeysDiffer as differing:
        reader = _FileReader(relation, files, execution, differing.columns)
        if not all(map(reader.ignores_case, files)):
            raise
        return reader.read(scans_first=reader.needs_full_scan)
    finally:
        reader.detected["files that are no data"] += sorted(non_data)
        found = [f"{what} ({some(sorted(paths))})" for what, paths in sorted(reader.detected.items()) if paths]
        if found and not execution.only_describes:
            note_source(detected=found)
            log.warning("%s: detected %s", relation.label, "; ".join(found))


class _FileReader:
    def __init__(
        self,
        relation: RelationOfFiles,
        files: list[InputFile],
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
        self._files = [file for file in files if file.stored.size or takes_empty]
        self._schema = ReadColumns(self._format, relation.layout, self._files, declared, execution)
        self._encoding_check = EncodingCheck(self._parser, self._files, execution)
        self._policy = BadRecordPolicy(relation, execution)
        self._infers_types = declared is None and self._format.flag("inferSchema", not self._format.is_a("csv"))
        corrupt_column = self._format.option("columnNameOfCorruptRecord") or "_corrupt_record"
        keeps_bad_rows = any(each.name == corrupt_column for each in declared or ())
        self._knows_syntax = can_parse(self._format) and not keeps_bad_rows
        self._checks_bad_rows = self._format.is_parsed and self._policy.mode in ("", "FAILFAST") and not keeps_bad_rows
        self._damaged: dict[InputFile, str] = {}
        self._own = set() if merged else {each for each in self._files if is_own(each, self._format, declared)}
        self._passed_pattern: set[InputFile] = set()
        self.detected: dict[str, list[str]] = defaultdict(list)
        """The files' paths, by what was detected in them."""

    def again(self) -> _FileReader:
        return _FileReader(self._relation, self._files, self._execution, self._merged)

    @property
    def needs_full_scan(self) -> bool:
        """Whether bad rows must be found before the read, because they are rejected or tolerated."""
        return self._policy.on_error is OnError.REJECT or (self._checks_bad_rows and self._policy.tolerates_bad_rows)

    def read(self, scans_first: bool) -> sql.DataFrame:
        choice = self._choose_readers()
        if not self._execution.only_describes:
            parsed = list(filter(self._can_parse, self._files)) if self._format.is_parsed else []
            FolderValueCheck(self._parser, self._schema).check(parsed)
        rows_in_spark = self._scan_in_full(choice) if scans_first else 0
        groups = {options: files for options, files in choice.by_spark.items() if files}
        if scans_first or not groups:
            note_source(rows=rows_in_spark)
        for file, notes in choice.notes.items():
            self._note(file.path, notes)
        own = None
        if choice.by_python or self._damaged:
            reader = PythonReader(self._parser, self._schema, self._policy, choice.by_python, self._damaged, self._note)
            own = reader.read(self._infers_types, Totals(rows_in_spark, sum(map(len, groups.values()))))
        guarded = self._encoding_check.guarded
        frames = [guarded(self._read_by_spark(options, files), files) for options, files in groups.items()]
        if own is not None or len(frames) > 1 or any(options.cells for options in groups):
            return self._schema.joined(frames if own is None else [*frames, own])
        return frames[0] if frames else self._read_by_spark(ReadOptions(), [])

    def _note(self, path: str, notes: Collection[str]) -> None:
        for note in notes:
            self.detected[note].append(path)

    def _needs_python(self, file: InputFile) -> bool:
        is_packed = has_archive_name(file.name) or self._relation.members_read is not None
        is_document = self._format.is_a("json") and (is_packed or file.is_driver_only)
        return self._parser.is_xml or self._parser.reads_sheets or is_document

    def _can_parse(self, file: InputFile) -> bool:
        return file not in self._own and can_unpack(file) and (self._knows_syntax or self._needs_python(file))

    def ignores_case(self, file: InputFile) -> bool:
        """Whether the file's keys are matched to columns in any case."""
        return self._can_parse(file) and (self._relation.detect or self._parser.is_xml)

    def _move_all_to_python(self, choice: FilesByReader, files: Collection[InputFile]) -> None:
        """Move all the files to Python, since types, and the columns of JSON, are inferred from all rows at once."""
        self._own = set() if self._format.is_a("json") else self._own
        choice.move_to_python(list(filter(self._can_parse, files)))

    def _choose_readers(self) -> FilesByReader:
        schema, is_csv = self._schema, self._format.is_a("csv")
        known = list(filter(self._can_parse, self._files))
        own = [file for file in self._files if file in self._own]
        headers = Headers(self._parser, self._execution, own)
        if schema.columns is None and is_csv:
            schema.columns = headers.merged_columns(known)
        elif self._has_schema and self._format.is_parsed and not is_csv:
            readable = list(filter(can_unpack, self._files))
            wanted = without(schema.in_files(readable), schema.appended)
            AbsentKeys(self._parser, self._execution, self.ignores_case).check(readable, wanted)
        to_check = [file for file in known if self._relation.detect and not self._needs_python(file)]
        choice = ReaderChooser(self._parser, self._execution).choose(to_check, schema.in_files(to_check))
        self._passed_pattern = set(to_check)
        choice.by_python += filter(self._needs_python, known)
        misread, self._damaged = self._encoding_check.find_misread({*to_check, *choice.by_python}, self._can_parse)
        choice.by_python += misread
        assigned = {*to_check, *choice.by_python, *self._damaged}
        for file in (file for file in self._files if file not in assigned):
            choice.by_spark[self._options_of_unchecked(file, headers)].append(file)
        if self._infers_types and (choice.by_python or len(choice.by_spark) > 1):
            self._move_all_to_python(choice, self._files)
        if self._infers_types and schema.columns and not choice.by_python:
            self._infer_in_spark(schema.columns, choice)
        return choice

    def _options_of_unchecked(self, file: InputFile, headers: Headers) -> ReadOptions:
        is_csv = self._format.is_a("csv")
        if file in self._own and is_csv:
            options = headers.options_for_own(file, self._schema.in_files([file]))
        else:
            options = ReadOptions(tuple(own_options(self._format, None, False).items()) if file in self._own else ())
        is_unread = is_csv and not (can_parse(self._format) and can_unpack(file))
        if is_unread and self._relation.detect and not (self._has_schema or self._format.option("enforceSchema")):
            # Only Spark can read this header, so have it at least refuse one that differs.
            return replace(options, overrides=(*options.overrides, ("enforceSchema", "false")))
        return options

    def _infer_in_spark(self, named: list[Column], choice: FilesByReader) -> None:
        frames = []
        for options, files in choice.by_spark.items():
            with collecting(None):
                frame = options.format(self._format).scan(partitions_of(files), None, self._execution)
            pairs = zip(frame.columns, options.cells or named, strict=False)
            frames.append(frame.select(*(column(name).alias(each.name) for name, each in pairs)))
        whole = reduce(lambda left, right: left.unionByName(right, allowMissingColumns=True), frames)
        found = {each.name: each.type for each in columns_of(whole.schema)}
        self._schema.columns = [replace(each, type=found.get(each.name, each.type)) for each in named]

    def _scan_in_full(self, choice: FilesByReader) -> int:
        """Scan the files, take from Spark those that it would fail on, and count the rows of the others."""
        scan = FullScan(self._execution)
        for options, files in choice.by_spark.items():
            scan.examine(
                files, options.format(self._format), self._typed_cells(options) or self._schema.in_files(files) or None
            )
        bad_rows = scan.bad_rows if self._checks_bad_rows else {}
        again = list(filter(self._can_parse, bad_rows))
        for file in bad_rows.keys() - again:
            rows, example = bad_rows[file]
            if self._policy.tolerates_bad_rows:
                self._policy.count_tolerated(rows, f"{file.place}: {example}")
            else:
                scan.damaged[file] = f"{counted(rows, 'row')} cannot be parsed, such as {excerpt(example)}"
        self._move_all_to_python(choice, scan.rows) if again and self._infers_types else choice.move_to_python(again)
        choice.drop(scan.damaged)
        self._damaged |= scan.damaged
        return sum(scan.rows.get(file, 0) for files in choice.by_spark.values() for file in files)

    def _read_by_spark(self, options: ReadOptions, files: list[InputFile]) -> sql.DataFrame:
        file_format, columns = options.format(self._format), self._schema.columns
        if file_format.name.lower() in TYPED_FORMATS:
            return read_typed(self._relation, files, columns, self._execution)
        if self._checks_bad_rows and not self._policy.tolerates_bad_rows:
            file_format = file_format.defaulting(mode="FAILFAST")
        partitions, layout, execution = partitions_of(files), self._relation.layout, self._execution
        if columns is None and files and self._format.is_a("json"):
            with collecting(None):
                columns = inferred_columns(execution.spark, lambda: file_format.scan(partitions, None, execution))
            columns = without(with_recorded(columns, files), self._schema.appended) or columns
        cells = self._typed_cells(options) or columns
        has_passed = self._passed_pattern.issuperset(files) and self._format.option("locale") is None
        read = partial(replace(file_format, path_column=URL_COLUMN).read, partitions, layout, execution=execution)
        if cells and self._format.is_a("json") and not (self._has_schema or self._own.issuperset(files)):
            frame = read_unrounded(read, cells, self._relation.origin, execution, URL_COLUMN, doubles_as_text).drop(
                URL_COLUMN
            )
        elif cells is None or has_passed or not (self._has_schema and self._checks_bad_rows):
            frame = file_format.read(partitions, layout, cells, execution)
        else:
            frame = read_unrounded(read, cells, self._relation.origin, execution, URL_COLUMN).drop(URL_COLUMN)
        if self._own.issuperset(files):
            frame = without_escapes(frame, self._format, [each.name for each in self._schema.appended])
        if not options.cells:
            return frame
        absent = without(columns or [], [*options.cells, *self._schema.appended])
        frame = frame.drop(*(each.name for each in without(options.cells, columns or [])))
        return frame.select("*", *(F.lit(None).cast(spark_type(each.type)).alias(each.name) for each in absent))

    def _typed_cells(self, options: ReadOptions) -> list[Column] | None:
        """Return the options' `cells` with the types that have been inferred since."""
        types = {each.name: each.type for each in self._schema.columns or ()}
        return [replace(each, type=types.get(each.name, each.type)) for each in options.cells or ()] or None
