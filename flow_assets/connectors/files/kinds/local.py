from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Literal

from flow_assets.connectors.files.formats import Format
from flow_assets.connectors.files.layout import Layout, PartitionFiles
from flow_assets.connectors.files.owners import owner_of_files
from flow_assets.connectors.files.relation import RelationOfFiles
from flow_assets.connectors.files.writing.single_file import SingleFileDestination
from flow_assets.core.relations.destination import Destination, Mode
from flow_assets.storage import removal
from flow_assets.storage.build_record import BuildRecord
from flow_assets.storage.folder_deletion import refuse_escape
from flow_assets.storage.folders import has_wildcard, matching
from flow_assets.storage.single_file import SingleFile
from flow_assets.storage.store import join, no_names, parent
from flow_assets.storage.stores import Stores
from loader.arguments import render_path
from loader.entities import Selection
from loader.models import Mark
from loader.resources import normalize_uri

if TYPE_CHECKING:
    from flow_assets.core.runtime import Runtime


class LocalRelation(RelationOfFiles):
    """One plain file on local disk, or one for each partition.

    A write is staged and verified, and then replaces the file at once. Only `csv`, `json` and `text` can be appended
    to. Truncating and destroying remove the relation's files, and its folder only where nothing else is left in it.

    ```yaml
    kind: local
    format: csv
    location: $basedir/reports
    pattern: visits_${year}.csv
    options: {header: true}
    partitions:
      - {name: year, type: int}
    ```

    Spark has to run on the same machine. Rows are staged in `.<name>.staging/` beside the file. A file that the project
    did not write is [foreign](../../storage.md#foreign-files), and is never adopted.
    """

    kind: Literal["local"]
    location: Annotated[str, Mark.PATH]
    """The file; with `partitions` or a `pattern`, the folder of the files."""

    def validate_definition(self) -> None:
        if not normalize_uri(self.location.strip()).startswith("/"):
            raise self.error(f"{self.location} is not on local disk", "Use a relation of kind 'file'.")
        super().validate_definition()

    @cached_property
    def file_format(self) -> Format:
        named = Format(self.format, self.options)
        return named.defaulting(compression="gzip") if (self.pattern or self.location).endswith(".gz") else named

    @cached_property
    def layout(self) -> Layout:
        # The path keeps its scheme, so that `fs.defaultFS` does not apply to it.
        location = self.scope.uri(f"file://{normalize_uri(self.location.strip())}")
        if not self.partitions:
            path = render_path(f"./{self.pattern}", self.scope) if self.pattern else ""
            return Layout(os.path.normpath(join(location, path)), [], None, self.scope)
        by_key = "/".join(f"{key.name}=$String.partitionEncode(${{{key.name}}})" for key in self.partitions)
        return Layout(location, self.partitions, self.pattern or by_key, self.scope)

    @property
    def _folder(self) -> str:
        return self.layout.location if self.partitions else parent(self.layout.location)

    def destination(self, selection: Selection, mode: Mode, writer: str, stores: Stores) -> Destination:
        if self.file_format.is_a("excel"):
            raise self.error("the format 'excel' is only read", "Write CSV, which a spreadsheet opens.")
        if len(selection) < len(self.partitions):
            raise self.error("the target has to name the partition that it writes", "Or use the kind 'file'.")
        if mode is Mode.UPDATE or (mode is Mode.APPEND and self.format.lower() not in ("csv", "json", "text")):
            raise self.error(f"a local {self.format} file cannot be written in the mode '{mode}'", "Use overwrite.")
        destination = SingleFileDestination(self, {name: values[0] for name, values in selection.items()}, mode, stores)
        if has_wildcard(destination.uri):
            raise self.error(f"cannot write to {destination.uri}, which is a glob")
        return destination

    def _has_written(self, part: PartitionFiles, stores: Stores) -> bool:
        """Whether we wrote these files whole, and did not just append to someone else's."""
        manifests = (SingleFile(stores.of(file.uri), file.uri).manifest_of(file) for file in part.files)
        return all(manifest and not manifest.absorbed for manifest in manifests)

    def _record_of(self, part: PartitionFiles, stores: Stores) -> BuildRecord | None:
        manifests = (SingleFile(stores.of(file.uri), file.uri).manifest_of(file) for file in part.files)
        return next((manifest.build for manifest in manifests if manifest), None)

    def _files(self, selection: Selection, stores: Stores) -> list[SingleFile]:
        store = stores.of(location := self.layout.location)
        paths = [join(location, path) for path in self.layout.paths_to_remove(store, selection)]
        return [SingleFile(store, path) for path in paths if store.stat(path)]

    def exists(self, stores: Stores) -> bool:
        return bool(matching(stores.of(self._folder), self._folder, no_names))

    def is_loaded(self, selection: Selection, stores: Stores) -> bool:
        return any(part.files for part in self.layout.find(stores.of(self._folder), selection) or [])

    def is_empty(self, selection: Selection, stores: Stores) -> bool:
        return not self._files(selection, stores)

    def has_remains(self, stores: Stores) -> bool:
        return not self.is_empty({}, stores) or self._is_bare(self._folder)

    def _is_bare(self, folder: str) -> bool:
        return os.path.isdir(folder) and not (os.listdir(folder) or removal.why_protected(folder, self.scope.project))

    def create(self, runtime: Runtime) -> None:
        if not has_wildcard(self._folder):
            runtime.stores.of(self._folder).make_folder(self._folder)

    def refuse_removal(self, selection: Selection | None, stores: Stores) -> None:
        if self.partitions:
            # A pattern may match more than was meant.
            removal.refuse_protected(self._folder, self.scope.project, "remove files from")
        for file in self._files(selection or {}, stores):
            refuse_escape(file.store, self._folder, os.path.relpath(file.path, self._folder))
            file.contents(owner_of_files(self, self.format, stores)).refuse_foreign()

    def partitions_outside(self, selections: Sequence[Selection], stores: Stores) -> list[str]:
        return self.layout.partitions_outside(stores.of(self._folder), selections)

    def truncate(self, selection: Selection, runtime: Runtime) -> None:
        files = self._files(selection, runtime.stores)
        self.refuse_removal(selection, runtime.stores)
        for file in files:
            file.remove()
            path = os.path.relpath(file.path, self._folder)
            while path := os.path.dirname(path):
                file.store.remove_if_empty(join(self._folder, path))

    def destroy(self, runtime: Runtime) -> None:
        self.truncate({}, runtime)
        if self._is_bare(self._folder):
            runtime.stores.of(self._folder).remove_if_empty(self._folder)
