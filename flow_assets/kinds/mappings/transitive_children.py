from __future__ import annotations

from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping, MappingRef
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.conditions import all_of
from flow_assets.engines.spark.types import named_column


class TransitiveChildrenMapping(FilteredMapping):
    """Pairs each parent with all of its descendants, once. It gives only the parent columns, then the child columns.

    A row with a NULL in any of them links nothing. Cycles are allowed.

    ```yaml
    kind: transitiveChildren
    input: cities
    parentColumns: country
    childColumns: city
    ```
    """

    kind: Literal["transitiveChildren"]
    input: MappingRef
    parent_columns: list[str]
    """The columns that name an edge's parent."""
    child_columns: list[str]
    """One for each parent column, in the same order."""
    include_self: bool = True
    """Also pairs every parent and every child with itself."""

    def validate_definition(self) -> None:
        parents, children = len(self.parent_columns), len(self.child_columns)
        if not parents or parents != children:
            raise self.error(
                f"'parentColumns' names {parents} and 'childColumns' {children}", "Give both as many, and at least one."
            )

    def transform(self, execution: Execution) -> sql.DataFrame:
        frame, names = execution.frame(self.input), [*self.parent_columns, *self.child_columns]
        # A column may be part of both keys, so they go by position until the end.
        parents, children, links = ([f"{role}{i}" for i in range(len(self.parent_columns))] for role in "pcl")
        edges = frame.select(*(named_column(frame, name) for name in names)).toDF(*parents, *children)
        pairs = _without_nulls(edges).distinct()
        known = -1
        while not execution.only_describes and known < (count := (pairs := pairs.localCheckpoint(False)).count()):
            # Joining the pairs with themselves doubles the depth that they cover.
            further = pairs.toDF(*parents, *links).join(pairs.toDF(*links, *children), links)
            known, pairs = count, pairs.union(further.select(*parents, *children)).distinct()
        if self.include_self:
            nodes = _without_nulls(edges.select(*parents).union(edges.select(*children)))
            pairs = pairs.union(nodes.select(*parents, *parents)).distinct()
        return pairs.toDF(*names)

    def lineage(self, tracer: Tracer) -> Columns:
        columns = tracer.columns(self.input)
        own = columns.picked([*self.parent_columns, *self.child_columns])
        return own.union(columns.picked([*self.child_columns, *self.parent_columns])) if self.include_self else own


def _without_nulls(frame: sql.DataFrame) -> sql.DataFrame:
    return frame.where(all_of(F.col(name).isNotNull() for name in frame.columns))
