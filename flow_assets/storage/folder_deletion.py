"""Deletes folders so that a reader finds each of them whole or gone, wherever the work stops."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from flow_assets.common.errors import StorageError
from flow_assets.storage.commit_protocols import STAGING, set_marker
from flow_assets.storage.deletion_list import carry_over, is_link
from flow_assets.storage.local import LocalStore, explained, sync
from flow_assets.storage.manifest import MANIFEST, SUCCESS, TOMBSTONE, is_record
from flow_assets.storage.store import Entries, Store, StoredFile, join, parent


def refuse_escape(store: Store, location: str, path: str) -> None:
    """Raises unless `path` lies in the location. It may be a link itself, of which only the link would go."""
    uri = join(location, path)
    if path and {"", ".", ".."} & set(path.split("/")):
        raise StorageError(f"refusing to remove {uri}, which does not lie inside {location}")
    if path and isinstance(store, LocalStore):
        real, top = os.path.realpath(parent(uri)), os.path.realpath(location)
        if os.path.commonpath([real, top]) != top:
            raise StorageError(
                f"refusing to remove {uri}, to which a link leads out of {location}",
                hint="Remove it where it really lies, or remove the link.",
            )


@dataclass(frozen=True)
class FolderDeletion:
    """The caller holds the whole location, and deletes `trash` afterwards. Doing it again does no harm.

    It deletes only what it listed before it last confirmed the lock, and so nothing of a later holder's.
    """

    store: Store
    location: str
    trash: str
    confirm: Callable[[], None]
    """Raises if the lock has been lost."""
    goes: Callable[[str], bool]
    """Whether a file may be deleted, by its path from the location."""

    def clear(self, paths: Sequence[str]) -> None:
        for path in paths:
            refuse_escape(self.store, self.location, path)
            if not path:
                self._empty(self.location)
                continue
            self._remove(join(self.location, path))
            while path := path.rpartition("/")[0]:
                self.store.drop_folder(join(self.location, path))

    def _path(self, uri: str) -> str:
        return uri.removeprefix(self.location + "/")

    def _remove(self, uri: str) -> None:
        # The name is the same in every try, so that the next writer finds what a dead one has moved.
        trash = join(self.trash, hashlib.sha256(os.fsencode(self._path(uri))).hexdigest()[:32])
        if is_link(self.store, uri) or self.store.entries(uri) is None:
            self.confirm()
            self.store.delete([uri] if self.goes(self._path(uri)) else [])
        elif not self._moved(uri, trash):
            self._empty(uri)
            self.store.drop_folder(uri)
        if isinstance(self.store, LocalStore):
            with explained("restore", uri):
                carry_over(trash, uri, self.goes, self._path(uri))

    def _moved(self, uri: str, trash: str) -> bool:
        if isinstance(self.store, LocalStore):
            # A folder on another device is emptied in place.
            with suppress(OSError):
                os.rename(uri, trash)
                sync(parent(uri))
                return True
        return False

    def _empty(self, folder: str) -> None:
        """Empty a folder from the top down, touching nothing before its tombstone hides all of it."""
        entries, is_top = self.store.entries(folder) or Entries(), folder == self.location
        self.confirm()
        version = self._put_tombstone(tombstone := join(folder, MANIFEST), entries.files.get(MANIFEST))
        # Other tools go by the marker.
        set_marker(self.store, folder, version, is_complete=False)
        for name in entries.folders:
            if not (is_top and name == STAGING):
                self._remove(join(folder, name))
        self.confirm()
        # A later writer's record has the same name.
        records = {name: file for name, file in entries.files.items() if is_record(name)}
        others = (join(folder, name) for name in self._other_names(folder, entries) if name not in records)
        self.store.delete([uri for uri in others if self.goes(self._path(uri))])
        for record in records.values():
            self.store.delete_if(record.uri, record.version)
        self.store.delete_if(tombstone, version)

    def _put_tombstone(self, uri: str, listed: StoredFile | None) -> str | None:
        version = self.store.replace(uri, TOMBSTONE.fenced().encode(), listed.version if listed else None)
        if listed is None:
            # That there is no manifest may hold again after a later writer, whose partitions this would hide.
            try:
                self.confirm()
            except StorageError:
                self.store.delete_if(uri, version)
                raise
        return version

    def _other_names(self, folder: str, entries: Entries) -> list[str]:
        """The names that the store's listing leaves out, such as broken links."""
        if isinstance(self.store, LocalStore):
            return sorted(set(os.listdir(folder)) - {*entries.folders, STAGING, MANIFEST})
        return sorted(entries.files.keys() - {MANIFEST, SUCCESS})
