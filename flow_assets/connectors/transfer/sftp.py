"""A file or folder on an SFTP server. Its receipt stays in the state folder, since the server is someone else's."""

from __future__ import annotations

import posixpath
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from flow_assets.common.errors import BuildError
from flow_assets.connectors.transfer.destination import TransferDestination
from flow_assets.connectors.transfer.file_set import ITSELF, FileSet, Receipt
from flow_assets.connectors.transfer.kinds.ssh import SshConnection
from flow_assets.core.digests import digest
from flow_assets.storage.local import LocalStore
from flow_assets.storage.store import Lock, StoredFile, join

if TYPE_CHECKING:
    from paramiko import SFTPAttributes, SFTPClient


class SftpDestination(TransferDestination):
    def __init__(self, client: SFTPClient, path: str, uri: str, stem: str) -> None:
        super().__init__(LocalStore(), stem)
        self.client, self.path, self.uri = client, path, uri

    @classmethod
    @contextmanager
    def open(cls, connection: SshConnection, path: str, target: str, state: Path) -> Iterator[SftpDestination]:
        uri = connection.url(path)
        stem = state / "uploads" / digest([connection.username, uri, target])
        with connection.sftp(uri) as client:
            yield cls(client, path, uri, str(stem))

    def _stat(self, path: str) -> SFTPAttributes | None:
        with suppress(FileNotFoundError):
            return self.client.stat(path)
        return None

    def is_folder(self, path: str) -> bool:
        return (found := self._stat(path or ".")) is not None and _is_folder(found)

    def make_folder(self, path: str) -> None:
        if not self.is_folder(path):
            self.make_folder(posixpath.dirname(path))
            self.client.mkdir(path)

    def files(self) -> dict[str, StoredFile] | None:
        if (found := self._stat(self.path)) is None:
            return None
        return dict(self._below(ITSELF)) if _is_folder(found) else {ITSELF: self._stored(ITSELF, found)}

    def _below(self, folder: str) -> Iterator[tuple[str, StoredFile]]:
        for entry in self.client.listdir_attr(join(self.path, folder) or "/"):
            name = posixpath.join(folder, entry.filename)
            if not _is_folder(entry):
                yield name, self._stored(name, entry)
            elif entry.filename not in (".", ".."):
                # The folder may be shared with others, whose subfolders are closed to us.
                with suppress(PermissionError):
                    yield from self._below(name)

    def _stored(self, name: str, found: SFTPAttributes) -> StoredFile:
        return StoredFile(join(self.uri, name), found.st_size or 0, str(found.st_mtime), found.st_mtime or 0)

    def put(self, file_set: FileSet, target: str, lock: Lock) -> None:
        if not file_set.is_folder:
            if self.is_folder(self.path):
                raise BuildError(f"{self.uri} is a folder", hint="Give 'target' the path of the file.")
            return self._upload(self.path, file_set.files[ITSELF]())
        earlier = receipt.files if (receipt := self.receipt()) else {}
        # Noted first, so that the next upload can remove what an interrupted one left.
        self.note(Receipt(target=target, files=dict.fromkeys([*earlier, *file_set.files], "")))
        self.make_folder(self.path)
        for name, content in file_set.files.items():
            self._upload(join(self.path, name), content())
        for name in earlier.keys() - file_set.files.keys() - {ITSELF}:
            with suppress(FileNotFoundError):
                self.client.remove(join(self.path, name))
        return None

    def _upload(self, path: str, chunks: Iterable[bytes]) -> None:
        folder, name = posixpath.split(path)
        draft, size = posixpath.join(folder, f".{name}.part"), 0
        self.make_folder(folder)
        try:
            with self.client.open(draft, "wb") as file:
                file.set_pipelined()
                for chunk in chunks:
                    file.write(chunk)
                    size += len(chunk)
            # A pipelined write does not report every refusal.
            if (arrived := self.client.stat(draft).st_size) != size:
                raise OSError(f"only {arrived} of {size} bytes arrived")
        except Exception:
            with suppress(Exception):
                self.client.remove(draft)
            raise
        try:
            self.client.posix_rename(draft, path)
        except OSError:
            # Without OpenSSH's extension, a rename replaces no file. The old one stays aside until the new is there.
            self._rename_over(draft, path, posixpath.join(folder, f".{name}.old"))

    def _rename_over(self, draft: str, path: str, aside: str) -> None:
        if self._stat(path):
            with suppress(FileNotFoundError):
                self.client.remove(aside)
            self.client.rename(path, aside)
        self.client.rename(draft, path)
        with suppress(FileNotFoundError):
            self.client.remove(aside)


def _is_folder(found: SFTPAttributes) -> bool:
    return stat.S_ISDIR(found.st_mode or 0)
