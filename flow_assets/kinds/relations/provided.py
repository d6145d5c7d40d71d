from __future__ import annotations

from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.relations.base import SchemaRelation, Snapshot
from flow_assets.engines.spark import sql


class ProvidedRelation(SchemaRelation):
    """A temporary view or a table that the Spark session already has, for reading only.

    Its rows come as they are, whatever `schema` says. Its changes cannot be seen, so a target that reads it always
    builds.

    ```yaml
    kind: provided
    table: visits
    ```
    """

    kind: Literal["provided"]
    table: str
    """Its name in Spark's catalog."""

    def read(self, snapshot: Snapshot, execution: Execution) -> sql.DataFrame:
        return execution.spark.table(self.table)

    def why_spark(self) -> str | None:
        return "a table of the Spark session"
