"""Notices a query that Sail will never finish. Some of its plans deadlock, and then it uses no processor time."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

T = TypeVar("T")
IDLE_SECONDS = 60.0
_IDLE_SHARE = 0.03
"""The progress display and the servers' polling take less of a core than this."""


class Watchdog:
    """Calls `cancel` with each operation that has been waited for throughout a period in which the process idled."""

    def __init__(self, cancel: Callable[[str], None]) -> None:
        self._cancel, self._waits = cancel, dict[str, object]()
        self.stalled: set[str] = set()
        threading.Thread(target=self._watch, name="sail-watchdog", daemon=True).start()

    def watched(self, operation: str, replies: Iterator[T]) -> Iterator[T]:
        """The time that the caller takes between two replies does not count."""
        while True:
            self._waits[operation] = object()
            try:
                reply = next(replies, None)
            finally:
                del self._waits[operation]
            if reply is None:
                return
            yield reply

    def _watch(self) -> None:
        while True:
            waits, used = dict(self._waits), time.process_time()
            time.sleep(IDLE_SECONDS)
            if time.process_time() - used < _IDLE_SHARE * IDLE_SECONDS:
                for operation in (each for each, wait in waits.items() if self._waits.get(each) is wait):
                    self.stalled.add(operation)
                    self._cancel(operation)
