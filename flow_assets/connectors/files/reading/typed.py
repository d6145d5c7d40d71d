"""Reads the formats whose files hold their own types: each file in those, converted afterwards."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from flow_assets.common.errors import BuildError, UnreadableInput
from flow_assets.connectors.files.formats import Format, without
from flow_assets.connectors.files.layout import PartitionFiles
from flow_assets.connectors.files.reading import stored_types
from flow_assets.connectors.files.reading.bad_records import BadRecordPolicy, OnError, Totals
from flow_assets.connectors.files.reading.folder_columns import folder_names
from flow_assets.connectors.files.reading.folder_conflicts import overridden
from flow_assets.connectors.files.reading.footers import Footer
from flow_assets.connectors.files.reading.input_files import InputFile, parts_of, sources_of
from flow_assets.connectors.files.reading.schema_evolution import (
    ByFile,
    ColumnMismatch,
    column_mismatches,
    has_path,
    merged,
)
from flow_assets.connectors.files.reading.schema_groups import group_by_schema
from flow_assets.connectors.files.reading.stored_types import StoredTypeConformer, bits_of
from flow_assets.core.conversion.column_metadata import redeclared
from flow_assets.core.conversion.conformer import Conformer, Loss, Policies, TextPolicy
from flow_assets.core.conversion.losses import converting
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.sources import note_source
from flow_assets.core.relations.shared_locations import is_written_by_a_target
from flow_assets.core.verification.rules import LOSSLESS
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
_PATH = "_flow_assets_file"
_BY_POSITION = ("orc.force.positional.evolution", "positionalFieldMatching")
_SETTINGS = {
    ("spark.sql.parquet.binaryAsString", "true"): (stored_types.BINARY, STRING),
    ("spark.sql.parquet.inferTimestampNTZ.enabled", "false"): (stored_types.WALL_TIME, stored_types.TIMESTAMP),
}
"""With which a project asks for one type in place of another."""


def read_typed(
    relation: RelationOfFiles, sources: Sequence[InputFile], columns: Sequence[Column] | None, execution: Execution
) -> sql.DataFrame:
    return _TypedRead(relation, sources, execution, is_input=True).rows(columns)


def read_published(relation: RelationOfFiles, parts: Sequence[PartitionFiles], execution: Execution) -> sql.DataFrame:
    """Our own output with every column that it holds, which several builds may have written."""
    sources = [source for source in sources_of(parts, relation.layout, lambda _: True) if source.file.size]
    return _TypedRead(relation, sources, execution, is_input=False).rows(None)


def scan_format(declared: Format, footer: Footer) -> Format:
    """Columns are asked for by the names that the file has."""
    options = {key: value for key, value in declared.options.items() if key.lower() not in map(str.lower, _BY_POSITION)}
    return replace(declared, options=options).defaulting(**dict(footer.options))


def as_bits(columns: Sequence[Column]) -> list[Column]:
    return [Column(each.name, bits_of(each.type)) for each in columns]


@dataclass
class _Group:
    """Files with the same columns."""

    footer: Footer
    sources: list[InputFile]
    columns: dict[str, Column]
    """By their names in the files. They have the declared names where the files go by position."""


@dataclass
class _TypedRead:
    relation: RelationOfFiles
    sources: Sequence[InputFile]
    execution: Execution
    is_input: bool

    @cached_property
    def _outside(self) -> list[Column]:
        """The columns that stand for folders and names, in their order."""
        layout, name = self.relation.layout, self.relation.file_format.name_column
        texts = [*folder_names(self.sources, layout), *([name] if name else [])]
        return [*(Column(each, STRING) for each in texts), *(Column(key.name, key.type) for key in layout.keys)]

    def rows(self, declared: Sequence[Column] | None) -> sql.DataFrame:
        relation = self.relation
        if not (groups := self._groups(declared)):
            return relation.file_format.read([], relation.layout, declared, self.execution)
        files = {group.sources[0].place: list(group.columns.values()) for group in groups}
        wanted = self._inferred(files) if declared is None else without(declared, self._outside)
        for doubt in column_mismatches(files, wanted, declared is not None) if self.is_input else ():
            self._settle(doubt)
        scans = [self._scan(group) for group in _fewest(groups, wanted)]
        if self.is_input and relation.on_error is OnError.REJECT:
            frames = self._without_misfits(scans, wanted)
        else:
            frames = [self._converted(scan, wanted) for scan in scans]
        frame = _united(frames)
        if declared is None and len({id(source.part) for source in self.sources}) == 1:
            # Spark notes descriptions and the lengths of text in a Parquet file.
            noted = {each.name: each for each in wanted}
            frame = redeclared(frame, lambda each: noted.get(each.name, each))
        return frame

    def _groups(self, declared: Sequence[Column] | None) -> list[_Group]:
        found = group_by_schema(self.sources, self.relation.file_format, self.execution)
        for source, damage in found.damaged.items():
            raise UnreadableInput(f"cannot read {source.place}: {damage}", hint="Replace or remove the file.")
        groups, outside = [], {each.name.lower() for each in self._outside}
        for footer, sources in found.groups.items():
            columns = {each.name: each for each in footer.columns}
            if declared and self._goes_by_position(footer):
                pairs = zip(footer.columns, without(declared, self._outside), strict=False)
                columns = {each.name: replace(each, name=want.name) for each, want in pairs}
            if self.is_input and not self.execution.only_describes:
                for doubt in overridden(
                    footer, sources, scan_format(self.relation.file_format, footer), self.execution
                ):
                    self._settle(doubt)
            groups.append(_Group(footer, sources, {k: c for k, c in columns.items() if c.name.lower() not in outside}))
        return groups

    def _goes_by_position(self, footer: Footer) -> bool:
        """Old versions of Hive wrote no names into ORC files."""
        file_format = self.relation.file_format
        is_unnamed = file_format.is_a("orc") and all(re.fullmatch(r"_col\d+", each.name) for each in footer.columns)
        return is_unnamed or any(file_format.flag(option, False) for option in _BY_POSITION)

    def _inferred(self, files: ByFile) -> list[Column]:
        config = self.execution.project.config if self.relation.file_format.is_a("parquet") else {}
        asked = dict(pair for (key, value), pair in _SETTINGS.items() if config.get(key, "").lower() == value)
        columns = [replace(c, type=c.type.with_leaves(lambda leaf: asked.get(leaf, leaf))) for c in merged(files)]
        return [each.made_nullable() for each in columns]

    def _settle(self, doubt: ColumnMismatch) -> None:
        label = self.relation.label
        if doubt.absent and self._is_newer_than_the_files(doubt):
            log.warning("%s: the files are older than the column '%s', so it is NULL", label, ".".join(doubt.absent))
        elif not self.execution.lenient:
            raise BuildError(doubt.message, hint=f"{doubt.hint} {LENIENT_HINT}")
        elif not self.execution.only_describes:
            self.execution.parse_losses.append(Finding(name=LOSSLESS, failing=1, message=f"{label}: {doubt.message}"))

    def _is_newer_than_the_files(self, doubt: ColumnMismatch) -> bool:
        """Whether the project wrote them before it declared the column, or partitions that are not read have it."""
        relation = self.relation
        if not doubt.has_rival and all(each.is_ours for each in self.sources) and is_written_by_a_target(relation):
            return True
        if not relation.partitions:
            return False
        layout, read = relation.layout, {source.file.uri for source in self.sources}
        stored = sources_of(layout.find(self.execution.stores.of(layout.location), {}) or [], layout, lambda _: False)
        # The last file of each partition will do, and a Spark without S3's connector has to fetch none of them.
        others = {id(each.part): each for each in stored if each.file.size and each.file.uri not in read}
        footers = group_by_schema(list(others.values()), relation.file_format, self.execution, in_place=True).groups
        return any(has_path(footer.columns, doubt.absent) for footer in footers)

    def _scan(self, group: _Group) -> _Scan:
        file_format = replace(scan_format(self.relation.file_format, group.footer), path_column=_PATH)
        stored = [replace(each, name=name) for name, each in group.columns.items()] or [Column("_any", STRING)]
        frame = file_format.read(parts_of(group.sources), self.relation.layout, as_bits(stored), self.execution)
        return _Scan(frame, group, _place(group.sources[0]))

    def _fitted(self, scan: _Scan, wanted: Sequence[Column], decoder: Conformer) -> list[sql.Column]:
        stored = {each.name.lower(): (name, each.type) for name, each in scan.group.columns.items()}
        present = set(map(str.lower, scan.frame.columns))
        stored |= {each.name.lower(): (each.name, each.type) for each in self._outside if each.name.lower() in present}
        values = []
        for want in [*wanted, *self._outside]:
            name, have = stored.get(want.name.lower(), (want.name, stored_types.VOID))
            try:
                values.append(decoder.fitted(column(name), have, want.type, want.name).alias(want.name))
            except BuildError as error:
                raise BuildError(f"{scan.group.sources[0].place}: {error.message}", hint=error.hint) from None
        return values

    def _converted(self, scan: _Scan, wanted: Sequence[Column]) -> sql.DataFrame:
        with converting(scan.frame, self.relation.origin, self.execution, _decoder(), scan.place) as decoder:
            return scan.frame.select(*self._fitted(scan, wanted, decoder))

    def _without_misfits(self, scans: Sequence[_Scan], wanted: Sequence[Column]) -> list[sql.DataFrame]:
        """A row with a value that does not fit is rejected."""
        frames, misfits = [], []
        for scan in scans:
            values = self._fitted(scan, wanted, decoder := _decoder())
            is_bad = any_of([F.lit(False), *(loss.happens.eqNullSafe(True) for loss in decoder.losses)])
            frames.append(scan.frame.where(~is_bad).select(*values))
            misfits += [self._as_records(scan, decoder.losses).where("reason IS NOT NULL")] if decoder.losses else []
        if misfits and not self.execution.only_describes and not (bad := _united(misfits)).isEmpty():
            rows = _united([scan.frame.select(_PATH) for scan in scans]).count()
            rejected = BadRecordPolicy(self.relation, self.execution).settle(bad, Totals(rows, len(self.sources)))
            note_source(rows=rows - rejected)
        return frames

    def _as_records(self, scan: _Scan, losses: Sequence[Loss]) -> sql.DataFrame:
        """In the form that `BadRecordPolicy` takes."""
        reasons = []
        for loss in losses:
            said = F.lit(f"{loss.path}: '"), loss.value.cast("string"), F.lit(f"' does not fit {loss.type}")
            reasons.append(F.when(loss.happens, F.concat(*said)))
        record, first = F.to_json(F.struct(*map(column, scan.group.columns))), scan.group.sources[0]
        source = F.replace(scan.place, F.lit(first.place.removesuffix(first.path)), F.lit(""))
        values = {"place": scan.place, "source": source, "text": record, "original": record}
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
    """Of each row's file, as the relation spells it. Spark has it as a URL, which may be that of a local copy."""
    if any_file.place != any_file.file.uri:
        return F.lit(any_file.place)
    path = F.url_decode(F.replace(column(_PATH), F.lit("+"), F.lit("%2B")))
    return F.regexp_replace(F.regexp_replace(path, "^(file:.*/work/[0-9a-f]{32}/s3/|s3a://)", "s3://"), "^file:/+", "/")


def _fewest(groups: Sequence[_Group], wanted: Sequence[Column]) -> list[_Group]:
    """With only the wanted columns. Files that agree on those share a scan."""
    names, fewest = {each.name.lower() for each in wanted}, dict[object, _Group]()
    for group in groups:
        columns = {name: each for name, each in group.columns.items() if each.name.lower() in names}
        key = frozenset((name, each.name, each.type.ddl()) for name, each in columns.items()), group.footer.options
        fewest.setdefault(key, _Group(group.footer, [], columns)).sources += group.sources
    return list(fewest.values())


def _united(frames: Sequence[sql.DataFrame]) -> sql.DataFrame:
    """In halves, since a long chain of unions is slow to plan."""
    half = len(frames) // 2
    return _united(frames[:half]).union(_united(frames[half:])) if half else frames[0]
