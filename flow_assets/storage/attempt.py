"""One try at writing into a location: its staging folder, its journal and its commit."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import ValidationError

from flow_assets.errors import StorageError
from flow_assets.records import Stored
from flow_assets.storage.folders import Folder
from flow_assets.storage.manifest import SUCCESS, Manifest
from flow_assets.storage.protocols import STAGING, Change, InPlace, Moves, Swap
from flow_assets.storage.store import Lock, Store, join

_JOURNAL = "journal.json"


class Journal(Stored):
    """Tells the next writer what this one touched. A stored format; see docs/storage.md."""

    version: Literal[1] = 1
    changes: list[Change]
    records: dict[str, Manifest] = {}
    """Files for the top of the location, by name."""
    committed: bool = False
    """Once set, every change is made, by this writer or the next."""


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
        return cls(store, location, slot, uuid.uuid4().hex[:20])

    @classmethod
    def found(cls, store: Store, location: str, folder_name: str) -> "Attempt":
        slot, _, identity = folder_name.partition("-")
        return cls(store, location, slot, identity)

    @property
    def staging(self) -> str:
        return join(self.location, STAGING, f"{self.slot}-{self.id}")

    @property
    def _swap(self) -> Swap:
        return Swap(self.store, self.location, self.id, self.staging)

    def _protocol(self, change: Change) -> Swap | InPlace:
        return self._swap if change.swaps else InPlace(self.store, self.location, self.id)

    def publish(self, planned: Sequence[Planned], lock: Lock, records: Mapping[str, Manifest] | None = None) -> None:
        """Each folder changes at once. With `records`, which mark a write to several, a journal sees all through."""
        self.store.make_folder(self.staging)
        changes = [item.change.model_copy(update={"swaps": self._swaps(item)}) for item in planned]
        self._write_journal(Journal(changes=changes))
        changes = [self._protocol(c).prepare(c, item.old, item.moves) for c, item in zip(changes, planned, strict=True)]
        journal = Journal(changes=changes, records=dict(records or {}), committed=True)
        lock.confirm()
        if records:
            self._write_journal(journal)
        for change in changes:
            self._protocol(change).commit(change)
        self._write_records(journal)
        self.store.delete([join(self.staging, _JOURNAL)])

    def _swaps(self, item: Planned) -> bool:
        # Files that lie above partitions go one by one, since the partitions may stay.
        above = item.change.removes and (item.old.subfolders or item.is_above_others)
        return not above and self._swap.is_possible(item.change.folder)

    def _write_journal(self, journal: Journal) -> None:
        self.store.write(join(self.staging, _JOURNAL), journal.model_dump_json().encode())

    def _write_records(self, journal: Journal) -> None:
        for name, record in journal.records.items():
            self.store.write(join(self.location, name), record.encode())
        if journal.records:
            self.store.write(join(self.location, SUCCESS), b"")

    def sweep(self) -> None:
        """Leave no trace of the attempt but what it committed. The caller holds its slot."""
        if content := self.store.read(uri := join(self.staging, _JOURNAL)):
            try:
                journal = Journal.model_validate_json(content)
            except ValidationError as error:
                raise StorageError(
                    f"cannot read the journal {uri}", hint="A newer release may have left it."
                ) from error
            made = [self._protocol(change).recover(change, forward=journal.committed) for change in journal.changes]
            if all(made):
                self._write_records(journal)
            self.store.delete([uri])
        self.store.delete_tree(self.staging)
