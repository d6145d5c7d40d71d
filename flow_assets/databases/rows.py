"""Moves rows between Spark and a database.

Dates and timestamps travel as text, timestamps in UTC. As Java objects they would pass through the JVM's time zone,
which differs between machines and has gaps.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import reduce
from operator import and_
from typing import Any

import sqlalchemy as db

from flow_assets.databases.database import Database, rendered
from flow_assets.databases.table import LiveTable, exact, matching, quoted
from flow_assets.databases.types import moved_as
from flow_assets.metrics.sources import note_scan
from flow_assets.spark import F, sql
from flow_assets.spark.types import column, columns_of
from loader.entities import Selection
from loader.errors import ProjectError
from loader.field_types import INTEGER_BITS, STRING, Column, FieldType
from loader.sql import quote

_TIMES = ("date", "timestamp", "timestamp_ntz")
_ENDS_OF_TIME = {"infinity": "9999-12-31 23:59:59.999999", "-infinity": "0001-01-01 00:00:00"}
_MOST_READERS, _KEYS_PER_READER = 8, 50_000
_SPLITTING = ("partitioncolumn", "lowerbound", "upperbound", "numpartitions")


def read_table(live: LiveTable, where: db.ColumnElement[bool], spark: Any) -> sql.DataFrame:
    """In parallel where the primary key begins with an integer, or the properties say how."""
    database = live.name.database
    with database.transaction() as connection:
        # Spark would wait for a locked table without a word or a deadline.
        live.has_any(connection, db.false())
        options = _splitting(connection, live, where)
    return read_columns(database, {str(c.name): c for c in live.table.columns}, where, spark, options)


def _splitting(connection: db.Connection, live: LiveTable, where: db.ColumnElement[bool]) -> dict[str, str]:
    database, options = live.name.database, {}
    if chosen := database.setting("partitionColumn"):
        options = {name: value for name in _SPLITTING if (value := database.setting(name))}
        options["partitioncolumn"] = _alias(live.table.columns.keys().index((c := live.column(chosen)).key), c.name)
    elif live.key and moved_as((first := live.column(live.key[0])).type).name in INTEGER_BITS:
        low, high = connection.execute(db.select(db.func.min(first), db.func.max(first)).where(where)).one()
        most = int(database.setting("numPartitions") or _MOST_READERS)
        if low is not None and (readers := min(most, (high - low) // _KEYS_PER_READER + 1)) > 1:
            name = _alias(live.table.columns.keys().index(first.key), first.name)
            options = dict(zip(_SPLITTING, map(str, (name, low, high + 1, readers)), strict=True))
    return options


def _alias(index: int, name: str) -> str:
    """Spark's own quoting is not to be trusted with every name."""
    return name if re.fullmatch(r"[a-z_][a-z0-9_]*", name) else f"c{index}_"


def read_columns(
    database: Database,
    columns: Mapping[str, db.ColumnElement[Any]],
    where: db.ColumnElement[bool],
    spark: sql.SparkSession,
    options: Mapping[str, str] | None = None,
) -> sql.DataFrame:
    dialect = database.engine.dialect
    aliases = {name: _alias(index, name) for index, name in enumerate(columns)}
    query = db.select(*(c.label(exact(aliases[name], dialect)) for name, c in columns.items())).where(where)
    types = {aliases[name]: moved_as(c.type) for name, c in columns.items()}
    return _load(database, rendered(query, dialect), types, spark, options).toDF(*columns)


def read_query(database: Database, text: str, selection: Selection, spark: sql.SparkSession) -> sql.DataFrame:
    """In the types that the JDBC driver reports."""
    text = text.strip().rstrip(";")
    found = _columns_of_query(database, text, spark)
    spelled = {c.name.lower(): c for c in found}
    options = {name: value for name in _SPLITTING if (value := database.setting(name))}
    if selection and database.has_dialect:
        with database.connect() as connection:
            keys = [spelled.get(name.lower(), Column(name, STRING)) for name in selection]
            named = [db.column(exact(k.name, connection.dialect), db.String if k.type.is_text else None) for k in keys]
            where = rendered(matching(dict(zip(named, selection.values(), strict=True)), database), connection.dialect)
        text, selection = f"SELECT * FROM ({text}\n) flow_assets_query WHERE {where}", {}
    frame = _load(database, text, {c.name: c.type for c in found}, spark, options)
    tests = [column(name).isin(values) for name, values in selection.items()]
    return frame.where(reduce(and_, tests)) if tests else frame


