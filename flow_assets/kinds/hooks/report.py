from collections.abc import Iterator
from typing import Literal

from flow_assets.core.hook import Event, scope_with
from flow_assets.core.metrics.board import Board, as_line
from flow_assets.kinds.hooks.simple_report import SimpleReportHook
from loader.references import ProjectFile


class ReportHook(SimpleReportHook):
    """Writes a text file at the end of a lifecycle, with each phase of each target, and the metrics.

    ```yaml
    kind: report
    location: $basedir/report.txt
    ```
    """

    kind: Literal["report"]  # type: ignore[assignment]
    template: ProjectFile | None = None
    """A file with a template to write instead. It has the event's variables, and the usual text as `$report`."""
    metrics: Board | None = None
    """Picks and labels the metrics, as a job's `metrics` does. By default, all are listed."""

    def lines(self, event: Event) -> Iterator[str]:
        metrics = self.metrics.select(event.metrics, event.variables) if self.metrics else event.metrics
        lines = [*super().lines(event), *(f"  {as_line(metric)}" for metric in metrics)]
        if self.template:
            scope = scope_with(self.scope, event.variables | {"report": "\n".join(lines)})
            lines = scope.render(self.template.content).splitlines()
        return iter(lines)
