"""The base class of measures."""

from __future__ import annotations

from typing import Annotated, ClassVar

from flow_assets.core.execution import Execution
from flow_assets.core.metrics.report import Measurement
from loader.kinds import Entity
from loader.models import Mark


class Measure(Entity):
    category: ClassVar[str] = "measure"

    description: Annotated[str | None, Mark.COSMETIC] = None

    def take(self, execution: Execution) -> list[Measurement]:
        """Compute the measurements, with only the labels that come from the data."""
        raise NotImplementedError
