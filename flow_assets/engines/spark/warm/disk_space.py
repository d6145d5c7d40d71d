"""Has the engine's JVM give back disk space.

A task that fails on a full disk leaves its files open, so deleting them frees nothing. Java closes them, and Spark
deletes the shuffle files of finished queries, only in a garbage collection, which an idle JVM never makes.
"""

from __future__ import annotations

import stat
from contextlib import suppress
from pathlib import Path

import psutil

from flow_assets.engines.spark import sql


def collect_garbage(engine: sql.SparkSession) -> None:
    # The project's settings may forbid `reflect`, which is no reason to end the engine.
    with suppress(Exception):
        engine.sql("SELECT reflect('java.lang.System', 'gc') FROM VALUES (1)").collect()


def deleted_files(pid: int) -> set[tuple[int, int]]:
    """Returns the device and inode of each deleted file with content that a process has open for writing.

    Only Linux shows them.
    """
    found = set()
    with suppress(OSError):
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):
                if link.lstat().st_mode & stat.S_IWUSR and not (file := link.stat()).st_nlink and file.st_size:
                    found.add((file.st_dev, file.st_ino))
    return found


class DeletedFileWatch:
    """Frees the deleted files that the JVM holds, also while other clients go on using it."""

    def __init__(self, engine: sql.SparkSession) -> None:
        self._engine, self._jvms = engine, psutil.Process().children()
        self._held: set[tuple[int, int]] = set()
        self._checks = 0

    def check(self) -> None:
        held = {file for jvm in self._jvms for file in deleted_files(jvm.pid)}
        self._checks = 1 if held - self._held else self._checks + 1
        self._held = held
        # A collection pauses all tasks, and a file may still be in use. So the time between tries doubles.
        if held and self._checks > 1 and self._checks.bit_count() == 1:
            collect_garbage(self._engine)
