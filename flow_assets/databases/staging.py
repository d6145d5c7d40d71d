"""Makes and fills a staging table: with the live table's types, so that what is verified is what will be stored."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress

import sqlalchemy as db

from flow_assets.databases.moves import Staging
from flow_assets.databases.rows import write_rows
from flow_assets.databases.table import AnyColumn, LiveTable
from flow_assets.databases.types import MYSQL, is_long_in_mysql, second_digits
from flow_assets.errors import BuildError
from flow_assets.execution import Execution
from flow_assets.records import Finding
from flow_assets.relations.merging import CLAUSE, is_merge_column, old_value
from flow_assets.spark import F, sql
from flow_assets.spark.types import column
from flow_assets.verifying.rules import LOSSLESS
from loader.errors import counted

_INDEXED_CHARACTERS = 100


def make_staging(
    connection: db.Connection, live: LiveTable, name: str, given: Sequence[str], identity: Sequence[str] | None
) -> Staging:
    """It has no constraints, so that our checks get to report the bad rows. `identity` is given for a merge."""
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
    return Staging(live, table, new, old, clause[0] if clause else None)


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


def fill(staging: Staging, frame: sql.DataFrame, execution: Execution) -> int:
    """Gives the count of rows that arrived."""
    columns = [*map(column, staging.new), *(column(old_value(name)) for name in staging.old)]
    columns += [] if staging.clause is None else [column(CLAUSE)]
    database = staging.live.name.database
    dialect = database.engine.dialect.name
    digits = {name: second_digits(c.type, dialect) for name, c in staging.new.items() if _is_time(c)}
    coarse = {name: kept for name, kept in digits.items() if kept < 6}
    cuts = [
        F.count_if(F.unix_micros(column(name).cast("timestamp")) % 10 ** (6 - kept) != 0)
        for name, kept in coarse.items()
    ]
    if cuts:
        frame = frame.observe(observation := sql.Observation(), *(c.alias(f"cut{i}") for i, c in enumerate(cuts)))
    write_rows(database, columns, frame, staging.table)
    with database.transaction() as connection:
        count: int = connection.scalar(db.select(db.func.count()).select_from(staging.table)) or 0
    for index, (name, kept) in enumerate(coarse.items() if count else ()):
        if lost := observation.get[f"cut{index}"]:
            message = f"{counted(lost, 'value')} of {name} did not fit a timestamp with {kept} digits of a second"
            execution.parse_losses.append(Finding(name=LOSSLESS, passed=False, failing=lost, message=message))
    return count


def index_for_lookups(staging: Staging, keys: Iterable[Sequence[str]]) -> None:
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


def _is_time(found: AnyColumn) -> bool:
    return isinstance(found.type, db.DateTime)
