from collections.abc import Sequence
from typing import Literal

from flow_assets.core.metrics.report import Measurement
from flow_assets.core.metrics.sink import Sink
from flow_assets.core.runtime import Runtime


class NoSink(Sink):
    """Drops the metrics.

    ```yaml
    kind: none
    ```
    """

    kind: Literal["none", "null"]

    def publish(self, metrics: Sequence[Measurement], runtime: Runtime) -> None:
        return None
