"""Static and dynamic writes to a Hive table: in its format, and with its partitions registered."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from flow_assets.common.errors import BuildError
from flow_assets.connectors.files.kinds.file import FileRelation
from flow_assets.connectors.files.layout import PartitionFiles
from flow_assets.connectors.files.writing.destination import FileDestination
from flow_assets.connectors.files.writing.dynamic_partitions import DynamicPartitions
from flow_assets.connectors.files.writing.orc import for_orc
from flow_assets.connectors.files.writing.static_partition import StaticPartition
from flow_assets.connectors.hive.staging import StagingTables, changed_by_format, checksums, spark_format
from flow_assets.connectors.hive.table_files import TableFiles
from flow_assets.connectors.hive.tables import Partition
from flow_assets.core.execution import Execution
from flow_assets.core.relations.destination import Mode, Staged
from flow_assets.core.relations.implied import implied_by
from flow_assets.core.spark_files import spark_path
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import column, empty_frame, spark_type
from flow_assets.storage.attempt import Attempt, Planned
from flow_assets.storage.commit_protocols import Change
from flow_assets.storage.folders import open_folder
from flow_assets.storage.locking import slot_of
from flow_assets.storage.manifest import Manifest
from flow_assets.storage.ownership import Contents, Owner, OwnershipScan
from flow_assets.storage.store import join
from loader.entities import Selection
from loader.field_types import Column
from loader.partition_names import escape_path_name, partition_text
from loader.scalars import Key


class TableWriter(FileDestination):
    table: TableFiles
    selection: Selection

    def _attach(self, table: TableFiles, selection: Selection) -> None:
        self.table, self.selection = table, selection
        self.staging_tables = StagingTables(table.live, table.catalog)
        self._format = spark_format(table.live)

    @property
    def owner(self) -> Owner:
        return self.table.owner

    @contextmanager
    def stage(self, frame: sql.DataFrame, execution: Execution) -> Iterator[Staged]:
        with super().stage(frame, execution) as staged:
            try:
                yield staged
            finally:
                # What a dying Spark cannot drop, the next writer does.
                with suppress(Exception):
                    self.staging_tables.drop()

    def write(self, frame: sql.DataFrame, scratch: str, execution: Execution) -> list[PartitionFiles]:
        live, store = self.table.live, self.stores.of(scratch)
        keys = [] if self.selection else live.key_columns
        frame = self._in_live_order(frame, [*live.columns, *keys])
        observation = None if self._format and self._format.holds_types else sql.Observation()
        frame = frame.observe(observation, *checksums(live)) if observation else frame
        if self._format:
            frame = for_orc(frame, self.table.relation.origin, execution) if self._format.is_a("orc") else frame
            self._format.write(frame, execution.files.path(scratch), [key.name for key in keys])
        else:
            self.staging_tables.write(frame, scratch, slot_of(self.folder), keys, execution)
        if keys:
            partitions = replace(self.layout, location=scratch).find(store, {}) or []
        else:
            partitions = [PartitionFiles(scratch, {}, [open_folder(store, scratch)])]
        if observation and any(file.size for partition in partitions for file in partition.files):
            loss = changed_by_format(observation.get, self.read_as_stored(partitions, None, execution), live)
            execution.parse_losses += [loss] if loss else []
        return partitions

    def _in_live_order(self, frame: sql.DataFrame, columns: Sequence[Column]) -> sql.DataFrame:
        """Select the table's columns in its order, with NULL for missing ones, since its files go by position."""
        given = {name.lower(): column(name) for name in frame.columns}
        values = (given.get(c.name.lower(), F.lit(None)).cast(spark_type(c.type)).alias(c.name) for c in columns)
        return frame.select(*values)

    def read_as_stored(
        self, partitions: Sequence[PartitionFiles], columns: list[Column] | None, execution: Execution
    ) -> sql.DataFrame:
        live = self.table.live
        if not any(partition.files for partition in partitions):
            frame = empty_frame(execution.spark, [*live.columns, *live.key_columns])
        elif self._format:
            layout = replace(self.layout, keys=[]) if self.selection else self.layout
            stored = self._format.defaulting(multiLine="true") if self._format.is_a("csv") else self._format
            frame = stored.read(partitions, layout, live.columns, execution)
        else:
            frame = self.staging_tables.read(partitions[0].root, execution)
        for name, (value,) in self.selection.items():
            frame = frame.withColumn(name, F.lit(partition_text(value) or None))
        return self.table.relation.as_verified(frame, execution)

    def _register(self) -> None:
        self.table.sync_partitions(self.selection)
        self.table.catalog.refresh(self.table.live.name)


