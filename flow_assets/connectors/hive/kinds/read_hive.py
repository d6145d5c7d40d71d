from __future__ import annotations

from functools import cached_property
from typing import ClassVar, Literal

from flow_assets.connectors.hive.relation import NamedTable
from flow_assets.core.conversion.column_metadata import declared_frame
from flow_assets.core.conversion.conformer import Conformer, Policies, TextPolicy
from flow_assets.core.conversion.losses import converted
from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import UNKNOWN, Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping
from flow_assets.core.relations.implied import implied_by
from flow_assets.core.view_sql import Select, ViewComposer
from flow_assets.engines.spark import sql
from loader.entities import Read
from loader.field_types import FieldType, typed_columns


class ReadHiveMapping(FilteredMapping):
    """Reads a table or a view of Spark's catalog, with no relation for it.

    It is read after the targets that write that table. A target that reads a temporary view always builds.

    ```yaml
    kind: readHive
    table: visits
    columns: {id: long}
    ```
    """

    needs_hive: ClassVar[bool] = True

    kind: Literal["readHive"]
    table: str
    database: str | None = None
    """The table's database. By default, it is the session's current one."""
    columns: dict[str, FieldType] = {}
    """Picks and casts columns, before `filter`. A missing one is NULL."""

    @cached_property
    def _relation(self) -> NamedTable:
        return implied_by(self, NamedTable(kind="hiveTable", table=self.table, database=self.database))

    def own_reads(self) -> list[Read]:
        return [Read(self._relation, {})]

    def transform(self, execution: Execution) -> sql.DataFrame:
        wanted = typed_columns(self.columns)
        if wanted and execution.only_describes:
            return declared_frame(execution.spark, wanted)
        frame = execution.read(self.own_reads()[0])
        conformer = Conformer(Policies(text=TextPolicy.IGNORE))
        return converted(frame, wanted, self.origin, execution, conformer) if wanted else frame

    def unfiltered_sql(self, composer: ViewComposer) -> Select:
        select = composer.read(self.own_reads()[0])
        return composer.fitted(select, typed_columns(self.columns)) if self.columns else select

    def lineage(self, tracer: Tracer) -> Columns:
        return UNKNOWN.picked(self.columns) if self.columns else UNKNOWN

    def why_spark(self) -> str | None:
        return "Hive"
