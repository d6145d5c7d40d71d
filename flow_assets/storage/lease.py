"""A lock for stores where no kernel frees it: it lasts only while its holder keeps renewing it."""

import json
import os
import socket
import threading
import time
import uuid
from abc import abstractmethod
from contextlib import suppress
from functools import cache
from pathlib import Path

from flow_assets.common.errors import StorageError
from flow_assets.common.lock_waits import holder_note
from flow_assets.storage.store import Lock

DEFAULT_SECONDS = 60.0


@cache
def _machine() -> str:
    """Identifies the scope in which process ids are valid, so it differs across containers and reboots."""
    try:
        return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}/{os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return f"{socket.gethostname()}/{uuid.getnode()}"


def is_abandoned(content: bytes, age: float) -> bool:
    """Whether a lease has run out, or its holder is known to be dead."""
    try:
        lease = json.loads(content)
        if lease["machine"] == _machine():
            os.kill(lease["pid"], 0)
        return bool(age > lease["seconds"])
    except ProcessLookupError:
        return True
    except (ValueError, LookupError, TypeError, PermissionError):
        return age > DEFAULT_SECONDS


class Lease(Lock):
    def __init__(self, uri: str, seconds: float) -> None:
        self.uri, self.seconds = uri, seconds
        self._holder = holder_note() | {"machine": _machine()}
        self._renewing, self._released = threading.Lock(), threading.Event()
        # By the wall clock, which goes on while the machine sleeps.
        self._runs_out = time.time() + seconds

    @abstractmethod
    def renew(self) -> bool:
        """Renew the lease. Return False if another writer has taken it."""

    @abstractmethod
    def remove(self) -> None: ...

    def content(self) -> bytes:
        """The lease's content differs each time, so that no two renewals have the same ETag."""
        return json.dumps({"version": 1, **self._holder, "seconds": self.seconds, "beat": uuid.uuid4().hex}).encode()

    def keep_alive(self) -> "Lease":
        threading.Thread(target=self._beat, name="lease", daemon=True).start()
        return self

    def _beat(self) -> None:
        while not self._released.wait(self.seconds / 4):
            # The next beat may get through, and `confirm` has the last word.
            with self._renewing, suppress(StorageError):
                if self._released.is_set() or not self._extend():
                    return

    def _extend(self) -> bool:
        """A renewal looks and then writes. If another writer comes and goes in between, MinIO and HDFS let the write
        bring the lease back. So a slow renewal that ends after the lease has run out proves nothing."""
        started = time.time()
        if self.was_lost or not self.renew():
            self.was_lost = True
        elif time.time() > max(self._runs_out, started + self.seconds / 2):
            self.was_lost = True
            self.remove()
        else:
            self._runs_out = started + self.seconds
        return not self.was_lost

    def is_held(self) -> bool:
        with self._renewing:
            return self._extend()

    def confirm(self) -> None:
        if not self.is_held():
            raise self.lost()

    def lost(self) -> StorageError:
        return StorageError(
            f"another writer has taken the lock {self.uri} or its lease has run out, so nothing was published",
            hint=f"This one was silent for more than {self.seconds:g} s. Build again.",
        )

    def release(self) -> None:
        self._released.set()
        # If the store cannot be reached, the lease runs out by itself.
        with suppress(StorageError):
            if self.is_held():
                self.remove()
