"""Maps a relation's partitions to folders, in Hive's `key=value` form or by a pattern."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from flow_assets.connectors.files.partition_folders import folder_value, folders_with, is_folder_of
from flow_assets.storage.commit_protocols import STAGING
from flow_assets.storage.folders import Folder, descend, matching, matching_below, open_folder
from flow_assets.storage.manifest import attempt_of
from flow_assets.storage.store import Pick, Store, StoredFile, join, no_names
from loader.entities import Selection
from loader.errors import ProjectError
from loader.field_types import INTEGER_BITS
from loader.partition_names import NULL_PARTITION, folder_name, unescape_path_name
from loader.resources import escape_glob
from loader.scalars import Key
from loader.scope import Scope
from loader.templating.unknown import placeholder

_OPEN_KEY = re.compile(r"⟦[^⟧]*\*[^⟧]*⟧")
_SAMPLE_TIMES = ("2001-02-03T04:05:06", "2012-11-14T15:16:17")


@dataclass(frozen=True)
class PartitionFiles:
    """One partition's folder with those below it."""

    root: str
    """The location, or the match of its glob, under which the partition was found."""
    values: Mapping[str, Any]
    folders: Sequence[Folder]
    is_staged_whole: bool = False
    """Whether these are the staged files of a static write, which hold the partition columns too."""

    @property
    def is_ours(self) -> bool:
        return all(attempt_of(file.name) for file in self.files)

    @property
    def holds_every_column(self) -> bool:
        """Whether the files hold the partition columns too, as those of our static writes do."""
        manifest = self.folders[0].manifest
        return self.is_staged_whole or bool(manifest and manifest.build and self.is_ours)

    @property
    def files(self) -> list[StoredFile]:
        return [file for folder in self.folders for file in folder.files]

    def with_only(self, keeps: Callable[[StoredFile], bool]) -> "PartitionFiles":
        folders = []
        for folder in self.folders:
            left_out = {file.name for file in folder.files if not keeps(file)}
            files = {name: file for name, file in folder.entries.files.items() if name not in left_out}
            folders.append(replace(folder, entries=replace(folder.entries, files=files)) if left_out else folder)
        return replace(self, folders=[folder for folder in folders if folder.entries.files or not folder.is_file])

    @property
    def is_present(self) -> bool:
        return any(folder.files for folder in self.folders) or any(top.is_complete for top in self.folders[:1])


Partitions = Sequence[PartitionFiles]


