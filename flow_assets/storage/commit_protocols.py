"""The two ways of making one folder's staged files visible."""

import ctypes
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from flow_assets.common.errors import StorageError
from flow_assets.storage.build_record import Stored
from flow_assets.storage.deletion_list import among, carry_over, is_bookkeeping
from flow_assets.storage.folders import Folder, open_folder
from flow_assets.storage.local import LocalStore, explained, sync
from flow_assets.storage.manifest import MANIFEST, SUCCESS, Manifest, attempt_of, is_record
from flow_assets.storage.store import Store, StoredFile, hidden_beside, join, parent

STAGING, LOCK_SUFFIX, JOURNAL = "_staging", ".lock", "journal.json"
WHOLE = "all"
"""The slot of a writer that locks the whole location."""
Moves = Sequence[tuple[StoredFile, str]]
"""Staged files, each with its final name."""


class Change(Stored):
    """What happens to one folder. It is kept in the journal."""

    folder: str
    """The path relative to the location; empty for the location itself."""
    manifest: Manifest
    removes: bool = False
    keeps: bool = False
    """Whether what the folder holds stays, as in an append."""
    swaps: bool = False
    replaces: str | None = None
    """The version of the manifest that this one is put over."""
    takes: list[str] | None = None
    """The files that may be deleted, by path from the folder. Journals of the first release have no such list."""


@dataclass(frozen=True)
class InPlace:
    """For any store: add the files, put the manifest, delete the old files.

    Readers that go by the manifest see one version. Others can see both, until the delete.

    A writer can be paused past its lease before any request. So each one has a condition, or names files that no later
    version has, or is put right afterwards.
    """

    store: Store
    location: str
    attempt: str
    confirm: Callable[[], None]
    """Raises if the lock has been lost."""

    def prepare(self, change: Change, old: Folder, moves: Moves) -> Change:
        if old.is_file:
            change = change.model_copy(update={"takes": [move_into_folder(self.store, old.files[0])]})
            old = open_folder(self.store, old.uri)
        manifest_uri, version = join(old.uri, MANIFEST), old.manifest_version
        if old.own_manifest is None:
            files = {file.name: file.size for file in old.files}
            placeholder = Manifest(commit=self.attempt, files=files, placeholder=True)
            version = self.store.replace(manifest_uri, placeholder.encode(), version)
        self.store.move_in([(file, join(old.uri, name)) for file, name in moves])
        taken = (path for path in change.takes or () if "/" in path or not is_bookkeeping(path))
        superseded = [path for path in taken if path not in change.manifest.files]
        manifest = change.manifest.model_copy(update={"superseded": superseded})
        return change.model_copy(update={"manifest": manifest, "replaces": version})

    def commit(self, change: Change) -> None:
        folder = join(self.location, change.folder)
        version = self.store.replace(uri := join(folder, MANIFEST), change.manifest.encode(), change.replaces)
        # Some servers let the condition pass where the manifest has been deleted, which its files were before it.
        added = next((name for name in change.manifest.files if attempt_of(name) == self.attempt), None)
        if added and self.store.stat(join(folder, added)) is None and self.store.delete_if(uri, version):
            raise StorageError(f"another writer has cleared {folder}, so nothing was published", hint="Build again.")
        self._finish(change, version)

    def _finish(self, change: Change, version: str | None) -> None:
        folder = join(self.location, change.folder)
        self.store.delete([join(folder, name) for name in change.manifest.superseded])
        for nested in {parent(name) for name in change.manifest.superseded if "/" in name}:
            prune(self.store, folder, nested)
        set_marker(self.store, folder, version, is_complete=not change.removes)
        if change.removes:
            self.store.delete_if(join(folder, MANIFEST), version)

    def recover(self, change: Change, forward: bool) -> bool:
        """Finish a change whose writer stopped, if it is committed or has to be; else take it back. True if made."""
        self.store.remove_drafts(uri := join(self.location, change.folder))
        folder = open_folder(self.store, uri)
        current, manifest_uri = folder.own_manifest, join(folder.uri, MANIFEST)
        self.confirm()
        if current and not current.placeholder and current.commit == change.manifest.commit:
            self._finish(change.model_copy(update={"manifest": current}), folder.manifest_version)
            return True
        # Another version means that the writer lost its lease, and that its files have been swept.
        if forward and current and folder.manifest_version == change.replaces:
            self.commit(change)
            return True
        fenced = (
            self.store.replace(manifest_uri, current.fenced().encode(), folder.manifest_version) if current else None
        )
        unlisted = folder.strays if current else folder.visible
        self.store.delete([file.uri for file in unlisted if attempt_of(file.name) == self.attempt])
        if current and current.placeholder and current.commit == self.attempt:
            self.store.delete_if(manifest_uri, fenced)
        self.store.remove_if_empty(folder.uri)
        return change.removes and current is None


