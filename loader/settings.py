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
    """The calendar of one job parameter: the partitions that Dagster shows. The command line builds any value.

    Without these keys, the parameter's type decides:

    | Parameter | Partitions | First |
    |---|---|---|
    | An integer named `year` | Years | 1901 |
    | A date | Days, or weeks with the granularity `P7D` | 2000 |
    | A timestamp whose granularity divides an hour or a day | Windows of that length | 2025 |
    | Anything else | Dynamic: the values that have been asked for | |

    Two parameters give multi-partitions such as `east|2014`, so their `format` cannot hold `|`. More give dynamic
    keys such as `a=1/b=2/c=3`, so it cannot hold `/name=`. A Dagster instance on MySQL tells dynamic keys apart only
    by their first 64 characters.
    """

    first: str | None = None
    """The first partition. Each window is a partition, so choose a late one for short windows."""
    last: str | None = None
    """The last partition. By default, the current window."""
    every: Period | None = None
    """The length of a window. It gives a text parameter a calendar."""
    format: Annotated[str | None, Mark.VERBATIM] = None
    """How a value spells its window, in `strftime` codes."""


class S3Access(Choice):
    AUTO = "auto"
    DIRECT = "direct"
    CACHE = "cache"


class StorageSettings(Model):
    s3_access: S3Access = S3Access.AUTO
    """Whether Spark reaches S3 through its own connector or through local copies. `auto` prefers the connector."""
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
    """The `minShare` of its runs, in place of the project's."""


class SensorSettings(Trigger):
    """The [sensor](../../guides/automate.md) of one job, which rebuilds the partitions that new files reach.

    | The target reads | The sensor rebuilds |
    |---|---|
    | Its own partition: `year=$year`, `$day.format('yyyy/MM/dd')` | That partition, even a new one |
    | A range, such as the last seven days | The first partition that reads the file, and later built ones |
    | A path that lacks one of its parameters | The built partitions that agree in the other parameters |
    | Anything, and has no partitions | The target |

    For a date format that does not sort by time, such as `ddMMyyyy`, it tries the latest 400 windows and 2,000 built
    partitions. For another computed path, such as `$region.toUpperCase()`, it tries only the latter. A partition
    counts as built if Dagster has a materialization of it, or if its folder exists and spells the parameters as they
    are. A change that no partition reads is a warning, but files up to two windows early wait for their window.

    A tick lists for at most 25 s, and the next one goes on from there. It gives up on a silent store 10 s later, and
    the other sources then go first. A sensor has at most 25 runs open.

    A target that reads a topic is built whenever messages wait, run after run until none is left:

    - Its other sources are not watched, and `quiet` and `catchUp` do not apply.
    - A tick looks at the subscription only while no run of the target is open or due. An empty one takes up to 2 s.
    - A failed run is retried as often as `retries` or the topic's `maxRetries` says, whichever is more. Then the pause
      doubles, up to an hour. The sensor never gives up, and new messages do not shorten a pause.
    - After a cancelled run, the same backlog waits for an hour, or until it changes.
    - A target that is partitioned by time takes the messages into the current window. One with other partitions is not
      built.
    """

    interval: Span = Span(seconds=30)
    """The time between ticks."""
    quiet: Span = Span(seconds=60)
    """How long a partition's files have to stay unchanged before it is built."""
    max_wait: Span | None = None
    """After this long, a partition is built even if its files keep changing."""
    deletions: bool = False
    """Whether deleting files counts as a change."""
    catch_up: bool = False
    """Whether the files that the first listing finds count as new."""
    max_partitions: int = 50
    """How many built partitions of one target a change to a shared input rebuilds, latest first."""
    retries: int = 2
    """How often a failed run is retried before its partition waits for the next change. A cancelled run never is."""
    retry_delay: Span = Span(seconds=60)
    """The time before each retry."""
    run_timeout: Span = Span(hours=12)
    """After this long, a run that never ended counts as failed. It is not stopped."""

    def validate_definition(self) -> None:
        if self.interval.total_seconds() < 1:
            raise self.error("'interval' must be 1s or more")
        if min(self.retries, self.max_partitions) < 0:
            raise self.error("'retries' and 'maxPartitions' cannot be negative")


class WindowChoice(Choice):
    CURRENT = "current"
    PREVIOUS = "previous"


