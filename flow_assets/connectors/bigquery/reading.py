"""Pages a table's rows into a Parquet file, which Spark reads."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from typing import TYPE_CHECKING

from flow_assets.connectors.bigquery import parquet
from flow_assets.connectors.bigquery.structure import fitting
from flow_assets.connectors.bigquery.table import BigQueryTable
from flow_assets.connectors.bigquery.types import by_name, column_of
from flow_assets.core.conversion.losses import converting
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.sources import note_scan, note_source
from flow_assets.core.relations.declared_schema import exact_conformer
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import column, empty_frame
from flow_assets.storage.local import LocalStore, explained
from flow_assets.storage.store import join
from loader.field_types import Column
from loader.resources import escape_glob

if TYPE_CHECKING:
    from google.cloud import bigquery

    from flow_assets.connectors.bigquery.kinds.bigquery import BigQueryRelation


def read_rows(relation: BigQueryRelation, parts: Sequence[BigQueryTable], execution: Execution) -> sql.DataFrame:
    live, declared = fitting(relation, relation.remote.require()), by_name(relation.data_columns(execution) or ())
    columns = [column_of(field, declared.get(field.name.lower())) for field in live.schema]
    if execution.only_describes:
        frame = empty_frame(execution.spark, columns)
    else:
        frame = _downloaded(relation, parts, live, columns, execution)
    place = F.lit(f"the table {relation.remote}")
    with converting(frame, relation.origin, execution, exact_conformer(), place) as conformer:
        values = {
            name: conformer.fitted(column(real.name), real.type, declared.get(name, real).type, real.name)
            for name, real in by_name(columns).items()
        }
    return frame.select(*(values[c.name.lower()].alias(c.name) for c in relation.with_partitions(columns)))


def _downloaded(
    relation: BigQueryRelation,
    parts: Sequence[BigQueryTable],
    live: bigquery.Table,
    columns: list[Column],
    execution: Execution,
) -> sql.DataFrame:
    parts = [part.with_streamed_rows(live) for part in parts]
    path = execution.cleanup.enter_context(execution.stores.cache.workspace()) / "rows.parquet"
    with explained("write to", str(path)):
        note_source(rows=parquet.download(parts, live.schema, columns, path))
    readable = execution.files.path(str(path))
    if relation.staging:
        folder = join(relation.staging_folder(execution.stores), "_reading", uuid.uuid4().hex)
        store, uri = execution.stores.of(folder), join(folder, path.name)
        execution.at_end(store.delete_tree, folder)
        store.move_in([(file, uri) for file in LocalStore().walk(str(path.parent))])
        readable = execution.files.readable(list(store.walk(folder)))(uri)
    frame = execution.spark.read.parquet(escape_glob(readable))
    note_scan("Scan parquet", readable.removeprefix("file://"))
    return frame
