"""What a file system or object store has to offer. Paths are normalized URIs without a trailing slash."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass, field

from flow_assets.common.errors import StorageError
from flow_assets.common.lock_waits import DEFAULT_TIMEOUT, LockWait, holder_in

CHUNK_SIZE = 8 * 1024**2
_DEBRIS = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".swp", "~")
_TICK_SECONDS, _COARSE_TICK_SECONDS = 0.05, 2.0
Pick = Callable[[Set[str]], Iterable[str]]
"""Chooses among the names of a folder's files and subfolders."""


@dataclass(frozen=True)
class StoredFile:
    uri: str
    size: int
    version: str
    """Changes whenever the content does: an ETag or a modification time."""
    modified: float
    arrived: float | None = field(default=None, compare=False)
    """When the file arrived, on stores where a copy or a move keeps an older `modified`."""
    inode: int | None = field(default=None, compare=False)

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    def stamp(self) -> str:
        """Size and version, as receipts, manifests and fingerprints keep them."""
        return f"{self.size}/{self.version}"


@dataclass(frozen=True)
class Entries:
    """One level of a folder."""

    files: dict[str, StoredFile] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Unreadable:
    """A subfolder that could not be listed."""

    uri: str
    error: StorageError


class Lock(ABC):
    was_lost = False
    """Whether another writer has taken it or may have, which happens only to a lease."""

    @abstractmethod
    def release(self) -> None: ...

    def is_held(self) -> bool:
        return True

    def confirm(self) -> None:  # noqa: B027
        """Raise if the lock has been lost."""


