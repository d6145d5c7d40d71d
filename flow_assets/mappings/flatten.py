from __future__ import annotations

from typing import Literal

from flow_assets.execution import Execution
from flow_assets.lineage.columns import Columns
from flow_assets.lineage.tracer import Tracer
from flow_assets.mappings.base import FilteredMapping, MappingRef
from flow_assets.mappings.naming import Naming
from flow_assets.mappings.paths import Part, flattened, selected, traced, unlisted
from flow_assets.spark import sql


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
        return selected(frame, flattened(Part.row(frame).members, self.naming))

    def lineage(self, tracer: Tracer) -> Columns:
        columns = tracer.columns(self.input)
        return unlisted(traced(columns, flattened(Part.traced_row(columns).members, self.naming)))
