from __future__ import annotations

from functools import reduce
from typing import Literal

from flow_assets.core.conversion.common_types import common_type
from flow_assets.core.conversion.conformer import Conformer, Policies, TextPolicy
from flow_assets.core.conversion.losses import converting
from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import UNKNOWN, Columns, Traced
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping, MappingRef
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import column
from flow_assets.kinds.mappings.paths import ColumnPart, selected, traced
from loader.field_types import Column, FieldType

_PAIR = "__flow_assets_pair"


class StackMapping(FilteredMapping):
    """Turns columns into rows: one for each stacked column, with the other columns, its label and its value.

    The values get a type that holds them all. `filter` runs before `keepColumns` and `dropColumns`.

    ```yaml
    kind: stack
    input: people
    stackColumns: {city: home, age: years}
    nameColumn: property
    dropNulls: true
    ```
    """

    kind: Literal["stack"]
    input: MappingRef
    stack_columns: dict[str, str]
    """For each column to stack, its label."""
    name_column: str = "name"
    """The new column for the labels."""
    value_column: str = "value"
    """The new column for the values."""
    drop_nulls: bool = False
    """Gives no row for a NULL value."""
    keep_columns: list[str] = []
    """The other columns to keep. By default, all."""
    drop_columns: list[str] = []
    """Paths to leave out of the result."""

    def validate_definition(self) -> None:
        if not self.stack_columns:
            raise self.error("'stackColumns' names no column")

    def _pruned(self, row: ColumnPart) -> tuple[ColumnPart, ...]:
        keep = [*self.keep_columns, self.name_column, self.value_column] if self.keep_columns else []
        return row.keep(keep).drop(self.drop_columns).members

    def transform(self, execution: Execution) -> sql.DataFrame:
        frame = execution.frame(self.input)
        row = ColumnPart.row(frame)
        stacked = [row.get(path) for path in self.stack_columns]
        common = reduce(lambda a, b: common_type(a, b, self.value_column), (part.field.type for part in stacked))
        conformer = Conformer(Policies(text=TextPolicy.IGNORE), enters_arrays=True)
        with converting(frame, self.origin, execution, conformer) as fitting:
            values = [fitting.fitted(column(*part.source), part.field.type, common, part.name) for part in stacked]
        labelled = zip(self.stack_columns.values(), values, strict=True)
        pairs = F.array(*(F.struct(F.lit(label).alias("label"), each.alias("value")) for label, each in labelled))
        pairs = F.filter(pairs, lambda pair: pair["value"].isNotNull()) if self.drop_nulls else pairs
        frame = frame.withColumn(_PAIR, F.explode(pairs))
        label = ColumnPart(Column(self.name_column, FieldType("string")), (_PAIR, "label"))
        value = ColumnPart(Column(self.value_column, common), (_PAIR, "value"))
        return selected(frame, [*row.drop(list(self.stack_columns)).members, label, value])

    def frames(self, execution: Execution) -> dict[str, sql.DataFrame]:
        frame = self.filtered(self.transform(execution), execution)
        prunes = self.keep_columns or self.drop_columns
        return {"main": selected(frame, self._pruned(ColumnPart.row(frame))) if prunes else frame}

    def lineage(self, tracer: Tracer) -> Columns:
        columns = tracer.columns(self.input)
        if columns.rest:
            return UNKNOWN
        row = ColumnPart.traced_row(columns)
        values = traced(columns, map(row.get, self.stack_columns))
        new = [Traced(self.name_column), Traced(self.value_column, values.sources)]
        result = traced(columns, row.drop(list(self.stack_columns)).members) + Columns.of(new)
        return traced(result, self._pruned(ColumnPart.traced_row(result)))
