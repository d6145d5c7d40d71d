from __future__ import annotations

from typing import Annotated, Literal

from flow_assets.core.conversion.column_metadata import declared_frame
from flow_assets.core.conversion.conformer import Conformer, Policies, TextPolicy
from flow_assets.core.conversion.losses import converted
from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FiltersEarly
from flow_assets.core.view_sql import Select, ViewComposer
from flow_assets.engines.spark import sql
from loader.entities import IfMissing, Read, Relation
from loader.field_types import FieldType, typed_columns
from loader.models import Mark
from loader.references import Ref
from loader.scalars import Range


class RelationMapping(FiltersEarly):
    """Reads a relation.

    ```yaml
    kind: relation
    relation: people_file
    columns: {id: long}
    ```
    """

    kind: Literal["relation", "read", "readRelation"]
    relation: Ref[Relation]
    """The relation, by name or written in place."""
    partitions: dict[str, str | list[str] | Range] = {}
    """For each partition column a value, a list, or `start`, `end` (excluded) and `step`. By default, all."""
    columns: dict[str, FieldType] = {}
    """Picks and casts columns, after `filter`. A missing one is NULL, with a warning."""
    if_missing: Annotated[IfMissing | None, Mark.VERIFIES] = None
    """For selected partitions that do not exist. `skip` passes over those of a range or list, `fail` over none, and
    `empty` reads any as no rows, even the only one. By default, only those at either end are passed over."""

    def own_reads(self) -> list[Read]:
        relation = self.relation.get()
        return [Read(relation, relation.select(self.partitions), self.if_missing)]

    def transform(self, execution: Execution) -> sql.DataFrame:
        read, wanted = self.own_reads()[0], typed_columns(self.columns)
        if wanted and read.relation.declared_columns() is None and execution.inputs.is_absent(read):
            return declared_frame(execution.spark, wanted)
        frame = self.filtered(execution.read(read), execution)
        conformer = Conformer(Policies(text=TextPolicy.IGNORE))
        return converted(frame, wanted, self.origin, execution, conformer) if wanted else frame

    def as_sql(self, composer: ViewComposer) -> Select:
        select = composer.where(composer.read(self.own_reads()[0]), self.filter)
        return composer.fitted(select, typed_columns(self.columns)) if self.columns else select

    def lineage(self, tracer: Tracer) -> Columns:
        columns = tracer.read(self.own_reads()[0])
        return columns.picked(self.columns) if self.columns else columns
