"""One writer per partition, or one for the whole location. Whoever takes a lock sweeps up after the dead."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice

from flow_assets.common.errors import StorageError
from flow_assets.common.lock_waits import LockWait
from flow_assets.storage.attempt import Attempt
from flow_assets.storage.commit_protocols import LOCK_SUFFIX, STAGING, WHOLE, left_beside
from flow_assets.storage.local import LocalStore
from flow_assets.storage.store import Entries, Lock, Store, join


def slot_of(folder: str) -> str:
    """The lock's name for a folder of the location."""
    return hashlib.sha256(folder.encode()).hexdigest()[:16] if folder else WHOLE


class Locks:
    """A partition's writer takes its own slot and then passes through `WHOLE`.

    The writer of the whole location keeps `WHOLE`, which stops newcomers, and waits for the rest to leave.
    """

    def __init__(self, store: Store, location: str) -> None:
        self.store, self.location = store, location
        self._staging = join(location, STAGING)
        self._last_tried = ""

    def slots_in_use(self) -> set[str]:
        """The slots that a live or dead writer has used."""
        entries = self.store.entries(self._staging) or Entries()
        locks = {
            name.removesuffix(LOCK_SUFFIX).partition("-")[0] for name in entries.files if name.endswith(LOCK_SUFFIX)
        }
        locks |= {WHOLE} if left_beside(self.store, self.location) else set()
        return locks | {name.partition("-")[0] for name in entries.folders}

    def has_leftovers(self) -> bool:
        # Only on local disk does the last writer remove the empty folder.
        is_bare = isinstance(self.store, LocalStore) and self.store.entries(self._staging) == Entries()
        return is_bare or bool(self.slots_in_use())

    @contextmanager
    def hold(self, slot: str) -> Iterator[Lock]:
        any_two = self.store.picked_entries(self.location, lambda names: islice(names, 2))
        was_there = any_two not in (None, Entries(folders=[STAGING]))
        what = f"another writer of {self.location}"
        wait = LockWait(what, self.store.lock_timeout, lambda: self.store.holder(self._last_tried))
        lock = wait.until(partial(self._enter, slot))
        try:
            self._sweep(slot, lock)
            for other in self.slots_in_use() - {slot, WHOLE}:
                if not self._sweep_if_free(other) and slot == WHOLE:
                    wait.until(partial(self._sweep_if_free, other))
            yield lock
        finally:
            lock.release()
            if lock.was_lost:
                self._sweep_after_losing(slot)
            self.store.remove_if_empty(self._staging)
            if not was_there:
                self.store.remove_if_empty(self.location)

    def _sweep_after_losing(self, slot: str) -> None:
        """A sweep without the lock would undo its new holder's work. If that is still there, a later run sweeps."""
        with suppress(StorageError):
            if lock := self._enter(slot):
                try:
                    self._sweep(slot, lock)
                finally:
                    lock.release()

    def _try(self, slot: str) -> Lock | None:
        self._last_tried = join(self._staging, slot + LOCK_SUFFIX)
        return self.store.try_lock(self._last_tried)

    def _enter(self, slot: str) -> Lock | None:
        lock, passed = self._try(slot), False
        try:
            passed = lock is not None and (slot == WHOLE or self._sweep_if_free(WHOLE))
        finally:
            if lock and not passed:
                lock.release()
        return lock if passed else None

    def _sweep_if_free(self, slot: str) -> bool:
        if not (lock := self._try(slot)):
            return False
        try:
            self._sweep(slot, lock)
        finally:
            lock.release()
        return True

    def _sweep(self, slot: str, lock: Lock) -> None:
        for name in (self.store.entries(self._staging) or Entries()).folders:
            if (attempt := Attempt.found(self.store, self.location, name)).slot == slot:
                # Had the lock been lost before the listing, this could be its new holder's attempt.
                lock.confirm()
                attempt.sweep(lock)
        if slot == WHOLE and (leftover := left_beside(self.store, self.location)):
            self.store.delete_tree(leftover)
