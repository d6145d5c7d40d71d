from __future__ import annotations

from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping, MappingRef
from flow_assets.engines.spark import sql
from flow_assets.kinds.mappings.naming import Naming
from flow_assets.kinds.mappings.paths import ColumnPart, flattened, selected, traced, unlisted


class FlattenMapping(FilteredMapping):
    """Replaces each struct, at any depth, by its members. Arrays and maps stay whole.

    ```yaml
    kind: flatten
    input: people
    naming: snakeCase
    ```
    """

    kind: Literal["flatten"]
    input: MappingRef
    naming: Naming = Naming.SNAKE
    """Joins the path `myA.b` as `myA_b` (`snakeCase`), `MYA_B`, `myAB` (`camelCase`) or `MyAB`."""

    def transform(self, execution: Execution) -> sql.DataFrame:
        frame = execution.frame(self.input)
        return selected(frame, flattened(ColumnPart.row(frame).members, self.naming))

    def lineage(self, tracer: Tracer) -> Columns:
        columns = tracer.columns(self.input)
        return unlisted(traced(columns, flattened(ColumnPart.traced_row(columns).members, self.naming)))