def _columns_of_query(database: Database, text: str, spark: sql.SparkSession) -> list[Column]:
    try:
        return columns_of(_reader(database, text, spark, None).load().schema)
    except Exception as error:
        if "FAILED_JDBC.CONNECTION" in str(error):
            # Spark keeps the reason to itself.
            with suppress(ProjectError), database.connect():
                pass
        raise


def _reader(
    database: Database, query: str, spark: sql.SparkSession, options: Mapping[str, str] | None
) -> sql.DataFrameReader:
    given = {key: value for key, value in database.spark_options(spark).items() if key.lower() not in _SPLITTING}
    # The line break ends a comment.
    table = f"({query}\n) flow_assets_rows"
    note_scan("JDBCRelation", table)
    return spark.read.format("jdbc").options(**given, **(options or {}), dbtable=table)


def _load(
    database: Database,
    query: str,
    types: Mapping[str, FieldType],
    spark: sql.SparkSession,
    options: Mapping[str, str] | None,
) -> sql.DataFrame:
    split_by = (options or {}).get("partitioncolumn", "").lower()
    as_text = set() if database.vendor.utc_suffix is None else {n for n, t in types.items() if t.name in _TIMES}
    # Spark splits only by a number or a time.
    as_text -= {name for name in types if name.lower() == split_by}
    schema = ", ".join(f"{quote(name)} {'string' if name in as_text else t.ddl()}" for name, t in types.items())
    frame = _reader(database, query, spark, options).option("customSchema", schema).load()
    return frame.select(*(_time(n, t).alias(n) if n in as_text else column(n) for n, t in types.items()))


def _time(name: str, wanted: FieldType) -> sql.Column:
    text = column(name)
    for word, moment in _ENDS_OF_TIME.items():
        text = F.when(text == word, moment).otherwise(text)
    if wanted.name != "date":
        text = F.when(text.rlike(r":\d\d(\.\d+)?( ?[+-]\d\d.*|Z)$"), text).otherwise(F.concat(text, F.lit("Z")))
    # Spark would read a year before Christ as one after.
    time = F.when(~text.contains("BC"), text.try_cast("date" if wanted.name == "date" else "timestamp"))
    is_absent = text.isNull() | text.startswith("0000-00-00")
    unreadable = F.raise_error(F.concat(F.lit(f"a column holds a {wanted.name} that Spark lacks: "), column(name)))
    return F.when(time.isNotNull() | is_absent, time).otherwise(unreadable)


def write_rows(database: Database, columns: Sequence[sql.Column], frame: sql.DataFrame, table: db.Table) -> None:
    """Appends to a staging table, whose columns are in the same order. Each of Spark's tasks writes batches."""
    chosen = frame.select(*(c.alias(str(name)) for c, name in zip(columns, table.columns.keys(), strict=True)))
    if (suffix := database.vendor.utc_suffix) is not None:
        chosen = chosen.select(
            *(_text(column(c.name), c.type, suffix).alias(c.name) for c in columns_of(chosen.schema))
        )
    given = database.spark_options(frame.sparkSession)
    options = {key: value for key, value in given.items() if key.lower() not in _SPLITTING[:3]}
    name = quoted(table, database.engine.dialect)
    chosen.write.format("jdbc").options(**options, dbtable=name).mode("append").save()


def _text(value: sql.Column, found: FieldType, suffix: str) -> sql.Column:
    if found.name == "timestamp":
        # The one function that formats in a zone other than the session's, which has some hours twice.
        in_utc = F.to_json(F.array(value), {"timeZone": "UTC", "timestampFormat": "yyyy-MM-dd HH:mm:ss.SSSSSS"})
        return F.when(value.isNotNull(), F.concat(F.btrim(in_utc, F.lit('["]')), F.lit(suffix)))
    if found.name == "array" and ((item := found.members[0].type).is_text or item.name in _TIMES):
        # PostgreSQL's literal, which also fits arrays of UUIDs and enums. The driver's own array would not.
        def in_quotes(each: sql.Column) -> sql.Column:
            escaped = F.regexp_replace(_text(each, item, suffix), r'(["\\])', r"\\$1")
            return F.concat(F.lit('"'), escaped, F.lit('"'))

        return F.concat(F.lit("{"), F.array_join(F.transform(value, in_quotes), ",", "NULL"), F.lit("}"))
    return value.cast("string") if found.name in _TIMES else value
