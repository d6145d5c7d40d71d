"""Makes and fills a staging table: with the live table's types, so that what is verified is what will be stored."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

import sqlalchemy as db

from flow_assets.common.errors import BuildError
from flow_assets.connectors.jdbc.column_limits import storable
from flow_assets.connectors.jdbc.rows import write_rows
from flow_assets.connectors.jdbc.table import AnyColumn, LiveTable
from flow_assets.connectors.jdbc.types import MYSQL, is_long_in_mysql
from flow_assets.connectors.jdbc.write_statements import StagingTable
from flow_assets.core.conversion.conformer import Conformer
from flow_assets.core.conversion.losses import loss_findings, loss_measures
from flow_assets.core.execution import Execution
from flow_assets.core.relations.merge import CLAUSE, is_merge_column, old_value
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.errors import explain, is_spark_error
from flow_assets.engines.spark.types import column, columns_of

_INDEXED_CHARACTERS = 100


def make_staging(
    connection: db.Connection, live: LiveTable, name: str, given: Sequence[str], identity: Sequence[str] | None
) -> StagingTable:
    """Create a staging table without constraints, so that our checks report bad rows. A merge gives `identity`."""
    engines = [value for key, value in live.table.dialect_kwargs.items() if key.endswith("_engine")]
    if weak := {engine.lower() for engine in engines} & {"myisam", "aria", "memory", "csv", "archive"}:
        raise BuildError(
            f"the table {live.name} is stored by {weak.pop()}, which cannot undo half a write",
            hint=f"Run: ALTER TABLE {live.name} ENGINE=InnoDB",
        )

    def copies(prefix: str, names: Sequence[str]) -> dict[str, AnyColumn]:
        found = [live.column(name) for name in names]
        if unknown := [c.name for c in found if str(c.name).lower() in live.of_unknown_type]:
            raise BuildError(f"SQLAlchemy does not know the type of the column '{unknown[0]}' of {live.name}")
        return {str(c.name): db.Column(f"{prefix}{i}", c.type, nullable=True) for i, c in enumerate(found)}

    new, old = copies("n", [name for name in given if not is_merge_column(name)]), copies("o", identity or ())
    clause = [] if identity is None else [db.Column("clause_number", db.Integer)]
    table = create_beside(connection, live, name, [*new.values(), *old.values(), *clause])
    return StagingTable(live, table, new, old, clause[0] if clause else None)


def create_beside(connection: db.Connection, live: LiveTable, name: str, columns: Sequence[AnyColumn]) -> db.Table:
    table = live.name.beside(name, *columns)
    # Text without a charset or collation of its own has its table's.
    defaults = live.table.dialect_kwargs.items()
    table.dialect_kwargs.update(
        {k.replace("default ", ""): v for k, v in defaults if k.endswith(("charset", "collate"))}
    )
    # Not `table.create`, which would make PostgreSQL's enums again.
    connection.execute(db.schema.CreateTable(table))
    return table


def fill(staging: StagingTable, frame: sql.DataFrame, execution: Execution) -> int:
    """Write the rows, and return how many arrived. What the columns cannot hold is counted as lost."""
    database, conformer = staging.live.name.database, Conformer(may_round=False)
    dialect, types = database.engine.dialect, {c.name.lower(): c.type for c in columns_of(frame.schema)}
    columns = [
        storable(column(name), types[name.lower()], name, staged.type, dialect, conformer)
        for name, staged in staging.new.items()
    ]
    # These only find their row again, so nothing of them is stored.
    columns += [
        storable(column(old), types[old.lower()], old, staged.type, dialect, Conformer())
        for old, staged in zip(map(old_value, staging.old), staging.old.values(), strict=True)
    ]
    columns += [] if staging.clause is None else [column(CLAUSE)]
    if losses := conformer.losses:
        frame = frame.observe(observation := sql.Observation(), *loss_measures(losses, _row(staging)))
    with _naming_live_columns(staging):
        write_rows(database, columns, frame, staging.table)
    with database.transaction() as connection:
        count: int = connection.scalar(db.select(db.func.count()).select_from(staging.table)) or 0
    if losses and count:
        execution.parse_losses += loss_findings(losses, observation.get)
    return count


def _row(staging: StagingTable) -> sql.Column:
    """Identify a row by its key, or else by its first column."""
    names = [name for name in staging.live.key if name in staging.new] or list(staging.new)[:1]
    values = (F.concat(F.lit(f"{name}="), F.substring(F.to_json(F.array(column(name))), 2, 80)) for name in names)
    known = F.concat_ws(", ", *(F.rtrim(value, F.lit("]")) for value in values))
    return F.concat(F.lit(f"the row of {staging.live.name} with "), known)


@contextmanager
def _naming_live_columns(staging: StagingTable) -> Iterator[None]:
    """MySQL names the staging table's column for a value that it refuses."""
    try:
        yield
    except Exception as error:
        names = {str(staged.name): name for name, staged in staging.new.items()}
        said = explain(error).message if is_spark_error(error) else ""
        if not (found := re.search(r"(?:\(conn=\d+\) )?([^()]*) for column \S*?[`'](n\d+)[`']", said)):
            raise
        raise BuildError(
            f"the column '{names[found[2]]}' of {staging.live.name} cannot hold a value: {found[1]}",
            hint="Nothing was published. Change the column's type or character set, or the value.",
        ) from error


def index_for_lookups(staging: StagingTable, keys: Iterable[Sequence[str]]) -> None:
    """MariaDB's DELETE would otherwise read the whole staging table once for each row of the live one."""
    database = staging.live.name.database
    if database.engine.dialect.name not in MYSQL:
        return
    for number, key in enumerate(key for key in keys if key and set(key) <= staging.new.keys()):
        columns = [staging.new[name] for name in key]
        prefixes = {str(c.name): _INDEXED_CHARACTERS for c in columns if is_long_in_mysql(c.type)}
        # Without the right to make one, the write is only slower.
        with suppress(BuildError), database.transaction() as connection:
            db.Index(f"lookup{number}", *columns, mysql_length=prefixes or None).create(connection)
