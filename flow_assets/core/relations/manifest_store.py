"""Manifests for systems that have no folder to put them in, such as databases, BigQuery and topics."""

from abc import ABC, abstractmethod
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar, TypeVarTuple

from flow_assets.core.relations.destination import Mode, Published
from flow_assets.storage.build_record import BuildRecord
from flow_assets.storage.manifest import DamagedManifest, Manifest


@dataclass(frozen=True)
class ManifestEntry:
    """A stored manifest. A connector's subclass adds what it stores beside it."""

    manifest: Manifest

    def changed(self, **fields: Any) -> Self:
        """Return a copy whose manifest has these values."""
        return replace(self, manifest=self.manifest.model_copy(update=fields))

    def foreign_record(self, projects: Container[str]) -> BuildRecord | None:
        """Return the build record if it names a project other than these."""
        record = self.manifest.build
        return record if record and record.project and record.project not in projects else None

    def published(self, has_rows: bool, mode: Mode, damage: str | None, batches: Sequence[str]) -> Published:
        # A write of no rows is a finished one, except to the modes that ask whether there are any.
        loaded = has_rows or not (damage or mode in (Mode.IGNORE, Mode.ERROR))
        manifest = self.manifest
        return Published(loaded, manifest.commit, manifest.build, damage, batches=batches, files=None, bytes=None)


Entry = TypeVar("Entry", bound=ManifestEntry)
Key = TypeVarTuple("Key")


class ManifestStore(ABC, Generic[Entry, *Key]):
    """Keeps the manifests of one table or topic. `Key` is the arguments that select one of them."""

    @abstractmethod
    def find(self, *key: *Key) -> Entry | None: ...

    @abstractmethod
    def put(self, entry: Entry) -> None:
        """Store the entry in place of the earlier one for the same rows."""

    def amend(self, record: BuildRecord, *key: *Key) -> None:
        """Replace the build record of an entry, if there is one."""
        if entry := self.find(*key):
            self.put(entry.changed(build=record))

    @staticmethod
    def decode(content: bytes, place: str) -> Manifest | None:
        """A damaged manifest counts as none, so its rows are built again."""
        with suppress(DamagedManifest):
            return Manifest.decode(content, place)
        return None
