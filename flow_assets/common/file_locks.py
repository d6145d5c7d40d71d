"""Takes every lock on a local file. The operating system frees such a lock when its holder dies."""

import fcntl  # noqa: TID251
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


def flock(descriptor: int) -> None:
    """Lock a file that the caller has just created. It waits without a limit, since others only probe such a file."""
    fcntl.flock(descriptor, fcntl.LOCK_EX)


def try_flock(descriptor: int, *, shared: bool = False) -> bool:
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def wait_for_flock(descriptor: int, path: Path, timeout: timedelta, *, shared: bool = False) -> None:
    LockWait(str(path), timeout, lambda: _holder(path)).until(lambda: try_flock(descriptor, shared=shared))


def is_held(file: Path) -> bool:
    """Whether a process holds the file's exclusive lock."""
    with suppress(OSError), file.open() as handle:
        return not try_flock(handle.fileno(), shared=True)
    return False


def has_posix_lock(file: Path) -> bool:
    """Whether another process holds a POSIX record lock on the file. Java takes those, and `flock` misses them."""
    with suppress(OSError), file.open("rb") as handle:
        try:
            fcntl.lockf(handle, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return True
    return False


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
    """Take an exclusive lock, and yield whether that worked. With `wait`, a failure raises `LockTimeout`."""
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
    """Take a shared lock, which keeps `locked` out. A missing file is neither created nor locked."""
    if not file.exists():
        yield
        return
    with file.open() as handle:
        wait_for_flock(handle.fileno(), file, timeout, shared=True)
        yield


def held_file(path: Path, text: str = "") -> IO[str]:
    """Create a file that is locked until it is closed. It is locked before it is named, so it never looks abandoned."""
    draft = path.with_name(f".{uuid.uuid4().hex}")
    file = draft.open("x")
    try:
        flock(file.fileno())
        file.write(text)
        file.flush()
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        file.close()
        raise
    return file
