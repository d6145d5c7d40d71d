from __future__ import annotations

import logging
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

from flow_assets.common.errors import BuildError
from flow_assets.connectors.jdbc.stored_relation import StoredJdbcRelation
from flow_assets.core.digests import digest
from flow_assets.core.execution import Execution
from flow_assets.core.relations.destination import Destination, Mode
from flow_assets.core.relations.merge import Merge
from flow_assets.core.tables.migration import Ddl, Difference, planned
from flow_assets.core.tables.resources import partition_resources
from flow_assets.storage.stores import Stores
from loader.entities import Selection, definitions_behind
from loader.errors import some
from loader.field_types import Column, FieldType
from loader.models import Mark, Model
from loader.resources import Resource

if TYPE_CHECKING:
    import sqlalchemy as db
    from pyspark.sql import DataFrame

    from flow_assets.connectors.jdbc.ddl import DeclaredTable
    from flow_assets.connectors.jdbc.manifests import JdbcManifests
    from flow_assets.connectors.jdbc.table import LiveTable
    from flow_assets.core.runtime import Runtime

log = logging.getLogger(__name__)


class Index(Model):
    name: str
    columns: list[str]
    unique: bool = False
    clustered: bool = False
    """In SQL Server only."""


def _open_types(live: LiveTable, declared: list[Column]) -> dict[str, FieldType]:
    """The types in which declared columns are written, where the table leaves that open."""
    from flow_assets.connectors.jdbc.types import is_open, written_as

    stored = {str(c.name).lower(): c.type for c in live.table.columns if is_open(c.type)}
    return {n: written_as(stored[n], c.type, None) for c in declared if (n := c.name.lower()) in stored}


