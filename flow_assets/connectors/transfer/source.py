"""Lists the file, folder or glob that a target takes its bytes from."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from flow_assets.common.errors import BuildError, MissingInput
from flow_assets.connectors.transfer.file_set import ITSELF, Content, FileSet
from flow_assets.core.digests import digest
from flow_assets.storage.commit_protocols import STAGING
from flow_assets.storage.digests import content_versions
from flow_assets.storage.folders import Folder, matching, open_folder
from flow_assets.storage.manifest import SUCCESS
from flow_assets.storage.store import Store, StoredFile, is_hidden, join, parent
from flow_assets.storage.stores import Stores

_BOOKKEEPING = re.compile(rf"\..*|_manifest(\..+)?\.json|{STAGING}|_temporary|.*\._COPYING_")


@dataclass(frozen=True)
class TransferSource:
    stores: Stores
    uri: str

    @property
    def store(self) -> Store:
        return self.stores.of(self.uri)

    def is_several(self) -> bool:
        """Whether it is a folder or a glob, and so gives a folder."""
        return "*" in self.uri or any(f.uri != self.uri or not f.is_file for f in matching(self.store, self.uri))

    def as_it_is(self) -> FileSet:
        files = self._list()
        contents: dict[str, Content] = {name: partial(self._unchanged, file) for name, file in files.items()}
        return self._parcel(files, contents)

    def merged(self, delimiter: bytes) -> FileSet:
        """One file, of the data files at the top in the order of their names."""
        files = self._list()
        data = {name: file for name, file in files.items() if not any(map(is_hidden, name.split("/")))}
        parts = {name: data[name] for name in sorted(data) if "/" not in name}
        if data and not parts:
            raise BuildError(
                f"{self.uri} holds only folders, so there is nothing to merge",
                hint="Name one of them, or several with a glob that ends in /*.",
            )

        def content() -> Iterator[bytes]:
            for file in parts.values():
                yield from self._unchanged(file)
                yield delimiter

        return self._parcel(parts, {ITSELF: content})

    def _parcel(self, files: dict[str, StoredFile], contents: dict[str, Content]) -> FileSet:
        by_time = digest({name: [file.size, file.version] for name, file in files.items()})
        sizes = {name: file.size for name, file in files.items()}
        return FileSet(digest(content_versions(files, self.stores)), contents, by_time, sizes)

    def _list(self) -> dict[str, StoredFile]:
        found = matching(self.store, self.uri)
        if len(found) == 1 and found[0].uri == self.uri:
            top = found[0]
            if top.is_file:
                return {ITSELF: top.files[0]}
            files = {file.uri.removeprefix(f"{self.uri}/"): file for file in self._below(top)}
            if files or STAGING not in top.entries.folders:
                return files
        elif found:
            return self._side_by_side(found)
        raise MissingInput(
            f"there is no data at {self.uri}", hint="Check the path, or build the target that writes it."
        )

    def _side_by_side(self, matches: list[Folder]) -> dict[str, StoredFile]:
        """A glob's files by their own names, or where they lie in several folders, numbered in order."""
        files = [file for match in matches for file in match.checked().files]
        if len({parent(file.uri) for file in files}) == 1:
            return {file.name: file for file in files}
        return {f"{number:05d}-{file.name}": file for number, file in enumerate(files)}

    def _below(self, folder: Folder) -> Iterator[StoredFile]:
        """The marker of success comes last, so that whoever waits for it finds all the rest."""
        yield from folder.checked().files
        for name in folder.entries.folders if folder.manifest is None else ():
            if not _BOOKKEEPING.fullmatch(name):
                yield from self._below(open_folder(self.store, join(folder.uri, name)))
        others = [name for name in folder.entries.files if is_hidden(name) and not _BOOKKEEPING.fullmatch(name)]
        yield from (folder.entries.files[name] for name in sorted(others, key=SUCCESS.__eq__))

    def _unchanged(self, file: StoredFile) -> Iterator[bytes]:
        """Raises before the last step of the iteration, so that a torn copy is never published."""
        yield from self.store.chunks(file)
        now = self.store.stat(file.uri)
        if now is None or now.stamp != file.stamp:
            raise BuildError(f"{file.uri} changed while it was read", hint="Build again once it rests.")
