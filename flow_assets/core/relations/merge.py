"""What a merge hands to its relation: rows with the table's columns, their clause's number and the old values."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from flow_assets.common.errors import BuildError
from flow_assets.core.execution import Execution
from flow_assets.engines.spark import sql
from loader.models import Choice

_PREFIX = "__merge_"
CLAUSE = f"{_PREFIX}clause"


def old_value(name: str) -> str:
    return f"{_PREFIX}old_{name}"


def is_merge_column(name: str) -> bool:
    return name.startswith(_PREFIX)


class MergeAction(Choice):
    INSERT = "insert"
    UPDATE = "update"
    DELETE = "delete"


@dataclass(frozen=True)
class Effect:
    """What one clause of a merge does to the rows that it matches."""

    action: MergeAction
    columns: Sequence[str]
    """Those that it sets, as the table spells them."""


class TableChanged(BuildError):
    """Another tool changed rows that a merge had read. The merge can start over."""


@dataclass
class Merge:
    key: Sequence[str]
    reads: Collection[str]
    """In lower case, every name that may be a column of the table that the merge looks at."""
    effects: Callable[[Execution], Sequence[Effect]]
    replaces_rows: bool
    """Whether a clause updates or deletes."""
    before_reading: Callable[[sql.DataFrame], None] | None = None
    """Set by the destination while it is locked. It is given the source's rows just before the table is read."""
