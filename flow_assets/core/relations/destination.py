"""The side of a relation that a build writes to."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import ClassVar

from flow_assets.core.execution import Execution
from flow_assets.engines.spark import sql
from flow_assets.storage.build_record import BuildRecord
from flow_assets.storage.ownership import other_project
from loader.models import Choice


class Mode(Choice):
    OVERWRITE = "overwrite"
    OVERWRITE_DYNAMIC = "overwrite_dynamic"
    APPEND = "append"
    UPDATE = "update"
    IGNORE = "ignore"
    ERROR = "error"

    @classmethod
    def synonyms(cls) -> dict[str, str]:
        return {
            "complete": "overwrite",
            "dynamic_overwrite": "overwrite_dynamic",
            "upsert": "update",
            "ignore_if_exists": "ignore",
            "error_if_exists": "error",
            "default": "error",
        }


@dataclass(frozen=True)
class Published:
    """What a destination holds."""

    loaded: bool = False
    """Whether some writer has finished writing there."""
    version: str | None = None
    """The commit, or for another tool's output a digest of its files."""
    record: BuildRecord | None = None
    damage: str | None = None
    """How the output differs from its manifest."""
    adoptable_since: float | None = None
    """When another tool wrote it, if it is complete and can be given a manifest."""
    batches: Sequence[str] = ()
    files: int | None = 0
    bytes: int | None = 0
    """Like `files`, this is None for a table."""


class Staged(ABC):
    """Rows that are written, and that no reader can see yet."""

    files: int | None
    bytes: int | None

    @property
    def saw_rows(self) -> bool:
        """Whether any row was staged."""
        return bool(self.files)

    @abstractmethod
    def read(self) -> sql.DataFrame:
        """Reads the staged rows back, with the partition columns."""

    @abstractmethod
    def publish(self, record: BuildRecord, batch: str | None) -> None: ...


class Destination(ABC):
    uri: str
    keeps_rows: ClassVar[bool] = True
    """False where rows are dropped once they are verified, which leaves nothing to verify later."""
    is_read_by_commit: ClassVar[bool] = False
    """Whether readers go by the commit that `amend` gives to another tool's files, and no longer by the files."""
    takes_merge_columns = False

    @abstractmethod
    def published(self) -> Published:
        """Describes what is published. It takes no lock and starts no Spark."""

    def other_records(self) -> list[BuildRecord]:
        """The build records of the relation's other partitions."""
        return []

    def refuse_foreign(self, project: str, published: Published) -> None:
        """Raise `ForeignData` if a write would replace what the named project did not write. Needs no Spark."""
        if (record := published.record) and record.project not in (None, project):
            raise other_project(self.uri, str(record.project))

    @abstractmethod
    def needs_sweep(self) -> bool:
        """Whether a dead writer may have left something that taking the lock would clear."""

    @abstractmethod
    def lock(self) -> AbstractContextManager[object]:
        """Waits for other writers, and cleans up after dead ones. `stage` and `amend` need it."""

    @abstractmethod
    def stage(self, frame: sql.DataFrame, execution: Execution) -> AbstractContextManager[Staged]:
        """Writes the rows out of sight of readers. They are discarded unless the block publishes them."""

    @abstractmethod
    def read(self, execution: Execution) -> sql.DataFrame | None:
        """The published rows as they were stored, with the partition columns. None if there are none."""

    def staying(self, staged: Staged, execution: Execution) -> sql.DataFrame | None:
        """The published rows that an append or an upsert leaves, at least those that a check of keys has to see."""
        return self.read(execution)

    def open_batches(self, writer: str) -> Sequence[str]:
        """What `keep_open_batches` last stored. Both need the lock."""
        return ()

    def keep_open_batches(self, writer: str, notes: Sequence[str]) -> None:  # noqa: B027
        """Store the notes of a writer's unfinished appends with the data, where there is a place for them."""

    @abstractmethod
    def amend(self, record: BuildRecord) -> None:
        """Put a record on the published rows, and leave them as they are."""