@dataclass(frozen=True)
class Layout:
    location: str
    keys: Sequence[Key]
    pattern: str | None
    scope: Scope
    recursive: bool = False
    takes_variables: bool = True
    """Whether a column of the pattern that has no value takes the variable of its name."""

    @property
    def is_hive(self) -> bool:
        return bool(self.keys) and self.pattern is None

    def folder(self, values: Mapping[str, Any]) -> str:
        """Return a partition's path relative to the location."""
        if not self.keys:
            return ""
        if self.pattern is None:
            return "/".join(folder_name(key.name, values[key.name]) for key in self.keys)
        return self._rendered(values)

    def keys_below(self, partition: PartitionFiles, folder: Folder) -> dict[str, str | None]:
        """Return the values of the `key=value` folders between a partition's folder and one below it."""
        below = [] if self.recursive else folder.uri.removeprefix(partition.folders[0].uri).split("/")[1:]
        pairs = [map(unescape_path_name, name.split("=", 1)) for name in below]
        return {name: None if text == NULL_PARTITION else text for name, text in pairs}

    def globs(self, selection: Selection) -> list[tuple[dict[str, Any], str]]:
        """Return each combination of the selected values, with a glob for its path relative to the location."""
        combinations = (dict(zip(selection, values, strict=True)) for values in itertools.product(*selection.values()))
        return [(values, self._glob(values)) for values in combinations]

    def _glob(self, values: Mapping[str, Any]) -> str:
        if not self.keys or self.pattern is None:
            return "/".join(
                escape_glob(folder_name(key.name, values[key.name])) if key.name in values else f"{key.name}=*"
                for key in self.keys
            )
        literal = {name: escape_glob(value) if isinstance(value, str) else value for name, value in values.items()}
        free = [key for key in self.keys if not (self.takes_variables and self.scope.defines(key.name))]
        unset = {key.name: placeholder("*") for key in free}
        glob = _OPEN_KEY.sub("*", self._rendered(unset | literal))
        # A time may be spelled over several folders, as in `yyyy/MM/dd`. Two that differ throughout show which.
        times = [key for key in self.keys if key.is_time and key.name in unset.keys() - literal.keys()]
        samples = [
            {key.name: key.parse_exactly(day[:10] if key.type.name == "date" else day) for key in times}
            for day in _SAMPLE_TIMES
        ]
        paths = [
            _OPEN_KEY.sub("*", self._rendered(unset | literal | sample)).split("/") for sample in samples if sample
        ]
        if not paths or len(paths[0]) == len(glob.split("/")):
            return glob
        return "/".join(a if a == b else "*" for a, b in zip(*paths, strict=False))

    def _rendered(self, values: Mapping[str, Any]) -> str:
        assert self.pattern is not None
        path = self.scope.with_values(values).render(self.pattern).strip("/")
        if {"", ".", ".."} & set(path.removeprefix("./").split("/")) or "" in values.values():
            raise ProjectError(f"the partition's path '{path}' does not lie inside the location {self.location}")
        if path.removeprefix("./").partition("/")[0] == STAGING:
            raise ProjectError(
                f"the partition's path '{path}' is where unfinished writes lie", hint="Use another value."
            )
        return path.removeprefix("./")

    def find(self, store: Store, selection: Selection) -> list[PartitionFiles] | None:
        """List the selected partitions that have a folder. Returns None if the location does not exist."""
        roots = matching(store, self.location, self._pick(selection, 0))
        return [each for root in roots for each in self._find_below(store, root, selection)] if roots else None

    def removable(self, selection: Selection) -> list[str]:
        """Return globs for what a truncate removes. No selection means every partition, whatever the variables."""
        if not (self.keys and (selection or self.pattern)):
            return [""]
        globs = [glob for _, glob in replace(self, takes_variables=bool(selection)).globs(selection)]
        if self.pattern and "*" not in self.pattern and all(key.type.name in INTEGER_BITS for key in self.keys):
            # `${year}.csv` is no reason to delete `notes.csv`.
            return [glob.replace("*", "[0-9-]*") for glob in globs]
        return globs

    def paths_to_remove(self, store: Store, selection: Selection) -> list[str]:
        """Return what a truncate removes, relative to the location. The empty path is the location itself."""
        if (globs := self.removable(selection)) == [""]:
            return globs
        if self.pattern:
            found = [folder for glob in globs for folder in matching_below(store, self.location, glob)]
        else:
            root = open_folder(store, self.location, self._pick(selection, 0))
            found = [top for _, top in self._hive_folders(store, root, selection, {})]
        paths = {folder.uri.removeprefix(self.location + "/") for folder in found}
        return sorted(path for path in paths if path.partition("/")[0] != STAGING)

    def partitions_outside(self, store: Store, selections: Sequence[Selection]) -> list[str]:
        """Return the URI of each stored partition that is in none of the selections."""
        if not self.keys:
            return []
        named = {path for selection in selections for path in self.paths_to_remove(store, selection)}
        if self.pattern:
            return [join(self.location, path) for path in self.paths_to_remove(store, {}) if path not in named]

        def outside(folder: Folder) -> Iterator[str]:
            # This goes by the folders as they are, since data of an earlier layout would be removed too.
            yield from [folder.uri] if folder.visible else ()
            for name in folder.subfolders:
                path = (uri := join(folder.uri, name)).removeprefix(self.location + "/")
                if any(each.startswith(path + "/") for each in named):
                    yield from outside(open_folder(store, uri))
                elif path not in named:
                    yield uri

        return [] if "" in named else list(outside(open_folder(store, self.location)))

    def _find_below(self, store: Store, root: Folder, selection: Selection) -> Iterator[PartitionFiles]:
        if self.keys and self.pattern:
            found = [(v, top) for v, glob in self.globs(selection) for top in matching_below(store, root.uri, glob)]
        else:
            found = list(self._hive_folders(store, root, selection, {}))
        for values, top in found:
            yield PartitionFiles(root.uri, values, list(descend(store, top, self.recursive)))

    def _hive_folders(
        self, store: Store, folder: Folder, selection: Selection, values: dict[str, Any]
    ) -> Iterator[tuple[dict[str, Any], Folder]]:
        if len(values) == len(self.keys):
            yield values, folder
            return
        key = self.keys[len(values)]
        names = folder.subfolders
        for name in sorted(pick(set(names))) if (pick := self._pick(selection, len(values))) else names:
            if not is_folder_of(key, name):
                continue
            try:
                value = folder_value(key, name)
            except ProjectError as error:
                hint = "Declare a type that holds the value, or rename the folder."
                raise ProjectError(f"{join(folder.uri, name)} is no partition: {error.message}", hint=hint) from None
            below = open_folder(store, join(folder.uri, name), self._pick(selection, len(values) + 1))
            yield from self._hive_folders(store, below, selection, values | {key.name: value})

    def _pick(self, selection: Selection, depth: int) -> Pick | None:
        """Return what picks the selected subfolders at that depth below the location. None stands for all."""
        if self.keys and self.pattern:
            return no_names
        if depth == len(self.keys) or (key := self.keys[depth]).name not in selection:
            return None
        return partial(folders_with, key, set(selection[key.name]))
