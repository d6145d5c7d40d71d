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
from flow_assets.core.relations.migration import Ddl, Difference, planned
from flow_assets.core.relations.table_resources import partition_resources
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
    """Whether the index is clustered. Only SQL Server uses this."""


def _open_types(live: LiveTable, declared: list[Column]) -> dict[str, FieldType]:
    """The type to write for each declared column whose live type holds more than its usual Spark type."""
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

    ## Reading

    If the primary key starts with an integer column, one task reads each 50,000 of its range, with at most 8 tasks or
    `numPartitions`. One task reads any other table or query, unless its properties split it.

    | In the database | Without a schema | Refused | To read all, declare |
    |---|---|---|---|
    | `tinyint(1)` | `boolean`, unless `tinyInt1isBit=false` | Numbers other than 0 and 1 | `int` |
    | A decimal with no size, or over 38 digits | `decimal(38,18)` | More digits | Another `decimal`, or `string` |
    | PostgreSQL's `numeric` | `decimal` | `NaN`, `Infinity` | `double` or `string` |
    | Dates, timestamps | `date`, `timestamp` | `infinity`, years BC, `1985-00-00`, `0000-00-00` | `string` |
    | Unsigned integers, `year`, MySQL's `bit` | A wide enough number | A `bit(64)` from 2^63 on | `decimal(20,0)` |
    | `money` | Text, as the server spells it | | A `decimal` |
    | UUID, JSON, enums, `time`, `interval`, PostgreSQL's `bit` | Text | | |
    | MySQL's geometries | `binary` | | |

    With `zeroDateTimeBehavior=convertToNull`, `0000-00-00` is NULL. An array of several dimensions cannot be read. In a
    query, a decimal without a size may get fewer than 18 places. A PostgreSQL `avg` or division can have more, so round
    it in the query.

    ## Writing

    - Rows are matched by name to the table as it is. A column that they lack is NULL, or gets the database's default if
      it is NOT NULL. A generated column is always left to the database.
    - A column of a type that SQLAlchemy lacks, such as `xml`, cannot be written, and a merge into its table is refused.
      So is a MySQL table whose engine has no transactions.
    - A partition's text is compared exactly, whatever the collation, so writing `a` leaves `A` alone. A value that the
      column would change, such as text with a trailing space in a `char(3)`, is refused. The other columns of an upsert
      key are compared as the table compares them.

    | Declared type | PostgreSQL | MariaDB, MySQL |
    |---|---|---|
    | `string` | `text` | `longtext`; in a key, index or partition, a case-sensitive `varchar(255)` |
    | `timestamp` | `timestamp with time zone` | `datetime(6)` |
    | `tinyint` | `smallint` | `tinyint` |
    | `float` | `real` | `float` |
    | `binary` | `bytea` | `longblob` |
    | An array of scalars | An array | Refused |
    | A struct or map | Refused | Refused |

    A timestamp column without a zone always holds UTC. Text in a key, an index or a partition gets the collation
    `Latin1_General_100_BIN2` in SQL Server, and is `VARCHAR2(255)` in Oracle. Oracle's integers are `NUMBER` with 3, 5,
    10 or 19 digits.

    A value that its column would change or refuse fails the check `lossless`. To round, declare the type in the
    `schema`. With `--lenient`:

    - The database rounds, cuts or pads a value that has too many places or digits of a second, is shorter than a
      `binary(n)`, or has a date for a `time` column.
    - A value becomes NULL if it is out of range, is not in an enum's list, is NaN or infinite in MySQL, or holds NUL in
      PostgreSQL's text.

    ## Foreign keys and inheritance

    If other rows refer to those that an overwrite replaces, it matches old and new rows by a unique key, updates those
    that stay, and deletes only the rest. A column that the database fills, such as a serial number, then keeps its
    value. In MySQL and MariaDB, a table with one unique key is always overwritten that way.

    A write or truncate is refused, and changes nothing, if it would:

    - change another table, in any schema, through an `ON DELETE` or `ON UPDATE` action. It is allowed if all rows of
      that table come from plain overwrites by this project, and that table is then out of date;
    - delete a row or change its key, while a table that the user may not read has such an action;
    - change further rows of the same table through its own foreign key;
    - change a PostgreSQL table that inherits from this one, which a migration may not do either. Declarative partitions
      count as part of their table.

    While such an action points at the table, the commit makes its other writers wait.

    MySQL and MariaDB hide the foreign keys of a table on which the user has no rights, so a delete can cascade there
    unseen. Grant the user `SELECT` on that table, or `PROCESS`. In Oracle and other dialects, only keys in the same
    schema are seen. Triggers, and the tables behind a view that is written as a table, are not examined.

    ## Locks

    A lock is a row in `flow_assets_manifests` that its holder keeps renewing, so it needs no open connection. A dead
    writer's lock is free at once on the same machine, and after `storage.lease` elsewhere. The next writer drops its
    staging tables, and a writer that has lost its lock cannot commit.

    A build that waits names the lock's holder, or the database session that holds a row or table. MySQL and MariaDB
    show that session only to a user with `PROCESS`. The wait fails after `storage.lockTimeout`, or after the server's
    own limit if that is lower, such as MySQL's 50 s for a row. In Oracle and other dialects, only the server's limits
    apply to rows and tables.

    ## Migrations

    | Difference | Policy `relaxed` | Policy `strict` |
    |---|---|---|
    | A declared column is missing | Added; nullable if there are rows | Added; NOT NULL only if there are no rows |
    | A column is not declared | Kept, and made nullable unless it has a default | **Dropped** |
    | A column has another type | Kept or widened, if one type holds the other | **Changed** |
    | NOT NULL | Dropped if the column is declared nullable | As declared |
    | Comments | Kept | As declared |
    | A declared key or index is missing | Created | Created |
    | A key or index is not declared | Kept | Dropped |

    | Strategy | If the table differs |
    |---|---|
    | `alter` | Alters it, and fails if it cannot |
    | `never` | Warns |
    | `fail` | Fails |
    | `alter_replace` | Alters it if it can, and else **drops** and recreates it |
    | `replace` | **Drops** and recreates it |

    `flowman.default.relation.migrationPolicy` and `.migrationStrategy` change the defaults. PostgreSQL migrates in one
    transaction, and MySQL commits each statement. A migration that loses another project's rows needs `--take-over`.
    After a table is recreated, Dagster still shows its other partitions as built.
    """

    kind: Literal["jdbcTable"]
    table: str
    """Its name, exactly as the database spells it."""
    primary_key: list[str] = []
    """The key columns, by default the schema's. The partition columns are added, so a key holds within a partition."""
    merge_key: list[str] = []
    """The columns by which an upsert matches rows, beside the partition columns. By default, the primary key."""
    indexes: Annotated[list[Index], Mark.COSMETIC] = []
    """The table's indexes."""
    staging_table: Annotated[str | None, Mark.COSMETIC] = None
    """The prefix for the names of staging tables. Every write uses a staging table."""
    sql: Annotated[list[str], Mark.DATABASE_SQL] = []
    """Statements that create the table, in place of the generated DDL. The table is then never migrated."""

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
        """Whether Spark is needed to find the table's columns."""
        return not self.sql and self.schema_ is not None and self.declared_columns() is None

    def _digests(self, connection: db.Connection) -> tuple[str, str]:
        """One digest of everything that decides the declared table, and one of the live table."""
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
            # The table is dropped and created again.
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
