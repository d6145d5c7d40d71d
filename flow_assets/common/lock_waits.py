"""Every wait for a lock goes through here, so that it names the holder and has a deadline."""

import json
import logging
import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TypeVar, cast

from flow_assets.common.errors import StorageError
from loader.project import Project
from loader.settings import LOCK_TIMEOUT

log = logging.getLogger(__name__)
T = TypeVar("T")
DEFAULT_TIMEOUT: timedelta = LOCK_TIMEOUT
_SECONDS_OF_SILENCE, _FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 0.05, 0.4


class LockTimeout(StorageError):
    """A lock was not free before the deadline."""


def lock_timeout(project: Project) -> timedelta:
    return project.top.settings.storage.lock_timeout


def holder_note() -> dict[str, object]:
    """What this process stores in a lock that it has just taken."""
    return {"host": socket.gethostname(), "pid": os.getpid(), "since": f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC"}


def holder_in(content: bytes | None) -> str | None:
    """Describes the holder from a stored `holder_note`. The leases of the first release have no time."""
    with suppress(ValueError, LookupError, TypeError):
        note = json.loads(content or b"")
        return f"process {note['pid']} on {note['host']}" + (f" since {note['since']}" if "since" in note else "")
    return None


class LockWait:
    """One wait. `what` follows "waiting for", and `holder` is asked only when there is something to say."""

    def __init__(self, what: str, timeout: timedelta, holder: Callable[[], str | None]) -> None:
        self._what, self._seconds, self._holder = what, timeout.total_seconds(), holder
        self._start, self._is_announced = time.monotonic(), False

    @property
    def waited(self) -> float:
        return time.monotonic() - self._start

    def until(self, take: Callable[[], T | None]) -> T:
        """Calls `take` until it gives something true, or raises `LockTimeout`."""
        from tenacity import Retrying, retry_if_not_result, wait_random_exponential

        # Two contenders that pause equally long could keep each other out.
        wait = wait_random_exponential(_FIRST_PAUSE, _LONGEST_PAUSE, min=_FIRST_PAUSE / 10)
        return cast(T, Retrying(retry=retry_if_not_result(bool), wait=wait, after=self._after_failure)(take))

    def _after_failure(self, _: object) -> None:
        if self.waited >= self._seconds:
            raise self.timed_out()
        if self.waited > _SECONDS_OF_SILENCE:
            self.announce()

    def announce(self) -> None:
        if not self._is_announced:
            self._is_announced = True
            log.warning("waiting for %s, for at most %g s: %s", self._what, self._seconds, self._held())

    def timed_out(self) -> LockTimeout:
        return LockTimeout(
            f"gave up waiting for {self._what} after {self.waited:.0f} s: {self._held()}",
            hint="Try again once the holder has ended. 'storage.lockTimeout' in assets.yml sets the limit.",
        )

    def _held(self) -> str:
        return f"the lock is held by {self._holder() or 'a process that has left no name'}"
