"""Where a parcel goes."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager

from flow_assets.connectors.transfer.file_set import FileSet, Receipt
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
        """What is there, named as in a parcel. None if nothing is."""

    @abstractmethod
    def put(self, parcel: FileSet, target: str, lock: Lock) -> None: ...

    def receipt(self) -> Receipt | None:
        return Receipt.decode(self._receipts.read(self._receipt))

    def note(self, receipt: Receipt | None) -> None:
        if receipt:
            self._receipts.write_chunks(self._receipt, [receipt.encode()])
        else:
            self._receipts.delete([self._receipt])

    def locked(self) -> AbstractContextManager[Lock]:
        return self._receipts.locked(self._lock)

    def deliver(self, parcel: FileSet, target: str, definition: str, lock: Lock) -> None:
        self.put(parcel, target, lock)
        files = versions({name: file for name, file in (self.files() or {}).items() if name in parcel.files})
        lock.confirm()
        receipt = Receipt(target=target, definition=definition, files=files, commit=new_commit())
        self.note(receipt.of(parcel))


def versions(files: dict[str, StoredFile]) -> dict[str, str]:
    return {name: file.stamp for name, file in files.items()}
