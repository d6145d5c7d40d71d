"""The commit of a write to a table: the staged rows and their manifest, in one transaction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import sqlalchemy as db

from flow_assets.common.errors import BuildError
from flow_assets.connectors.jdbc import write_statements
from flow_assets.connectors.jdbc.guarded_table import GuardedTable
from flow_assets.connectors.jdbc.manifests import JdbcManifests, TableManifest
from flow_assets.connectors.jdbc.partitions import Partition, Partitions, as_partition, distinct, partitions_of
from flow_assets.connectors.jdbc.scans import Types, columns_scan
from flow_assets.connectors.jdbc.staging import index_for_lookups
from flow_assets.connectors.jdbc.table import Condition
from flow_assets.connectors.jdbc.write_statements import StagingTable
from flow_assets.core.execution import Execution
from flow_assets.core.relations.destination import Mode, Staged
from flow_assets.core.relations.merge import Effect, MergeAction
from flow_assets.engines.spark import sql
from flow_assets.storage.build_record import BuildRecord
from flow_assets.storage.manifest import Manifest, new_commit
from loader.errors import counted

if TYPE_CHECKING:
    from flow_assets.connectors.jdbc.destination import TableDestination

REPLACING = (Mode.OVERWRITE, Mode.IGNORE, Mode.ERROR)
"""The modes after which the selection holds only the written rows."""


@dataclass
class StagedTable(Staged):
    destination: TableDestination
    staging: StagingTable
    count: int
    effects: Sequence[Effect]
    execution: Execution
    types: Types
    """The types in which the rows are read back."""

    def __post_init__(self) -> None:
        self.files = self.bytes = None

    @property
    def saw_rows(self) -> bool:
        return self.count > 0

    def read(self) -> sql.DataFrame:
        staging, database = self.staging, self.destination.name.database
        stays = staging.of_clauses(self.effects, lambda e: e.action is not MergeAction.DELETE) if self.effects else None
        where: Any = db.true() if stays is None else stays
        scan = columns_scan(database, staging.new, where, self.types)
        return self.destination.typed(scan.unchecked(self.execution.spark))

    @property
    def _matched_keys(self) -> list[str]:
        merge = self.destination.merge
        return [*self.staging.live.key, *(merge.key if merge else ())]

    @property
    def _partition_columns(self) -> list[str]:
        return [key.name for key in self.destination.relation.partitions]

    @property
    def _upsert_key(self) -> list[str]:
        """The upsert key without the partition columns."""
        apart = {name.lower() for name in self._partition_columns}
        return [name for name in self.destination.relation.upsert_key() if name.lower() not in apart]

    @cached_property
    def _dynamic_partitions(self) -> list[dict[str, Any]] | None:
        """The partitions of the staged rows. None if the write names its partition or the table has none."""
        destination = self.destination
        if destination.selection or destination.merge or not self._partition_columns:
            return None
        with destination.name.database.transaction() as connection:
            return self.staging.partitions(connection, self._partition_columns)

    @cached_property
    def _same_partition(self) -> Condition:
        names = list(self.destination.selection) or self._partition_columns
        return self.staging.same_partition(names, self._dynamic_partitions or [])

    @cached_property
    def replaced(self) -> Condition | None:
        """Whether a staged row takes the place of a live one, in a write that keeps the others."""
        destination, staging = self.destination, self.staging
        if destination.merge:
            is_matched = staging.of_clauses(self.effects, lambda effect: effect.action is not MergeAction.INSERT)
            return db.and_(staging.is_meant(self._matched_keys), is_matched)
        if destination.mode is Mode.UPDATE:
            return db.and_(staging.matches(self._upsert_key), self._same_partition)
        return None

    def publish(self, record: BuildRecord, batch: str | None) -> None:
        if self.count != record.rows:
            raise BuildError(
                f"the staging table has {counted(self.count, 'row')}, and Spark wrote {record.rows:,}",
                hint="A task may have run twice. Nothing was published; build again.",
            )
        destination, live = self.destination, self.staging.live
        selection, replaces = destination.selection, destination.mode in REPLACING
        written = None if self._dynamic_partitions is None else partitions_of(self._dynamic_partitions)
        touched = Partitions([as_partition(selection)] if written is None or replaces else written)
        if replaces or destination.mode is Mode.OVERWRITE_DYNAMIC:
            by_partition = [] if written is None else [str(live.column(n).name) for n in self._partition_columns]
            index_for_lookups(self.staging, [*live.unique_keys, by_partition])
        with destination.locks.committing() as connection:
            table, manifests = self._locked(connection), JdbcManifests(destination.name, connection)
            write_statements.refuse_other_partition(connection, self.staging, selection)
            if not live.has_rows(connection, selection):
                manifests.forget_lost_rows(selection)
            elif destination.replaces_rows and record.project:
                manifests.claim(touched, [record.project], self.execution.stores.take_over)
            if replaces or destination.mode is Mode.OVERWRITE_DYNAMIC:
                manifests.forget(touched, live)
            manifest, holds = self._following(manifests, Manifest.of_build(new_commit(), record, batch), written)
            self._move(connection, table)
            count, had_rows = self.count if replaces else None, live.has_rows(connection, selection)
            manifests.put(TableManifest(manifest, destination.writer, as_partition(selection), count, holds, had_rows))

    def _locked(self, connection: db.Connection) -> GuardedTable | None:
        """Lock the table as the commit's first step. Return None for an append, which changes no existing row."""
        destination, live = self.destination, self.staging.live
        if destination.mode is Mode.APPEND and not destination.merge:
            return None
        table = GuardedTable(live, connection, self.execution.project)
        if destination.merge:
            assert destination.watched is not None
            live.lock(connection)
            destination.watched.confirm(connection)
        else:
            table.keep_references_out()
        return table

    def _following(
        self, manifests: JdbcManifests, manifest: Manifest, written: list[Partition] | None
    ) -> tuple[Manifest, list[Partition] | None]:
        """Adds the batches and the partitions of this writer's earlier writes, whose rows may still be there."""
        destination, live = self.destination, self.staging.live
        if (earlier := manifests.find(destination.writer, destination.selection)) is None:
            return manifest, written
        if written is not None:
            columns = [name.lower() for name in self._partition_columns]
            written = distinct([*manifests.extent_of(earlier, columns, live), *written])
        return manifest.following(earlier.manifest.batches) if manifest.batches else manifest, written

    def _move(self, connection: db.Connection, table: GuardedTable | None) -> None:
        destination, staging = self.destination, self.staging
        if table is None:
            connection.execute(staging.inserting())
        elif destination.merge:
            write_statements.merge(table, staging, self.effects, self._matched_keys)
        elif self.replaced is not None:
            write_statements.upsert(table, staging, self._upsert_key, self._partition_columns, self.replaced)
        elif destination.mode is Mode.OVERWRITE_DYNAMIC:
            write_statements.overwrite(table, staging, staging.has(self._same_partition))
        else:
            write_statements.overwrite(table, staging, staging.live.where(destination.selection))
