from __future__ import annotations

from typing import ClassVar, Literal

from flow_assets.core.execution import Execution
from flow_assets.core.mapping import Mapping
from flow_assets.engines.spark import sql


class ProvidedMapping(Mapping):
    """Reads a temporary view or a table that the Spark session already has.

    Its changes cannot be seen, so a target that uses it always builds.

    ```yaml
    kind: provided
    table: visits
    ```
    """

    reads_catalog: ClassVar[bool] = True

    kind: Literal["provided"]
    table: str
    """Its name in Spark's catalog."""

    def transform(self, execution: Execution) -> sql.DataFrame:
        return execution.spark.table(self.table)

    def why_spark(self) -> str | None:
        return "a table of the Spark session"
