from __future__ import annotations

from typing import Literal

from flow_assets.core.conversion.literals import literal_frame
from flow_assets.core.execution import Execution
from flow_assets.core.relations.base import PartitionedRelation, Snapshot
from flow_assets.core.relations.unstored import DiscardingRelation
from flow_assets.engines.spark import sql


class EmptyRelation(DiscardingRelation, PartitionedRelation):
    """Has no rows. What is written to it is computed and verified, and then dropped.

    ```yaml
    kind: empty
    schema:
      fields:
        - {name: id, type: int}
    partitions:
      - {name: year, type: int}
    ```
    """

    kind: Literal["empty", "null"]

    def read(self, snapshot: Snapshot, execution: Execution) -> sql.DataFrame:
        return literal_frame(execution.spark, self.with_partitions(self.data_columns(execution) or []), [])
