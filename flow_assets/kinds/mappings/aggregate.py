from __future__ import annotations

from functools import partial
from typing import Annotated, Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping, MappingRef
from flow_assets.core.sql_guards.planning import Evaluator
from flow_assets.core.view_sql import Select, ViewComposer, bare, named
from flow_assets.engines.spark import sql
from loader.models import Mark
from loader.sql import Expression


class AggregateMapping(FilteredMapping):
    """Groups rows. `filter` acts as HAVING.

    ```yaml
    kind: aggregate
    input: people
    dimensions: city
    aggregations:
      people: count(*)
    ```
    """

    kind: Literal["aggregate"]
    input: MappingRef
    dimensions: list[Expression] = []
    """The columns to group by. With none, all rows form one group."""
    aggregations: dict[str, Expression]
    """The aggregate expression of each column, by name. They follow the dimensions."""
    partitions: Annotated[int, Mark.COSMETIC] = 0
    """How many Spark partitions the groups are spread over."""

    def validate_definition(self) -> None:
        if not self.aggregations:
            raise self.error("'aggregations' is empty")

    def transform(self, execution: Execution) -> sql.DataFrame:
        return execution.planned(partial(self._aggregated, execution.frame(self.input)))

    def _aggregated(self, frame: sql.DataFrame, evaluator: Evaluator) -> sql.DataFrame:
        dimensions = [evaluator.expression(dimension, frame) for dimension in self.dimensions]
        if self.partitions > 0 and dimensions:
            frame = frame.repartition(self.partitions, *dimensions)
        return frame.groupBy(*dimensions).agg(*evaluator.named(self.aggregations, frame))

    def unfiltered_sql(self, composer: ViewComposer) -> Select:
        items = [*(bare(each.text) for each in self.dimensions), *(named(e, n) for n, e in self.aggregations.items())]
        positions = ", ".join(str(index + 1) for index in range(len(self.dimensions)))
        return composer.rows(self.input).giving(items, positions and f"GROUP BY {positions}")

    def lineage(self, tracer: Tracer) -> Columns:
        columns = tracer.columns(self.input)
        return tracer.items(self.dimensions, columns) + tracer.expressions(self.aggregations, columns)
