"""Tells whether a disk is full."""

import errno
import os
from contextlib import suppress
from pathlib import Path

_FEWEST_BYTES, _FEWEST_FILES = 2**20, 16


def lack_of_room(path: Path) -> str | None:
    """Returns the system's "no space" message if the path's disk is nearly full."""
    for folder in (path, *path.parents):
        with suppress(OSError):
            disk = os.statvfs(folder)
            # Some file systems do not count files.
            is_full = disk.f_bavail * disk.f_frsize < _FEWEST_BYTES or (disk.f_files and disk.f_favail < _FEWEST_FILES)
            return os.strerror(errno.ENOSPC) if is_full else None
    return None
