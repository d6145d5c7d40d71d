from collections.abc import Sequence
from typing import Literal

from flow_assets.building.runtime import Runtime
from flow_assets.metrics.report import Measurement
from flow_assets.sinks.base import Sink


class NoSink(Sink):
    """Drops the metrics.

    ```yaml
    kind: none
    ```
    """

    kind: Literal["none", "null"]

    def publish(self, metrics: Sequence[Measurement], runtime: Runtime) -> None:
        return None
