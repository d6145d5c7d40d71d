"""HDFS, through pyarrow. It has no conditional write and no exchange, so everything is published by rename."""

import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from pyarrow import fs

from flow_assets.common.errors import StorageError
from flow_assets.storage.lease import Lease, is_abandoned
from flow_assets.storage.store import CHUNK_SIZE, Entries, Lock, Store, StoredFile, hidden_beside, join, parent

_NEXT = ".next"
_ATTEMPTS = 3


def connect(authority: str) -> Any:
    """The file system at `host:port`, or with no authority Hadoop's default one."""
    try:
        return fs.HadoopFileSystem.from_uri(f"hdfs://{authority or 'default'}/")
    except (OSError, ValueError, ImportError) as error:
        raise StorageError(
            f"cannot reach hdfs://{authority}: {str(error).splitlines()[0]}",
            hint="pyarrow needs Hadoop's client: set HADOOP_HOME, and CLASSPATH to $(hadoop classpath --glob).",
        ) from error


@contextmanager
def _explained(action: str, uri: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"cannot {action} {uri}: {str(error).splitlines()[0]}") from error


def _successor(uri: str) -> str:
    return hidden_beside(uri, _NEXT)


@dataclass
class HdfsStore(Store):
    """A rename replaces no file. So a new `x` first arrives as `.x.next`, which stands in while `x` is gone.

    pyarrow reports any failure to look up a path as "not found". So a path counts as absent only when a listing of the
    folder above it has succeeded without it.
    """

    files: Any
    root: str
    """`hdfs://` and the authority."""
    lease_seconds: float

    def _path(self, uri: str) -> str:
        return uri.removeprefix(self.root) or "/"

    def _children(self, folder: str) -> dict[str, Any] | None:
        """The folder's children by name, or None if there is no such folder."""
        path, failures = self._path(folder), 0
        with _explained("list", folder):
            while True:
                try:
                    return {info.base_name: info for info in self.files.get_file_info(fs.FileSelector(path))}
                except OSError:
                    if path != "/" and self._listed_type(folder) != fs.FileType.Directory:
                        return None
                    # Another writer may have made the folder just now.
                    if (failures := failures + 1) == _ATTEMPTS:
                        raise

    def _listed_type(self, uri: str) -> Any:
        info = (self._children(parent(uri)) or {}).get(uri.rpartition("/")[2])
        return info.type if info else fs.FileType.NotFound

    def entries(self, folder: str) -> Entries | None:
        if (children := self._children(folder)) is None:
            return None
        found = Entries()
        for name, info in sorted(children.items()):
            if info.type == fs.FileType.Directory:
                found.folders.append(name)
            elif name.startswith(".") and name.endswith(_NEXT):
                found.files.setdefault(name[1 : -len(_NEXT)], _stored(join(folder, name[1 : -len(_NEXT)]), info))
            else:
                found.files[name] = _stored(join(folder, name), info)
        return found

    def stat(self, uri: str) -> StoredFile | None:
        with _explained("read", uri):
            info = self.files.get_file_info(self._path(uri))
        if info.type == fs.FileType.NotFound:
            return (self.entries(parent(uri)) or Entries()).files.get(uri.rpartition("/")[2])
        return _stored(uri, info) if info.type == fs.FileType.File else None

    def read(self, uri: str) -> bytes | None:
        for _ in range(_ATTEMPTS):
            if self.stat(uri) is None:
                return None
            for path in map(self._path, (uri, _successor(uri))):
                with (
                    _explained("read", uri),
                    suppress(FileNotFoundError),
                    self.files.open_input_stream(path, compression=None) as stream,
                ):
                    return bytes(stream.read())
        raise StorageError(f"cannot read {uri}: it is listed, but cannot be opened", hint="Try again.")

    def chunks(self, file: StoredFile) -> Iterator[bytes]:
        path = self._path(file.uri)
        with _explained("read", file.uri), self.files.open_input_stream(path, compression=None) as stream:
            while chunk := stream.read(CHUNK_SIZE):
                yield bytes(chunk)

    def span(self, file: StoredFile, start: int, size: int) -> bytes:
        with _explained("read", file.uri), self.files.open_input_file(self._path(file.uri)) as stream:
            return bytes(stream.read_at(size, start))

    def write(self, uri: str, content: bytes) -> None:
        self.write_chunks(uri, [content])

    def write_chunks(self, uri: str, chunks: Iterable[bytes]) -> None:
        draft, successor = hidden_beside(uri, ".draft"), _successor(uri)
        self.make_folder(parent(uri))
        present = self._files_in(parent(uri))
        with _explained("write", uri):
            if successor in present and uri in present:
                self._unlink(successor)
            elif successor in present:
                self.files.move(self._path(successor), self._path(uri))
            with self.files.open_output_stream(self._path(draft), compression=None) as stream:
                for chunk in chunks:
                    stream.write(chunk)
            self.files.move(self._path(draft), self._path(successor))
            if present & {uri, successor}:
                self._unlink(uri)
            self.files.move(self._path(successor), self._path(uri))

    def _files_in(self, folder: str) -> set[str]:
        """The URIs of the folder's files, with each stand-in under its own name."""
        children = self._children(folder) or {}
        return {join(folder, name) for name, info in children.items() if info.type == fs.FileType.File}

    def _remove(self, uri: str, kind: Any, remove: Callable[[str], None]) -> None:
        with _explained("delete", uri):
            try:
                remove(self._path(uri))
            except OSError:
                if self._listed_type(uri) == kind:
                    raise

    def _unlink(self, uri: str) -> None:
        self._remove(uri, fs.FileType.File, self.files.delete_file)

    def delete(self, uris: Sequence[str]) -> None:
        present = {file for folder in set(map(parent, uris)) for file in self._files_in(folder)}
        for file in (file for uri in uris for file in (_successor(uri), uri) if file in present):
            self._unlink(file)

    def delete_tree(self, uri: str) -> None:
        self._remove(uri, fs.FileType.Directory, self.files.delete_dir)

    def move_in(self, moves: Sequence[tuple[StoredFile, str]]) -> None:
        for file, destination in moves:
            self.make_folder(parent(destination))
            with _explained("write", destination):
                self.files.move(self._path(file.uri), self._path(destination))

    def make_folder(self, uri: str) -> None:
        with _explained("create", uri):
            self.files.create_dir(self._path(uri))

    # `remove_if_empty` stays a no-op: pyarrow deletes folders only with their content, which may just have arrived.

    def try_lock(self, uri: str) -> Lock | None:
        """Each contender leaves a claim and then looks for others. Of two at once, at least one sees the other."""
        stem, lease = uri.removesuffix(".lock"), _Claim(self, uri)
        self.write(lease.uri, lease.content())
        for file in (self.entries(parent(uri)) or Entries()).files.values():
            if file.uri.startswith(f"{stem}-") and file.uri.endswith(".lock") and file.uri != lease.uri:
                if not is_abandoned(self.read(file.uri) or b"", time.time() - file.modified):
                    lease.remove()
                    return None
                self.delete([file.uri])
        return lease.keep_alive()


class _Claim(Lease):
    def __init__(self, store: HdfsStore, uri: str) -> None:
        super().__init__(f"{uri.removesuffix('.lock')}-{uuid.uuid4().hex}.lock", store.lease_seconds)
        self.store = store

    def renew(self) -> bool:
        if held := self.store.stat(self.uri) is not None:
            self.store.write(self.uri, self.content())
        return held

    def remove(self) -> None:
        self.store.delete([self.uri])


def _stored(uri: str, info: Any) -> StoredFile:
    return StoredFile(uri, info.size, str(info.mtime_ns), info.mtime_ns / 1e9)
