"""Sends rows from Spark to a database.

Dates and timestamps travel as text, timestamps in UTC. As Java objects they would pass through the JVM's time zone,
which differs between machines and has gaps.
"""

from __future__ import annotations

from collections.abc import Sequence

import sqlalchemy as db

from flow_assets.connectors.jdbc.column_readers import TIMES
from flow_assets.connectors.jdbc.database import Database
from flow_assets.connectors.jdbc.properties import SPLITTING
from flow_assets.connectors.jdbc.table import quoted
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import column, columns_of
from loader.field_types import FieldType


def write_rows(database: Database, columns: Sequence[sql.Column], frame: sql.DataFrame, table: db.Table) -> None:
    """Appends to a staging table, whose columns are in the same order. Each of Spark's tasks writes batches."""
    chosen = frame.select(*(c.alias(str(name)) for c, name in zip(columns, table.columns.keys(), strict=True)))
    if (suffix := database.vendor.utc_suffix) is not None:
        chosen = chosen.select(
            *(_text(column(c.name), c.type, suffix).alias(c.name) for c in columns_of(chosen.schema))
        )
    given = database.spark_options(frame.sparkSession)
    options = {key: value for key, value in given.items() if key.lower() not in SPLITTING[:3]}
    name = quoted(table, database.engine.dialect)
    chosen.write.format("jdbc").options(**options, dbtable=name).mode("append").save()


def _text(value: sql.Column, found: FieldType, suffix: str) -> sql.Column:
    if found.name == "timestamp":
        # The one function that formats in a zone other than the session's, which has some hours twice.
        in_utc = F.to_json(F.array(value), {"timeZone": "UTC", "timestampFormat": "yyyy-MM-dd HH:mm:ss.SSSSSS"})
        return F.when(value.isNotNull(), F.concat(F.btrim(in_utc, F.lit('["]')), F.lit(suffix)))
    if found.name == "array" and ((item := found.members[0].type).is_text or item.name in TIMES):
        # PostgreSQL's literal, which also fits arrays of UUIDs and enums. The driver's own array would not.
        def in_quotes(each: sql.Column) -> sql.Column:
            escaped = F.regexp_replace(_text(each, item, suffix), r'(["\\])', r"\\$1")
            return F.concat(F.lit('"'), escaped, F.lit('"'))

        return F.concat(F.lit("{"), F.array_join(F.transform(value, in_quotes), ",", "NULL"), F.lit("}"))
    return value.cast("string") if found.name in TIMES else value
