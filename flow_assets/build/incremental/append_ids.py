"""Gives an append the id of the one that it retries, so that rows are never added twice."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from flow_assets.common.file_locks import flock, try_flock
from flow_assets.common.state_folder import state_was_removed
from flow_assets.core.relations.destination import Destination


@dataclass(frozen=True)
class AppendAttempt:
    writer: str
    """A digest of the target and its destination."""
    work: str
    """A digest of everything that decides the rows."""
    fresh_id: str
    may_have_landed: Callable[[str], bool]
    """Whether rows of a batch can be in the published data."""


@dataclass(frozen=True)
class NoteWithData:
    """A second note of an open batch, which outlives the state folder and is seen from other machines.

    It is written and removed under the destination's lock, so whoever finds it there knows that its writer is gone.
    """

    destination: Destination
    append: AppendAttempt

    def interrupted(self) -> str | None:
        """The batch of an earlier try at the same work. Forgets those that came to nothing."""
        notes = self._read()
        if (landed := {work: batch for work, batch in notes.items() if self.append.may_have_landed(batch)}) != notes:
            self._write(landed)
        return landed.get(self.append.work)

    def open(self, batch: str) -> None:
        self._write(self._read() | {self.append.work: batch})

    def close(self) -> None:
        if (notes := self._read()).pop(self.append.work, None):
            self._write(notes)

    def _read(self) -> dict[str, str]:
        return dict(note.partition(" ")[::2] for note in self.destination.open_batches(self.append.writer))

    def _write(self, notes: dict[str, str]) -> None:
        self.destination.keep_open_batches(self.append.writer, [" ".join(note) for note in notes.items()])


@dataclass(frozen=True)
class OpenBatch:
    id: str
    marker: Path | None

    def confirm(self) -> None:
        """A run that has lost its state folder is going to fail, and after the commit its retry would append again."""
        if self.marker and not self.marker.exists():
            raise state_was_removed(self.marker.parent.parent)


@contextmanager
def open_batch(state: Path, append: AppendAttempt) -> Iterator[OpenBatch]:
    """Is entered under the destination's lock, and left as late as can be: after it, the same append adds rows again.

    A file stands for the batch until the block ends well. One that nobody holds is from a build
    that died or failed, perhaps after its commit, and the next build of the same work takes it over.
    """
    folder, batch, marker = state / "open-batches", append.fresh_id, None
    with ExitStack() as held:
        # Without a state folder, a retry is still recognised by `fresh_id`.
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if not (marker := _take_over(folder, append, held)):
                path = folder / f"{append.writer}.{append.work}.{uuid.uuid4().hex}.v1"
                # With a buffer, a full disk would show again when the file is closed.
                file = held.enter_context(path.open("xb", buffering=0))
                flock(file.fileno())
                held.callback(_drop_if_empty, path)
                file.write(append.fresh_id.encode())
                marker = path
            batch = marker.read_text()
        yield OpenBatch(batch, marker)
        if marker:
            marker.unlink(missing_ok=True)


def _drop_if_empty(path: Path) -> None:
    with suppress(OSError):
        if not path.stat().st_size:
            path.unlink()


def _take_over(folder: Path, append: AppendAttempt, held: ExitStack) -> Path | None:
    """Also forgets the writer's batches that came to nothing, whose work may never be asked for again."""
    taken = None
    for path in sorted(folder.glob(f"{append.writer}.*.v1")):
        with suppress(FileNotFoundError), ExitStack() as looking:
            if not try_flock(looking.enter_context(path.open("r+")).fileno()):
                continue
            # By its path, which is gone if the holder has just finished.
            if not ((batch := path.read_text()) and append.may_have_landed(batch)):
                path.unlink()
            elif not taken and path.name.split(".")[1] == append.work:
                taken = path
                held.push(looking.pop_all())
    return taken
