from __future__ import annotations

from functools import reduce
from typing import Annotated, Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import Mapping, MappingRef
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import column, named_column, path_in
from loader.errors import suggest
from loader.models import Mark, Model
from loader.sql import Expression

_ALL, _GROUP = "cache", "_group"


class Group(Model):
    dimensions: list[str] = []
    """Column names. With none, all rows form one group."""
    aggregations: list[str] = []
    """Names from the mapping's `aggregations`. By default, all."""
    filter: Expression | None = None
    """Picks the input rows."""
    having: Expression | None = None
    """Picks the rows of the result."""


class GroupedAggregateMapping(Mapping):
    """Aggregates one input in several ways. Each group is an output, `mapping:group`: dimensions, then aggregates.

    There is an output `main` only if a group has that name. The output `cache` holds the rows of all groups, with
    the group's name in `_group`; it is what the key `cache` keeps.

    ```yaml
    kind: groupedAggregate
    input: people
    aggregations:
      people: count(*)
      oldest: max(age)
    groups:
      main: {dimensions: city}
      adults: {aggregations: people, filter: age >= 18}
    ```
    """

    kind: Literal["groupedAggregate"]
    input: MappingRef
    aggregations: dict[str, Expression]
    """The aggregate expression of each column, by name."""
    groups: dict[str, Group]
    """The groups by name. Each becomes an output of that name."""
    partitions: Annotated[int, Mark.COSMETIC] = 0
    """How many Spark partitions the groups are spread over."""

    def validate_definition(self) -> None:
        if not (self.aggregations and self.groups):
            raise self.error(f"'{'groups' if self.aggregations else 'aggregations'}' is empty")
        if _ALL in self.groups:
            raise self.groups[_ALL].error(f"'{_ALL}' is the output that holds all groups", "Rename the group.")
        for group in self.groups.values():
            for name in group.aggregations:
                if name not in self.aggregations:
                    raise group.error(f"there is no aggregation '{name}'", suggest(name, self.aggregations))

    def outputs(self) -> list[str]:
        return [*self.groups, _ALL]

    def frames(self, execution: Execution) -> dict[str, sql.DataFrame]:
        rows = execution.frame(self.input)
        each = (self._aggregated(name, group, rows, execution) for name, group in self.groups.items())
        # Unless this is cached, Spark drops the branches of the other groups from each output's plan.
        together = reduce(lambda left, right: left.unionByName(right, allowMissingColumns=True), each)
        frames = {}
        for name, group in self.groups.items():
            frame = execution.where(together.where(F.col(_GROUP) == name), group.having)
            dimensions = [column(d).alias(path_in(rows, d)[-1]) for d in group.dimensions]
            frames[name] = frame.select(*dimensions, *map(column, group.aggregations or self.aggregations))
        return frames | {_ALL: together}

    def _aggregated(self, name: str, group: Group, rows: sql.DataFrame, execution: Execution) -> sql.DataFrame:
        dimensions = {dimension: named_column(rows, dimension) for dimension in group.dimensions}
        rows = execution.where(rows, group.filter)
        if self.partitions > 0 and dimensions:
            rows = rows.repartition(self.partitions, *dimensions.values())
        grouped = rows.groupBy(F.lit(name).alias(_GROUP), *(value.alias(d) for d, value in dimensions.items()))
        return execution.planned(lambda evaluator: grouped.agg(*evaluator.named(self.aggregations, rows)))

    def lineages(self, tracer: Tracer) -> dict[str, Columns]:
        columns = tracer.columns(self.input)
        aggregates = tracer.expressions(self.aggregations, columns)
        return {
            name: columns.picked(group.dimensions) + aggregates.picked(group.aggregations or self.aggregations)
            for name, group in self.groups.items()
        }
