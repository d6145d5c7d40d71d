from __future__ import annotations

from dataclasses import replace
from typing import Literal

from flow_assets.core.engine_needs import require_engine_for
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.report import BuildReport
from flow_assets.engines.spark.errors import attributed
from flow_assets.kinds.measures.base import Measure
from flow_assets.kinds.targets.check_base import CheckTarget


class MeasureTarget(CheckTarget):
    """Takes metrics from the data, after the build.

    Each metric has the labels `name` (the measure's), `category`, `kind`, `phase`, `namespace`, `project` and
    `version`, and those under `metadata`. The target is skipped while its definitions and its data stay the same.

    ```yaml
    kind: measure
    measures:
      census:
        kind: sql
        query: SELECT count(*) AS inhabitants, avg(age) AS mean_age FROM people
    ```
    """

    kind: Literal["measure"]
    measures: dict[str, Measure] = {}
    """By name."""

    def judge(self, execution: Execution, report: BuildReport) -> None:
        project = self.scope.project
        where = {"namespace": project.namespace.name, "project": project.name, "version": project.version or ""}
        for name, measure in self.measures.items():
            about = {"name": name, "category": measure.category, "kind": measure.kind, "phase": self.phase.name}
            labels = self.labels | measure.labels | where | about
            with attributed(measure.origin):
                require_engine_for(measure)
                taken = measure.take(execution)
            report.measurements += [replace(m, labels=labels | m.labels, stage=name, row=m.labels) for m in taken]
