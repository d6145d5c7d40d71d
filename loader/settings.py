"""`assets.yml`: what Flowman has no word for."""

from typing import Annotated

from loader.models import Choice, Mark, Model
from loader.quantities import Size, Span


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


class S3Access(Choice):
    AUTO = "auto"
    DIRECT = "direct"
    CACHE = "cache"


class StorageSettings(Model):
    s3_access: S3Access = S3Access.AUTO
    """Whether Spark reaches S3 through its own connector, or through local copies. By default, the former if it can."""
    cache_size: Size = Size(10 * 1000**3)
    """How much of those copies is kept between builds."""
    lease: Span = Span(seconds=60)
    """How long a silent writer keeps its lock on S3 or HDFS."""

    def validate_definition(self) -> None:
        if self.lease.total_seconds() < 2:
            raise self.error("'lease' must be 2s or more")


class Settings(Model):
    lenient: bool = False
    storage: StorageSettings = StorageSettings()
    partitions: dict[str, PartitionSettings] = {}
