"""Finds the folders of a table's rows, and keeps the metastore's list of partitions in step with them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from flow_assets.connectors.files.owners import owner_of_table
from flow_assets.connectors.hive.catalog import catalog_of
from flow_assets.connectors.hive.tables import HiveTable, HiveTableName, Partition, literal
from flow_assets.core.relations.shared_locations import refuse_to_take_others
from flow_assets.core.spark_files import spark_path
from flow_assets.storage import removal
from flow_assets.storage.commit_protocols import STAGING, WHOLE, prune
from flow_assets.storage.folders import Folder, descend, open_folder
from flow_assets.storage.locking import Locks
from flow_assets.storage.ownership import Contents, OwnershipScan
from flow_assets.storage.store import StoredFile, join
from flow_assets.storage.stores import Stores
from loader.entities import Selection
from loader.partition_names import unescape_path_name
from loader.scalars import Key

if TYPE_CHECKING:
    from flow_assets.connectors.hive.relation import CatalogRelation

_FEW = 8
_AT_ONCE = 100


class TableFiles:
    def __init__(self, relation: CatalogRelation, live: HiveTable, stores: Stores) -> None:
        self.relation, self.live, self.stores, self.catalog = relation, live, stores, catalog_of(stores)
        self.location, self.store = live.location, stores.of(live.location)
        self.owner = owner_of_table(relation, stores)

    @cached_property
    def keys(self) -> list[Key]:
        """The table's actual partition columns, in the types that the relation declares."""
        declared = {key.name.lower(): key.type for key in self.relation.partition_keys()}
        return [Key(name=c.name, type=declared.get(c.name.lower(), c.type)) for c in self.live.key_columns]

    def _is_selected(self, partition: Partition, selection: Selection) -> bool:
        wanted = {name.lower(): values for name, values in selection.items()}
        pairs = zip(self.keys, partition.values(self.keys), strict=True)
        return all(value in wanted.get(key.name.lower(), [value]) for key, value in pairs)

    def registered(self, selection: Selection) -> list[Partition]:
        partitions = self.catalog.partitions(self.live.name) if self.keys else []
        return [partition for partition in partitions if self._is_selected(partition, selection)]

    def stored(self, selection: Selection) -> dict[Partition, Folder]:
        """List the selected `key=value` folders below the location, registered or not."""

        def below(path: str, keys: Sequence[Key]) -> Iterator[Partition]:
            if not keys:
                yield Partition(path.removeprefix("/"))
                return
            for name in open_folder(self.store, self.location + path).subfolders:
                if unescape_path_name(name.partition("=")[0]).lower() == keys[0].name.lower() and "=" in name:
                    yield from below(f"{path}/{name}", keys[1:])

        found = (p for p in below("", self.keys) if self._is_selected(p, selection)) if self.keys else ()
        return {partition: open_folder(self.store, join(self.location, partition.path)) for partition in found}

    def places(self, selection: Selection, trusts: Callable[[Folder], bool]) -> dict[Partition, str]:
        """Return each registered partition's folder. That takes a statement each, unless it `trusts` the default."""
        folders = {folder.uri for folder in self.stored(selection).values() if trusts(folder)}

        def place(partition: Partition) -> str:
            own = join(self.location, partition.path)
            return own if own in folders else self.catalog.place_of(self.live.name, partition) or own

        return {partition: place(partition) for partition in self.registered(selection)}

    def files(self, selection: Selection) -> list[StoredFile]:
        """List the selected files as Hive's readers see them, ignoring manifests."""
        are_many = len(self.registered(selection)) > _FEW
        places = self.places(selection, lambda _: are_many).values() if self.keys else [self.location]
        tops = (open_folder(self.stores.of(place), place).checked() for place in places)
        return [
            file for top in tops for f in descend(self.stores.of(top.uri), top, recursive=True) for file in f.visible
        ]

    def is_loaded(self, selection: Selection) -> bool:
        if self.keys:
            return bool(self.registered(selection))
        top = open_folder(self.store, self.location)
        return bool(top.manifest or top.visible or top.subfolders)

    def is_empty(self, selection: Selection) -> bool:
        if self.is_loaded(selection) or Locks(self.store, self.location).slots_in_use():
            return False
        return not self.stored(selection)

    def unsynced_partitions(self, selection: Selection) -> tuple[list[Partition], list[Partition]]:
        """Return the partitions that are published but not registered, and those emptied but not dropped."""
        registered = {partition.values(self.keys) for partition in self.registered(selection)}
        manifests = {p: folder.manifest for p, folder in self.stored(selection).items() if folder.manifest}
        emptied = [partition for partition, manifest in manifests.items() if not (manifest.files or manifest.build)]
        new = [p for p in manifests if p not in emptied and p.values(self.keys) not in registered]
        return new, [p for p in emptied if not self.holds_foreign(join(self.location, p.path))]

    def _contents(self, place: str) -> Contents:
        path = self.relative(place)
        return OwnershipScan(self.stores.of(place), self.location if path else place, self.owner).of([path or ""])

    def holds_foreign(self, place: str) -> bool:
        """Whether a folder has files that we did not write. Dropping a managed partition would delete them."""
        return bool(self._contents(place).foreign)

    def sync_partitions(self, selection: Selection) -> None:
        """Register the published partitions, and drop the emptied ones. The caller holds the lock."""
        new, emptied = self.unsynced_partitions(selection)
        specs = [f"{p.sql} LOCATION {literal(spark_path(join(self.location, p.path)))}" for p in new]
        self._alter("ADD IF NOT EXISTS", " ", specs)
        gone = {join(self.location, partition.path) for partition in emptied}
        places = self.places(selection, lambda _: True) if gone else {}
        self.drop([partition for partition, place in places.items() if place in gone])
        for partition in emptied:
            self.store.delete_tree(join(self.location, partition.path))
            prune(self.store, self.location, partition.path)

    def drop(self, partitions: Sequence[Partition]) -> None:
        self._alter("DROP IF EXISTS", ", ", [partition.sql for partition in partitions])

    def _alter(self, verb: str, separator: str, specs: Sequence[str]) -> None:
        batches = (specs[start : start + _AT_ONCE] for start in range(0, len(specs), _AT_ONCE))
        statements = (f"ALTER TABLE {self.live.name.sql} {verb} {separator.join(batch)}" for batch in batches)
        self.catalog.run(self.live.name, statements, only_adds_partitions=verb.startswith("ADD"))

    def relative(self, place: str) -> str | None:
        return place.removeprefix(self.location + "/") if place.startswith(self.location + "/") else None

    def guard(self, verb: str, place: str) -> None:
        """Raises where emptying a folder would take what is not the table's."""
        removal.refuse_protected(place, self.relation.scope.project, verb)
        refuse_to_take_others(self.relation, self.stores.of(place), place, [""], are_named=False)

    def guarded_places(self, verb: str, selection: Selection, is_locked: bool = False) -> dict[Partition, str]:
        """Return each selected partition's folder. Raises unless all that a removal would take may be deleted."""
        removal.refuse_protected(self.location, self.relation.scope.project, verb)
        places = self.places(selection, lambda folder: folder.manifest is not None)
        for place in [*places.values(), *([] if selection else [self.location])]:
            self.guard(verb, place)
        outside = [place for place in places.values() if self.relative(place) is None]
        inside = {*(p.path for p in self.stored(selection)), *filter(None, map(self.relative, places.values()))}
        for top, paths in [(self.location, sorted(inside) if selection else [""]), *((each, [""]) for each in outside)]:
            if is_locked:
                OwnershipScan(self.stores.of(top), top, self.owner).of(paths).refuse_foreign()
            else:
                removal.refuse_foreign(self.stores.of(top), top, paths.copy, self.owner)
        return places

    def truncate(self, selection: Selection) -> None:
        """Partitions leave the metastore before their files go, so that no reader meets one without its folder."""
        self.guarded_places("truncate", selection)

        def find() -> list[str]:
            self.catalog.invalidate(self.live.name)
            places = self.guarded_places("truncate", selection, is_locked=True)
            self.drop(list(places))
            paths = {partition.path for partition in self.stored(selection)}
            for place in places.values():
                if (path := self.relative(place)) is None:
                    removal.destroy(self.stores.of(place), place, lambda: [""], self.owner)
                elif self.store.entries(place) is not None:
                    paths.add(path)
            return sorted(paths) if selection else [""]

        self.store.keep_folder(self.location)
        removal.truncate(self.store, self.location, find, self.owner)
        self.catalog.refresh(self.live.name)

    def remove_all(self, verb: str) -> None:
        """Remove the table's files, checking their owner. The metastore would delete them whoever wrote them."""
        outside = [place for place in self.guarded_places(verb, {}).values() if self.relative(place) is None]
        for place in [*outside, self.location]:
            removal.destroy(self.stores.of(place), place, lambda: [""], self.owner)
        for place in [*outside, self.location]:
            # A file may have arrived meanwhile.
            self._contents(place).refuse_foreign()

    def remove_own(self) -> None:
        """Remove what our builds have put into an external table, and no other tool's files."""
        folders = {partition.path: folder for partition, folder in self.stored({}).items()}
        folders = folders if self.keys else {"": open_folder(self.store, self.location)}
        if paths := [
            path
            for path, folder in folders.items()
            if folder.manifest and not (folder.foreign or self.holds_foreign(folder.uri))
        ]:
            self.guard("truncate", self.location)
            removal.truncate(self.store, self.location, lambda: paths, self.owner)

    def sweep(self) -> None:
        """Waits for the writers, and removes what dead ones have left."""
        if self.store.entries(join(self.location, STAGING)) is not None:
            with Locks(self.store, self.location).hold(WHOLE):
                pass


def files_of(relation: CatalogRelation, name: HiveTableName, stores: Stores) -> TableFiles | None:
    """Return a table's files, or None if there is no such table or its rows are not plain files."""
    live = catalog_of(stores).table(name)
    return TableFiles(relation, live, stores) if live and not live.why_not_plain_files else None
