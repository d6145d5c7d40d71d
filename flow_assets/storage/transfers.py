"""Moves many files at once, and says how far that has got."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")
# boto3 keeps ten connections, and a lease's heartbeat needs one.
THREADS = 8


@dataclass
class Transfer:
    verb: str
    files: int
    size: int
    moved: int = 0
    is_over: bool = False
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def advance(self, count: int) -> None:
        """Raises once another file has failed, or the user has interrupted."""
        if self.is_over:
            raise InterruptedError
        with self._lock:
            self.moved += count


Watcher = Callable[[Transfer], None]
"""A callback that gets each transfer as it starts, and may poll it until it ends."""


def in_parallel(transfer: Transfer, items: Sequence[T], move: Callable[[T], None], watcher: Watcher) -> None:
    if not items:
        return
    watcher(transfer)
    pool = ThreadPoolExecutor(THREADS, thread_name_prefix="transfer")
    try:
        for _ in pool.map(move, items):
            pass
    finally:
        transfer.is_over = True
        pool.shutdown(cancel_futures=True)
