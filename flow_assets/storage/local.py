"""The local file system."""

import os
import re
import shutil
import stat
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from flow_assets.common.errors import StorageError
from flow_assets.common.file_locks import note_holder, try_flock
from flow_assets.storage.local_names import FolderNames
from flow_assets.storage.store import CHUNK_SIZE, Entries, Lock, Pick, Store, StoredFile, parent

_ABSENT = (FileNotFoundError, NotADirectoryError)
_DRAFT = re.compile(r"\.[0-9a-f]{32}\.draft")
_LOCK_TRIES = 100


@contextmanager
def explained(action: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"cannot {action} {error.filename or path}: {error.strerror or error}") from error


def sync(path: str | os.PathLike[str]) -> None:
    """Make a file's content, or a folder's entries, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _stored(path: str, status: os.stat_result) -> StoredFile:
    return StoredFile(path, status.st_size, str(status.st_mtime_ns), status.st_mtime, status.st_ctime, status.st_ino)


class LocalStore(Store):
    def __init__(self) -> None:
        self._names = FolderNames()
        self.exchanging_devices: set[int] = set()
        """The file systems that have shown that they can exchange two folders."""

    def entries(self, folder: str) -> Entries | None:
        found = Entries()
        with explained("list", folder):
            try:
                listed = sorted(os.scandir(folder), key=lambda entry: entry.name)
            except _ABSENT:
                return None
            for entry in listed:
                with suppress(FileNotFoundError):
                    if entry.is_dir():
                        found.folders.append(entry.name)
                    elif entry.is_file():
                        found.files[entry.name] = _stored(entry.path, entry.stat())
        return found

    def picked_entries(self, folder: str, pick: Pick) -> Entries | None:
        if self.kept_listings is not None:
            return super().picked_entries(folder, pick)
        found = Entries()
        with explained("list", folder):
            try:
                names = self._names.of(folder)
            except _ABSENT:
                return None
            for name in sorted(set(pick(names))):
                with suppress(FileNotFoundError):
                    status = os.stat(path := os.path.join(folder, name))
                    if stat.S_ISDIR(status.st_mode):
                        found.folders.append(name)
                    elif stat.S_ISREG(status.st_mode):
                        found.files[name] = _stored(path, status)
        return found

    def stat(self, uri: str) -> StoredFile | None:
        with explained("read", uri), suppress(*_ABSENT):
            status = os.stat(uri)
            return _stored(uri, status) if stat.S_ISREG(status.st_mode) else None
        return None

    def read(self, uri: str) -> bytes | None:
        with explained("read", uri), suppress(*_ABSENT), open(uri, "rb") as file:
            return file.read()
        return None

    def write(self, uri: str, content: bytes) -> None:
        self._write_through(f"{parent(uri)}/.{uuid.uuid4().hex}.draft", uri, [content])

    def chunks(self, file: StoredFile) -> Iterator[bytes]:
        with explained("read", file.uri), open(file.uri, "rb") as stream:
            while chunk := stream.read(CHUNK_SIZE):
                yield chunk

    def span(self, file: StoredFile, start: int, size: int) -> bytes:
        with explained("read", file.uri), open(file.uri, "rb") as stream:
            stream.seek(start)
            return stream.read(size)

    def write_chunks(self, uri: str, chunks: Iterable[bytes]) -> None:
        # Always the same draft, so that the next writer replaces a dead one's.
        self._write_through(f"{parent(uri)}/.{os.path.basename(uri)}.draft", uri, chunks)

    def _write_through(self, draft: str, uri: str, chunks: Iterable[bytes]) -> None:
        with explained("write", uri):
            os.makedirs(parent(uri), exist_ok=True)
            try:
                with open(draft, "wb") as file:
                    file.writelines(chunks)
                    file.flush()
                    os.fsync(file.fileno())
                os.replace(draft, uri)
            finally:
                self.delete([draft])
            sync(parent(uri))

    def remove_drafts(self, folder: str) -> None:
        files = (self.entries(folder) or Entries()).files
        self.delete([file.uri for name, file in files.items() if _DRAFT.fullmatch(name)])

    def delete(self, uris: Sequence[str]) -> None:
        for uri in uris:
            with explained("delete", uri), suppress(*_ABSENT):
                os.unlink(uri)

    def delete_tree(self, uri: str) -> None:
        if os.path.islink(uri) or not os.path.isdir(uri):
            self.delete([uri])
            return
        # An interrupted Spark task may still be adding files, or another writer sweeping the same leftover.
        for _ in range(3):
            shutil.rmtree(uri, ignore_errors=True)
            if not os.path.lexists(uri):
                return
        with explained("delete", uri), suppress(FileNotFoundError):
            shutil.rmtree(uri)

    def move_in(self, moves: Sequence[tuple[StoredFile, str]]) -> None:
        for file, destination in moves:
            with explained("write", destination):
                os.makedirs(parent(destination), exist_ok=True)
                shutil.move(file.uri, destination)
                sync(destination)

    def make_folder(self, uri: str) -> None:
        with explained("create", uri):
            os.makedirs(uri, exist_ok=True)

    def remove_if_empty(self, folder: str) -> None:
        with suppress(OSError):
            os.rmdir(folder)

    def drop_folder(self, uri: str) -> None:
        self.remove_if_empty(uri)

    def try_lock(self, uri: str) -> Lock | None:
        with explained("lock", uri):
            # A writer that leaves removes its lock file and the folder, at any moment in between.
            for _ in range(_LOCK_TRIES):
                with suppress(FileNotFoundError, FileExistsError):
                    return _try_lock(uri)
            return _try_lock(uri)


def _try_lock(path: str) -> Lock | None:
    while True:
        os.makedirs(parent(path), exist_ok=True)
        lock = _FileLock(path)
        if not try_flock(lock.file.fileno()):
            lock.file.close()
            return None
        if lock.is_in_place():
            note_holder(lock.file.fileno())
            return lock
        lock.file.close()


class _FileLock(Lock):
    """A lock on a local file, which the kernel frees when its process dies."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.file = open(path, "ab")  # noqa: SIM115

    def is_in_place(self) -> bool:
        with suppress(*_ABSENT):
            return os.path.samestat(os.fstat(self.file.fileno()), os.stat(self.path))
        return False

    def confirm(self) -> None:
        if not self.is_in_place():
            raise StorageError(
                f"{parent(self.path)} was removed during the build, so nothing was published", hint="Build again."
            )

    def release(self) -> None:
        with self.file, suppress(OSError):
            if self.is_in_place():
                os.unlink(self.path)
