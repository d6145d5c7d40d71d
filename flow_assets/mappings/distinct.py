from __future__ import annotations

from typing import Literal

from flow_assets.execution import Execution
from flow_assets.hive.composing import Composer, Select
from flow_assets.lineage.columns import Columns
from flow_assets.lineage.tracer import Tracer
from flow_assets.mappings.base import FilteredMapping, MappingRef
from flow_assets.spark import sql


class DistinctMapping(FilteredMapping):
    """Keeps one of each set of equal rows. NULLs count as equal.

    ```yaml
    kind: distinct
    input: people
    ```
    """

    kind: Literal["distinct"]
    input: MappingRef

    def transform(self, execution: Execution) -> sql.DataFrame:
        return execution.frame(self.input).distinct()

    def unfiltered_sql(self, composer: Composer) -> Select:
        return composer.rows(self.input).giving(["DISTINCT *"])

    def lineage(self, tracer: Tracer) -> Columns:
        return tracer.columns(self.input)
