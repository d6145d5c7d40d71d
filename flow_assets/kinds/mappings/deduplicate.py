from __future__ import annotations

from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping, MappingRef
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.types import named_column


class DeduplicateMapping(FilteredMapping):
    """Keeps one row for each key, whichever Spark meets first. NULL keys count as equal.

    ```yaml
    kind: deduplicate
    input: people
    columns: city
    ```
    """

    kind: Literal["deduplicate"]
    input: MappingRef
    columns: list[str] = []
    """The key. A struct's member is written `struct.member`. By default, all columns."""

    def transform(self, execution: Execution) -> sql.DataFrame:
        frame = execution.frame(self.input)
        if not self.columns:
            return frame.distinct()
        keys = {f"_flow_assets_key{index}": named_column(frame, name) for index, name in enumerate(self.columns)}
        return frame.withColumns(keys).dropDuplicates(list(keys)).drop(*keys)

    def lineage(self, tracer: Tracer) -> Columns:
        return tracer.columns(self.input)
