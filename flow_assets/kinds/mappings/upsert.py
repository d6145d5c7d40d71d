from __future__ import annotations

from typing import Annotated, Literal

from flow_assets.core.conversion.losses import converted
from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FiltersEarly, MappingRef
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.conditions import all_of
from flow_assets.engines.spark.types import columns_of, named_column
from loader.models import AlsoSpelled


class UpsertMapping(FiltersEarly):
    """Replaces the rows whose key occurs in `updates`, and adds those with a new key.

    The updates are fitted to the input's columns, and are not deduplicated. `filter` applies to the updates only,
    and an update that it removes deletes its key.

    ```yaml
    kind: upsert
    input: people
    updates: changes
    keyColumns: id
    filter: operation != 'DELETE'
    ```

    ```yaml
    mappings:
      changes:
        kind: values
        columns: {id: int, city: string, operation: string}
        records: [[1, Lima, UPDATE], [2, null, DELETE]]
    ```
    """

    kind: Literal["upsert", "update"]
    input: MappingRef
    updates: MappingRef
    """The rows that replace or join those of `input`."""
    key_columns: Annotated[list[str], AlsoSpelled("keyColumn")]
    """The columns by which rows are matched. NULL matches NULL."""

    def validate_definition(self) -> None:
        if not self.key_columns:
            raise self.error("'keyColumns' is empty", "Name the columns that match an update to its row.")

    def transform(self, execution: Execution) -> sql.DataFrame:
        rows, updates = execution.frame(self.input), execution.frame(self.updates)
        keys = {f"_flow_assets_key{index}": name for index, name in enumerate(self.key_columns)}
        touched = updates.select(*(named_column(updates, name).alias(key) for key, name in keys.items()))
        matches = all_of((named_column(rows, name).eqNullSafe(F.col(key)) for key, name in keys.items()))
        added = converted(self.filtered(updates, execution), columns_of(rows.schema), self.origin, execution)
        return rows.join(touched, matches, "anti").union(added)

    def lineage(self, tracer: Tracer) -> Columns:
        rows, updates = tracer.columns(self.input), tracer.columns(self.updates)
        return Columns(tuple(column.merged(updates.get(column.name)) for column in rows.visible), rows.rest)
