"""Starts a Spark Connect server below this process, and has it load the classes that builds need."""

from __future__ import annotations

import tempfile
import uuid

from flow_assets.common.ports import HOST
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.launching import launch
from flow_assets.engines.spark.start_settings import with_event_log
from flow_assets.engines.spark.warm.client import open_session
from flow_assets.engines.spark.warm.folder import EngineRecord

_COLUMNS = "id int, key string, amount double, day date"
_MADE = ("int(id) AS id", "string(id % 7) AS key", "id / 3 AS amount", "date_add(DATE '2020-01-01', int(id)) AS day")
_PARSED = ("substr(value, 1, 3) AS code", "to_date(substr(value, -10), 'yyyy-MM-dd') AS day")
_CHECKED = "SELECT count_if(key RLIKE '^[0-5]$'), count_if(amount BETWEEN 0 AND 9 OR key IN ('1', '2')) FROM typed"
_JOINED = """
    SELECT key, min(amount), max(amount), avg(amount), count(*), max(rank)
    FROM (SELECT *, row_number() OVER (PARTITION BY key ORDER BY id) AS rank FROM typed)
    LEFT JOIN parsed USING (day)
    GROUP BY key ORDER BY key
"""


def start_warm(record: EngineRecord, settings: dict[str, str]) -> sql.SparkSession:
    server = launch(_server_settings(record, settings))
    with open_session(record, str(uuid.uuid4())) as spark:
        _warm_up(spark)
    return server


def _server_settings(record: EngineRecord, settings: dict[str, str]) -> dict[str, str]:
    plugins = [settings.get("spark.plugins"), "org.apache.spark.sql.connect.SparkConnectPlugin"]
    defaults = {"spark.app.name": "flow-assets: engine", "spark.log.level": "OFF"}
    return with_event_log(defaults | settings) | {
        "spark.plugins": ",".join(filter(None, plugins)),
        "spark.connect.grpc.binding.address": HOST,
        "spark.connect.grpc.binding.port": str(record.port),
        "spark.connect.authenticate.token": record.token,
        # A session ends with its user.
        "spark.connect.session.manager.defaultSessionTimeout": "-1",
    }


def _warm_up(spark: sql.SparkSession) -> None:
    """The steps of a usual build. In SQL, since PySpark's functions here are bound to the JVM, not to Connect."""
    with tempfile.TemporaryDirectory() as folder:
        text, rows, lines = (f"file://{folder}/{name}" for name in ("text", "rows", "lines"))
        spark.range(1000).selectExpr(*_MADE).write.csv(text, compression="gzip")
        spark.read.csv(text, _COLUMNS).coalesce(1).write.parquet(rows)
        spark.read.text(text).selectExpr(*_PARSED).write.parquet(lines)
        spark.read.parquet(rows).createTempView("typed")
        spark.read.parquet(lines).createTempView("parsed")
        for query in (_CHECKED, _JOINED):
            spark.sql(query).collect()
