"""The formats and options with which Sail writes files as Spark does."""

from __future__ import annotations

from contextlib import ExitStack

from pyspark.sql.connect import proto

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail.planning.plan import Plan
from flow_assets.engines.sail.server import require_types, running_server


def write(plan: Plan, operation: proto.WriteOperation) -> int | None:
    """Returns the number of rows."""
    if operation.source != "parquet" or operation.options or operation.partitioning_columns:
        raise NeedsSpark(f"writing {operation.source}")
    server, rows = running_server(), plan.output()
    require_types(server.schema(rows), plan.schema())
    rewritten = proto.WriteOperation(input=rows, source=operation.source, path=operation.path)
    list(server.execute(proto.Plan(command=proto.Command(write_operation=rewritten))))
    return None


def checkpoint(plan: Plan, cleanup: ExitStack) -> Plan:
    raise NeedsSpark("a checkpoint")
