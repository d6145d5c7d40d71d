"""What a build records beside its output. These models are a stored format; see docs/storage.md."""

from typing import Self

from pydantic import BaseModel, ConfigDict

from loader.field_types import Column, FieldType
from loader.models import Choice

REJECT_REASON, REJECT_SOURCE, REJECT_RECORD = "reject_reason", "reject_source", "reject_record"
"""The columns that a rejects relation adds: why, from which file or mapping, and the record as text."""


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Severity(Choice):
    ERROR = "error"
    WARN = "warn"
    REJECT = "reject"

    @classmethod
    def synonyms(cls) -> dict[str, str]:
        return {"warning": "warn"}

    @classmethod
    def built_in(cls, lenient: bool) -> "Severity":
        """The severity of the checks for NULLs, repeated keys and lost values."""
        return cls.WARN if lenient else cls.ERROR


class Finding(Stored):
    """The result of one check."""

    name: str
    severity: Severity = Severity.ERROR
    passed: bool = True
    failing: int | None = None
    """The number of failing rows, or of a key's repeated values. None where the check gives only a verdict."""
    message: str = ""
    samples: list[str] = []
    """A few failing rows, as JSON."""

    @property
    def blocks(self) -> bool:
        return not self.passed and self.severity is Severity.ERROR


class InputState(Stored):
    digest: str
    entries: dict[str, str] | None = None
    """A short version of each file or upstream partition, to name what changed. Left out when there are many."""


class Fingerprint(Stored):
    """Digests of everything that decides a target's rows."""

    definitions: dict[str, str]
    inputs: dict[str, InputState]
    settings: dict[str, str]


class StoredColumn(Stored):
    name: str
    type: str
    nullable: bool = True
    description: str | None = None

    @classmethod
    def of(cls, column: Column) -> Self:
        return cls(name=column.name, type=column.type.ddl(), nullable=column.nullable, description=column.description)

    def field_type(self) -> FieldType:
        """The type as unparsed text, which Spark parses."""
        return FieldType(self.type)


class MessageOffset(Stored):
    """How far a subscription's messages have been made rows."""

    position: tuple[int, ...]
    published: int
    """The latest time at which one of them was sent, in milliseconds since the epoch."""


class Application(Stored):
    """One build of an append, a merge or a target that reads its previous output."""

    target: str
    arguments: dict[str, str]
    definitions: str
    inputs: str
    sources: dict[str, str] = {}
    """For an append, the names of the files whose rows it added, by their content."""


class BuildRecord(Stored):
    project: str | None = None
    """The name of the project that defines the target. The first release did not record it."""
    target: str
    job: str | None = None
    arguments: dict[str, str] | None = None
    """The job's arguments, without secrets. A later build renders the target with them to check its freshness."""
    created: str
    rows: int
    """The number of rows that this build wrote; for an append, the added rows."""
    columns: list[StoredColumn]
    fingerprint: Fingerprint
    checks_digest: str
    findings: list[Finding]
    input_columns: dict[str, list[str]] = {}
    """The column names that were found in each input that declares none, for lineage."""
    consumed: dict[str, MessageOffset] = {}
    """How far messages were consumed, by topic, subscription and topic partition."""
    has_rejects: bool = False
    """Whether the build published its rejects too, even if there were none."""
    applications: list[Application] = []
    """The appends and merges that the output holds, oldest first."""
    origins: list[str] = []
    """Digests of the source files behind an overwrite, by which an append knows its rows in a later build."""
    earlier: dict[str, "BuildRecord"] = {}
    """For a dynamic overwrite, its builds for other arguments by their commit, without details."""

    def without_details(self) -> Self:
        details: dict[str, object] = {"columns": [], "findings": [], "input_columns": {}, "origins": [], "earlier": {}}
        return self.model_copy(update=details)
