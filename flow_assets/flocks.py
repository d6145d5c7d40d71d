"""Locks on files of the state folder, which the system frees when their holder dies."""

import fcntl
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def locked(file: Path, *, wait: bool = True) -> Iterator[bool]:
    """Yields whether the lock was had, which it always is with `wait`."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a") as handle:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            is_held = True
        except BlockingIOError:
            is_held = False
        yield is_held


@contextmanager
def shared(file: Path) -> Iterator[None]:
    """Keeps `locked` out. Writes nothing, so a file that is not there is not locked."""
    if not file.exists():
        yield
        return
    with file.open() as handle:
        fcntl.flock(handle, fcntl.LOCK_SH)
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
