"""What an engine has done for one execution, as the metrics need to know it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from flow_assets.engines.spark import sql


@dataclass(frozen=True, eq=False)
class Task:
    seconds: float
    executor: str | None
    partition: int
    tags: str
    wrote_rows: bool


@dataclass(frozen=True)
class NodeOutput:
    """The rows that came out of a node of a plan, and the tasks that ran it."""

    rows: int
    tasks: frozenset[Task]


class Work:
    """This default knows of no work."""

    tasks: Sequence[Task] = ()

    def output_of(self, mark: Sequence[str]) -> NodeOutput | None:
        """Return the output of the nodes that `mark` stands for, or None if no task is known to have run one."""
        return None


class Recording:
    """Follows an engine from the moment that it is made. This default learns nothing."""

    counts_filters = False
    """Whether the rows that pass a filter are counted, with its text as the mark."""

    def mark_source(self, frame: sql.DataFrame) -> str | None:
        """Return a mark for the rows of a source, unless the engine's plans have their own."""
        return None

    def settle(self) -> None:
        """Do what needs the sources' files, which a commit may replace."""

    def work(self) -> Work:
        return Work()
