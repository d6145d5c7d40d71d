"""Creates a table, and adds the columns that it lacks. Nothing is ever dropped or retyped."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from google.cloud import bigquery

from flow_assets.common.errors import BuildError
from flow_assets.connectors.bigquery.types import by_name, field_of, widened
from loader.field_types import Column

if TYPE_CHECKING:
    from flow_assets.connectors.bigquery.kinds.bigquery import BigQueryRelation

_ATTEMPTS, _LONGEST_DESCRIPTION = 5, 16_384


def fitting(relation: BigQueryRelation, live: bigquery.Table) -> bigquery.Table:
    """Return the table, or raise if it does not match the relation's declaration."""
    if live.table_type != "TABLE":
        raise BuildError(f"{relation.remote} is of type {live.table_type}", hint="Only a plain table can be used.")
    by = live.time_partitioning
    for key in relation.partitions:
        is_date = (field := by_name(live.schema).get(key.name.lower())) and field.field_type == "DATE"
        if not (is_date and by and by.type_ == "DAY" and (by.field or "").lower() == key.name.lower()):
            raise BuildError(
                f"the table {relation.remote} is not partitioned by day on a DATE column '{key.name}'",
                hint="Leave out 'partitions', or create the table anew.",
            )
    return live


def fields_for(columns: Sequence[Column], live: bigquery.Table | None) -> list[bigquery.SchemaField]:
    """The fields that the table needs to hold rows with these columns."""
    return widened(live.schema if live else [], [field_of(column) for column in columns])


def ensure(relation: BigQueryRelation, columns: Sequence[Column]) -> bigquery.Table:
    table = relation.remote
    for _ in range(_ATTEMPTS):
        live = fitting(relation, table.find() or table.create(_declared(relation, columns), relation.location))
        if (fields := fields_for(columns, live)) == live.schema:
            return live
        table.change_schema(live, fields)
    raise BuildError(f"the table {table} kept changing while columns were added to it", hint="Build again.")


def _declared(relation: BigQueryRelation, columns: Sequence[Column]) -> bigquery.Table:
    wanted = bigquery.Table(relation.remote.reference, fields_for(columns, None))
    if relation.summary:
        wanted.description = relation.summary[:_LONGEST_DESCRIPTION]
    if relation.cluster_by:
        wanted.clustering_fields = relation.cluster_by
    for key in relation.partitions:
        wanted.time_partitioning = bigquery.TimePartitioning(field=key.name)
    return wanted
