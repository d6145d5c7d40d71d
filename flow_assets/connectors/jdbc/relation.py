"""What the relations in a database share."""

from __future__ import annotations

import logging
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, ClassVar

from flow_assets.connectors.jdbc.database import Database, run
from flow_assets.connectors.jdbc.kinds.connection import database_of
from flow_assets.core.conversion.losses import converting
from flow_assets.core.digests import digest
from flow_assets.core.execution import Execution
from flow_assets.core.relations.base import PartitionedRelation, Snapshot
from flow_assets.core.relations.declared_schema import absent_columns, declared_types, exact_conformer
from flow_assets.engines.spark import F, sql
from flow_assets.storage.stores import Stores
from loader.entities import Connection, Selection
from loader.models import Choice, Mark
from loader.references import ProjectFile, Ref
from loader.resources import Resource
from loader.sql import reads_clock
from loader.templating.unknown import PLACEHOLDER, branches_of

if TYPE_CHECKING:
    import sqlalchemy as db

    from flow_assets.connectors.jdbc.scans import Scan, Types

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DatabaseSnapshot(Snapshot):
    selection: Selection = field(default_factory=dict)
    commits: dict[str, str] = field(default_factory=dict)
    """The commits of our own writes to the table."""

    @property
    def state(self) -> object:
        # Not the watermark, which in a busy table moves during every build. It was taken first, so nothing is missed.
        return self.commits


class Isolation(Choice):
    SNAPSHOT = "snapshot"
    COPY = "copy"
    NONE = "none"


class JdbcRelation(PartitionedRelation):
    is_containable: ClassVar[bool] = False

    connection: Ref[Connection]
    """By name, or written in place."""
    properties: Annotated[dict[str, str], Mark.JDBC_OPTIONS] = {}
    """They override the connection's. Spark's own JDBC options, such as `batchsize`, go here too."""
    watermark: Annotated[str | None, Mark.COSMETIC, Mark.DATABASE_SQL] = None
    """A query in the database's SQL, such as `SELECT max(changed_at), count(*) FROM orders`. While its result stays
    the same, so are the rows taken to. Without it, they are read again in every build."""

    isolation: Annotated[Isolation, Mark.COSMETIC] = Isolation.SNAPSHOT
    """How a build sees the rows of one moment. `snapshot` shares one among the tasks where the database can, and else
    is `copy`: one statement reads all rows, and Spark keeps them. `none` is for rows that nothing changes meanwhile."""

    @cached_property
    def server(self) -> Database:
        return database_of(self.connection, self.properties)

    def technologies(self) -> set[str]:
        names = {"postgresql": "postgres", "sqlserver": "sqlserver", "mysql": "mysql", "mariadb": "mariadb"}
        return {names.get(self.server.address.scheme, "sql")}

    def snapshot(self, selection: Selection, stores: Stores) -> DatabaseSnapshot:
        if not self.watermark:
            return DatabaseSnapshot(None, selection=selection)
        with self.server.transaction() as connection:
            return DatabaseSnapshot(self.marked(connection), selection=selection)

    def marked(self, connection: db.Connection) -> dict[str, str] | None:
        rows = sorted(repr(tuple(row)) for row in run(connection, self.watermark)) if self.watermark else None
        return None if rows is None else {"watermark": digest([self.watermark, rows])}

    @property
    def place(self) -> str:
        """The name of the rows' source in messages."""
        return "the query's result"

    def scan(self, selection: Selection, types: Types, execution: Execution) -> Scan:
        raise NotImplementedError

    def read(self, snapshot: Snapshot, execution: Execution) -> sql.DataFrame:
        from flow_assets.connectors.jdbc.snapshots import copied, read_consistently

        assert isinstance(snapshot, DatabaseSnapshot)
        scan = self.scan(snapshot.selection, declared_types(self, execution), execution)
        absent = absent_columns(self, [cell.name for cell in scan.cells], self.place, execution)
        if execution.only_describes or self.isolation is Isolation.NONE:
            frame = scan.load(execution.spark)
        else:
            frame = (copied if self.isolation is Isolation.COPY else read_consistently)(scan, execution)
        frame = self.decoded(scan, frame, execution)
        return self.as_input(frame.select("*", *absent) if absent else frame, execution)

    def decoded(
        self, scan: Scan, frame: sql.DataFrame, execution: Execution, used: Collection[str] | None = None
    ) -> sql.DataFrame:
        """The scan's rows in their wanted types. Losses count in the `used` columns, which by default are all."""
        unchecked = exact_conformer()
        with converting(frame, self.origin, execution, unchecked, F.lit(self.place)) as checked:
            values = [c.value(checked if used is None or c.name.lower() in used else unchecked) for c in scan.cells]
        return frame.select(*values)

    def why_spark(self) -> str | None:
        return "a database"


class QueriedRelation(JdbcRelation):
    sql: Annotated[str | None, Mark.DATABASE_SQL] = None
    """In the database's own SQL."""
    file: ProjectFile | None = None
    """A file that holds the query, and is no template."""

    @property
    def query(self) -> str:
        if not (text := (self.sql or "").strip() or (self.file.content if self.file else "").strip()):
            raise self.error("the relation needs 'sql' or 'file'")
        return text.rstrip(";")

    def validate_definition(self) -> None:
        super().validate_definition()
        _ = self.query

    def marked(self, connection: db.Connection) -> dict[str, str] | None:
        return None if reads_clock(self.query) else super().marked(connection)

    @cached_property
    def queried(self) -> list[Resource]:
        """The tables that the query names. Where sqlglot cannot parse it, `after` has to give the order."""
        import sqlglot

        found = []
        for text in branches_of(self.query):
            try:
                tree = sqlglot.parse_one(PLACEHOLDER.sub("1", text), read=self.server.vendor.sqlglot)
            except sqlglot.errors.SqlglotError as error:
                log.debug("%s: no tables are known: %s", self.label, error)
                continue
            if self.server.vendor.sqlglot == "postgres":
                for name in (name for name in tree.find_all(sqlglot.exp.Identifier) if not name.quoted):
                    name.set("this", name.name.lower())
            own = {cte.alias for cte in tree.find_all(sqlglot.exp.CTE)}
            tables = (table for table in tree.find_all(sqlglot.exp.Table) if table.db or table.name not in own)
            found += [self.server.resource(table.db or None, table.name) for table in tables if table.name]
        return list(dict.fromkeys(found))
