"""The query by which Spark reads a table or the result of the project's query."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import sqlalchemy as db

from flow_assets.connectors.jdbc.column_readers import ColumnReader, cell_of
from flow_assets.connectors.jdbc.database import Database, rendered, run
from flow_assets.connectors.jdbc.properties import SPLITTING, Properties
from flow_assets.connectors.jdbc.table import Condition, LiveTable, exact, matching
from flow_assets.connectors.jdbc.types import MYSQL, moved_as
from flow_assets.core.conversion.conformer import Conformer
from flow_assets.core.metrics.sources import note_scan
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.types import column, columns_of
from loader.entities import Selection
from loader.errors import ProjectError
from loader.field_types import INTEGER_BITS, STRING, Column, FieldType
from loader.sql import quote

Types = Mapping[str, FieldType]
"""The wanted type of each column, by its name in lower case."""
_MOST_READERS, _KEYS_PER_READER = 8, 50_000
_MOST_PLACES = 18
_SPLIT_BY = "flow_assets_split"


@dataclass(frozen=True)
class Scan:
    database: Database
    query: str
    cells: Sequence[ColumnReader]
    splitting: Mapping[str, str] = field(default_factory=dict)
    selection: Selection = field(default_factory=dict)
    """The partitions that Spark has to filter for, since the query does not."""

    def load(self, spark: sql.SparkSession, first: str | None = None) -> sql.DataFrame:
        """Load the values in their transfer types. Each task runs the statements `first` before all else."""
        schema = ", ".join(f"{quote(cell.alias)} {cell.travels_as.ddl()}" for cell in self.cells)
        options = {**self.splitting, "customSchema": schema}
        if first:
            options["sessionInitStatement"] = first
        frame = _reader(self.database, self.query, spark, options).load().drop(_SPLIT_BY)
        for name, values in self.selection.items():
            frame = frame.where(column(name).isin(values))
        return frame

    def unchecked(self, spark: sql.SparkSession) -> sql.DataFrame:
        """Load rows without counting lost values. Use it only for rows that are merely verified."""
        conformer = Conformer(enters_arrays=True)
        return self.load(spark).select(*(cell.value(conformer) for cell in self.cells))


def table_scan(live: LiveTable, where: Condition, types: Types) -> Scan:
    """Scan a table, in parallel where the primary key begins with an integer, or the properties say how."""
    database, columns = live.name.database, {str(c.name): c for c in live.table.columns}
    with database.transaction() as connection:
        # Spark would wait for a locked table without a word or a deadline.
        live.has_any(connection, db.false())
        split_by, bounds = _splitting(connection, live, where)
        stored: dict[str, db.ColumnElement[Any]] = dict(columns)
        if live.of_unknown_type and connection.dialect.name in MYSQL:
            # A geometry is not text.
            found = _result_types(connection, database, rendered(db.select(live.table), connection.dialect))
            unknown = (name for name in found if name.lower() in live.of_unknown_type)
            stored |= {name: db.type_coerce(columns[name], found[name]) for name in unknown}
    return columns_scan(database, stored, where, types, split_by, bounds)


def _splitting(
    connection: db.Connection, live: LiveTable, where: Condition
) -> tuple[db.ColumnElement[Any] | None, dict[str, str]]:
    database = live.name.database
    if chosen := database.setting("partitionColumn"):
        return live.column(chosen), _given_splitting(database)
    if live.key and moved_as((first := live.column(live.key[0])).type).name in INTEGER_BITS:
        low, high = connection.execute(db.select(db.func.min(first), db.func.max(first)).where(where)).one()
        most = int(database.setting("numPartitions") or _MOST_READERS)
        if isinstance(low, int) and (readers := min(most, (high - low) // _KEYS_PER_READER + 1)) > 1:
            return first, dict(zip(SPLITTING[1:], map(str, (low, min(high + 1, 2**63 - 1), readers)), strict=True))
    return None, {}


def _given_splitting(database: Database) -> dict[str, str]:
    return {name: value for name in SPLITTING if (value := database.setting(name))}


def _alias(index: int, name: str) -> str:
    """Make a plain alias, since Spark does not quote every name correctly."""
    return name if re.fullmatch(r"[a-z_][a-z0-9_]*", name) else f"c{index}_"


def columns_scan(
    database: Database,
    columns: Mapping[str, db.ColumnElement[Any]],
    where: Condition,
    types: Types,
    split_by: db.ColumnElement[Any] | None = None,
    bounds: Mapping[str, str] | None = None,
) -> Scan:
    cells = [
        cell_of(name, _alias(index, name), stored, moved_as(stored.type), types.get(name.lower()), database)
        for index, (name, stored) in enumerate(columns.items())
    ]
    query = rendered(_selecting(database, cells, split_by).where(where), database.engine.dialect)
    return Scan(database, query, cells, {} if split_by is None else {**(bounds or {}), SPLITTING[0]: _SPLIT_BY})


def _selecting(
    database: Database, cells: Sequence[ColumnReader], split_by: db.ColumnElement[Any] | None
) -> db.Select[Any]:
    """Spark splits only by a number or a time, so that column comes once more, as it is stored."""
    selected = {cell.alias: cell.selected for cell in cells} | ({} if split_by is None else {_SPLIT_BY: split_by})
    return db.select(*(value.label(exact(alias, database.engine.dialect)) for alias, value in selected.items()))


def query_scan(database: Database, text: str, selection: Selection, types: Types, spark: sql.SparkSession) -> Scan:
    text = text.strip().rstrip(";")
    found = _reported_columns(database, text, spark)
    if selection and database.has_dialect:
        spelled = {c.name.lower(): c for c in found}
        with database.connect() as connection:
            keys = [spelled.get(name.lower(), Column(name, STRING)) for name in selection]
            named = [db.column(exact(k.name, connection.dialect), db.String if k.type.is_text else None) for k in keys]
            where = rendered(matching(dict(zip(named, selection.values(), strict=True)), database), connection.dialect)
        text, selection = f"SELECT * FROM ({text}\n) flow_assets_query WHERE {where}", {}
    scan = Scan(database, text, [], _given_splitting(database), selection)
    if database.vendor.result_types:
        return _in_real_types(scan, found, types)
    # The driver may have cut a decimal's digits to those that Spark has.
    stored = {c.name: db.column(c.name, db.Numeric() if c.type.sizes[:1] == (38,) else None) for c in found}
    cells = [cell_of(c.name, c.name, stored[c.name], c.type, types.get(c.name.lower()), database) for c in found]
    return replace(scan, cells=cells)


def _in_real_types(scan: Scan, reported: Sequence[Column], types: Types) -> Scan:
    database, dialect = scan.database, scan.database.engine.dialect
    with database.transaction() as connection:
        real = _result_types(connection, database, scan.query)
    cells = []
    for index, each in enumerate(reported):
        stored = db.column(exact(each.name, dialect), real.get(each.name))
        usual, wanted = _usual(each.type, stored.type) if each.name in real else each.type, types.get(each.name.lower())
        cells.append(cell_of(each.name, _alias(index, each.name), stored, usual, wanted, database))
    splitting = dict(scan.splitting)
    split_by: db.ColumnElement[Any] | None = None
    if chosen := splitting.get(SPLITTING[0], "").strip('"`'):
        name = next((each.name for each in reported if each.name.lower() == chosen.lower()), chosen)
        splitting[SPLITTING[0]], split_by = _SPLIT_BY, db.column(exact(name, dialect))
    query = f"{rendered(_selecting(database, cells, split_by), dialect)} FROM ({scan.query}\n) flow_assets_result"
    return replace(scan, query=query, cells=cells, splitting=splitting)


def _usual(reported: FieldType, real: Any) -> FieldType:
    if reported.name != "decimal":
        return reported if isinstance(real, db.Enum) else moved_as(real)
    # Spark gives up places for digits before the point, which a sum of prices hardly needs.
    places = min(getattr(real, "scale", None) or 0, _MOST_PLACES)
    return replace(reported, sizes=(reported.sizes[0], max(reported.sizes[1], places)))


def _result_types(connection: db.Connection, database: Database, query: str) -> dict[str, Any]:
    assert database.vendor.result_types
    with run(connection, f"SELECT * FROM ({query}\n) flow_assets_result LIMIT 0") as result:
        found = {each[0]: database.vendor.result_types(each) for each in result.cursor.description}
    return {name: stored for name, stored in found.items() if stored is not None}


def _reported_columns(database: Database, text: str, spark: sql.SparkSession) -> list[Column]:
    try:
        return columns_of(_reader(database, text, spark, {}).load().schema)
    except Exception as error:
        if "FAILED_JDBC.CONNECTION" in str(error):
            # Spark keeps the reason to itself.
            with suppress(ProjectError), database.connect():
                pass
        raise


def _reader(database: Database, query: str, spark: sql.SparkSession, options: Mapping[str, str]) -> sql.DataFrameReader:
    given = Properties(database.spark_options(spark)).without([*SPLITTING, *options])
    # The line break ends a comment.
    table = f"({query}\n) flow_assets_rows"
    note_scan("JDBCRelation", table)
    return spark.read.format("jdbc").options(**given, **options, dbtable=table)
