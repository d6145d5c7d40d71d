"""Lists data the way that our readers see it: by the manifest, where there is one."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field

from flow_assets.common.errors import Damaged
from flow_assets.storage.manifest import MANIFEST, SUCCESS, TOMBSTONE, DamagedManifest, Manifest, attempt_of
from flow_assets.storage.store import Entries, Pick, Store, StoredFile, is_hidden, join
from loader.errors import some
from loader.resources import glob_pattern, has_glob

log = logging.getLogger(__name__)
_LISTINGS = 4


@dataclass(frozen=True)
class Folder:
    """One level of a folder, or a plain file in a folder's place."""

    uri: str
    entries: Entries = field(default_factory=Entries)
    exists: bool = False
    is_file: bool = False
    own_manifest: Manifest | None = None
    """The folder's manifest, even if it is a placeholder."""
    damage: str | None = None
    """Why the manifest's files cannot be read."""

    @property
    def manifest(self) -> Manifest | None:
        return None if self.own_manifest is None or self.own_manifest.placeholder else self.own_manifest

    @property
    def is_being_removed(self) -> bool:
        return self.own_manifest is not None and self.own_manifest.commit == TOMBSTONE.commit

    @property
    def manifest_version(self) -> str | None:
        return self.entries.files[MANIFEST].version if MANIFEST in self.entries.files else None

    @property
    def visible(self) -> list[StoredFile]:
        return [file for name, file in self.entries.files.items() if self.is_file or not is_hidden(name)]

    @property
    def files(self) -> list[StoredFile]:
        """The data files."""
        return [file for file in self.visible if self.own_manifest is None or file.name in self.own_manifest.files]

    @property
    def strays(self) -> list[StoredFile]:
        """Files that the manifest does not list."""
        return [file for file in self.visible if self.own_manifest and file.name not in self.own_manifest.files]

    @property
    def foreign(self) -> list[StoredFile]:
        """Unlisted files that no write of ours explains."""
        superseded = set(self.own_manifest.superseded if self.own_manifest else ())

        def is_left_over(file: StoredFile) -> bool:
            # One that came after the manifest only has the same name.
            return file.name in superseded and (file.arrived or file.modified) <= self.entries.files[MANIFEST].modified

        return [file for file in self.strays if not (attempt_of(file.name) or is_left_over(file))]

    @property
    def subfolders(self) -> list[str]:
        return [name for name in self.entries.folders if not (is_hidden(name) or self.is_being_removed)]

    @property
    def is_complete(self) -> bool:
        """Whether a writer finished here, even with no rows."""
        marked = SUCCESS in self.entries.files or "_spark_metadata" in self.entries.folders
        return self.is_file or (marked and not self.is_being_removed) or self.manifest is not None

    def checked(self) -> "Folder":
        """Return the folder, or raise if its data is damaged."""
        if self.damage:
            raise Damaged(f"{self.uri}: {self.damage}", hint="Build the target that writes it again.")
        if self.foreign and not self.is_being_removed:
            log.warning("%s: not in the manifest, so not read: %s", self.uri, some([f.name for f in self.foreign]))
        return self


def plain_file(file: StoredFile) -> Folder:
    return Folder(file.uri, Entries({file.name: file}), exists=True, is_file=True)


def open_folder(store: Store, uri: str, pick: Pick | None = None) -> Folder:
    """With `pick`, the folder may lack the entries that are not picked."""
    if pick:
        entries = store.picked_entries(uri, lambda names: [*pick(names), *(names & {MANIFEST})])
        if entries is None:
            return _file_or_nothing(store, uri)
        # A manifest is compared with all of the folder.
        if MANIFEST not in entries.files:
            return Folder(uri, entries, exists=True)
    # A commit between listing and reading the manifest looks like damage, until the next look.
    for _ in range(_LISTINGS):
        folder = _look(store, uri)
        if not folder.damage:
            break
    return folder


def _file_or_nothing(store: Store, uri: str) -> Folder:
    return plain_file(file) if (file := store.stat(uri)) else Folder(uri)


def _look(store: Store, uri: str) -> Folder:
    entries = store.entries(uri)
    if entries is None:
        return _file_or_nothing(store, uri)
    if MANIFEST not in entries.files:
        return Folder(uri, entries, exists=True)
    try:
        manifest = Manifest.decode(store.read(join(uri, MANIFEST)) or b"", join(uri, MANIFEST))
    except DamagedManifest:
        return Folder(uri, entries, exists=True, damage="the manifest is damaged")
    sizes = {name: file.size for name, file in entries.files.items()}
    wrong = [name for name, size in (manifest.files if manifest else {}).items() if sizes.get(name) != size]
    damage = f"missing or changed since it was published: {some(wrong)}" if wrong else None
    return Folder(uri, entries, exists=True, own_manifest=manifest, damage=damage)


def descend(store: Store, folder: Folder, recursive: bool = False) -> Iterator[Folder]:
    """The folder, and those below it that Spark would read: the `key=value` ones, or all if `recursive`."""
    yield folder
    for name in folder.subfolders if folder.manifest is None else ():
        if recursive or "=" in name:
            yield from descend(store, open_folder(store, join(folder.uri, name)), recursive)


def has_wildcard(path: str) -> bool:
    """Whether it is a glob for certain. Brackets and braces may be part of a name."""
    return "*" in path or "?" in path


def matching(store: Store, glob: str, pick: Pick | None = None) -> list[Folder]:
    """The files and folders that a path in Hadoop's glob syntax names. A path that exists as it is written wins."""
    if (literal := open_folder(store, glob, pick)).exists or not has_glob(glob):
        return [literal] if literal.exists else []
    segments = glob.split("/")
    fixed = next(index for index, segment in enumerate(segments) if has_glob(segment))
    return matching_below(store, "/".join(segments[:fixed]) or "/", "/".join(segments[fixed:]), pick)


def matching_below(store: Store, base: str, glob: str, pick: Pick | None = None) -> list[Folder]:
    if not has_glob(glob):
        return [folder] if (folder := open_folder(store, join(base, glob), pick)).exists else []
    name, _, rest = glob.partition("/")
    if not has_glob(name):
        return matching_below(store, join(base, name), rest, pick)
    pattern = glob_pattern(name)
    above = open_folder(store, base, lambda names: filter(pattern.fullmatch, names))
    names = filter(pattern.fullmatch, above.subfolders)
    found = [folder for name in names for folder in matching_below(store, join(base, name), rest, pick)]
    if not rest and not above.is_file and any(pattern.fullmatch(file.name) for file in above.files):
        found += [plain_file(file) for file in above.checked().files if pattern.fullmatch(file.name)]
    return found
