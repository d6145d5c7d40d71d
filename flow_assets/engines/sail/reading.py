"""The formats and options with which Sail reads files as Spark does."""

from __future__ import annotations

from pyspark.sql.connect import proto
from pyspark.sql.types import StructField, StructType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail.planning.dataframes import schema_of
from flow_assets.engines.sail.planning.plan import Plan
from flow_assets.engines.sail.server import running_server


def read(source: proto.Read.DataSource) -> Plan:
    if source.format not in ("parquet", "text") or source.options:
        raise NeedsSpark(f"reading {source.format}")
    relation = proto.Relation(read=proto.Read(data_source=source))
    schema = schema_of(source.schema) if source.schema else running_server().schema(relation)
    return Plan.of_source(relation, StructType([StructField(each.name, each.dataType) for each in schema]))
