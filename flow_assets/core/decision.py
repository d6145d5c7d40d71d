"""What a target says about whether it has to be built."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from flow_assets.common.errors import BuildError, StorageError
from flow_assets.core.relations.destination import Published


class Action(Enum):
    BUILD = auto()
    SKIP = auto()
    RECHECK = auto()
    """The rows are up to date, but have not passed today's checks."""
    ADOPT = auto()
    """Another tool's output is verified and given a manifest."""


@dataclass(frozen=True)
class Decision:
    action: Action
    reason: str
    published: Published = Published()  # noqa: RUF009
    needs_sweep: bool = False
    """Whether there are a dead build's files to clear, published messages to acknowledge, or a record to migrate."""
    needs_upgrade: bool = False
    """Whether the record in `published` has to replace the stored one, as after an upgrade."""
    is_by_applied_inputs: bool = False
    """Whether the decision depends only on the inputs applied for these arguments, and not on other runs of a range."""
    is_final: bool = False
    """Whether the decision holds whatever other targets do first."""
    is_tentative: bool = False
    """Whether an earlier target may change the decision, so that it has to be made again just before the build."""
    keeps_any_output: bool = False
    """Whether any output will do, however it came about."""
    renews_version: bool = False
    """Whether readers will see a new version, though nothing is built."""
    error: StorageError | None = None
    """The error that prevented a decision. A build still tries, and a plan fails."""
    refusal: BuildError | None = None
    """Why the build that is due must not be made."""


class Staleness(Enum):
    CURRENT = auto()
    STALE = auto()
    EXPIRED = auto()
    """The only change is that source files are gone, so the partition is final."""
    STALE_AND_EXPIRED = auto()
    """It is out of date, and a build would lose the rows of the source files that are gone."""

    @classmethod
    def of(cls, has_changed: bool, has_expired: bool) -> Staleness:
        if has_expired:
            return cls.STALE_AND_EXPIRED if has_changed else cls.EXPIRED
        return cls.STALE if has_changed else cls.CURRENT
