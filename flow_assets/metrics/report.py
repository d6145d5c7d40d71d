"""What one build of one partition did."""

from dataclasses import dataclass, field
from enum import StrEnum

from flow_assets.records import Finding, StoredColumn
from loader.errors import FlowAssetsError


class Status(StrEnum):
    BUILT = "built"
    SKIPPED = "skipped"
    VERIFIED = "verified"
    """The published rows were checked, and not written again."""
    FAILED = "failed"
    CANCELLED = "cancelled"
    NOT_RUN = "not run"

    @property
    def is_good(self) -> bool:
        return self in (Status.BUILT, Status.SKIPPED, Status.VERIFIED)


@dataclass
class BuildReport:
    """A figure that is not known is None, never zero."""

    target: str
    partition: str | None = None
    parameters: dict[str, str] = field(default_factory=dict)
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
    seconds: dict[str, float] = field(default_factory=dict)
    """By phase."""
    error: FlowAssetsError | None = None

    @property
    def label(self) -> str:
        return f"{self.target} {self.partition}" if self.partition else self.target

    @property
    def total_seconds(self) -> float:
        return sum(self.seconds.values())
