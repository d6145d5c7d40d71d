from __future__ import annotations

import logging
from functools import partial
from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import Mapping, MappingRef
from flow_assets.core.metrics.report import Measurement
from flow_assets.engines.spark import T, sql
from flow_assets.engines.spark.errors import attributed
from loader.sql import Expression

log = logging.getLogger(__name__)


class ObserveMapping(Mapping):
    """Passes its input on, and adds measures of it to the metrics of each build that uses it.

    The measures cover all rows of the input once, however often or little the target reads them. To compute
    them only once, Spark keeps those rows while the target builds. NULL gives 0.

    ```yaml
    kind: observe
    input: people
    measures:
      people: count(*)
      oldest: max(age)
    ```
    """

    kind: Literal["observe"]
    input: MappingRef
    measures: dict[str, Expression]
    """For each metric, an aggregate that gives a number."""

    def validate_definition(self) -> None:
        if not self.measures:
            raise self.error("'measures' is empty")

    def transform(self, execution: Execution) -> sql.DataFrame:
        frame = execution.frame(self.input)
        if not execution.only_describes:
            frame = execution.unshared(frame).persist()
            execution.at_end(frame.unpersist)
        # Spark's own observations count twice below a sort, stop at a limit, and through Connect get lost in a view.
        totals = execution.planned(lambda evaluator: frame.agg(*evaluator.named(self.measures, frame)))
        numbers = [f.name for f in totals.schema.fields if isinstance(f.dataType, T.NumericType | T.BooleanType)]
        execution.observers.append(partial(self._measure, totals, numbers))
        return frame

    def _measure(self, totals: sql.DataFrame, numbers: list[str]) -> list[Measurement]:
        for name in self.measures:
            if name not in numbers:
                log.warning("%s", self.error(f"the measure '{name}' is no number, so it is left out"))
        with attributed(self.origin):
            row = totals.collect()[0]
        labels = self.labels | {"category": self.category, "kind": self.kind, "name": self.name}
        return [Measurement(name, float(row[name] or 0), labels, self.name) for name in numbers]

    def lineage(self, tracer: Tracer) -> Columns:
        return tracer.columns(self.input)