class JdbcTableRelation(StoredJdbcRelation):
    """A table in a database. The create phase makes and migrates it.

    A write goes to a staging table, is verified there, and is moved in one transaction. Partitions are plain columns.

    ```yaml
    kind: jdbcTable
    connection: shop_db
    table: visits
    schema:
      fields:
        - {name: id, type: int}
        - {name: city, type: varchar(80), description: Where the visitor lives.}
      primaryKey: id
    indexes:
      - {name: visits_by_city, columns: city}
    ```
    """

    kind: Literal["jdbcTable"]
    table: str
    """Its name, exactly as the database spells it."""
    primary_key: list[str] = []
    """By default, the schema's. The partition columns are added to it."""
    merge_key: list[str] = []
    """What an upsert matches rows by, with the partition columns. By default, the primary key."""
    indexes: Annotated[list[Index], Mark.COSMETIC] = []
    """Each with `name`, `columns` and `unique`."""
    staging_table: Annotated[str | None, Mark.COSMETIC] = None
    """How the names of its staging tables begin. Every write has one."""
    sql: Annotated[list[str], Mark.DATABASE_SQL] = []
    """Statements that make the table, in place of ours. It is then never migrated."""

    @property
    def stored_as(self) -> str:
        return self.table

    def validate_definition(self) -> None:
        super().validate_definition()
        indexed = [name for index in self.indexes for name in index.columns]
        self.require_declared("a key or an index", [*self.primary_key, *self.merge_key, *indexed])

    def resources(self, selection: Selection) -> list[Resource]:
        return partition_resources(self.structure()[0], self.partitions, selection)

    def key_columns(self) -> list[str]:
        return self.primary_key or super().key_columns()

    def upsert_key(self) -> list[str]:
        return self.keyed_by(self.merge_key) if self.merge_key else super().upsert_key()

    def _keyed(self, columns: list[Column] | None) -> list[Column] | None:
        key = {name.lower() for name in self.key_columns()}
        return columns and [replace(c, nullable=False) if c.name.lower() in key else c for c in columns]

    def declared_columns(self) -> list[Column] | None:
        return self._keyed(super().declared_columns())

    def data_columns(self, execution: Execution) -> list[Column] | None:
        return self._keyed(super().data_columns(execution))

    def _live(self) -> LiveTable:
        with self.server.transaction() as connection:
            return self.table_name.require(connection)

    def _data_columns_of(self, live: LiveTable) -> list[Column]:
        return [c for c in live.columns if c.name.lower() not in {key.name.lower() for key in self.partitions}]

    def written_columns(self, given: list[Column], execution: Execution) -> list[Column]:
        from flow_assets.connectors.jdbc.types import written_as

        table, types = self._live(), {column.name.lower(): column.type for column in given}
        live, declared = self._data_columns_of(table), self.data_columns(execution) or []
        stored = {column.name.lower() for column in self.with_partitions(live)}
        if lacking := [c.name for c in declared if c.name.lower() in types.keys() - stored]:
            log.warning("the table %s lacks %s, which is not written", self.table_name, some(lacking))
        wished = {column.name.lower(): column.type for column in declared}
        unstageable = set(table.of_unknown_type) - wished.keys()
        # A NULL would be refused, and the database has a value of its own, such as a serial number.
        nulled = {c.name.lower() for c in live if c.nullable or c.default is None} - unstageable
        return [
            replace(c, type=written_as(table.column(c.name).type, wished.get(name), types.get(name)))
            for c in live
            if (name := c.name.lower()) in types.keys() | nulled
        ]

    def verified_columns(self, execution: Execution) -> list[Column] | None:
        if (declared := self.data_columns(execution)) is None or not self.exists(execution.stores):
            return declared
        table = self._live()
        live, types = {c.name.lower(): c for c in self._data_columns_of(table)}, _open_types(table, declared)
        return [
            replace(c, name=found.name, type=types.get(c.name.lower(), found.type))
            for c in declared
            if (found := live.get(c.name.lower()))
        ]

    def own_rows(self, selection: Selection, used: Collection[str] | None, execution: Execution) -> DataFrame:
        from flow_assets.connectors.jdbc.scans import table_scan

        live = self._live()
        scan = table_scan(live, live.where(selection), _open_types(live, self.declared_columns() or []))
        return self.decoded(scan, scan.load(execution.spark), execution, used)

    def destination(self, selection: Selection, mode: Mode, writer: str, stores: Stores) -> Destination:
        from flow_assets.connectors.jdbc.destination import TableDestination

        _ = self.policy, self.strategy, self.server.engine, mode is Mode.UPDATE and self.upsert_key()
        return TableDestination(self, selection, mode, writer)

    def merge_destination(self, merge: Merge, writer: str, stores: Stores) -> Destination:
        from flow_assets.connectors.jdbc.destination import TableDestination

        _ = self.policy, self.strategy, self.server.engine
        return TableDestination(self, {}, Mode.APPEND, writer, merge)

    def shape(self, columns: list[Column]) -> DeclaredTable:
        from flow_assets.connectors.jdbc.ddl import DeclaredIndex, DeclaredTable

        indexes = [DeclaredIndex(i.name, tuple(i.columns), i.unique, i.clustered) for i in self.indexes]
        comment = self.summary or getattr(self.schema_, "description", None)
        keys = [key.name for key in self.partitions]
        return DeclaredTable(self.with_partitions(columns), keys, self.key_columns(), indexes, comment)

    def _pending(self, connection: db.Connection, columns: list[Column] | None) -> list[Ddl]:
        from flow_assets.connectors.jdbc.ddl import DdlBuilder

        name, live = self.table_name, self.table_name.find(connection)
        if self.sql or columns is None:
            if live is None and not self.sql:
                raise BuildError(
                    f"the table {name} does not exist", hint="To create it, the relation needs a 'schema'."
                )
            return [] if live else [Ddl.of_users(statement) for statement in self.sql]
        architect = DdlBuilder(name, self.shape(columns), connection.dialect)
        if live is None:
            return architect.creating()
        replacing = [*self.dropping(connection), *architect.creating()]
        if name.is_view(connection):
            differences = [Difference("it is a view", replacing)]
        else:
            differences = architect.differences(live, self.policy, replacing[0].loses_data)
        return planned(f"the table {name}", differences, self.strategy, lambda: replacing)

    @property
    def _needs_spark(self) -> bool:
        """To know its columns."""
        return not self.sql and self.schema_ is not None and self.declared_columns() is None

    def _digests(self, connection: db.Connection) -> tuple[str, str]:
        """Of all that decides the declared shape, and of the live one."""
        definitions = [entity.fingerprint() for entity in [self, *definitions_behind(self)]]
        declared = digest([definitions, self.policy, self.strategy, [index.fingerprint() for index in self.indexes]])
        live = self.table_name.find(connection)
        return declared, digest(live and [live.columns, live.key, sorted(str(i.name) for i in live.table.indexes)])

    def is_as_declared(self, stores: Stores) -> bool:
        from flow_assets.connectors.jdbc.manifests import JdbcManifests

        with self.server.transaction() as connection:
            if self._needs_spark:
                return JdbcManifests(self.table_name, connection).has_shape(*self._digests(connection))
            return not self._pending(connection, self.declared_columns())

    def pending_ddl(self, execution: Execution) -> list[Ddl]:
        columns = None if self.sql else self.data_columns(execution)
        with self.server.transaction() as connection:
            return self._pending(connection, columns)

    def create(self, runtime: Runtime) -> None:
        with runtime.execution() as execution:
            columns = None if self.sql else self.data_columns(execution)
        with self.changing(creating=True) as manifests:
            if pending := self._pending(connection := manifests.connection, columns):
                self._migrate(pending, manifests, runtime)
            if self._needs_spark:
                manifests.note_shape(*self._digests(connection))

    def _migrate(self, pending: list[Ddl], manifests: JdbcManifests, runtime: Runtime) -> None:
        """MySQL commits before each statement, so the manifests change only while they are sure to stay true."""
        from flow_assets.connectors.jdbc.guarded_table import GuardedTable

        connection, loses_data = manifests.connection, any(ddl.loses_data for ddl in pending)
        live, dropping = self.table_name.find(connection), self.dropping(connection)
        if live is not None:
            GuardedTable(live, connection, runtime.project).allow_altering()
        if live is not None and loses_data:
            self.claim(manifests, {}, runtime)
        if pending[: len(dropping)] == dropping:
            # The table is made anew.
            self.apply(dropping, connection)
            manifests.forget_all()
            pending = pending[len(dropping) :]
        elif loses_data:
            manifests.note_damage("a migration has dropped or narrowed a column")
        self.apply(pending, connection)

    def truncate(self, selection: Selection, runtime: Runtime) -> None:
        from flow_assets.connectors.jdbc.guarded_table import GuardedTable
        from flow_assets.connectors.jdbc.partitions import Partitions, as_partition

        with self.changing() as manifests:
            if (live := self.table_name.find(connection := manifests.connection)) is None:
                return manifests.forget_all()
            if self.table_name.is_view(connection):
                raise self.error(f"refusing to truncate {self.table_name}, which is a view and not a table")
            table = GuardedTable(live, connection, runtime.project)
            table.keep_references_out()
            if live.has_rows(connection, selection):
                self.claim(manifests, selection, runtime)
            manifests.forget(Partitions([as_partition(selection)]), live)
            return table.delete(live.where(selection))
