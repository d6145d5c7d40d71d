"""One try at writing into a location: its staging folder, its journal and its commit."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal

from pydantic import ValidationError

from flow_assets.common.errors import StorageError
from flow_assets.storage.build_record import Stored
from flow_assets.storage.commit_protocols import JOURNAL, STAGING, WHOLE, Change, InPlace, Moves, Swap, prune
from flow_assets.storage.deletion_list import among, is_disposable, is_link, is_slot
from flow_assets.storage.folder_deletion import FolderDeletion
from flow_assets.storage.folders import Folder
from flow_assets.storage.manifest import SUCCESS, Manifest, new_commit
from flow_assets.storage.store import Lock, Store, join


class Journal(Stored):
    """Records what a writer touched, for the next writer. A stored format; see docs/storage.md."""

    version: Literal[1] = 1
    changes: list[Change]
    records: dict[str, Manifest] = {}
    """The manifests to write at the top of the location, by file name."""
    committed: bool = False
    """Once set, every change is made, by this writer or the next."""
    abandoned: bool = False
    """Set by a sweep, so that a writer that has only lost its lease can no longer commit."""
    amends: str | None = None
    """A folder that gets only a new manifest."""
    clears: list[str] = []
    """What a truncate or destroy removes, by path from the location."""
    takes: list[str] | None = None
    """The files in there that may go, besides those whose names show it. With None, all may."""

    def encode(self) -> bytes:
        return self.model_dump_json().encode()


@dataclass(frozen=True)
class Planned:
    change: Change
    old: Folder
    moves: Moves = ()
    is_above_others: bool = False


@dataclass(frozen=True)
class Attempt:
    store: Store
    location: str
    slot: str
    id: str

    @classmethod
    def start(cls, store: Store, location: str, slot: str) -> "Attempt":
        return cls(store, location, slot, new_commit())

    @classmethod
    def found(cls, store: Store, location: str, folder_name: str) -> "Attempt":
        slot, _, identity = folder_name.partition("-")
        return cls(store, location, slot, identity)

    @property
    def staging(self) -> str:
        return join(self.location, STAGING, f"{self.slot}-{self.id}")

    @property
    def _journal(self) -> str:
        return join(self.staging, JOURNAL)

    @property
    def _swap(self) -> Swap:
        return Swap(self.store, self.location, self.id, self.staging)

    def _protocol(self, change: Change, lock: Lock) -> Swap | InPlace:
        in_place = InPlace(self.store, self.location, self.id, partial(self._confirm, lock))
        return self._swap if change.swaps else in_place

    def _clearing(self, journal: Journal, lock: Lock) -> FolderDeletion:
        return FolderDeletion(
            self.store, self.location, self.staging, partial(self._confirm, lock), among(journal.takes)
        )

    def _is_swept(self) -> bool:
        return self.store.version(self._journal) is None

    def _confirm(self, lock: Lock) -> None:
        """Raise if the lock was lost, even if a late renewal got it back: the other writer's sweep shows that."""
        lock.confirm()
        if self._is_swept():
            raise StorageError(f"another writer has taken over {self.location} in the meantime", hint="Build again.")

    def publish(self, planned: Sequence[Planned], lock: Lock, records: Mapping[str, Manifest] | None = None) -> None:
        """Commit each folder atomically. With `records`, the write spans folders and a journal ensures it completes."""
        # A placeholder would list the files of this writer's earlier attempt as data, and no sweep would take them.
        if lock.was_lost:
            lock.confirm()
        self.store.make_folder(self.staging)
        changes = [item.change.model_copy(update={"swaps": self._swaps(item)}) for item in planned]
        self.store.write(self._journal, intent := Journal(changes=changes).encode())
        try:
            changes = [
                self._protocol(c, lock).prepare(c, p.old, p.moves) for c, p in zip(changes, planned, strict=True)
            ]
            journal = Journal(changes=changes, records=dict(records or {}), committed=True)
            # Read before the lock is confirmed, so that whoever takes it afterwards makes them stale.
            versions, intended = self._record_versions(journal), self.store.version(self._journal)
            self._confirm(lock)
        except Exception:
            with suppress(StorageError):
                if not lock.is_held() or self._is_swept():
                    # Files may have arrived after the new holder swept the journal.
                    self.store.write(self._journal, intent)
            raise
        if records:
            self.store.replace(self._journal, journal.encode(), intended)
        try:
            for change in changes:
                self._protocol(change, lock).commit(change)
            self._write_records(journal, versions)
        except StorageError as error:
            if records and not lock.is_held():
                raise StorageError(
                    f"another writer has taken the lock of {self.location}, and finishes or undoes this write",
                    hint="Build again.",
                ) from error
            raise
        self._close(journal)

    def amend(self, folder: str, name: str, manifest: Manifest, version: str | None, lock: Lock) -> None:
        """Replace a manifest, and no data."""
        try:
            self.store.write(self._journal, Journal(changes=[], amends=folder).encode())
            lock.confirm()
            self.store.replace(join(self.location, folder, name), manifest.encode(), version)
        finally:
            self.discard(lock)

    def clear(self, paths: Sequence[str], files: Sequence[str] | None, lock: Lock) -> None:
        """Remove `files` from these places, or with None all that they hold.

        Once the journal is written they all go, by this writer or the next.
        """
        takes = None if files is None else [path for path in files if not is_disposable(path.rpartition("/")[2])]
        journal = Journal(changes=[], clears=list(paths), takes=takes, committed=True)
        self.store.write(self._journal, journal.encode())
        self._clearing(journal, lock).clear(paths)
        self.store.delete([self._journal])
        self.store.delete_tree(self.staging)

    def _swaps(self, item: Planned) -> bool:
        # Files that lie above partitions go one by one, since the partitions may stay.
        above = item.change.removes and (item.old.subfolders or item.is_above_others)
        # An append would put a folder in the place of a link.
        is_linked = item.change.keeps and item.change.folder and is_link(self.store, item.old.uri)
        return not (above or is_linked) and self._swap.is_possible(item.change.folder)

    def _record_versions(self, journal: Journal) -> dict[str, str | None]:
        return {name: self.store.version(join(self.location, name)) for name in journal.records}

    def _write_records(self, journal: Journal, versions: Mapping[str, str | None]) -> None:
        for name, record in journal.records.items():
            self.store.replace(join(self.location, name), record.encode(), versions[name])
        if journal.records:
            self.store.write(marker := join(self.location, SUCCESS), b"")
            # In a location that another writer has since emptied, the marker would pass for a write of no rows.
            if not any(self._record_versions(journal).values()):
                self.store.delete([marker])

    def _close(self, journal: Journal) -> None:
        # With less than the whole location locked, another writer may be about to fill an empty folder.
        for change in journal.changes if self.slot == WHOLE else ():
            prune(self.store, self.location, change.folder)
        self.store.delete([self._journal])

    def discard(self, lock: Lock) -> None:
        """Clean up this attempt. If the lock is lost, leave the journal to its next holder."""
        if self._is_swept() or lock.is_held():
            self.sweep(lock)

    def sweep(self, lock: Lock) -> None:
        """Leave no trace of the attempt but what it committed. `lock` is that of its slot."""
        if not is_slot(self.slot):
            return
        version = self.store.version(self._journal)
        if version and (content := self.store.read(self._journal)):
            try:
                journal = Journal.model_validate_json(content)
            except ValidationError as error:
                raise StorageError(
                    f"cannot read the journal {self._journal}", hint="A newer release may have left it."
                ) from error
            if self.slot == WHOLE and not journal.committed:
                self.store.replace(self._journal, journal.model_copy(update={"abandoned": True}).encode(), version)
            versions = self._record_versions(journal)
            self._clearing(journal, lock).clear(journal.clears)
            made = [self._protocol(each, lock).recover(each, forward=journal.committed) for each in journal.changes]
            if journal.records or journal.amends is not None:
                self.store.remove_drafts(join(self.location, journal.amends or ""))
            if all(made):
                self._write_records(journal, versions)
            self._close(journal)
        self.store.delete_tree(self.staging)
