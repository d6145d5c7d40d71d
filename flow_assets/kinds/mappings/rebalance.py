from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping, MappingRef
from flow_assets.engines.spark import sql


class RebalanceMapping(FilteredMapping):
    """Shuffles the rows into Spark partitions of even size. The rows stay as they are.

    ```yaml
    kind: rebalance
    input: people
    partitions: 4
    ```
    """

    kind: Literal["rebalance"]
    input: MappingRef
    partitions: Annotated[int, Field(gt=0)]
    """The exact number of Spark partitions in the result."""

    def transform(self, execution: Execution) -> sql.DataFrame:
        return execution.frame(self.input).repartition(self.partitions)

    def lineage(self, tracer: Tracer) -> Columns:
        return tracer.columns(self.input)