class ScheduleSettings(Trigger):
    """A [schedule](../../guides/automate.md#build-on-a-schedule), which runs all targets of one job.

    The tick's time window goes to each parameter with a calendar that partitions the job or has no default. A tick
    outside the calendar is skipped. A job with several partitionings gets a Dagster schedule for each, and their
    runs do not wait for one another.
    """

    cron: Cron
    """Five fields, with lists, ranges, steps, names and `L` for the last day; or `@hourly`, `@daily`, `@weekly`,
    `@monthly` or `@yearly`, in quotes."""
    timezone: Zone = Zone("UTC")
    """An IANA name. Days, months and years follow the date there, while shorter windows are in UTC. East of UTC, the
    UI lists a run's partition only once its window has begun in UTC too."""
    job: Placed | None = None
    """The job to run; by default `main`."""
    partition: WindowChoice = WindowChoice.CURRENT
    """Whether to build the window that holds the tick, or the one before."""


class FreshnessSettings(Model):
    """When one target is overdue: some time after its last build, or at a deadline.

    A materialization of any partition counts, even one that found it up to date. An asset that has never been built
    is unknown, not overdue. Dagster's daemon judges the rule every 30 s.
    """

    fail_after: Span | None = None
    """Overdue this long after the latest build."""
    warn_after: Span | None = None
    """Late this long after the latest build."""
    deadline: Cron | None = None
    """A cron schedule, in place of `failAfter`."""
    within: Span | None = None
    """How long before the deadline a build counts for it."""
    timezone: Zone = Zone("UTC")
    """The time zone of `deadline`."""
    webhook: Webhook | None = None
    """A URL that is told of each change. It is masked like a password."""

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
    """Whether every mapping is a stage with figures of its own. Spark can then move no filter across a mapping or
    into a source. Switching it rebuilds nothing."""


class HistorySettings(Model):
    """Where the [history](../../guides/query-history.md)'s tables go besides the state folder, and how long runs
    stay.

    - A relation without a schema gets all columns, and a table is created for them. One with a schema gets the columns
      that it names, and its checks apply.
    - `parameters`, `profiles`, `labels` and `targets` arrive as JSON text, unless the schema declares a map or an
      array. A column or partition named `day` gets the day of the run's start.
    - The relation is rendered outside any job, with the variables and profiles of the process that sends.
    - A command that runs a phase sends once, at its end. Under Dagster, a sensor starts the job
      `PROJECT__history__send` at most once a minute, whose own runs are not recorded.
    - Rows that could not be sent wait for the next command, or for the sensor's next try five minutes later. A retry
      never doubles them.
    """

    runs: Placed | None = None
    """A relation that the rows of `runs` are appended to."""
    run_metrics: Placed | None = None
    """A relation that the rows of `run_metrics` are appended to."""
    retention: Span | None = None
    """How much `history prune` keeps. Dagster also keeps a run that has the latest materialization, attempt or
    observation of a partition, that a sensor or a backfill still waits for, that a kept run repeats, or that built
    another project's assets too."""

    def validate_definition(self) -> None:
        if self.runs is not None and self.runs == self.run_metrics:
            raise self.error("'runs' and 'runMetrics' need a relation each")

    def relations(self) -> dict[str, Placed]:
        """The relations that receive the history, by the name of their table."""
        named = {"runs": self.runs, "run_metrics": self.run_metrics}
        return {table: name for table, name in named.items() if name is not None}


class Settings(Model):
    """The optional file beside `project.yml` for what Flowman has no word for. Its values may use variables."""

    lenient: bool = False
    """Whether NULLs, repeated keys and lost values pass as counted warnings, as with `--lenient`."""
    engine: EngineSettings = EngineSettings()
    storage: StorageSettings = StorageSettings()
    metrics: MetricSettings = MetricSettings()
    history: HistorySettings = HistorySettings()
    labels: dict[str, str] = {}
    """Labels that are recorded with every run."""
    partitions: dict[str, PartitionSettings] = {}
    """The calendar of each job parameter, by its name."""
    min_share: Share = Share(0.5)
    """The share of a partition's rows that an automatic run has to keep, such as `0.8` or `80%`. 0 turns that off."""
    sensors: dict[str, SensorSettings] = {}
    """The sensor of each job, by the job's name."""
    schedules: dict[str, ScheduleSettings] = {}
    """Schedules, by a name of your choice."""
    freshness: dict[str, FreshnessSettings] = {}
    """The freshness rule of each target, by its name."""
