from __future__ import annotations

from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping, MappingRef
from flow_assets.core.view_sql import Select, ViewComposer, named
from flow_assets.engines.spark import sql
from loader.sql import Expression


class SelectMapping(FilteredMapping):
    """Gives only the listed columns, each an SQL expression on the input.

    ```yaml
    kind: select
    input: people
    columns:
      id: id
      town: upper(city)
    ```
    """

    kind: Literal["select"]
    input: MappingRef
    columns: dict[str, Expression]
    """The expression of each column, by name."""

    def transform(self, execution: Execution) -> sql.DataFrame:
        frame = execution.frame(self.input)
        return execution.planned(lambda evaluator: frame.select(*evaluator.named(self.columns, frame)))

    def unfiltered_sql(self, composer: ViewComposer) -> Select:
        return composer.rows(self.input).giving(named(value, name) for name, value in self.columns.items())

    def lineage(self, tracer: Tracer) -> Columns:
        return tracer.expressions(self.columns, tracer.columns(self.input))
