"""Writes a table: into a staging table, and from there in one transaction, together with the manifest."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING

import sqlalchemy as db

from flow_assets.connectors.jdbc.concurrent_changes import WatchedRows
from flow_assets.connectors.jdbc.locks import TableLocks
from flow_assets.connectors.jdbc.manifests import JdbcManifests, TableManifest, create_manifests_table
from flow_assets.connectors.jdbc.partitions import Partitions, as_partition
from flow_assets.connectors.jdbc.publishing import REPLACING, StagedTable
from flow_assets.connectors.jdbc.scans import table_scan
from flow_assets.connectors.jdbc.staging import fill, make_staging
from flow_assets.connectors.jdbc.table import LiveTable, short_hash
from flow_assets.connectors.jdbc.types import is_open
from flow_assets.core.execution import Execution
from flow_assets.core.relations.destination import Destination, Mode, Published, Staged
from flow_assets.core.relations.merge import Merge
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import column, columns_of, spark_type
from flow_assets.storage.build_record import BuildRecord
from loader.entities import Selection
from loader.errors import counted

if TYPE_CHECKING:
    from flow_assets.connectors.jdbc.kinds.jdbc_table import JdbcTableRelation


class TableDestination(Destination):
    def __init__(
        self, relation: JdbcTableRelation, selection: Selection, mode: Mode, writer: str, merge: Merge | None = None
    ) -> None:
        self.relation, self.selection, self.writer, self.merge = relation, selection, writer, merge
        self.mode = (
            Mode.OVERWRITE if mode is Mode.OVERWRITE_DYNAMIC and (selection or not relation.partitions) else mode
        )
        self.name, self.uri = relation.table_name, relation.resources(selection)[0].uri
        self.slot = short_hash(as_partition(selection))
        self.takes_merge_columns = merge is not None
        self.locks = TableLocks(self.name)
        self.watched: WatchedRows | None = None
        """The rows that a merge has read."""

    def published(self) -> Published:
        with self.name.database.transaction() as connection:
            live = self.name.find(connection)
            entry = JdbcManifests(self.name, connection).find(self.writer, self.selection)
            if live is None:
                return Published(files=None, bytes=None)
            counts = entry is not None and entry.row_count is not None
            rows = (live.count if counts else live.has_rows)(connection, self.selection)
        if entry is None:
            return Published(loaded=bool(rows), files=None, bytes=None)
        damage, is_gone = entry.damage, not rows and self._had_rows(entry)
        if counts and rows != entry.row_count:
            damage = f"it has {counted(rows, 'row')}, and {entry.row_count:,} were written"
        elif is_gone:
            damage = "its rows are gone"
        return entry.published(bool(rows), self.mode, damage, () if is_gone else entry.manifest.batches)

    def _had_rows(self, entry: TableManifest) -> bool:
        if entry.had_rows is not None:
            return entry.had_rows
        # The first release did not record it.
        return bool(entry.manifest.build and entry.manifest.build.rows and not self.merge)

    @property
    def replaces_rows(self) -> bool:
        return self.merge.replaces_rows if self.merge else self.mode is not Mode.APPEND

    def refuse_foreign(self, project: str, published: Published) -> None:
        """Refuse another project's rows. The commit checks again, once it knows a dynamic write's partitions."""
        super().refuse_foreign(project, published)
        is_dynamic = self.relation.partitions and not (self.selection or self.merge or self.mode in REPLACING)
        if self.replaces_rows and published.loaded and not is_dynamic:
            with self.name.database.transaction() as connection:
                JdbcManifests(self.name, connection).claim(Partitions([as_partition(self.selection)]), [project])

    def other_records(self) -> list[BuildRecord]:
        with self.name.database.transaction() as connection:
            manifests = JdbcManifests(self.name, connection).manifests_of(self.writer) if self.selection else []
        return [manifest.build for manifest in manifests if manifest.build]

    def needs_sweep(self) -> bool:
        return bool(self.locks.staging_tables())

    @contextmanager
    def lock(self) -> Iterator[None]:
        create_manifests_table(self.name)
        with self.locks.writing(self.slot), ExitStack() as at_end:
            if self.merge:
                self.merge.before_reading = partial(self._watch, self.merge, at_end)
                at_end.callback(setattr, self.merge, "before_reading", None)
            yield

    def _staging_name(self) -> str:
        return self.locks.staging_name(self.relation.staging_table, self.slot)

    def _watch(self, merge: Merge, at_end: ExitStack, source: sql.DataFrame) -> None:
        at_end.callback(self.locks.discard, name := self._staging_name())
        self.watched = WatchedRows.of(self._live(), source, merge.key, name)

    def _live(self) -> LiveTable:
        with self.name.database.transaction() as connection:
            return self.name.require(connection)

    @contextmanager
    def stage(self, frame: sql.DataFrame, execution: Execution) -> Iterator[Staged]:
        name = self._staging_name()
        keys = [key for key in self.relation.partitions if key.name in self.selection]
        constants = [F.lit(self.selection[key.name][0]).cast(spark_type(key.type)).alias(key.name) for key in keys]
        frame = frame.drop(*self.selection).select("*", *constants)
        try:
            with self.name.database.transaction() as connection:
                live = self.name.require(connection)
                staging = make_staging(connection, live, name, frame.columns, self._identity(live))
            count = fill(staging, frame, execution)
            effects = self.merge.effects(execution) if self.merge else []
            open_names = {name.lower() for name, staged in staging.new.items() if is_open(staged.type)}
            types = {c.name.lower(): c.type for c in columns_of(frame.schema) if c.name.lower() in open_names}
            yield StagedTable(self, staging, count, effects, execution, types)
        except BaseException:
            execution.interrupt()
            raise
        finally:
            self.locks.discard(name)

    def _identity(self, live: LiveTable) -> list[str] | None:
        """The columns that identify a row in a merge: the key, or else all that the merge reads."""
        if self.merge is None:
            return None
        return live.key or [column.name for column in live.columns if column.name.lower() in self.merge.reads]

    def read(self, execution: Execution) -> sql.DataFrame | None:
        return self.typed(self.relation.own_rows(self.selection, None, execution))

    def typed(self, frame: sql.DataFrame) -> sql.DataFrame:
        """Cast the partition columns to their declared types."""
        types = {key.name.lower(): spark_type(key.type) for key in self.relation.partitions}
        casts = {name: column(name).cast(types[name.lower()]) for name in frame.columns if name.lower() in types}
        return frame.withColumns(casts) if casts else frame

    def staying(self, staged: Staged, execution: Execution) -> sql.DataFrame | None:
        assert isinstance(staged, StagedTable)
        staging, relation = staged.staging, self.relation
        conditions = [] if staged.replaced is None else [~staging.has(staged.replaced)]
        if not (relation.pandera or any(rule.check.sees_existing for rule in relation.rules())):
            # Only the primary key is checked, so only the rows that could clash leave the database.
            conditions.append(staging.has(staging.matches(relation.key_columns())))
        where = db.and_(staging.live.where(self.selection), *conditions)
        return self.typed(table_scan(staging.live, where, staged.types).unchecked(execution.spark))

    def open_batches(self, writer: str) -> Sequence[str]:
        with self.name.database.transaction() as connection:
            return JdbcManifests(self.name, connection).note(f"open {writer}")

    def keep_open_batches(self, writer: str, notes: Sequence[str]) -> None:
        with self.locks.committing() as connection:
            JdbcManifests(self.name, connection).put_note(f"open {writer}", notes)

    def amend(self, record: BuildRecord) -> None:
        with self.locks.committing() as connection:
            JdbcManifests(self.name, connection).amend(record, self.writer, self.selection)
