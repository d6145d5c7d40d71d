from __future__ import annotations

from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import Mapping, MappingRef
from flow_assets.core.view_sql import Select, ViewComposer
from flow_assets.engines.spark import sql
from loader.sql import Sql


class FilterMapping(Mapping):
    """Keeps the rows that a condition is true for.

    ```yaml
    kind: filter
    input: people
    condition: id > 1
    ```
    """

    kind: Literal["filter"]
    input: MappingRef
    condition: Sql
    """An SQL condition. Its subqueries may name mappings."""

    def transform(self, execution: Execution) -> sql.DataFrame:
        return execution.where(execution.frame(self.input), self.condition)

    def as_sql(self, composer: ViewComposer) -> Select:
        return composer.where(composer.rows(self.input), self.condition)

    def lineage(self, tracer: Tracer) -> Columns:
        return tracer.columns(self.input)
