"""Local copies of S3 objects, for a Spark that cannot reach S3 itself."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from flow_assets.common.errors import StorageError
from flow_assets.storage.local import LocalStore, explained
from flow_assets.storage.store import StoredFile
from flow_assets.storage.transfers import Transfer, in_parallel

if TYPE_CHECKING:
    from flow_assets.storage.s3 import S3Store


@dataclass(frozen=True)
class Cache:
    """`objects/` holds each object under its ETag. A build links those that it reads into a folder of its own.

    So eviction takes nothing from a running build, and the build sees the bucket's own names.
    """

    folder: Path
    limit: int

    @contextmanager
    def workspace(self) -> Iterator[Path]:
        path = self.folder / "work" / uuid.uuid4().hex
        while not (lock := LocalStore().try_lock(f"{path}.lock")):
            # A sweep is looking at the new file.
            time.sleep(0.01)
        try:
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)
            lock.release()
            self.evict()

    def sweep(self) -> None:
        """Remove the workspaces of dead builds."""
        for name in {path.stem for path in (self.folder / "work").glob("*")}:
            if lock := LocalStore().try_lock(str(self.folder / "work" / f"{name}.lock")):
                shutil.rmtree(self.folder / "work" / name, ignore_errors=True)
                lock.release()

    def evict(self, making_room: int = 0) -> None:
        """Evict cached objects, the least recently used first."""
        found = []
        for path in (self.folder / "objects").glob("*"):
            with suppress(FileNotFoundError):
                status = path.stat()
                found.append((status.st_atime_ns, status.st_size, path))
        excess = sum(size for _, size, _ in found) + making_room - self.limit
        for _, size, path in sorted(found):
            if excess > 0:
                path.unlink(missing_ok=True)
                excess -= size

    def provide(self, store: S3Store, files: Sequence[StoredFile], workspace: Path) -> None:
        with explained("write to", str(self.folder)):
            (self.folder / "objects").mkdir(parents=True, exist_ok=True)
            missing = [file for file in dict.fromkeys(files) if not self._link(store, file, workspace)]
            transfer = Transfer("downloading", len(missing), sum(file.size for file in missing))
            if missing:
                self.evict(making_room=transfer.size)
            in_parallel(transfer, missing, lambda file: self._fetch(store, file, workspace, transfer), store.watcher)

    def _object(self, store: S3Store, file: StoredFile) -> Path:
        identity = repr((store.client.meta.endpoint_url, file.uri, file.version, file.size))
        return self.folder / "objects" / hashlib.sha256(identity.encode()).hexdigest()

    def _link(self, store: S3Store, file: StoredFile, workspace: Path) -> bool:
        path = mirrored(workspace, file.uri)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        try:
            _link_or_copy(self._object(store, file), path)
        except FileNotFoundError:
            return False
        os.utime(path, (time.time(), file.modified))
        return path.stat().st_size == file.size

    def _fetch(self, store: S3Store, file: StoredFile, workspace: Path, transfer: Transfer) -> None:
        path, draft = mirrored(workspace, file.uri), workspace / uuid.uuid4().hex
        path.unlink(missing_ok=True)
        store.download(file, path, transfer)
        os.utime(path, (time.time(), file.modified))
        _link_or_copy(path, draft)
        draft.replace(self._object(store, file))


def confirm_workspace(workspace: Path) -> None:
    """Spark makes a removed folder again and goes on, so only the lock shows that files have been lost."""
    if not os.path.exists(f"{workspace}.lock"):
        raise StorageError(
            f"the cache {workspace.parent.parent} was removed during the build, which needed it", hint="Build again."
        )


def mirrored(workspace: Path, uri: str) -> Path:
    """An object's place in a workspace."""
    names = uri.removeprefix("s3://").split("/")
    if {".", ".."} & set(names):
        raise StorageError(f"cannot copy {uri} to local disk, where '.' and '..' have a meaning")
    return workspace.joinpath("s3", *names)


def origin_of(path: str) -> str:
    """The object that a path in a workspace stands for; any other path as it is."""
    return re.sub(r"^/.*/work/[0-9a-f]{32}/s3/", "s3://", path)


def _link_or_copy(source: Path, destination: Path) -> None:
    try:
        os.link(source, destination)
    except OSError:
        shutil.copyfile(source, destination)
