"""A Hive table as the place that a build writes to."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from flow_assets.common.errors import BuildError
from flow_assets.connectors.files.layout import Layout
from flow_assets.connectors.files.owners import owner_of_table
from flow_assets.connectors.hive.catalog import catalog_of
from flow_assets.connectors.hive.ddl import described
from flow_assets.connectors.hive.table_files import TableFiles
from flow_assets.connectors.hive.writers import ManyPartitions, OnePartition, TableWriter
from flow_assets.core.execution import Execution
from flow_assets.core.relations.destination import Destination, Mode, Published, Staged
from flow_assets.engines.spark import sql
from flow_assets.storage.build_record import BuildRecord
from flow_assets.storage.locking import Locks, slot_of
from flow_assets.storage.ownership import OwnershipScan
from flow_assets.storage.removal import refuse_protected
from flow_assets.storage.stores import Stores
from loader.entities import Selection

if TYPE_CHECKING:
    from flow_assets.connectors.hive.kinds.hive_table import HiveTableRelation

log = logging.getLogger(__name__)


class HiveDestination(Destination):
    """Looks the table up on each call, since it may be created or moved in between."""

    def __init__(
        self, relation: HiveTableRelation, selection: Selection, mode: Mode, name: str, stores: Stores
    ) -> None:
        self._relation, self._selection, self._mode, self._name, self._stores = relation, selection, mode, name, stores
        self.uri = relation.resources(selection)[0].uri
        self._locked: TableWriter | None = None

    def _writer(self) -> TableWriter | None:
        if self._locked or (live := catalog_of(self._stores).table(self._relation.table_name)) is None:
            return self._locked
        declared = self._relation.partition_columns
        reason = "it is bucketed" if "num_buckets" in live.facts else live.why_not_plain_files
        if not reason and {key.name.lower() for key in declared} != {key.name.lower() for key in live.key_columns}:
            reason = f"it is partitioned by {described(live.key_columns)}, and the relation by {described(declared)}"
        if reason:
            raise BuildError(f"cannot write to {live.name}: {reason}")
        table = TableFiles(self._relation, live, self._stores)
        if declared and not self._selection:
            return ManyPartitions(table, self._name, self._mode)
        return OnePartition(table, self._selection, self._mode)

    def published(self) -> Published:
        if (writer := self._writer()) is None:
            return Published()
        published = writer.published()
        loaded = published.record is not None or writer.table.is_loaded(self._selection)
        # Hive leaves no sign that a writer has finished, so another tool's rows are never adopted.
        return replace(published, loaded=loaded, adoptable_since=None)

    def other_records(self) -> list[BuildRecord]:
        return writer.other_records() if (writer := self._writer()) else []

    def refuse_foreign(self, project: str, published: Published) -> None:
        if writer := self._writer():
            writer.refuse_foreign(project, published)
        elif (location := self._relation.declared_location) and self._mode not in (Mode.APPEND, Mode.OVERWRITE_DYNAMIC):
            # The table is yet to be created, over whatever lies there.
            layout = Layout(location, self._relation.partitions, None, self._relation.scope)
            store, owner = self._stores.of(location), owner_of_table(self._relation, self._stores)
            paths = layout.paths_to_remove(store, self._selection)
            OwnershipScan(store, location, replace(owner, projects={project})).of(paths).refuse_foreign()

    def needs_sweep(self) -> bool:
        writer = self._writer()
        return writer is not None and (writer.needs_sweep() or any(writer.table.unsynced_partitions(self._selection)))

    @contextmanager
    def lock(self) -> Iterator[None]:
        if (writer := self._writer()) is None:
            self._relation.migrate(self._stores)
            writer = self._writer()
        assert writer is not None
        table = writer.table
        refuse_protected(writer.layout.location, self._relation.scope.project, "write to")
        if self._mode is not Mode.APPEND:
            table.guard("write to", writer.uri)
        if (declared := self._relation.declared_location) not in (None, table.location):
            log.warning("%s lies at %s, not at %s, and is written there", table.live.name, table.location, declared)
        with writer.lock():
            table.catalog.invalidate(table.live.name)
            busy = Locks(table.store, table.location).slots_in_use() - {slot_of(writer.folder)}
            writer.staging_tables.sweep(busy)
            table.sync_partitions(self._selection)
            self._locked = writer
            try:
                yield
            finally:
                self._locked = None
        # This caches the answer for the next command.
        self._writer()

    def stage(self, frame: sql.DataFrame, execution: Execution) -> AbstractContextManager[Staged]:
        assert self._locked is not None
        return self._locked.stage(frame, execution)

    def read(self, execution: Execution) -> sql.DataFrame | None:
        if (writer := self._writer()) is None or not writer.table.files(self._selection):
            return None
        return self._relation.as_verified(self._relation.rows(self._selection, execution), execution)

    def open_batches(self, writer: str) -> Sequence[str]:
        assert self._locked is not None
        return self._locked.open_batches(writer)

    def keep_open_batches(self, writer: str, notes: Sequence[str]) -> None:
        assert self._locked is not None
        self._locked.keep_open_batches(writer, notes)

    def amend(self, record: BuildRecord) -> None:
        assert self._locked is not None
        self._locked.amend(record)
