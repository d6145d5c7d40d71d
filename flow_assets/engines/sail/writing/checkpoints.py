"""Computes a plan once, into a temporary file that later plans read."""

from __future__ import annotations

import uuid
from contextlib import ExitStack, closing
from dataclasses import replace

import pyarrow as pa
from pyspark.sql.connect import proto

from flow_assets.engines.sail.planning.plan import Plan
from flow_assets.engines.sail.server import running_server, temporary_folder
from flow_assets.engines.sail.writing.failures import handing_over


def checkpoint(plan: Plan, cleanup: ExitStack) -> Plan:
    """The file is in Arrow's own format, which keeps every type and has no statistics to skip rows by."""
    # This also keeps the keys of the order, and adds a column where there is none.
    server, rows = running_server(), plan.projected(plan.columns, {}).relation
    path = temporary_folder() / f"{uuid.uuid4().hex}.arrow"
    cleanup.callback(path.unlink, missing_ok=True)
    with handing_over(), closing(server.tables(rows)) as tables:
        first = next(tables)
        with pa.ipc.new_file(str(path), first.schema) as file:
            file.write_table(first)
            for table in tables:
                file.write_table(table)
    stored = proto.Relation(read=proto.Read(data_source=proto.Read.DataSource(format="arrow", paths=[str(path)])))
    return replace(plan, relation=stored, depth=0, steps=0, inlined={})
