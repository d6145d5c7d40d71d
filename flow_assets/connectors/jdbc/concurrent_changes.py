"""Notices what another tool does to a merge's rows between Spark's reading them and our commit."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as db
from sqlalchemy.types import TypeEngine

from flow_assets.connectors.jdbc.rows import write_rows
from flow_assets.connectors.jdbc.staging import create_beside
from flow_assets.connectors.jdbc.table import AnyColumn, Condition, LiveTable
from flow_assets.connectors.jdbc.types import MYSQL, field_type, is_long_in_mysql, moved_as
from flow_assets.core.relations.merge import TableChanged
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import column, columns_of
from loader.field_types import INTEGER_BITS, FieldType

_UUID = r"^\p{XDigit}{8}(-\p{XDigit}{4}){3}-\p{XDigit}{12}$"
_ROWS_AT_A_TIME = 10_000


@dataclass(frozen=True)
class WatchedRows:
    """The rows that have one of the source's keys, also those that get one later. Without keys, all rows."""

    live: LiveTable
    where: Condition
    digest: int

    @classmethod
    def of(cls, live: LiveTable, source: sql.DataFrame, key: Sequence[str], staging_name: str) -> WatchedRows:
        """Call it before Spark reads the table. The source's keys are put into a staging table of that name."""
        database, where = live.name.database, db.and_(db.true())
        is_mysql = database.engine.dialect.name in MYSQL
        joinable = [each for each in map(live.column, key) if not (is_mysql and is_long_in_mysql(each.type))]
        if keys := [found for each in joinable if (found := _Key.of(each, source))]:
            with database.transaction() as connection:
                columns = [db.Column(f"k{i}", each.stored_as) for i, each in enumerate(keys)]
                table = create_beside(connection, live, staging_name, columns)
            values = source.select(*(each.value.alias(f"k{i}") for i, each in enumerate(keys))).dropna().distinct()
            write_rows(database, list(map(column, values.columns)), values, table)
            pairs = zip(keys, columns, strict=True)
            where = db.exists().where(*(each.live == staged for each, staged in pairs)).correlate(live.table)
        with database.transaction() as connection:
            return cls(live, where, _digest(connection, live, where))

    def confirm(self, connection: db.Connection) -> None:
        """Call it in the commit, with the table locked."""
        if _digest(connection, self.live, self.where) != self.digest:
            raise TableChanged(
                f"something else changed rows of {self.live.name} that the merge had read, so nothing was published",
                hint="Build again. With a 'mergeKey', only changes to rows with one of the source's keys count.",
            )


@dataclass(frozen=True)
class _Key:
    live: AnyColumn
    value: sql.Column
    """The source's value, or NULL where the table's column cannot hold it."""
    stored_as: TypeEngine[Any]

    @classmethod
    def of(cls, live: AnyColumn, source: sql.DataFrame) -> _Key | None:
        """None where the database may not find every row that Spark takes for equal."""
        value, ours = column(str(live.name)), moved_as(live.type)
        theirs = columns_of(source.select(value).schema)[0].type
        if {ours.name, theirs.name} <= INTEGER_BITS.keys():
            return cls(live, value, db.BigInteger())
        if ours.is_text and theirs.is_text:
            fits = _fits_text(value, live.type, ours)
            return None if fits is None else cls(live, F.when(fits, value), live.type)
        is_exact = ours.name in ("boolean", "date", "timestamp", "decimal") and field_type(live.type) is not None
        if is_exact and (theirs.name == ours.name or (ours.name == "decimal" and theirs.name in INTEGER_BITS)):
            # The table's own type may be unsigned.
            stored_as = db.Numeric(ours.sizes[0], ours.sizes[1]) if ours.name == "decimal" else live.type
            return cls(live, value.try_cast(ours.ddl()), stored_as)
        return None


def _fits_text(value: sql.Column, stored: TypeEngine[Any], moved: FieldType) -> sql.Column | None:
    if isinstance(stored, db.Enum):
        return value.isin(stored.enums)
    if isinstance(stored, db.Uuid):
        return value.rlike(_UUID)
    if field_type(stored) is None:
        return None
    return F.length(value) <= moved.sizes[0] if moved.sizes else F.lit(True)


def _digest(connection: db.Connection, live: LiveTable, where: Condition) -> int:
    """Digest the matching rows, regardless of their order."""
    # PostgreSQL has values that Python lacks, such as an infinite date.
    is_text = connection.dialect.name == "postgresql"
    cells = [db.cast(c, db.Text) if is_text else db.type_coerce(c, db.types.NullType()) for c in live.table.columns]
    rows = connection.execute(db.select(*cells).where(where), execution_options={"yield_per": _ROWS_AT_A_TIME})
    return sum(int.from_bytes(hashlib.sha256(repr(tuple(row)).encode()).digest()) for row in rows)