def _as_files(table: TableFiles, location: str, keys: Sequence[Key]) -> FileRelation:
    files = FileRelation(kind="file", location=spark_path(location), partitions=list(keys))
    return implied_by(table.relation, files)


class OnePartition(TableWriter, StaticPartition):
    """Writes one given partition, wherever the metastore has it, or all of a table that has none."""

    def __init__(self, table: TableFiles, selection: Selection, mode: Mode) -> None:
        given = {name.lower(): values[0] for name, values in selection.items()}
        values = {key.name: given[key.name.lower()] for key in table.keys}
        known = table.registered(selection)
        place = table.catalog.place_of(table.live.name, known[0]) if known else None
        if place and table.relative(place) is None:
            super().__init__(_as_files(table, place, []), {}, mode, table.stores)
        else:
            super().__init__(_as_files(table, table.location, table.keys), values, mode, table.stores)
            self.uri, self.folder = place or self.uri, table.relative(place or self.uri) or ""
        self._attach(table, selection)

    def commit(self, attempt: Attempt, staged: Sequence[PartitionFiles], manifest: Manifest) -> None:
        super().commit(attempt, staged, manifest)
        self._register()


class ManyPartitions(TableWriter, DynamicPartitions):
    """Writes the partitions that the rows name."""

    def __init__(self, table: TableFiles, writer: str, mode: Mode) -> None:
        super().__init__(_as_files(table, table.location, table.keys), writer, mode, table.stores)
        self._attach(table, {})
        self._places: dict[Partition, str] = {}

    def _find_places(self) -> None:
        self._places, keys = self.table.places({}, lambda _: True), self.table.keys
        self._folders = {p.values(keys): self.table.relative(place) for p, place in self._places.items()}

    def affected(self, scan: OwnershipScan) -> Contents:
        if self._staged:
            self._find_places()
        return super().affected(scan)

    def commit(self, attempt: Attempt, staged: Sequence[PartitionFiles], manifest: Manifest) -> None:
        self._find_places()
        keys = self.table.keys
        written = {_partition_of(each).values(keys) for each in staged}
        others = [p for p in self._places if self._replaces_all and p.values(keys) not in written]
        for partition, place in self._places.items():
            if (partition in others or partition.values(keys) in written) and self.table.relative(place) is None:
                raise BuildError(
                    f"the partition {partition.path} of {self.table.live.name} lies outside its location, at {place}",
                    hint="Give the target a 'partition', or drop that one.",
                )
        super().commit(attempt, staged, manifest)
        self.table.drop([each for each in others if not self.table.holds_foreign(self._places[each])])
        self._register()

    def folder_of(self, files: PartitionFiles) -> str:
        staged, keys = _partition_of(files), self.table.keys
        texts = (segment.partition("=")[2] for segment in staged.path.split("/"))
        usual = "/".join(f"{escape_path_name(key.name)}={text}" for key, text in zip(keys, texts, strict=True))
        return self._folders.get(staged.values(keys)) or usual

    def _removals(self, written: set[str], manifest: Manifest, scan: OwnershipScan) -> list[Planned]:
        """A registered partition is only emptied, since a reader would miss its folder. It goes once it is dropped."""
        registered = set(self._places.values())
        return [
            Planned(Change(folder=item.change.folder, manifest=manifest, takes=item.change.takes), item.old)
            if join(self.uri, item.change.folder) in registered
            else item
            for item in super()._removals(written, manifest, scan)
        ]


def _partition_of(staged: PartitionFiles) -> Partition:
    return Partition(staged.folders[0].uri.removeprefix(staged.root + "/"))
