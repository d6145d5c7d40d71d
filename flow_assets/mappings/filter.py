from __future__ import annotations

from typing import Literal

from flow_assets.execution import Execution
from flow_assets.hive.composing import Composer, Select
from flow_assets.lineage.columns import Columns
from flow_assets.lineage.tracer import Tracer
from flow_assets.mappings.base import Mapping, MappingRef
from flow_assets.spark import sql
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
    """Its subqueries may name mappings."""

    def transform(self, execution: Execution) -> sql.DataFrame:
        return execution.where(execution.frame(self.input), self.condition)

    def as_sql(self, composer: Composer) -> Select:
        return composer.where(composer.rows(self.input), self.condition)

    def lineage(self, tracer: Tracer) -> Columns:
        return tracer.columns(self.input)
