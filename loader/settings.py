"""`assets.yml`: what Flowman has no word for."""

from typing import Annotated, Self

from loader.clock import Cron, Zone
from loader.engine_settings import EngineSettings
from loader.errors import Location, ProjectError
from loader.given_values import FromEnvironment
from loader.models import Choice, Mark, Model, Value
from loader.quantities import Size, Span
from loader.reading import Reader
from loader.secrets import remember
from loader.yaml_reader import Node

LOCK_TIMEOUT = Span(hours=1)


class Period(Choice):
    YEAR = "year"
    MONTH = "month"
    DAY = "day"
    HOUR = "hour"


class PartitionSettings(Model):
    """The calendar of one job parameter."""

    first: str | None = None
    """The first partition."""
    last: str | None = None
    """The last partition. By default, the current window."""
    every: Period | None = None
    """The length of a window."""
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
    """How long a silent writer keeps its lock on S3, on HDFS or in a database."""
    lock_timeout: Span = LOCK_TIMEOUT
    """How long a command waits for a lock before it fails."""

    def validate_definition(self) -> None:
        if self.lease.total_seconds() < 2:
            raise self.error("'lease' must be 2s or more")
        if self.lock_timeout.total_seconds() < 1:
            raise self.error("'lockTimeout' must be 1s or more")


class Placed(str, Value):
    """Text that can be judged only once the jobs are known, and so keeps its line."""

    location: Location

    @classmethod
    def from_yaml(cls, node: Node, reader: Reader) -> Self:
        placed = cls(reader.text(node))
        placed.location = node.location
        return placed


class Share(float, Value):
    """A part of a whole, such as `0.5` or `50%`."""

    @classmethod
    def from_yaml(cls, node: Node, reader: Reader) -> Self:
        text = reader.text(node).strip()
        try:
            if 0 <= (share := float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)) <= 1:
                return cls(share)
        except ValueError:
            pass
        raise ProjectError(f"'{text}' is not a share", hint="Write it like 0.5 or 50%.")


class Webhook(str, Value):
    """A URL to post to. It often holds a token, so it counts as a secret."""

    @classmethod
    def from_yaml(cls, node: Node, reader: Reader) -> Self:
        if not (text := reader.text(node).strip()).startswith(("http://", "https://")):
            raise ProjectError("a webhook has to start with http:// or https://")
        return cls(remember(text))


class Trigger(Model):
    """What sensors and schedules share."""

    running: bool = True
    """Whether it is on until someone switches it in Dagster."""
    parameters: dict[str, Placed | FromEnvironment] = {}
    """Values for the job parameters that are not the partition. A secret is written `{env: NAME}`."""
    min_share: Share | None = None
    """In place of the project's."""


class SensorSettings(Trigger):
    """The sensor of one job."""

    interval: Span = Span(seconds=30)
    """The time between ticks."""
    quiet: Span = Span(seconds=60)
    """How long a partition's files have to stay as they are."""
    max_wait: Span | None = None
    """Builds after this long even if they have not."""
    deletions: bool = False
    """Whether files that only go are a change."""
    catch_up: bool = False
    """Whether the files that the first listing finds count as new."""
    max_partitions: int = 50
    """How many built partitions of one target a change to a shared input rebuilds."""
    retries: int = 2
    """How often a failed run is tried again."""
    retry_delay: Span = Span(seconds=60)
    """The time before each retry."""
    run_timeout: Span = Span(hours=12)
    """When a run that has started and never ended counts as failed."""

    def validate_definition(self) -> None:
        if self.interval.total_seconds() < 1:
            raise self.error("'interval' must be 1s or more")
        if min(self.retries, self.max_partitions) < 0:
            raise self.error("'retries' and 'maxPartitions' cannot be negative")


class WindowChoice(Choice):
    CURRENT = "current"
    PREVIOUS = "previous"


class ScheduleSettings(Trigger):
    cron: Cron
    """Five fields, or a word such as `@daily`."""
    timezone: Zone = Zone("UTC")
    """An IANA name."""
    job: Placed | None = None
    """By default `main`."""
    partition: WindowChoice = WindowChoice.CURRENT
    """The window that holds the tick, or the one before."""


class FreshnessSettings(Model):
    """When one target is overdue: some time after its last build, or at a deadline."""

    fail_after: Span | None = None
    """Overdue this long after the latest build."""
    warn_after: Span | None = None
    """Late this long after the latest build."""
    deadline: Cron | None = None
    """A cron schedule, in place of `failAfter`."""
    within: Span | None = None
    """How long before the deadline a build counts for it."""
    timezone: Zone = Zone("UTC")
    """That of `deadline`."""
    webhook: Webhook | None = None
    """A URL that is told of each change."""

    def validate_definition(self) -> None:
        given = {name for name in ("fail_after", "warn_after", "deadline", "within") if getattr(self, name) is not None}
        if given not in ({"fail_after"}, {"fail_after", "warn_after"}, {"deadline", "within"}):
            raise self.error("give either 'failAfter' (and perhaps 'warnAfter'), or 'deadline' and 'within'")
        spans = (self.fail_after, self.warn_after, self.within)
        if any(span is not None and span.total_seconds() < 60 for span in spans):
            raise self.error("freshness is measured in spans of 1m or more")
        if self.warn_after and self.fail_after and self.warn_after >= self.fail_after:
            raise self.error("'warnAfter' must be shorter than 'failAfter'")
        if self.deadline and self.within and self.within > (gap := self.deadline.shortest_gap()):
            raise self.error(f"'within' is longer than the time between two deadlines, which can be {gap}")


class MetricSettings(Model):
    count_mappings: bool = False
    """Whether every mapping is a stage with figures of its own. That holds back Spark's optimizer."""


class HistorySettings(Model):
    """Where the history's tables go besides the state folder, and how long they stay there."""

    runs: Placed | None = None
    """A relation that the rows of `runs` are appended to."""
    run_metrics: Placed | None = None
    """A relation that the rows of `run_metrics` are appended to."""
    retention: Span | None = None
    """How much `history prune` keeps."""

    def validate_definition(self) -> None:
        if self.runs is not None and self.runs == self.run_metrics:
            raise self.error("'runs' and 'runMetrics' need a relation each")

    def relations(self) -> dict[str, Placed]:
        """By table."""
        named = {"runs": self.runs, "run_metrics": self.run_metrics}
        return {table: name for table, name in named.items() if name is not None}


class Settings(Model):
    lenient: bool = False
    """As `--lenient`."""
    engine: EngineSettings = EngineSettings()
    storage: StorageSettings = StorageSettings()
    metrics: MetricSettings = MetricSettings()
    history: HistorySettings = HistorySettings()
    labels: dict[str, str] = {}
    """Recorded with every run."""
    partitions: dict[str, PartitionSettings] = {}
    """By job parameter."""
    min_share: Share = Share(0.5)
    """The share of its rows that an automatic run has to leave a partition."""
    sensors: dict[str, SensorSettings] = {}
    """By job."""
    schedules: dict[str, ScheduleSettings] = {}
    """By a name of your choice."""
    freshness: dict[str, FreshnessSettings] = {}
    """By target."""
