from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from flow_assets.connectors.files.owners import owner_of_files
from flow_assets.connectors.files.readable import ReadableFiles
from flow_assets.connectors.files.reading.url import is_served
from flow_assets.connectors.files.writing.dynamic_partitions import DynamicPartitions
from flow_assets.connectors.files.writing.static_partition import StaticPartition
from flow_assets.core.parsing.archives import has_archive_name
from flow_assets.core.relations.destination import Destination, Mode
from flow_assets.core.relations.shared_locations import refuse_to_take_others
from flow_assets.storage import removal
from flow_assets.storage.commit_protocols import STAGING
from flow_assets.storage.folders import has_wildcard, matching, open_folder
from flow_assets.storage.locking import Locks
from flow_assets.storage.manifest import SUCCESS
from flow_assets.storage.ownership import Owner
from flow_assets.storage.store import Entries, Store, join
from flow_assets.storage.stores import Stores
from loader import entities
from loader.entities import Selection

if TYPE_CHECKING:
    from flow_assets.core.runtime import Runtime


class FileRelation(ReadableFiles):
    """Files in a folder, with a folder for each partition. For reading, also a URL, a workbook or an archive.

    Truncating removes partitions and keeps the folder; destroying removes the folder too. With a `pattern`, both remove
    only what it matches.

    ```yaml
    kind: file
    format: parquet
    location: $basedir/visits
    partitions:
      - {name: year, type: int}
    ```
    """

    kind: Literal["file"]

    def destination(self, selection: Selection, mode: Mode, writer: str, stores: Stores) -> Destination:
        self._refuse_what_is_only_read()
        if mode is Mode.UPDATE:
            raise self.error("files cannot be written in the mode 'update'", "Use overwrite or append.")
        destination: Destination
        if selection or not self.partitions:
            destination = StaticPartition(self, {name: values[0] for name, values in selection.items()}, mode, stores)
        elif self.pattern:
            raise self.error("with a 'pattern', the target has to name the partition that it writes")
        else:
            destination = DynamicPartitions(self, writer, mode, stores)
        self._refuse_to_replace(destination.uri)
        return destination

    def _refuse_what_is_only_read(self) -> None:
        if self.request or self.names_archives:
            what = "a URL" if self.request else "an archive"
            raise self.error(f"cannot write to {self.layout.location}: {what} is only read", "Write to a folder.")
        if self.file_format.is_a("excel"):
            raise self.error("the format 'excel' is only read", "Write CSV, which a spreadsheet opens.")
        if self.name_column:
            raise self.error("a relation with a 'nameColumn' is only read", "Write through one that has none.")

    def _refuse_to_replace(self, uri: str) -> None:
        if has_wildcard(uri):
            raise self.error(f"cannot write to {uri}, which is a glob")
        if not uri.startswith("/") and uri.count("/") == 2:
            raise self.error(f"refusing to write to the root of {uri}", "Give the relation a folder of its own.")
        if reason := removal.why_protected(uri, self.scope.project):
            raise self.error(
                f"refusing to write to {uri or '/'}, {reason}",
                "A write replaces all that its folder holds. Give the relation a folder of its own.",
            )

    def exists(self, stores: Stores) -> bool:
        if self.request:
            return is_served(self, self.request, stores)
        return bool(matching(stores.of(self.layout.location), self.layout.location))

    def is_loaded(self, selection: Selection, stores: Stores) -> bool:
        if self.request:
            return self.exists(stores)
        store = stores.of(self.layout.location)
        parts = self.layout.find(store, selection) or []
        if any(part.folders[0].is_complete for part in parts):
            return True
        # Spark's dynamic writes mark only the top.
        is_filled = not selection or any(part.files for part in parts)
        return self.layout.is_hive and is_filled and store.stat(join(self.layout.location, SUCCESS)) is not None

    def is_empty(self, selection: Selection, stores: Stores) -> bool:
        if self.request:
            return True
        store = stores.of(location := self.layout.location)
        if self._is_glob(store):
            return not self.exists(stores)
        if Locks(store, location).slots_in_use():
            return False
        if (paths := self.layout.paths_to_remove(store, selection)) != [""]:
            return not paths
        entries = open_folder(store, location).entries
        return not (entries.files or set(entries.folders) - {STAGING})

    def has_remains(self, stores: Stores) -> bool:
        if self.request:
            return False
        entries = stores.of(self.layout.location).entries(self.layout.location)
        # What a pattern does not match is another's, and keeps the folder.
        is_shared = self.pattern is not None and entries not in (None, Entries())
        return not self.is_empty({}, stores) if is_shared else self.exists(stores)

    def create(self, runtime: Runtime) -> None:
        if self.request or has_archive_name(self.layout.location):
            return
        store = runtime.stores.of(self.layout.location)
        if not (self.exists(runtime.stores) or self._is_glob(store)):
            store.keep_folder(self.layout.location)

    def truncate(self, selection: Selection, runtime: Runtime) -> None:
        removal.truncate(*self._removal("truncate", selection, runtime.stores))

    def destroy(self, runtime: Runtime) -> None:
        removal.destroy(*self._removal("destroy", {}, runtime.stores))

    def refuse_removal(self, selection: Selection | None, stores: Stores) -> None:
        removal.refuse_foreign(*self._removal("destroy" if selection is None else "truncate", selection or {}, stores))

    def partitions_outside(self, selections: Sequence[Selection], stores: Stores) -> list[str]:
        return self.layout.partitions_outside(stores.of(self.layout.location), selections)

    def _is_glob(self, store: Store) -> bool:
        location = self.layout.location
        return has_wildcard(location) or any(found.uri != location for found in matching(store, location))

    def _removal(self, verb: str, selection: Selection, stores: Stores) -> tuple[Store, str, removal.Finder, Owner]:
        """Refuses before a lock is left anywhere."""
        if self.request:
            raise self.error(f"cannot {verb} {self.layout.location}: a URL is only read")
        store = stores.of(location := self.layout.location)
        removal.refuse_protected(location, self.scope.project, verb)
        if self._is_glob(store):
            raise self.error(f"refusing to {verb} {location}, which is a glob", "Remove those files yourself.")

        def find() -> list[str]:
            paths = self.layout.paths_to_remove(store, selection)
            refuse_to_take_others(self, store, location, paths, are_named=len(selection) == len(self.partitions))
            return paths

        return store, location, find, owner_of_files(self, self.format, stores)

    def rejects_relation(self) -> entities.Relation:
        return self.rejects.get() if self.rejects else rejects_beside(self, self.layout.location)


def rejects_beside(relation: entities.Relation, location: str) -> FileRelation:
    """Where the rejects of a relation at `location` go, unless it names a relation for them."""
    beside = FileRelation(
        kind="file",
        name=f"{relation.name}_rejects",
        location=f"{'file://' if location.startswith('/') else ''}{location}_rejects",
        format="parquet",
        partitions=relation.partition_keys(),
    )
    beside._origin = relation.origin
    return beside
