"""Tells the files that a project may delete from those that it may not. See docs/storage.md."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from flow_assets.common.errors import ForeignData
from flow_assets.storage.commit_protocols import STAGING
from flow_assets.storage.deletion_list import is_disposable, is_link, is_staged
from flow_assets.storage.folders import Folder, open_folder
from flow_assets.storage.local import LocalStore, explained
from flow_assets.storage.manifest import MANIFEST, SUCCESS, DamagedManifest, Manifest, is_record
from flow_assets.storage.store import Entries, Store, join, parent
from loader.errors import some

_SPARK_SUMMARY = re.compile(r"_(common_)?metadata|_(started|committed)_\w+")
_SPARK_SCRATCH = re.compile(r"_temporary|\.(spark|hive)-staging.*")
_RECEIPT = re.compile(r"\.(.+)\.receipt\.json")
_CODEC = r"(\.(snappy|gz|gzip|bz2|deflate|lz4|lz4raw|lz4hadoop|lzo|zlib|zst|zstd|br|brotli|xz))?"
_PART = r"part-([mr]-)?(\d+|\d{5,}[-_][^.]*)(\.c\d+)?"
HIVE_FILES = re.compile(rf"({_PART}|\d{{6}}_\d+(_copy_\d+)?)(\..+)?")


def spark_files(file_format: str) -> re.Pattern[str]:
    """The names that Spark gives to files of a format. A format that is named by its class may use any suffix."""
    name = file_format.lower()
    suffix = r"\w+" if "." in name else "txt" if name == "text" else re.escape(name)
    return re.compile(rf"{_PART}{_CODEC}\.{suffix}{_CODEC}")


@dataclass(frozen=True)
class Owner:
    """The project and relation on whose behalf files are deleted."""

    projects: Collection[str]
    takes_over: bool = False
    part_files: re.Pattern[str] | None = None
    """The names under which Spark or Hive writes this relation."""
    needs_marker: bool = True
    """Whether part files count as ours only beside a `_SUCCESS`. Hive writes none."""

    def is_other(self, project: str | None) -> bool:
        return project is not None and project not in self.projects


@dataclass
class Contents:
    """The files and links found in a location, by relative path."""

    location: str
    owner: Owner
    own: list[str] = field(default_factory=list)
    foreign: list[str] = field(default_factory=list)
    projects: dict[str, str] = field(default_factory=dict)
    """For the path of each output of another project, that project's name."""

    @property
    def removable(self) -> list[str]:
        return [*self.own, *self.foreign] if self.owner.takes_over else self.own

    def refuse_other_projects(self) -> None:
        for path, project in () if self.owner.takes_over else self.projects.items():
            raise other_project(join(self.location, path), project)

    def refuse_foreign(self) -> None:
        self.refuse_other_projects()
        if self.foreign and not self.owner.takes_over:
            # Documents say more to the reader than the inside of a `.git` folder.
            names = some(sorted(self.foreign, key=lambda path: ("/." in f"/{path}", path.count("/"), path)), 5)
            what = f"holds files that this project did not write: {names}"
            raise ForeignData(
                f"{self.location} {'is a file that this project did not write' if self.foreign == [''] else what}",
                hint="Move that away, or use another location. To delete it, run with --take-over.",
            )


def other_project(uri: str, project: str) -> ForeignData:
    return ForeignData(
        f"{uri} holds the output of the project '{project}'",
        hint="Use another location. To replace or remove it, or if this project was renamed, run with --take-over.",
    )


