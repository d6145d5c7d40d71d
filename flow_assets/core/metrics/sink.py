"""The base class of metric sinks."""

from collections.abc import Sequence
from typing import ClassVar

from flow_assets.core.metrics.report import Measurement
from flow_assets.core.runtime import Runtime
from loader.kinds import Entity


class Sink(Entity):
    category: ClassVar[str] = "sink"

    def publish(self, metrics: Sequence[Measurement], runtime: Runtime) -> None:
        """Takes what a job's board picked in one phase. An error that this raises becomes a warning."""
        raise NotImplementedError
