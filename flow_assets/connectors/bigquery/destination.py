"""Writes a table or one day of it: Parquet files are staged, and one load job publishes them all."""

from __future__ import annotations

import logging
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from google.cloud import bigquery

from flow_assets.common.errors import BuildError, StorageError
from flow_assets.connectors.bigquery import parquet, structure
from flow_assets.connectors.bigquery.manifests import BigQueryManifest, BigQueryManifests
from flow_assets.connectors.bigquery.reading import read_rows
from flow_assets.connectors.bigquery.table import BigQueryTable, version_of
from flow_assets.core.digests import digest
from flow_assets.core.execution import Execution
from flow_assets.core.relations.destination import Destination, Mode, Published, Staged
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.session import temporary_settings
from flow_assets.engines.spark.types import columns_of, empty_frame, spark_schema
from flow_assets.storage.attempt import Attempt
from flow_assets.storage.build_record import BuildRecord
from flow_assets.storage.local import explained
from flow_assets.storage.locking import Locks, slot_of
from flow_assets.storage.manifest import Manifest, new_commit
from flow_assets.storage.store import StoredFile, join
from flow_assets.storage.stores import Stores, scheme_of
from loader.entities import Selection
from loader.errors import ProjectError, counted
from loader.field_types import Column
from loader.resources import escape_glob

if TYPE_CHECKING:
    from flow_assets.connectors.bigquery.kinds.bigquery import BigQueryRelation

log = logging.getLogger(__name__)
# Spark's default, INT96, cannot tell a TIMESTAMP from a DATETIME.
_WRITING = {"spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS", "spark.sql.parquet.writeLegacyFormat": "false"}


class _Batches(list[str]):
    """The manifest's batches. A batch whose writer died before recording it is looked up in BigQuery's jobs."""

    def __init__(self, noted: Sequence[str], has_landed: Callable[[str], bool]) -> None:
        super().__init__(noted)
        self._has_landed = has_landed

    def __contains__(self, batch: object) -> bool:
        return super().__contains__(batch) or self._has_landed(str(batch))


