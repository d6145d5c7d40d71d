"""The log of Apache's client, which is the only place where it tells of a chunked message that it has skipped."""

import os
import re
import tempfile
from functools import cache
from typing import IO, Any

import pulsar

_SKIPPED = re.compile(rb"chunk id is invalid .*messageId: \((\d+),(\d+),(-?\d+),")


@cache
def _file() -> IO[bytes]:
    return tempfile.TemporaryFile()


def logger() -> Any:
    """The first client of a process decides the log of all. If that one is not ours, nothing is written here."""
    # The default is standard output, and a Python logger is called from threads that outlive Python.
    return pulsar.FileLogger(pulsar.LoggerLevel.Error, f"/dev/fd/{_file().fileno()}")


class SkippedChunks:
    """Follows the log from now on."""

    def __init__(self) -> None:
        self._descriptor = _file().fileno()
        self._offset = os.fstat(self._descriptor).st_size
        self._first: dict[int, tuple[int, int]] = {}

    def first(self) -> dict[int, tuple[int, int]]:
        """For each partition, the ledger and entry at which the client first gave up a message."""
        if unread := os.fstat(self._descriptor).st_size - self._offset:
            lines, newline, _ = os.pread(self._descriptor, unread, self._offset).rpartition(b"\n")
            self._offset += len(lines + newline)
            for ledger, entry, partition in _SKIPPED.findall(lines):
                self._first.setdefault(int(partition), (int(ledger), int(entry)))
        return self._first
