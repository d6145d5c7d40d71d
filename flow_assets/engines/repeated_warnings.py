"""Keeps a second attempt from repeating the warnings of a first one that was dropped."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager


class RepeatedWarnings:
    def __init__(self) -> None:
        self._given: set[str] = set()

    def noted(self) -> AbstractContextManager[None]:
        def note(message: str) -> bool:
            self._given.add(message)
            return True

        return _filtered(note)

    def left_out(self) -> AbstractContextManager[None]:
        return _filtered(lambda message: message not in self._given)


@contextmanager
def _filtered(passes: Callable[[str], bool]) -> Iterator[None]:
    """Filter this thread's warnings at the handlers, since a logger's filter does not see those of its children."""
    thread = threading.get_ident()

    def check(record: logging.LogRecord) -> bool:
        return record.levelno != logging.WARNING or record.thread != thread or passes(record.getMessage())

    handlers = [*logging.getLogger("flow_assets").handlers, *logging.getLogger().handlers]
    for handler in handlers:
        handler.addFilter(check)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(check)
