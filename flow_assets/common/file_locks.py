"""Locks on local files, which the system frees when their holder dies."""

import fcntl
import json
import os
import socket
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import IO

from flow_assets.common.lock_waits import DEFAULT_TIMEOUT, LockWait, holder_in, holder_note


def try_flock(descriptor: int, mode: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def wait_for_flock(descriptor: int, path: Path, timeout: timedelta, mode: int = fcntl.LOCK_EX) -> None:
    LockWait(str(path), timeout, lambda: _holder(path)).until(lambda: try_flock(descriptor, mode))


def note_holder(descriptor: int) -> None:
    """Names this process in a file that it has locked, and has opened for appending. A full disk is no error."""
    with suppress(OSError):
        os.ftruncate(descriptor, 0)
        os.write(descriptor, json.dumps(holder_note()).encode())


def _holder(path: Path) -> str | None:
    """Readers and the holders of a folder write no note, so they are looked for among the processes."""
    import psutil

    with suppress(OSError):
        if noted := holder_in(path.read_bytes()):
            return noted
    pids, real = [], os.path.realpath(path)
    for pid in set(psutil.pids()) - {os.getpid()}:
        with suppress(OSError):
            pids += [str(pid)] if real in map(os.path.realpath, Path(f"/proc/{pid}/fd").iterdir()) else []
    return f"process {' or '.join(sorted(pids))} on {socket.gethostname()}" if pids else None


@contextmanager
def locked(file: Path, timeout: timedelta = DEFAULT_TIMEOUT, *, wait: bool = True) -> Iterator[bool]:
    """Yields whether the lock was had. With `wait` it always is, or else `LockTimeout` is raised."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a") as handle:
        if wait:
            wait_for_flock(handle.fileno(), file, timeout)
        elif not try_flock(handle.fileno()):
            yield False
            return
        note_holder(handle.fileno())
        try:
            yield True
        finally:
            with suppress(OSError):
                handle.truncate(0)


@contextmanager
def shared(file: Path, timeout: timedelta = DEFAULT_TIMEOUT) -> Iterator[None]:
    """Keeps `locked` out. Writes nothing, so a file that is not there is not locked."""
    if not file.exists():
        yield
        return
    with file.open() as handle:
        wait_for_flock(handle.fileno(), file, timeout, fcntl.LOCK_SH)
        yield


def held_file(path: Path, text: str = "") -> IO[str]:
    """Locked until the caller closes it. It gets its name only then, or it would pass for an abandoned one."""
    draft = path.with_name(f".{uuid.uuid4().hex}")
    file = draft.open("x")
    try:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(text)
        file.flush()
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        file.close()
        raise
    return file