class Store(ABC):
    lock_timeout = DEFAULT_TIMEOUT
    kept_listings: dict[str, tuple[Entries | None, frozenset[str]]] | None = None
    """What `picked_entries` has listed. Set only while the process writes nothing; see `Stores.listing_once`."""

    @abstractmethod
    def entries(self, folder: str) -> Entries | None:
        """List one level of a folder. Return None if there is no such folder."""

    def picked_entries(self, folder: str, pick: Pick) -> Entries | None:
        """Like `entries`, with only the picked names. It is quicker where a folder holds thousands of others."""
        kept = {} if self.kept_listings is None else self.kept_listings
        if folder not in kept:
            listed = self.entries(folder)
            kept[folder] = listed, frozenset([*listed.files, *listed.folders] if listed else ())
        whole, names = kept[folder]
        if whole is None:
            return None
        picked = sorted(set(pick(names)))
        files = {name: whole.files[name] for name in picked if name in whole.files}
        # On S3 a file and a folder can have the same name.
        both = files.keys() & whole.folders if files and len(names) < len(whole.files) + len(whole.folders) else set()
        return Entries(files, [name for name in picked if name not in files or name in both])

    @abstractmethod
    def stat(self, uri: str) -> StoredFile | None:
        """None if there is no such file."""

    @abstractmethod
    def read(self, uri: str) -> bytes | None:
        """None if there is no such file."""

    @abstractmethod
    def write(self, uri: str, content: bytes) -> None:
        """Readers see the old content or the new, never a part."""

    @abstractmethod
    def chunks(self, file: StoredFile) -> Iterator[bytes]:
        """The content of a file that may not fit in memory."""

    @abstractmethod
    def span(self, file: StoredFile, start: int, size: int) -> bytes:
        """A part of a file's content."""

    @abstractmethod
    def write_chunks(self, uri: str, chunks: Iterable[bytes]) -> None:
        """Like `write`, but for one writer at a time. If `chunks` raises, the old content stays."""

    def version(self, uri: str) -> str | None:
        return file.version if (file := self.stat(uri)) else None

    def replace(self, uri: str, content: bytes, version: str | None) -> str | None:
        """Write over exactly this version of the file, or with None where there is no file. Gives the new version.

        Where a lock cannot be lost, holding it is condition enough.
        """
        self.write(uri, content)
        return self.version(uri)

    def delete_if(self, uri: str, version: str | None) -> bool:
        """Delete exactly this version of the file. False if it is not there."""
        if is_there := version is not None and self.version(uri) == version:
            self.delete([uri])
        return is_there

    @abstractmethod
    def delete(self, uris: Sequence[str]) -> None:
        """Files that are already gone are no error."""

    @abstractmethod
    def delete_tree(self, uri: str) -> None: ...

    @abstractmethod
    def move_in(self, moves: Sequence[tuple[StoredFile, str]]) -> None:
        """Bring staged files to their places. The originals may or may not remain."""

    @abstractmethod
    def try_lock(self, uri: str) -> Lock | None:
        """Take the lock, or return None while another writer holds it. A dead writer's lock frees itself."""

    def holder(self, uri: str) -> str | None:
        """Who holds the lock, in words. Where each contender leaves a claim, those lie beside `uri`."""
        if (content := self.read(uri)) is not None:
            return holder_in(content)
        files, stem = (self.entries(parent(uri)) or Entries()).files.values(), uri.removesuffix(".lock")
        claims = [file for file in files if file.uri.startswith(f"{stem}-") and file.uri.endswith(".lock")]
        return holder_in(self.read(min(claims, key=lambda file: file.modified).uri)) if claims else None

    @contextmanager
    def locked(self, uri: str) -> Iterator[Lock]:
        """Waits for the lock."""
        lock = LockWait(uri, self.lock_timeout, lambda: self.holder(uri)).until(lambda: self.try_lock(uri))
        try:
            yield lock
        finally:
            lock.release()

    def make_folder(self, uri: str) -> None:  # noqa: B027
        """Nothing to do where folders are only parts of names."""

    def remove_if_empty(self, folder: str) -> None:  # noqa: B027
        """Nothing to do where folders are only parts of names."""

    def keep_folder(self, uri: str) -> None:
        """Make a folder that exists even while it is empty."""
        self.make_folder(uri)

    def drop_folder(self, uri: str) -> None:
        """Remove a folder that holds no file, also one that was kept."""
        if next(self.walk(uri), None) is None:
            self.delete_tree(uri)

    def remove_drafts(self, folder: str) -> None:  # noqa: B027
        """Remove the temporary files of a writer that died inside `write`, on stores that use them."""

    def walk(self, folder: str) -> Iterator[StoredFile]:
        """Every file below `folder`, hidden ones too."""
        entries = self.entries(folder) or Entries()
        yield from entries.files.values()
        for name in entries.folders:
            yield from self.walk(join(folder, name))

    def scan(self, folder: str, after: str, enters: Callable[[str], bool]) -> Iterator[StoredFile | Unreadable]:
        """The files below `folder` whose URI sorts after `after`, in that order, so that a listing can be resumed.

        A store may leave out the subfolders that `enters` refuses.
        """
        entries = self.entries(folder) or Entries()
        for name in sorted([*entries.files, *(f"{name}/" for name in entries.folders)]):
            uri = join(folder, name)
            if name in entries.files:
                if uri > after:
                    yield entries.files[name]
            elif (uri > after or after.startswith(uri)) and enters(uri[:-1]):
                try:
                    yield from self.scan(uri[:-1], after, enters)
                except StorageError as error:
                    yield Unreadable(uri[:-1], error)


def no_names(names: Set[str]) -> Iterable[str]:
    """The `Pick` of a caller that only asks whether the folder exists."""
    return ()


def is_at_rest(changed: float) -> bool:
    """Whether a time of change is old enough to go by: two changes within one clock tick have the same time."""
    return abs(time.time() - changed) > (_TICK_SECONDS if changed % 1 else _COARSE_TICK_SECONDS)


def join(folder: str, *names: str) -> str:
    return "/".join([folder.removesuffix("/"), *filter(None, names)])


def parent(uri: str) -> str:
    return uri.rpartition("/")[0] or "/"


def hidden_beside(uri: str, suffix: str) -> str:
    """`.name` with the suffix, in the same folder."""
    return join(parent(uri), f".{uri.rpartition('/')[2]}{suffix}")


def is_temporary_file(name: str) -> bool:
    """Whether the name is of a kind that editors, downloads and file managers leave beside data."""
    name = name.lower()
    return name.endswith(_DEBRIS) or name.startswith("~$") or name in ("thumbs.db", "desktop.ini", "icon\r")


def is_hidden(name: str) -> bool:
    """Spark's rule for files and folders that hold no data."""
    return (name.startswith("_") and "=" not in name) or name.startswith(".") or name.endswith("._COPYING_")
