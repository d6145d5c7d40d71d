from collections.abc import Sequence
from typing import Literal

from flow_assets.core.metrics.board import as_line
from flow_assets.core.metrics.report import Measurement
from flow_assets.core.metrics.sink import Sink
from flow_assets.core.runtime import Runtime


class ConsoleSink(Sink):
    """Prints each metric with its labels and value, sorted by name.

    ```yaml
    kind: console
    ```
    """

    kind: Literal["console"]

    def publish(self, metrics: Sequence[Measurement], runtime: Runtime) -> None:
        for metric in sorted(metrics, key=lambda metric: metric.name):
            runtime.progress.show(as_line(metric))
