"""Keeps what the user's code prints out of a command's results."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_one_at_a_time = threading.RLock()


@contextmanager
def output_to_stderr() -> Iterator[None]:
    """Redirect the descriptor, which child processes and compiled libraries write to."""
    with _one_at_a_time:
        before = os.dup(1)
        os.dup2(2, 1)
        try:
            yield
        finally:
            os.dup2(before, 1)
            os.close(before)
