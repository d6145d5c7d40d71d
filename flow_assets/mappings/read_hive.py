from __future__ import annotations

from typing import ClassVar, Literal

from flow_assets.execution import Execution
from flow_assets.lineage.columns import UNKNOWN, Columns
from flow_assets.lineage.tracer import Tracer
from flow_assets.mappings.base import FilteredMapping
from flow_assets.spark import sql
from flow_assets.spark.conform import Conformer, Policies, TextPolicy
from flow_assets.spark.declarations import declared_frame, enforce
from loader.field_types import Column, FieldType
from loader.sql import quote


class ReadHiveMapping(FilteredMapping):
    """Reads a table or a view of Spark's catalog, with no relation for it.

    Its changes cannot be seen, so a target that uses it always builds.

    ```yaml
    kind: readHive
    table: visits
    columns: {id: long}
    ```
    """

    reads_catalog: ClassVar[bool] = True

    kind: Literal["readHive"]
    table: str
    database: str | None = None
    """By default, the session's current one."""
    columns: dict[str, FieldType] = {}
    """Picks and casts columns, before `filter`. A missing one is NULL."""

    def transform(self, execution: Execution) -> sql.DataFrame:
        wanted = [Column(name, field_type) for name, field_type in self.columns.items()]
        if wanted and execution.only_describes:
            return declared_frame(execution.spark, wanted)
        frame = execution.spark.table(f"{self.database}.{quote(self.table)}" if self.database else self.table)
        return enforce(frame, wanted, Conformer(Policies(text=TextPolicy.IGNORE))) if wanted else frame

    def lineage(self, tracer: Tracer) -> Columns:
        return UNKNOWN.picked(self.columns) if self.columns else UNKNOWN
