"""Reads Parquet, ORC and Avro: each file in its own types, which are then converted."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from flow_assets.common.errors import BuildError, UnreadableInput
from flow_assets.connectors.files.formats import URL_COLUMN, Format, without
from flow_assets.connectors.files.layout import Partitions
from flow_assets.connectors.files.reading import stored_types
from flow_assets.connectors.files.reading.bad_records import BadRecordPolicy, OnError, Totals
from flow_assets.connectors.files.reading.columns import ReadColumns
from flow_assets.connectors.files.reading.folder_conflicts import folder_conflicts
from flow_assets.connectors.files.reading.footers import Footer
from flow_assets.connectors.files.reading.input_files import InputFile, input_files_of, partitions_of
from flow_assets.connectors.files.reading.schema_evolution import (
    ByFile,
    ColumnMismatch,
    column_mismatches,
    has_path,
    merged,
)
from flow_assets.connectors.files.reading.schema_groups import group_by_schema
from flow_assets.connectors.files.reading.stored_types import StoredTypeConformer, bits_of, require_readable
from flow_assets.core.checks.rules import LOSSLESS
from flow_assets.core.conversion.column_metadata import redeclared
from flow_assets.core.conversion.conformer import Conformer, Loss, Policies, TextPolicy
from flow_assets.core.conversion.losses import converting
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.sources import note_source
from flow_assets.core.parsing.frames import union_all
from flow_assets.core.relations.shared_locations import is_written_by_a_target
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.conditions import any_of
from flow_assets.engines.spark.errors import LENIENT_HINT
from flow_assets.engines.spark.types import column
from flow_assets.storage.build_record import Finding
from loader.field_types import STRING, Column

if TYPE_CHECKING:
    from flow_assets.connectors.files.relation import RelationOfFiles

log = logging.getLogger(__name__)
TYPED_FORMATS = ("parquet", "orc", "avro")
_BY_POSITION = ("orc.force.positional.evolution", "positionalFieldMatching")
_SETTINGS = {
    ("spark.sql.parquet.binaryAsString", "true"): (stored_types.BINARY, STRING),
    ("spark.sql.parquet.inferTimestampNTZ.enabled", "false"): (stored_types.WALL_TIME, stored_types.TIMESTAMP),
}
"""The Spark settings with which a project asks for one type in place of another."""


def read_typed(
    relation: RelationOfFiles, files: Sequence[InputFile], columns: Sequence[Column] | None, execution: Execution
) -> sql.DataFrame:
    return _TypedRead(relation, files, execution, is_input=True).rows(columns)


def read_published(relation: RelationOfFiles, partitions: Partitions, execution: Execution) -> sql.DataFrame:
    """Read our own output with every column that it holds, although several builds may have written it."""
    files = [file for file in input_files_of(partitions, relation.layout, lambda _: True) if file.stored.size]
    return _TypedRead(relation, files, execution, is_input=False).rows(None)


def scan_format(declared: Format, footer: Footer) -> Format:
    """Return the format to scan files of this footer with. It matches columns by name, never by position."""
    options = {key: value for key, value in declared.options.items() if key.lower() not in map(str.lower, _BY_POSITION)}
    return replace(declared, options=options).defaulting(**dict(footer.options))


def as_bits(columns: Sequence[Column]) -> list[Column]:
    return [Column(each.name, bits_of(each.type)) for each in columns]


@dataclass
class _Group:
    """Files with the same columns."""

    footer: Footer
    files: list[InputFile]
    columns: dict[str, Column]
    """The columns by their names in the files. Where files go by position, the values have the declared names."""


@dataclass
class _TypedRead:
    relation: RelationOfFiles
    files: Sequence[InputFile]
    execution: Execution
    is_input: bool

    @cached_property
    def _appended(self) -> list[Column]:
        """The columns that come from folder and file names, in order."""
        return ReadColumns(self.relation.file_format, self.relation.layout, self.files, None, self.execution).appended

    def rows(self, declared: Sequence[Column] | None) -> sql.DataFrame:
        relation = self.relation
        if not (groups := self._groups(declared)):
            return relation.file_format.read([], relation.layout, declared, self.execution)
        by_file = {group.files[0].place: list(group.columns.values()) for group in groups}
        wanted = self._inferred(by_file) if declared is None else without(declared, self._appended)
        for mismatch in column_mismatches(by_file, wanted, declared is not None) if self.is_input else ():
            self._report(mismatch)
        scans = [self._scan(group) for group in _merged_groups(groups, wanted)]
        if self.is_input and relation.on_error is OnError.REJECT:
            frames = self._without_bad_rows(scans, wanted)
        else:
            frames = [self._converted(scan, wanted) for scan in scans]
        frame = union_all(frames)
        if declared is None and len({id(file.partition) for file in self.files}) == 1:
            # Spark notes descriptions and the lengths of text in a Parquet file.
            noted = {each.name: each for each in wanted}
            frame = redeclared(frame, lambda each: noted.get(each.name, each))
        return frame

    def _groups(self, declared: Sequence[Column] | None) -> list[_Group]:
        found = group_by_schema(self.files, self.relation.file_format, self.execution)
        for file, damage in found.damaged.items():
            raise UnreadableInput(f"cannot read {file.place}: {damage}", hint="Replace or remove the file.")
        groups, appended = [], {each.name.lower() for each in self._appended}
        for footer, files in found.groups.items():
            require_readable(footer.columns, files[0].place, self.execution)
            columns = {each.name: each for each in footer.columns}
            if declared and self._goes_by_position(footer):
                pairs = zip(footer.columns, without(declared, self._appended), strict=False)
                columns = {each.name: replace(each, name=want.name) for each, want in pairs}
            if self.is_input and not self.execution.only_describes:
                file_format = scan_format(self.relation.file_format, footer)
                for mismatch in folder_conflicts(footer, files, file_format, self.execution):
                    self._report(mismatch)
            groups.append(_Group(footer, files, {k: c for k, c in columns.items() if c.name.lower() not in appended}))
        return groups

    def _goes_by_position(self, footer: Footer) -> bool:
        """Whether columns are matched by position, as in the ORC files of old Hive versions, which have no names."""
        file_format = self.relation.file_format
        is_unnamed = file_format.is_a("orc") and all(re.fullmatch(r"_col\d+", each.name) for each in footer.columns)
        return is_unnamed or any(file_format.flag(option, False) for option in _BY_POSITION)

    def _inferred(self, by_file: ByFile) -> list[Column]:
        config = self.execution.project.config if self.relation.file_format.is_a("parquet") else {}
        asked = dict(pair for (key, value), pair in _SETTINGS.items() if config.get(key, "").lower() == value)
        columns = [replace(c, type=c.type.with_leaves(lambda leaf: asked.get(leaf, leaf))) for c in merged(by_file)]
        return [each.made_nullable() for each in columns]

    def _report(self, mismatch: ColumnMismatch) -> None:
        label = self.relation.label
        if mismatch.absent and self._is_newer_than_the_files(mismatch):
            log.warning("%s: the files are older than the column '%s', so it is NULL", label, ".".join(mismatch.absent))
        elif not self.execution.lenient:
            raise BuildError(mismatch.message, hint=f"{mismatch.hint} {LENIENT_HINT}")
        elif not self.execution.only_describes:
            finding = Finding(name=LOSSLESS, failing=1, message=f"{label}: {mismatch.message}")
            self.execution.parse_losses.append(finding)

    def _is_newer_than_the_files(self, mismatch: ColumnMismatch) -> bool:
        """Whether the project wrote the files before it declared the column, or other partitions have the column."""
        relation = self.relation
        are_ours = all(each.is_ours for each in self.files)
        if are_ours and not mismatch.has_undeclared and is_written_by_a_target(relation):
            return True
        if not relation.partitions:
            return False
        layout, read = relation.layout, {file.stored.uri for file in self.files}
        partitions = layout.find(self.execution.stores.of(layout.location), {}) or []
        stored = input_files_of(partitions, layout, lambda _: False)
        # The last file of each partition will do, and a Spark without S3's connector has to fetch none of them.
        others = {id(each.partition): each for each in stored if each.stored.size and each.stored.uri not in read}
        footers = group_by_schema(list(others.values()), relation.file_format, self.execution, in_place=True).groups
        return any(has_path(footer.columns, mismatch.absent) for footer in footers)

    def _scan(self, group: _Group) -> _Scan:
        file_format = replace(scan_format(self.relation.file_format, group.footer), path_column=URL_COLUMN)
        stored = [replace(each, name=name) for name, each in group.columns.items()] or [Column("_any", STRING)]
        frame = file_format.read(partitions_of(group.files), self.relation.layout, as_bits(stored), self.execution)
        # A filter that reaches the reader skips NaN and -0.0 by the file's statistics. A product keeps it out.
        if floats := {each.name for each in stored if each.type.name in ("float", "double")}:
            frame = frame.select(*((column(n) * 1).alias(n) if n in floats else column(n) for n in frame.columns))
        return _Scan(frame, group, _place(group.files[0]))

    def _fitted(self, scan: _Scan, wanted: Sequence[Column], decoder: Conformer) -> list[sql.Column]:
        stored = {each.name.lower(): (name, each.type) for name, each in scan.group.columns.items()}
        present = set(map(str.lower, scan.frame.columns))
        stored |= {each.name.lower(): (each.name, each.type) for each in self._appended if each.name.lower() in present}
        values = []
        for want in [*wanted, *self._appended]:
            name, have = stored.get(want.name.lower(), (want.name, stored_types.VOID))
            try:
                values.append(decoder.fitted(column(name), have, want.type, want.name).alias(want.name))
            except BuildError as error:
                raise BuildError(f"{scan.group.files[0].place}: {error.message}", hint=error.hint) from None
        return values

    def _converted(self, scan: _Scan, wanted: Sequence[Column]) -> sql.DataFrame:
        with converting(scan.frame, self.relation.origin, self.execution, _decoder(), scan.place) as decoder:
            return scan.frame.select(*self._fitted(scan, wanted, decoder))

    def _without_bad_rows(self, scans: Sequence[_Scan], wanted: Sequence[Column]) -> list[sql.DataFrame]:
        """Convert the rows, and reject each that has a value which does not fit."""
        frames, bad_rows = [], []
        for scan in scans:
            values = self._fitted(scan, wanted, decoder := _decoder())
            is_bad = any_of([F.lit(False), *(loss.happens.eqNullSafe(True) for loss in decoder.losses)])
            frames.append(scan.frame.where(~is_bad).select(*values))
            if decoder.losses:
                bad_rows.append(self._as_bad_records(scan, decoder.losses).where("reason IS NOT NULL"))
        if bad_rows and not self.execution.only_describes and not (bad := union_all(bad_rows)).isEmpty():
            rows = union_all([scan.frame.select(URL_COLUMN) for scan in scans]).count()
            rejected = BadRecordPolicy(self.relation, self.execution).apply(bad, Totals(rows, len(self.files)))
            note_source(rows=rows - rejected)
        return frames

    def _as_bad_records(self, scan: _Scan, losses: Sequence[Loss]) -> sql.DataFrame:
        """Return the rows as `BadRecordPolicy` takes them, with a `reason` for each that loses a value."""
        reasons = []
        for loss in losses:
            message = F.lit(f"{loss.path}: '"), loss.value.cast("string"), F.lit(f"' does not fit {loss.type}")
            reasons.append(F.when(loss.happens, F.concat(*message)))
        record, first = F.to_json(F.struct(*map(column, scan.group.columns))), scan.group.files[0]
        path = F.replace(scan.place, F.lit(first.place.removesuffix(first.path)), F.lit(""))
        values = {"place": scan.place, "source": path, "text": record, "original": record}
        values |= dict.fromkeys(("archive", "line"), F.lit(None).cast("string")) | {"reason": F.coalesce(*reasons)}
        return scan.frame.select(*(value.alias(name) for name, value in values.items()))


@dataclass
class _Scan:
    frame: sql.DataFrame
    group: _Group
    place: sql.Column


def _decoder() -> StoredTypeConformer:
    return StoredTypeConformer(Policies(text=TextPolicy.IGNORE), enters_arrays=True, may_round=False)


def _place(any_file: InputFile) -> sql.Column:
    """Return the location of each row's file as the relation spells it. Spark's URL may be that of a local copy."""
    if any_file.place != any_file.stored.uri:
        return F.lit(any_file.place)
    url = F.regexp_replace(column(URL_COLUMN), "^(file:.*/work/[0-9a-f]{32}/s3/|s3a://)", "s3://")
    return F.regexp_replace(url, "^file:/+", "/")


def _merged_groups(groups: Sequence[_Group], wanted: Sequence[Column]) -> list[_Group]:
    """Narrow the groups to the wanted columns, and merge those that then agree, so that they share a scan."""
    names, by_key = {each.name.lower() for each in wanted}, dict[object, _Group]()
    for group in groups:
        columns = {name: each for name, each in group.columns.items() if each.name.lower() in names}
        key = frozenset((name, each.name, each.type.ddl()) for name, each in columns.items()), group.footer.options
        by_key.setdefault(key, _Group(group.footer, [], columns)).files += group.files
    return list(by_key.values())
