"""A running Spark session, and the settings that hold in it while a target builds."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress

from flow_assets.engines.spark import sql
from flow_assets.engines.spark.errors import is_spark_error

_RESULTS = {"spark.sql.ansi.enabled": "false", "spark.sql.session.timeZone": "UTC"}
_READING = {
    # A cluster or a shared session may have these on, and would drop whole files in silence.
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    # Spark is handed files that are already listed, so a job to list them again only costs time.
    "spark.sql.sources.parallelPartitionDiscovery.threshold": "2147483647",
    # Spark counts a small file as 4 MB, and so makes a task and an output file of every 32.
    "spark.sql.files.openCostInBytes": "512k",
    # With pruning, whether a row with too many values is noticed depends on the columns in use.
    "spark.sql.csv.parser.columnPruning.enabled": "false",
    # Likewise; and the rows that a parser drops for a filter would be missing from the source's count.
    "spark.sql.csv.filterPushdown.enabled": "false",
    "spark.sql.json.filterPushdown.enabled": "false",
    # Spark 4 refuses all but seven encodings, such as windows-1252, which Flowman's Spark takes.
    "spark.sql.legacy.javaCharsets": "true",
    # Some metastores can filter partitions only by text.
    "spark.sql.hive.metastorePartitionPruningFallbackOnException": "true",
}
# Spark's default, INT96, is deprecated, and pandas misreads it outside the years 1677 to 2262.
_WRITING = {"spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS"}
_EXCLUDED_RULES = "spark.sql.optimizer.excludedRules"
# Below a scalar subquery, this rule drops the ORDER BY of a LIMIT, and other rows come out.
_FAULTY_RULE = "org.apache.spark.sql.catalyst.optimizer.PushProjectionThroughLimitAndOffset"
_SPEED_ONLY = re.compile(
    r"spark\.sql\.(shuffle|adaptive|autoBroadcast|broadcast|files\.(max|min|open)|warehouse|ui|execution|codegen"
    r"|cbo|join|inMemory|debug|statistics|sources\.parallel|optimizer|.*[vV]ectorized)"
)


def build_settings(config: Mapping[str, str]) -> dict[str, str]:
    given = {key: value for key, value in config.items() if not key.startswith("flowman.")}
    excluded = ",".join(filter(None, [_FAULTY_RULE, given.get(_EXCLUDED_RULES)]))
    return _RESULTS | _READING | _WRITING | given | {_EXCLUDED_RULES: excluded}


def result_settings(config: Mapping[str, str]) -> dict[str, str]:
    """The settings that can change rows."""
    relevant = ("spark.sql.", "flowman.default.relation.input.", "flowman.default.relation.output.")
    return _RESULTS | {k: v for k, v in config.items() if k.startswith(relevant) and not _SPEED_ONLY.match(k)}


def unproved_settings(settings: Mapping[str, str]) -> list[str]:
    """The keys of the settings that may change rows, and that Sail has not been compared with Spark under."""
    usual = _RESULTS | _READING | _WRITING
    relevant = {key: value for key, value in settings.items() if key.startswith("spark.sql.")}
    return [key for key, value in relevant.items() if usual.get(key) != value and not _SPEED_ONLY.match(key)]


def configured(spark: sql.SparkSession, settings: Mapping[str, str]) -> AbstractContextManager[None]:
    """Apply the settings that a running Spark can take."""
    usable = {k: v for k, v in settings.items() if k.startswith("spark.sql.") and spark.conf.isModifiable(k)}
    return temporary_settings(spark, usable)


@contextmanager
def temporary_settings(spark: sql.SparkSession, settings: Mapping[str, str]) -> Iterator[None]:
    """Applies settings for the block, then restores the old values. Hadoop's file systems see them too."""
    before: dict[str, str | None] = {}
    try:
        for key, value in settings.items():
            if (old := spark.conf.get(key, None)) != value:
                before[key] = old
                spark.conf.set(key, value)
        yield
    finally:
        # The JVM may be what has just died.
        with suppress(Exception):
            for key, old in before.items():
                spark.conf.unset(key) if old is None else spark.conf.set(key, old)


def has_expired(spark: sql.SparkSession) -> bool:
    """Sends a request to find out whether a Connect server has stopped or closed the session."""
    try:
        spark.conf.get("spark.sql.session.timeZone")
    except Exception as error:
        return is_spark_error(error)
    return False


def running_session() -> sql.SparkSession | None:
    """Returns this process's session. `getActiveSession` knows only a thread's, and forgets it at Ctrl-C."""
    with suppress(Exception):
        return sql.SparkSession.active() if "pyspark" in sys.modules else None
    return None


def is_connect(spark: sql.SparkSession) -> bool:
    return ".connect." in type(spark).__module__
