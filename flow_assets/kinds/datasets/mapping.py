from __future__ import annotations

from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.engines.spark import sql
from flow_assets.kinds.datasets.base import Dataset
from loader.entities import Mapping
from loader.field_types import Column
from loader.references import Ref


class MappingDataset(Dataset):
    """The rows of a mapping. It cannot be written.

    ```yaml
    kind: mapping
    mapping: people
    ```
    """

    kind: Literal["mapping"]
    mapping: Ref[Mapping]

    def frame(self, execution: Execution) -> sql.DataFrame:
        return execution.frame(self.mapping)

    def describe(self, execution: Execution) -> list[Column]:
        return execution.describe(self.mapping)

    def lineage(self, tracer: Tracer) -> Columns:
        return tracer.columns(self.mapping)
