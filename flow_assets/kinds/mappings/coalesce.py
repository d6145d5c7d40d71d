from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping, MappingRef
from flow_assets.engines.spark import sql


class CoalesceMapping(FilteredMapping):
    """Merges Spark's partitions without a shuffle. The rows stay as they are.

    ```yaml
    kind: coalesce
    input: people
    partitions: 1
    ```
    """

    kind: Literal["coalesce"]
    input: MappingRef
    partitions: Annotated[int, Field(gt=0)]
    """The largest number of Spark partitions in the result."""

    def transform(self, execution: Execution) -> sql.DataFrame:
        return execution.frame(self.input).coalesce(self.partitions)

    def lineage(self, tracer: Tracer) -> Columns:
        return tracer.columns(self.input)
