"""What one phase of one target did, for one partition."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from flow_assets.storage.build_record import Finding, StoredColumn
from loader.errors import FlowAssetsError
from loader.phases import Phase
from loader.resources import Resource


class Status(StrEnum):
    BUILT = "built"
    SKIPPED = "skipped"
    VERIFIED = "verified"
    """The published rows were checked, and not written again."""
    CREATED = "created"
    TRUNCATED = "truncated"
    DESTROYED = "destroyed"
    WITH_ERRORS = "passed with errors"
    """Something failed that was declared not to fail the run."""
    FAILED = "failed"
    CANCELLED = "cancelled"
    NOT_RUN = "not run"

    @property
    def is_good(self) -> bool:
        return self not in (Status.FAILED, Status.CANCELLED, Status.NOT_RUN)


@dataclass(frozen=True)
class Measurement:
    """A value from a `measure` target or an `observe` mapping."""

    name: str
    value: float
    labels: dict[str, str] = field(default_factory=dict)
    stage: str | None = None
    """The measure or mapping that took it."""
    row: dict[str, str] = field(default_factory=dict)
    """The labels that come from the data."""


@dataclass(frozen=True)
class Metric:
    """One row of the history. A figure of the whole target has no stage."""

    stage: str | None
    metric: str
    value: float


@dataclass(frozen=True)
class EngineUsed:
    """The engine that did the work."""

    name: str
    version: str
    master: str | None
    executors: int | None
    """How many executors ran its tasks."""
    reason: str | None = None
    """Why it was Spark, unless the user chose that."""


@dataclass
class BuildReport:
    """The outcome and metrics of one phase of a target. A figure that is not known is None, never zero."""

    target: str
    partition: str | None = None
    parameters: dict[str, str] = field(default_factory=dict)
    phase: Phase = Phase.BUILD
    status: Status = Status.NOT_RUN
    reason: str = ""
    uri: str | None = None
    version: str | None = None
    rows: int | None = None
    rejected: int | None = None
    bytes: int | None = None
    files: int | None = None
    columns: list[StoredColumn] = field(default_factory=list)
    input_columns: dict[str, list[str]] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    measurements: list[Measurement] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    """The time that each step of the work took."""
    started: datetime | None = None
    ended: datetime | None = None
    stages: dict[str | None, dict[str, float]] = field(default_factory=dict)
    """The figures of each source, mapping and sink; under None, of all their tasks."""
    detected: dict[str, list[str]] = field(default_factory=dict)
    """By source, how its files differ from what was declared."""
    sink: str | None = None
    """The stage that `findings` are about."""
    engine: EngineUsed | None = None
    emptied: list[Resource] = field(default_factory=list)
    """The places whose data was removed, so that Dagster can show them as missing."""
    error: FlowAssetsError | None = None

    @property
    def label(self) -> str:
        return f"{self.target} {self.partition}" if self.partition else self.target

    @property
    def total_seconds(self) -> float:
        return sum(self.seconds.values())
