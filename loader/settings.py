"""`assets.yml`: what Flowman has no word for."""

from typing import Annotated

from loader.models import Choice, Mark, Model


class Period(Choice):
    YEAR = "year"
    MONTH = "month"
    DAY = "day"
    HOUR = "hour"


class PartitionSettings(Model):
    """The calendar of one job parameter."""

    first: str | None = None
    last: str | None = None
    every: Period | None = None
    format: Annotated[str | None, Mark.VERBATIM] = None
    """How a value spells its window, in `strftime` codes."""


class Settings(Model):
    lenient: bool = False
    partitions: dict[str, PartitionSettings] = {}
