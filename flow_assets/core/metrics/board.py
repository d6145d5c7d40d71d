"""A metric board: picks metrics, and gives them new names and labels."""

from collections.abc import Sequence
from typing import Annotated

from flow_assets.core.hook import scope_with
from flow_assets.core.metrics.report import Measurement
from loader.jobs import compiled
from loader.models import Mark, Model


class Selector(Model):
    name: str | None = None
    """A regular expression for the metric's whole name."""
    labels: dict[str, str] = {}
    """Regular expressions for labels that it must have. The metrics of stages are picked only if `stage` is one."""

    def picks(self, metric: Measurement) -> bool:
        return bool(compiled(self.name or ".*").fullmatch(metric.name)) and all(
            name in metric.labels and compiled(pattern).fullmatch(metric.labels[name])
            for name, pattern in self.labels.items()
        )


class BoardEntry(Model):
    name: str | None = None
    """By default, that of the metric."""
    labels: Annotated[dict[str, str], Mark.VERBATIM] = {}
    """Added to the board's. They may use the source's labels as variables."""
    selector: Selector
    """Which of the run's metrics it publishes."""


class Board(Model):
    labels: Annotated[dict[str, str], Mark.VERBATIM] = {}
    """With an entry's, they replace the metric's own, which they may use as variables."""
    metrics: list[BoardEntry] = []
    """What to publish. Nothing else is."""

    def select(
        self, metrics: Sequence[Measurement], variables: dict[str, str], of_stages: Sequence[Measurement] = ()
    ) -> list[Measurement]:
        """Pick and relabel metrics. Those of stages need a `stage` selector, so a Flowman board gets no extra ones."""
        picked = []
        for entry in self.metrics:
            offered = [*metrics, *of_stages] if "stage" in entry.selector.labels else metrics
            for metric in filter(entry.selector.picks, offered):
                scope = scope_with(self.scope, variables | metric.labels)
                labels = {name: scope.render(text) for name, text in (self.labels | entry.labels).items()}
                picked.append(Measurement(entry.name or metric.name, metric.value, labels))
        return picked


def as_line(metric: Measurement) -> str:
    labels = ",".join(f"{name}={value}" for name, value in metric.labels.items())
    return f"{metric.name}({labels}) = {metric.value}"
