"""Private temporary folders that last as long as their process. A later process removes those of a killed one."""

import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from flow_assets.common.file_locks import flock, try_flock

_SECONDS_TO_SETTLE = 60


def folder_of_this_process(prefix: str) -> Path:
    _sweep(prefix)
    folder = Path(tempfile.mkdtemp(prefix=prefix))
    # Held until the process ends.
    flock(os.open(folder, os.O_RDONLY))
    return folder


def _sweep(prefix: str) -> None:
    """Removes the folders of processes that have ended."""
    for folder in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
        with suppress(OSError):
            handle = os.open(folder, os.O_RDONLY)
            try:
                if try_flock(handle) and time.time() - folder.stat().st_mtime > _SECONDS_TO_SETTLE:
                    shutil.rmtree(folder)
            finally:
                os.close(handle)
