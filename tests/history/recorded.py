"""Looks at what runs have left in the history and in Dagster."""

from types import SimpleNamespace

import dagster as dg
from pyarrow import parquet

from flow_assets import load_definitions
from flow_assets.history.store import HistoryStore
from flow_assets.orchestration.cli_instance import open_instance

COPYING = """
    relations:
      raw: {kind: file, location: $data/raw, pattern: $year, partitions: {name: year, type: int},
            schema: {fields: {name: city}}}
      out: {kind: file, location: $data/out, partitions: {name: year, type: int}}
    mappings:
      raw: {kind: relation, relation: raw, partitions: {year: $year}}
    targets:
      out: {kind: relation, mapping: raw, relation: out, partition: {year: $year}}
    jobs:
      main: {targets: out, parameters: [{name: year, type: int}, {name: token, default: none-given}]}
    profiles:
      night: {}
"""


def rows_in(store, table="runs"):
    with store.reading() as files:
        rows = [row for file in files[table] for row in parquet.ParquetFile(file).read().to_pylist()]
    return sorted(rows, key=lambda row: row["started_at"])


def stored(shop, table="runs"):
    """Oldest first."""
    return rows_in(HistoryStore.of(shop.load()), table)


def conclusions(shop):
    """The run of each observation of a whole run, oldest first."""
    with open_instance(shop.load()) as instance:
        found = instance.fetch_observations(dg.AssetKey(["shop", "_runs"]), 100, ascending=True)
        return [record.partition_key for record in found.records]


def definitions_of(shop):
    spark = dg.ResourceDefinition(lambda _: SimpleNamespace(spark_session=shop.start_spark()))
    return load_definitions(shop.folder, environment=shop.environment, spark=spark)


def materialize(definitions, instance, year, **options):
    job = definitions.resolve_job_def("shop_main")
    return job.execute_in_process(instance=instance, partition_key=str(year), raise_on_error=False, **options).run_id