@dataclass(frozen=True)
class Swap:
    """For local disk: assemble the new folder aside, and exchange it with the old in one system call."""

    store: Store
    location: str
    attempt: str
    staging: str

    def is_possible(self, folder: str) -> bool:
        if not isinstance(self.store, LocalStore):
            return False
        path = self._path(folder)
        if not folder and (os.path.ismount(path) or not os.access(parent(path), os.W_OK)):
            return False
        device = os.stat(self.staging).st_dev
        if os.path.lexists(path) and os.lstat(path).st_dev != device:
            return False
        if device in self.store.exchanging_devices:
            return True
        probes = [join(self.staging, "probe-a"), join(self.staging, "probe-b")]
        try:
            for probe in probes:
                os.makedirs(probe, exist_ok=True)
            exchange(*probes)
        except OSError:
            return False
        self.store.exchanging_devices.add(device)
        return True

    def _path(self, folder: str) -> str:
        return join(os.path.realpath(self.location), folder)

    def _aside(self, folder: str) -> str:
        return join(self.staging, "ready", folder) if folder else join(_beside(self.location), self.attempt)

    def prepare(self, change: Change, old: Folder, moves: Moves) -> Change:
        aside = self._aside(change.folder)
        self.store.make_folder(parent(aside) if change.removes else aside)
        if change.removes:
            return change
        with explained("write", aside):
            if old.exists and not old.is_file:
                shutil.copymode(old.uri, aside)
            if change.keeps and old.exists:
                _link_tree(old.uri, aside, skip={STAGING, MANIFEST, SUCCESS, *(change.takes or ())})
            if not change.folder:
                # The lock and the journal lie in the folder that is exchanged, and have to be there afterwards too.
                staging = join(STAGING, os.path.basename(self.staging))
                os.makedirs(join(aside, staging))
                for name in (join(STAGING, WHOLE + LOCK_SUFFIX), join(staging, JOURNAL)):
                    with suppress(OSError):
                        os.link(join(self.location, name), join(aside, name))
        self.store.move_in([(file, join(aside, name)) for file, name in moves])
        # No reader looks here yet, and writing the manifest syncs the folder.
        with explained("write", aside):
            Path(aside, SUCCESS).touch()
        self.store.write(join(aside, MANIFEST), change.manifest.encode())
        return change

    def commit(self, change: Change) -> None:
        path, aside = self._path(change.folder), self._aside(change.folder)
        with explained("publish", path):
            if change.removes:
                os.rename(path, aside)
            elif os.path.lexists(path):
                exchange(aside, path)
            else:
                os.makedirs(parent(path), exist_ok=True)
                os.rename(aside, path)
            sync(parent(path))
        self._carry_over(change)
        self._discard(change)

    def _carry_over(self, change: Change) -> None:
        """Another tool may have added a file between the last look at the old folder and the exchange."""
        path, takes = self._path(change.folder), [] if change.keeps and change.takes is None else change.takes
        with explained("publish", path):
            carry_over(self._aside(change.folder), path, among(takes))

    def _discard(self, change: Change) -> None:
        self.store.delete_tree(self._aside(change.folder))
        self.store.remove_if_empty(_beside(self.location))

    def recover(self, change: Change, forward: bool) -> bool:
        path = self._path(change.folder)
        is_moved = os.path.lexists(self._aside(change.folder)) or not os.path.lexists(path)
        done = is_moved if change.removes else self._is_ours(path)
        if done:
            self._carry_over(change)
        # After the exchange the old version lies aside, and must not come back if the new one was since deleted.
        elif done := forward and (change.removes or self._is_ours(self._aside(change.folder))):
            self.commit(change)
        self._discard(change)
        return done

    def _is_ours(self, path: str) -> bool:
        manifest = open_folder(self.store, path).manifest
        return manifest is not None and manifest.commit == self.attempt


def move_into_folder(store: Store, file: StoredFile) -> str:
    """Turn a plain file into a folder that holds it, so that it need not be deleted before a commit. Gives its name."""
    name, aside = f"was-{file.name}", hidden_beside(file.uri, ".moving")
    store.move_in([(file, aside)])
    store.delete([file.uri])
    store.move_in([(moved, join(file.uri, name)) for moved in [store.stat(aside)] if moved])
    store.delete([aside])
    return name


def set_marker(store: Store, folder: str, version: str | None, is_complete: bool) -> None:
    """Make `_SUCCESS` agree with this version of the manifest, or with the one that has since replaced it."""

    def mark(is_wanted: bool) -> None:
        if is_wanted:
            store.write(join(folder, SUCCESS), b"")
        else:
            store.delete([join(folder, SUCCESS)])

    mark(is_complete)
    if store.version(join(folder, MANIFEST)) != version:
        now = open_folder(store, folder)
        mark(now.manifest is not None or (not now.is_being_removed and any(map(is_record, now.entries.files))))


def prune(store: Store, top: str, folder: str) -> None:
    """Remove a folder below `top` and those between the two, as far as they are empty."""
    while folder:
        store.remove_if_empty(join(top, folder))
        folder = folder.rpartition("/")[0]


def _beside(location: str) -> str:
    """The folder in which a whole location is assembled, since a folder cannot be exchanged with one inside it."""
    return hidden_beside(os.path.realpath(location), ".swap")


def left_beside(store: Store, location: str) -> str | None:
    """Find the folder left by a writer that died while swapping a whole location."""
    return _beside(location) if isinstance(store, LocalStore) and os.path.isdir(_beside(location)) else None


def _link_tree(source: str, destination: str, skip: set[str]) -> None:
    def link(old: str, new: str) -> None:
        try:
            os.link(old, new)
        except FileExistsError:
            pass
        except OSError:
            if not os.path.exists(new):
                shutil.copy2(old, new)

    def ignored(folder: str, _: list[str]) -> set[str]:
        return skip if folder == source else set()

    shutil.copytree(source, destination, symlinks=True, ignore=ignored, copy_function=link, dirs_exist_ok=True)


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def exchange(first: str, second: str) -> None:
    """Raises OSError where the system or the file system cannot do it."""
    at_cwd, swap = -100, 2
    with suppress(AttributeError):
        if sys.platform == "darwin":
            result = _libc().renamex_np(os.fsencode(first), os.fsencode(second), swap)
        else:
            result = _libc().renameat2(at_cwd, os.fsencode(first), at_cwd, os.fsencode(second), swap)
        if result == 0:
            return
    raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), second)