class BigQueryDestination(Destination):
    def __init__(
        self, relation: BigQueryRelation, selection: Selection, mode: Mode, writer: str, stores: Stores
    ) -> None:
        self._writer = writer
        self.relation, self.selection, self.mode, self.stores = relation, selection, mode, stores
        self.uri, self._folder = relation.resources(selection)[0].uri, relation.staging_folder(stores)
        self._slot = slot_of(self.uri if selection else "")

    @cached_property
    def table(self) -> BigQueryTable:
        return self.relation.days(self.selection)[0]

    @property
    def _locks(self) -> Locks:
        return Locks(self.stores.of(self._folder), self._folder)

    @property
    def _reads_own_output(self) -> bool:
        # Not every writer is a target.
        with suppress(ProjectError):
            return getattr(self.relation.scope.entity("target", self._writer), "reads_own_output", False)
        return False

    def series(self, live: bigquery.Table, batch: str) -> str:
        """Names the jobs of an append. A table that was dropped and made again is another."""
        return f"flow_assets_{digest([self.uri, live.created, batch])}"

    def published(self) -> Published:
        if (live := self.relation.remote.find()) is None:
            return Published(files=None, bytes=None)
        table, entry = self.table, BigQueryManifests(self.table).find(live)
        has_rows = table.has_rows(structure.fitting(self.relation, live))
        batches = _Batches(
            entry.manifest.batches if entry and has_rows else (),
            lambda batch: table.loaded_by(self.series(live, batch), live.location) is not None,
        )
        if entry is None:
            return Published(has_rows, batches=batches, files=None, bytes=None)
        version = version_of(table.find() if table.day else live)
        damage = None if version and version == entry.table_version else "the table has changed since it was built"
        return entry.published(has_rows, self.mode, damage, batches)

    def other_records(self) -> list[BuildRecord]:
        days = (
            BigQueryManifests(self.table).days(live) if self.table.day and (live := self.relation.remote.find()) else {}
        )
        return [entry.manifest.build for day, entry in days.items() if day != self.table.day and entry.manifest.build]

    def refuse_foreign(self, project: str, published: Published) -> None:
        if live := self.relation.remote.find():
            BigQueryManifests(self.table).refuse_foreign({project}, live)

    def needs_sweep(self) -> bool:
        return self._locks.has_leftovers()

    @contextmanager
    def lock(self) -> Iterator[None]:
        with self._locks.hold(self._slot) as self.held_lock:
            yield

    @contextmanager
    def stage(self, frame: sql.DataFrame, execution: Execution) -> Iterator[Staged]:
        for name, (day,) in self.selection.items():
            frame = frame.drop(name).select("*", F.lit(day).alias(name))
        declared = {column.name: column for column in self.relation.all_columns(execution) or ()}
        columns = [declared.get(column.name, column) for column in columns_of(frame.schema)]
        # Before any work: the table has to be able to take them.
        structure.fields_for(columns, self.relation.remote.find())
        attempt = Attempt.start(self._locks.store, self._folder, self._slot)
        try:
            folder = join(execution.files.scratch(attempt.staging), "rows")
            with temporary_settings(execution.spark, _WRITING):
                frame.write.parquet(execution.files.path(folder))
            files = [file for file in self.stores.of(folder).walk(folder) if file.name.endswith(".parquet")]
            yield _StagedParquet(self, files, columns, execution)
        except BaseException:
            execution.interrupt()
            raise
        finally:
            attempt.discard(self.held_lock)

    def read(self, execution: Execution) -> sql.DataFrame | None:
        live = self.relation.remote.find()
        return read_rows(self.relation, [self.table], execution) if live and self.table.has_rows(live) else None

    def amend(self, record: BuildRecord) -> None:
        if live := self.relation.remote.find():
            BigQueryManifests(self.table).amend(record, live)

    def commit(self, path: Path | None, live: bigquery.Table, record: BuildRecord, batch: str | None) -> None:
        """Loads the file, or without one no rows, and records the build."""
        manifests, job, appends = BigQueryManifests(self.table), None, self.mode is Mode.APPEND
        manifest, series = Manifest.of_build(new_commit(), record, batch), self.series(live, batch or uuid.uuid4().hex)
        accumulates = appends or self._reads_own_output
        earlier = manifests.find(live) if accumulates else None
        if appends and earlier and self.table.has_rows(live):
            manifest = manifest.following(earlier.manifest.batches)
        if path:
            if accumulates:
                # Rows that land without their record would be added again.
                manifests.announce(earlier, manifest, series, live)
            job = self._load(path, live, series)
        elif not appends:
            self.table.clear()
        if not (appends or self.table.day) and live.time_partitioning:
            manifests.forget_days()
        self._record(manifest, job, live)

    def _load(self, path: Path, live: bigquery.Table, series: str) -> Any:
        appends = self.mode is Mode.APPEND
        config = bigquery.LoadJobConfig(source_format="PARQUET", create_disposition="CREATE_NEVER", schema=live.schema)
        config.write_disposition = "WRITE_APPEND" if appends else self._truncation
        # A job whose layout differs from the table's is refused.
        for layout in ("time_partitioning", "range_partitioning", "clustering_fields"):
            if value := getattr(live, layout):
                setattr(config, layout, value)
        config.decimal_target_types = ["NUMERIC", "BIGNUMERIC"]
        # Otherwise an array would be a record that holds `list.element`.
        config.parquet_options = bigquery.ParquetOptions.from_api_repr({"enableListInference": True})
        # Appended rows find their day themselves.
        return (self.relation.remote if appends else self.table).load(path, config, series, live.location)

    @property
    def _truncation(self) -> str:
        """On a whole table, WRITE_TRUNCATE also drops constraints and row access policies.

        But an emulator that does not know WRITE_TRUNCATE_DATA takes it for an append.
        """
        return "WRITE_TRUNCATE" if self.table.day or self.relation.endpoint else "WRITE_TRUNCATE_DATA"

    def _record(self, manifest: Manifest, job: Any, live: bigquery.Table) -> None:
        """Store the manifest after the commit. A failure costs only a build that could have been skipped."""
        try:
            version = self.table.version_after(job, live)
            BigQueryManifests(self.table).put(BigQueryManifest(manifest, version, live.location))
        except StorageError as error:
            log.warning("the rows are published, but not the record of their build: %s", error.message)


@dataclass
class _StagedParquet(Staged):
    destination: BigQueryDestination
    stored: Sequence[StoredFile]
    columns: list[Column]
    execution: Execution

    def __post_init__(self) -> None:
        self.files, self.bytes = len(self.stored), sum(file.size for file in self.stored)

    def read(self) -> sql.DataFrame:
        spark, files = self.execution.spark, self.execution.files
        if not self.stored:
            return empty_frame(spark, self.columns)
        paths = [escape_glob(files.path(file.uri)) for file in self.stored]
        return spark.read.schema(spark_schema(self.columns)).parquet(*paths)

    def _on_disk(self, workspace: Path) -> Iterator[Path]:
        """Yield a local path for each staged file, downloading one at a time."""
        for file in self.stored:
            if scheme_of(file.uri) == "file":
                yield Path(file.uri)
                continue
            with (copy := workspace / "part.parquet").open("wb") as out:
                out.writelines(self.execution.stores.of(file.uri).chunks(file))
            yield copy

    def publish(self, record: BuildRecord, batch: str | None) -> None:
        destination = self.destination
        live = structure.ensure(destination.relation, self.columns)
        with destination.stores.cache.workspace() as workspace:
            with explained("write to", str(workspace)):
                count = parquet.merge(self._on_disk(workspace), self.columns, live.schema, path := workspace / "all")
            if count != record.rows:
                raise BuildError(
                    f"the staged files have {counted(count, 'row')}, and Spark wrote {record.rows:,}",
                    hint="Nothing was published; build again.",
                )
            destination.held_lock.confirm()
            destination.commit(path if count else None, live, record, batch)
