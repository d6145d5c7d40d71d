"""How the code that reads a relation tells the metrics about it. Outside a build's read, these do nothing."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class SourceNotes:
    scans: set[tuple[str, ...]] = field(default_factory=set)
    rows: int | None = None
    shipped: int = 0
    bytes: int | None = None
    rejected: int = 0
    detected: list[str] = field(default_factory=list)


_current: ContextVar[SourceNotes | None] = ContextVar("source_notes", default=None)


@contextmanager
def taking_notes(notes: SourceNotes) -> Iterator[None]:
    token = _current.set(notes)
    try:
        yield
    finally:
        _current.reset(token)


def note_scan(*mark: str) -> None:
    """The texts by which a scan of this read can be told in Spark's plan."""
    if notes := _current.get():
        notes.scans.add(mark)


def note_source(
    *,
    rows: int | None = None,
    shipped: int = 0,
    bytes: int | None = None,
    rejected: int = 0,
    detected: Sequence[str] = (),
) -> None:
    """What is known without Spark. `rows` leaves out the `rejected`, and those `shipped` to Spark beside its scans."""
    if notes := _current.get():
        notes.rows = notes.rows if rows is None else rows
        notes.bytes = notes.bytes if bytes is None else bytes
        notes.shipped += shipped
        notes.rejected += rejected
        notes.detected += detected
