"""The place that a file set is copied to."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager

from flow_assets.connectors.transfer.file_set import FileSet, Receipt
from flow_assets.core.digests import digest
from flow_assets.core.relations.destination import Published
from flow_assets.storage.manifest import new_commit
from flow_assets.storage.store import Lock, Store, StoredFile


class TransferDestination(ABC):
    """A file or folder, with the receipt of the last delivery to it."""

    uri: str

    def __init__(self, receipts: Store, stem: str) -> None:
        """The names of the receipt and the lock begin with `stem`."""
        self._receipts, self._receipt, self._lock = receipts, f"{stem}.receipt.json", f"{stem}.lock"

    @abstractmethod
    def files(self) -> dict[str, StoredFile] | None:
        """What is there, named as in a file set. None if nothing is."""

    @abstractmethod
    def put(self, file_set: FileSet, target: str, lock: Lock) -> None: ...

    def receipt(self) -> Receipt | None:
        return Receipt.decode(self._receipts.read(self._receipt))

    def note(self, receipt: Receipt | None) -> None:
        if receipt:
            self._receipts.write_chunks(self._receipt, [receipt.encode()])
        else:
            self._receipts.delete([self._receipt])

    def locked(self) -> AbstractContextManager[Lock]:
        return self._receipts.locked(self._lock)

    def is_taken(self, target: str) -> bool:
        present, receipt = self.files() or {}, self.receipt()
        # The files that an interrupted transfer of this target has left do not count, so that it is finished.
        return bool(present) and not (receipt and receipt.target == target and receipt.commit is None)

    def published(self) -> Published:
        present, receipt = self.files(), self.receipt()
        if receipt and receipt.commit and (present is not None or not receipt.files):
            ours = {name: file for name, file in (present or {}).items() if name in receipt.files}
            if versions(ours) == receipt.files:
                return Published(True, receipt.commit, files=len(ours), bytes=sum(f.size for f in ours.values()))
        if not present:
            return Published()
        damage = "it changed since it was written" if receipt else "it was written by something else"
        size = sum(file.size for file in present.values())
        return Published(True, digest(versions(present)), damage=damage, files=len(present), bytes=size)

    def deliver(self, file_set: FileSet, target: str, definition: str, lock: Lock) -> None:
        self.put(file_set, target, lock)
        files = versions({name: file for name, file in (self.files() or {}).items() if name in file_set.files})
        lock.confirm()
        receipt = Receipt(target=target, definition=definition, files=files, commit=new_commit())
        self.note(receipt.of(file_set))


def versions(files: dict[str, StoredFile]) -> dict[str, str]:
    return {name: file.stamp for name, file in files.items()}
