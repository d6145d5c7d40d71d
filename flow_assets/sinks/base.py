"""What every metric sink offers."""

from collections.abc import Sequence
from typing import ClassVar

from flow_assets.building.runtime import Runtime
from flow_assets.metrics.report import Measurement
from loader.kinds import Entity


class Sink(Entity):
    category: ClassVar[str] = "sink"

    def publish(self, metrics: Sequence[Measurement], runtime: Runtime) -> None:
        """Takes what a job's board picked in one phase. An error that this raises becomes a warning."""
        raise NotImplementedError
