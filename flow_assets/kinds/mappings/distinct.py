from __future__ import annotations

from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping, MappingRef
from flow_assets.core.view_sql import Select, ViewComposer
from flow_assets.engines.spark import sql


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

    def unfiltered_sql(self, composer: ViewComposer) -> Select:
        return composer.rows(self.input).giving(["DISTINCT *"])

    def lineage(self, tracer: Tracer) -> Columns:
        return tracer.columns(self.input)
