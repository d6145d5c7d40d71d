"""A plain file on local disk that is an output by itself. Its lock, staging and manifests lie hidden beside it."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from pydantic import ValidationError

from flow_assets.common.errors import StorageError
from flow_assets.storage.build_record import Stored
from flow_assets.storage.local import explained, sync
from flow_assets.storage.manifest import Manifest
from flow_assets.storage.ownership import Contents, Owner
from flow_assets.storage.store import Store, StoredFile, hidden_beside, join, parent


class FileManifests(Stored):
    """The manifests kept beside a single file. A stored format; see docs/storage.md."""

    version: Literal[1] = 1
    manifests: dict[str, Manifest] = {}
    """Keyed by the size and time of the file that each describes, so renaming the file commits both."""


@dataclass(frozen=True)
class SingleFile:
    store: Store
    path: str

    def _beside(self, suffix: str) -> str:
        return hidden_beside(self.path, f".{suffix}")

    @property
    def staging(self) -> str:
        return self._beside("staging")

    def has_leftovers(self) -> bool:
        return os.path.exists(self.staging) or os.path.exists(self._beside("lock"))

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self.store.locked(self._beside("lock")):
            try:
                self.store.delete_tree(self.staging)
                yield
            finally:
                self.store.delete_tree(self.staging)

    def _manifests(self) -> dict[str, Manifest] | None:
        if (content := self.store.read(self._beside("manifests.json"))) is None:
            return None
        try:
            return FileManifests.model_validate_json(content).manifests
        except ValidationError as error:
            if any(problem["loc"][-1:] == ("version",) for problem in error.errors()):
                message = f"{self._beside('manifests.json')} has a format version that this release does not know"
                raise StorageError(message, hint="Upgrade flow-assets.") from error
            return {}

    def _entry_of(self, file: StoredFile) -> Manifest | None:
        """A touch or a fresh copy gives a file another stamp, and leaves its digest."""
        manifests = self._manifests() or {}
        if file.stamp in manifests:
            return manifests[file.stamp]
        alike = [each for each in reversed(manifests.values()) if each.digest and file.size in each.files.values()]
        digest = self._digest(file) if alike else None
        return next((each for each in alike if each.digest == digest), None)

    def manifest_of(self, file: StoredFile) -> Manifest | None:
        """The file's manifest, or None if something else has written or changed the file."""
        return entry if (entry := self._entry_of(file)) and not entry.placeholder else None

    def last_manifest(self) -> Manifest | None:
        """The manifest of the latest publish, even if the file has been changed since."""
        entry = self._entry_of(file) if (file := self.store.stat(self.path)) else None
        entry = entry or next(reversed((self._manifests() or {}).values()), None)
        return entry if entry and entry.build else None

    @property
    def is_ours(self) -> bool:
        """Whether we wrote it, and not just added to it. Manifests that are damaged still show that."""
        manifest = self.last_manifest()
        return not manifest.absorbed if manifest else self._manifests() == {}

    def _digest(self, file: StoredFile) -> str:
        hashed = hashlib.sha256()
        for chunk in self.store.chunks(file):
            hashed.update(chunk)
        return hashed.hexdigest()

    def contents(self, owner: Owner) -> Contents:
        """Classify the file by who wrote it."""
        found = Contents(self.path, owner)
        if not os.path.lexists(self.path) or os.path.isdir(self.path):
            return found
        manifest = self.last_manifest()
        if manifest and owner.is_other(manifest.written_by):
            found.projects[""] = str(manifest.written_by)
        is_own = self.is_ours and not os.path.islink(self.path)
        (found.own if is_own else found.foreign).append("")
        return found

    def describe(self, file: StoredFile, manifest: Manifest) -> None:
        """Store the manifest of a file that is published, or is about to be."""
        kept = {}
        if present := self.store.stat(self.path):
            # Should the rename never come, the present file must not pass for an edited copy of the new one.
            last = self.last_manifest() or Manifest(commit="", files={})
            kept[present.stamp] = self.manifest_of(present) or last.model_copy(update={"placeholder": True})
        draft = join(self.staging, "manifests.json")
        self.store.write(draft, FileManifests(manifests=kept | {file.stamp: manifest}).model_dump_json().encode())
        with explained("write", self.path):
            os.replace(draft, self._beside("manifests.json"))

    def publish(self, staged: StoredFile, manifest: Manifest) -> None:
        with explained("write", self.path):
            sync(staged.uri)
            self.describe(staged, manifest.model_copy(update={"digest": self._digest(staged)}))
            sync(parent(self.path))
            os.replace(staged.uri, self.path)
            sync(parent(self.path))

    def remove(self) -> None:
        with self.locked():
            self.store.delete([self.path, self._beside("manifests.json")])
