"""Writes rows into a staging folder in a table's own format, and reads them back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from flow_assets.connectors.files.formats import Format
from flow_assets.connectors.hive.catalog import HiveCatalog
from flow_assets.connectors.hive.ddl import FORMATS, NewTable, Storage
from flow_assets.connectors.hive.tables import HiveTable, HiveTableName, literal
from flow_assets.core.checks.rules import LOSSLESS
from flow_assets.core.digests import digest
from flow_assets.core.execution import Execution
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.session import temporary_settings
from flow_assets.engines.spark.types import column
from flow_assets.storage.build_record import Finding
from loader.field_types import Column
from loader.sql import quote

_EXACT_TIMES = {"timestampFormat": "yyyy-MM-dd HH:mm:ss.SSSSSSXXX", "timestampNTZFormat": "yyyy-MM-dd HH:mm:ss.SSSSSS"}


def spark_format(live: HiveTable) -> Format | None:
    """Return the format of a table that Spark reads without a SerDe, or else None."""
    if live.provider != "hive":
        return Format(live.provider, {key: value for key, value in live.serde_properties.items() if key != "path"})
    name = next((name for name in ("parquet", "orc") if FORMATS[name].serde == live.serde), None)
    given = live.properties | live.serde_properties
    options = {key: value for key, value in given.items() if key.startswith(("parquet.", "orc.", "compression"))}
    return Format(name, options) if name else None


class StagingTables:
    """Temporary external tables over staging folders, since a SerDe only writes and reads tables."""

    def __init__(self, live: HiveTable, catalog: HiveCatalog) -> None:
        self._live, self._catalog = live, catalog
        self._prefix = f"flow_assets_staging_{digest(str(live.name).lower())[:8]}_"
        self._made: dict[str, HiveTableName] = {}

    def write(self, frame: sql.DataFrame, folder: str, slot: str, keys: Sequence[Column], execution: Execution) -> None:
        live = self._live
        self._made[folder] = name = replace(live.name, table=f"{self._prefix}{slot}_{digest(folder)[:8]}")
        storage = Storage(live.serde, live.facts["input_format"], live.facts["output_format"], live.serde_properties)
        properties = {key: value for key, value in live.properties.items() if "purge" not in key}
        table = NewTable(name, live.columns, keys, storage, execution.files.path(folder), properties=properties)
        with (
            self._catalog.session() as spark,
            temporary_settings(spark, {"hive.exec.dynamic.partition.mode": "nonstrict"}),
        ):
            spark.sql(table.sql).collect()
            frame.write.insertInto(name.sql)

    def read(self, folder: str, execution: Execution) -> sql.DataFrame:
        return execution.spark.table(self._made[folder].sql)

    def drop(self) -> None:
        while self._made:
            self._catalog.rows(f"DROP TABLE IF EXISTS {self._made.popitem()[1].sql}")

    def sweep(self, busy_slots: set[str]) -> None:
        """Drop the staging tables that dead writers have left."""
        if spark_format(self._live) is None:
            database = quote(str(self._live.name.database))
            for _, table, *_ in self._catalog.rows(f"SHOW TABLES IN {database} LIKE {literal(self._prefix + '*')}"):
                if table.removeprefix(self._prefix).partition("_")[0] not in busy_slots:
                    self._catalog.rows(f"DROP TABLE IF EXISTS {replace(self._live.name, table=table).sql}")


def checksums(live: HiveTable) -> list[sql.Column]:
    row = F.struct(*(column(c.name).alias(f"c{index}") for index, c in enumerate(live.columns)))
    total = F.sum(F.xxhash64(F.to_json(row, _EXACT_TIMES)).cast("decimal(38,0)"))
    return [F.count(F.lit(1)).alias("count"), total.alias("sum")]


def changed_by_format(written: dict[str, object], stored: sql.DataFrame, live: HiveTable) -> Finding | None:
    """Report rows that read back differently. Text formats silently break a value that holds their separators."""
    if stored.agg(*checksums(live)).collect()[0].asDict() == written:
        return None
    return Finding(
        name=LOSSLESS,
        failing=1,
        message=f"the format of {live.name} does not give the rows back as they were written"
        " (text formats break on line breaks and separators, and 'format: parquet' keeps every value)",
    )
