from __future__ import annotations

from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping, MappingRef
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.types import named_column


class RepartitionMapping(FilteredMapping):
    """Shuffles rows that agree in some columns into the same Spark partition. The rows stay as they are.

    ```yaml
    kind: repartition
    input: people
    columns: city
    partitions: 4
    sort: true
    ```
    """

    kind: Literal["repartition"]
    input: MappingRef
    columns: list[str] = []
    """The columns to partition by. With none, the rows are spread evenly."""
    partitions: int = 0
    """The number of Spark partitions. By default, Spark decides."""
    sort: bool = False
    """Sorts each partition by `columns`."""

    def validate_definition(self) -> None:
        if not self.columns and self.partitions <= 0:
            raise self.error("the mapping needs 'columns', or 'partitions' above 0")

    def transform(self, execution: Execution) -> sql.DataFrame:
        frame = execution.frame(self.input)
        keys = [named_column(frame, name) for name in self.columns]
        frame = frame.repartition(self.partitions, *keys) if self.partitions > 0 else frame.repartition(*keys)
        return frame.sortWithinPartitions(*keys) if self.sort and keys else frame

    def lineage(self, tracer: Tracer) -> Columns:
        return tracer.columns(self.input)
