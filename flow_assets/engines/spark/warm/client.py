"""A Spark Connect session on the engine."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from flow_assets.engines.spark import sql
from flow_assets.engines.spark.warm.folder import EngineRecord

_RETRIES = 2
"""PySpark would go on for ten minutes, and on loopback there is no network to wait for."""


@contextmanager
def open_session(record: EngineRecord, session: str) -> Iterator[sql.SparkSession]:
    from pyspark.sql.connect.client import DefaultChannelBuilder
    from pyspark.sql.connect.client.retries import DefaultPolicy
    from pyspark.sql.connect.session import SparkSession

    # PySpark sends a token without TLS only to this name.
    url = f"sc://localhost:{record.port}/;token={record.token};user_id=flow-assets;session_id={session}"
    spark = SparkSession.builder.channelBuilder(DefaultChannelBuilder(url, [("grpc.enable_http_proxy", 0)])).create()
    spark.client.set_retry_policies([DefaultPolicy(max_retries=_RETRIES)])
    try:
        yield cast("sql.SparkSession", spark)
    finally:
        spark.stop()
