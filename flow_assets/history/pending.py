"""Tracks the runs that are not yet in the history, so that finding them needs no query of Dagster.

A run has a file from its start until it is exported. Its process holds a lock on that, which a kill frees.
"""

import json
import logging
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import IO, Self
from urllib.parse import quote

from flow_assets.common.file_locks import held_file, try_flock
from flow_assets.common.state_folder import instance_folder
from flow_assets.history.details import RunDetails
from loader.project import Project

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PendingRun:
    """A run that is not exported yet, and whose process has ended."""

    details: RunDetails | None
    is_abandoned: bool
    """Whether the run's only process died without reporting its end."""
    age: float


class PendingRuns:
    """The files of unexported runs. They lie in Dagster's instance folder, and so are deleted with its runs."""

    def __init__(self, instance: Path, project: str) -> None:
        self.folder = instance / "flow_assets_history" / "v1" / f"project={quote(project, safe='')}"
        self.export_lock = self.folder / "export.lock"
        self._runs, self._pruned = self.folder / "runs", self.folder / "pruned-before"

    @classmethod
    def of(cls, project: Project) -> Self:
        return cls(instance_folder(project), project.name)

    def __contains__(self, run_id: str) -> bool:
        return (self._runs / run_id).exists()

    def outstanding(self) -> Iterator[str]:
        """The runs that have no live process, oldest first."""
        times = {}
        for path in self._runs.glob("[!.]*"):
            with suppress(FileNotFoundError):
                times[path.name] = path.stat().st_mtime
        return (run_id for run_id in sorted(times, key=times.__getitem__) if self.note(run_id))

    def note(self, run_id: str) -> PendingRun | None:
        """Reads a run's file. Returns None while its process lives, and after the run is exported."""
        path = self._runs / run_id
        with suppress(FileNotFoundError), path.open() as file:
            if not try_flock(file.fileno(), shared=True):
                return None
            # A live run lets go of a file that it has just replaced.
            if os.path.samestat(status := os.fstat(file.fileno()), path.stat()):
                return PendingRun(*_parse_run_file(file.read()), time.time() - status.st_mtime)
        return None

    def details(self, run_id: str) -> RunDetails | None:
        with suppress(FileNotFoundError):
            return _parse_run_file((self._runs / run_id).read_text())[0]
        return None

    def write(self, run_id: str, details: RunDetails | None, is_watched: bool) -> IO[str]:
        self._runs.mkdir(parents=True, exist_ok=True)
        note = {"details": details and asdict(details), "watched": is_watched}
        return held_file(self._runs / run_id, json.dumps(note))

    def add(self, run_id: str) -> None:
        if run_id not in self:
            self.write(run_id, None, is_watched=False).close()

    def remove(self, run_id: str) -> None:
        (self._runs / run_id).unlink(missing_ok=True)

    def is_pruned(self, ended: datetime) -> bool:
        return self._pruned.exists() and ended < datetime.fromisoformat(self._pruned.read_text())

    def note_pruned(self, before: datetime) -> None:
        """Records the time before which runs were pruned. The caller holds the export lock."""
        if not self.is_pruned(before):
            (draft := self._pruned.with_suffix(".draft")).write_text(before.isoformat())
            draft.replace(self._pruned)


def _parse_run_file(text: str) -> tuple[RunDetails | None, bool]:
    try:
        stored = json.loads(text)
        return stored["details"] and RunDetails(**stored["details"]), bool(stored["watched"])
    except (ValueError, KeyError, TypeError):
        # Only a power cut leaves such a file, and no run outlives that.
        return None, True


class RunLock:
    """Locks a run's pending file while it runs. With `is_watched`, this process's death ends the run."""

    def __init__(self, pending: PendingRuns, run_id: str, is_watched: bool) -> None:
        self._pending, self._run_id, self._is_watched = pending, run_id, is_watched
        self._file: IO[str] | None = None
        self._details: RunDetails | None = None

    def show(self, details: RunDetails) -> None:
        if details != self._details:
            earlier, self._details = self._file, details
            try:
                self._file = self._pending.write(self._run_id, details, self._is_watched)
            except OSError as error:
                log.warning("the run cannot be noted for the history in %s: %s", self._pending.folder, error)
                return
            if earlier:
                earlier.close()

    def close(self) -> None:
        """Releases the lock, and marks the run as not abandoned, since it may still report its end."""
        if self._file:
            try:
                if self._run_id in self._pending:
                    self._pending.write(self._run_id, self._details, is_watched=False).close()
            except OSError:
                # Left as it is, the file would pass for that of a killed run.
                with suppress(OSError):
                    self._pending.remove(self._run_id)
            self._file.close()
