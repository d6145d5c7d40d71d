"""Lets the code that reads a relation report metrics. Outside a build's read, these functions do nothing."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class ReadMetrics:
    scans: set[tuple[str, ...]] = field(default_factory=set)
    rows: int | None = None
    python_rows: int = 0
    bytes: int | None = None
    rejected: int = 0
    detected: list[str] = field(default_factory=list)


_current: ContextVar[ReadMetrics | None] = ContextVar("source_notes", default=None)


@contextmanager
def collecting(metrics: ReadMetrics | None) -> Iterator[None]:
    """Send what is reported in the block to `metrics`. None discards it, for scans that are not part of the read."""
    token = _current.set(metrics)
    try:
        yield
    finally:
        _current.reset(token)


def note_scan(*mark: str) -> None:
    """Record the texts that identify a scan of this read in Spark's plan."""
    if metrics := _current.get():
        metrics.scans.add(mark)


def note_source(
    *,
    rows: int | None = None,
    python_rows: int = 0,
    bytes: int | None = None,
    rejected: int = 0,
    detected: Sequence[str] = (),
) -> None:
    """Record what is known without Spark. `rows` leaves out the `rejected`, and the `python_rows` parsed here."""
    if metrics := _current.get():
        metrics.rows = metrics.rows if rows is None else rows
        metrics.bytes = metrics.bytes if bytes is None else bytes
        metrics.python_rows += python_rows
        metrics.rejected += rejected
        metrics.detected += detected
