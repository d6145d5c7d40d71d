"""What the relations share that have a name in a database: tables and views."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from flow_assets.common.errors import BuildError
from flow_assets.connectors.jdbc.database import run
from flow_assets.connectors.jdbc.relation import DatabaseSnapshot, JdbcRelation
from flow_assets.core.execution import Execution
from flow_assets.core.relations.base import Snapshot, StoredPartition
from flow_assets.core.relations.migrated import MigratedRelation
from flow_assets.core.relations.migration import Ddl
from flow_assets.storage.stores import Stores
from loader.entities import Selection
from loader.partition_names import partition_text
from loader.resources import Resource

if TYPE_CHECKING:
    import sqlalchemy as db

    from flow_assets.connectors.jdbc.manifests import JdbcManifests
    from flow_assets.connectors.jdbc.scans import Scan, Types
    from flow_assets.connectors.jdbc.table import TableName
    from flow_assets.core.runtime import Runtime


class StoredJdbcRelation(JdbcRelation, MigratedRelation):
    is_view: ClassVar[bool] = False

    database: str | None = None
    """The schema; in MySQL, the database. By default, the connection's."""

    @property
    def stored_as(self) -> str:
        """The relation's name in the database."""
        raise NotImplementedError

    @cached_property
    def table_name(self) -> TableName:
        from flow_assets.connectors.jdbc.table import TableName

        return TableName(self.server, self.database, self.stored_as)

    def structure(self) -> list[Resource]:
        return [self.server.resource(self.database, self.stored_as)]

    def exists(self, stores: Stores) -> bool:
        with self.server.transaction() as connection:
            return self.table_name.exists(connection)

    def is_loaded(self, selection: Selection, stores: Stores) -> bool:
        with self.server.transaction() as connection:
            live = self.table_name.find(connection)
            return live is not None and live.has_rows(connection, selection)

    def snapshot(self, selection: Selection, stores: Stores) -> DatabaseSnapshot:
        import sqlalchemy as db

        from flow_assets.connectors.jdbc.manifests import JdbcManifests

        if not self.server.has_dialect:
            return super().snapshot(selection, stores)
        with self.server.connect() as connection:
            with connection.begin():
                self.table_name.require(connection)
                versions, commits = self.marked(connection), {}
            # A reader may have no right to the manifests.
            with suppress(db.exc.ProgrammingError, db.exc.OperationalError), connection.begin():
                commits = JdbcManifests(self.table_name, connection).commits(selection)
        return DatabaseSnapshot(versions and versions | commits, selection=selection, commits=commits)

    def stored_partitions(
        self, selection: Selection, snapshot: Snapshot, stores: Stores
    ) -> list[StoredPartition] | None:
        import sqlalchemy as db

        from flow_assets.connectors.jdbc.manifests import JdbcManifests

        if not (self.server.has_dialect and self.partitions):
            return None
        keys, entries = {key.name.lower(): key for key in self.partitions}, []
        with self.server.connect() as connection:
            with connection.begin():
                filled = self.table_name.require(connection).partitions(connection, selection) if selection else []
            # A reader may have no right to the manifests.
            with suppress(db.exc.ProgrammingError, db.exc.OperationalError), connection.begin():
                entries = JdbcManifests(self.table_name, connection).entries(selection)
        # A build of no rows has still made its partition.
        written = [
            StoredPartition({key.name: key.parse_exactly(each.partition[n][0]) for n, key in keys.items()}, build)
            for each in entries
            if (build := each.manifest.build) and each.partition.keys() == keys.keys()
        ]
        typed = (
            {n: v if v is None else keys[n.lower()].parse(partition_text(v)) for n, v in row.items()} for row in filled
        )
        return [*written, *map(StoredPartition, typed)]

    @property
    def place(self) -> str:
        return f"the {'view' if self.is_view else 'table'} {self.table_name}"

    def scan(self, selection: Selection, types: Types, execution: Execution) -> Scan:
        from flow_assets.connectors.jdbc.scans import query_scan, table_scan

        if not self.server.has_dialect:
            return query_scan(self.server, f"SELECT * FROM {self.table_name}", selection, types, execution.spark)
        with self.server.transaction() as connection:
            live = self.table_name.require(connection)
        return table_scan(live, live.where(selection), types)

    @contextmanager
    def changing(self, creating: bool = False) -> Iterator[JdbcManifests]:
        """One transaction, which no commit to this table overlaps. MySQL ends it at each statement of DDL."""
        from flow_assets.connectors.jdbc.locks import TableLocks
        from flow_assets.connectors.jdbc.manifests import JdbcManifests, create_manifests_table

        name = self.table_name
        if creating:
            # The relation's own statements may be what makes the schema.
            with suppress(BuildError):
                create_manifests_table(name)
        with self.server.transaction() as connection:
            has_manifests = JdbcManifests(name, connection).exists
        # Without the table that holds the locks, no writer of ours is at work.
        if locks := TableLocks(name) if has_manifests else None:
            locks.sweep()
        with locks.committing() if locks else self.server.transaction() as connection:
            yield JdbcManifests(name, connection)

    def claim(self, manifests: JdbcManifests, selection: Selection, runtime: Runtime) -> None:
        """Refuses to remove rows that another project wrote."""
        from flow_assets.connectors.jdbc.partitions import Partitions, as_partition

        projects = [runtime.project.name, self.scope.project.name]
        manifests.claim(Partitions([as_partition(selection)]), projects, runtime.take_over)

    def apply(self, statements: list[Ddl], connection: db.Connection) -> None:
        for ddl in statements:
            run(connection, ddl.statement)

    def dropping(self, connection: db.Connection) -> list[Ddl]:
        """The statements that drop the table or view of this name."""
        import sqlalchemy as db

        from flow_assets.connectors.jdbc.database import rendered

        if (live := self.table_name.find(connection)) is None:
            return []
        is_view = self.table_name.is_view(connection)
        statement = (db.schema.DropView if is_view else db.schema.DropTable)(live.table)
        return [Ddl(rendered(statement, connection.dialect).strip(), not is_view and live.has_rows(connection, {}))]

    def destroy(self, runtime: Runtime) -> None:
        with self.changing() as manifests:
            dropping = self.dropping(manifests.connection)
            if dropping and self.table_name.is_view(manifests.connection) != self.is_view:
                found, declared = ("table", "view") if self.is_view else ("view", "table")
                raise self.error(f"refusing to destroy {self.table_name}, which is a {found} and not a {declared}")
            if dropping and dropping[0].loses_data:
                self.claim(manifests, {}, runtime)
            # In this order, since MySQL commits what came before a DROP even if that fails.
            self.apply(dropping, manifests.connection)
            manifests.forget_all()