class OwnershipScan:
    """Looks through parts of one location. It follows no link but the location itself."""

    def __init__(self, store: Store, location: str, owner: Owner) -> None:
        self.store, self.location, self.owner = store, location, owner
        self._marks: dict[str, bool] = {}

    def of(self, paths: Iterable[str], enters: Callable[[str], bool] = lambda path: True) -> Contents:
        """List what lies at these paths, without the files and folders below them that `enters` refuses."""
        found = Contents(self.location, self.owner)
        for path in paths:
            uri = join(self.location, path)
            if (path and is_link(self.store, uri)) or (folder := open_folder(self.store, uri)).is_file:
                found.foreign.append(path)
            else:
                self._add(found, path, folder, enters)
        return found

    def _add(self, found: Contents, path: str, folder: Folder, enters: Callable[[str], bool]) -> None:
        manifest, special = folder.manifest, self._special(folder)
        if manifest and self._is_other(manifest.written_by):
            found.projects[path] = str(manifest.written_by)
        for name in dict.fromkeys([*folder.entries.files, *folder.entries.folders, *special]):
            below = f"{path}/{name}" if path else name
            if is_staged(below) or not enters(below):
                continue
            if name in special:
                found.foreign.append(below)
                continue
            if name in folder.entries.files:
                is_own = path not in found.projects and self._is_own(found, below, folder)
                (found.own if is_own else found.foreign).append(below)
            if name in folder.entries.folders:
                self._add(found, below, open_folder(self.store, join(folder.uri, name)), enters)

    def _special(self, folder: Folder) -> set[str]:
        """Links, pipes and the like, which a store's listing follows or leaves out."""
        if not (isinstance(self.store, LocalStore) and folder.exists):
            return set()
        with explained("list", folder.uri), suppress(FileNotFoundError), os.scandir(folder.uri) as listed:
            return {entry.name for entry in listed if entry.is_symlink() or not (entry.is_file() or entry.is_dir())}
        return set()

    def _is_own(self, found: Contents, path: str, folder: Folder) -> bool:
        name, manifest = path.rpartition("/")[2], folder.manifest
        if name == MANIFEST:
            return bool(folder.own_manifest or folder.damage)
        if is_disposable(name) or _RECEIPT.fullmatch(name) or f".{name}.receipt.json" in folder.entries.files:
            return True
        if manifest and name in manifest.files:
            return name not in manifest.absorbed
        if manifest and name in manifest.superseded and self._is_unfinished(manifest):
            return True
        # An adopted dynamic write has no manifests in its partitions.
        if record := next((record for record in self._records if path in record.files), None):
            if is_other := self._is_other(record.written_by):
                found.projects[""] = str(record.written_by)
            return not is_other
        part_files = self.owner.part_files
        if not (part_files and (part_files.fullmatch(name) or _SPARK_SUMMARY.fullmatch(name))):
            return False
        if not self.owner.needs_marker or any(map(_SPARK_SCRATCH.fullmatch, path.split("/"))):
            return True
        # Beside a manifest the marker is ours, and says nothing of other files.
        return manifest is None and (SUCCESS in folder.entries.files or self._is_marked_above(folder.uri))

    def _is_marked_above(self, uri: str) -> bool:
        """Spark's dynamic writes mark only the folder above the partitions."""
        while uri != self.location and "=" in uri.rpartition("/")[2]:
            if (uri := parent(uri)) not in self._marks:
                self._marks[uri] = self.store.stat(join(uri, SUCCESS)) is not None
            if self._marks[uri]:
                return True
        return False

    def _is_other(self, project: str | None) -> bool:
        if not self.owner.is_other(project):
            return False
        ours = (record for record in self._records if not self.owner.is_other(record.written_by))
        return not any(project in record.former_projects for record in ours)

    def _is_unfinished(self, manifest: Manifest) -> bool:
        """Whether its writer has yet to delete the files of the version before."""
        staging = self.store.entries(join(self.location, STAGING)) or Entries()
        return any(name.endswith(manifest.commit) for name in staging.folders)

    @cached_property
    def _records(self) -> list[Manifest]:
        records = []
        top = self.store.picked_entries(self.location, lambda names: filter(is_record, names)) or Entries()
        for file in top.files.values():
            with suppress(DamagedManifest):
                if record := Manifest.decode(self.store.read(file.uri) or b"", file.uri):
                    records.append(record)
        return records
