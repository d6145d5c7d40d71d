"""A dynamic write: the rows name their partitions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from flow_assets.connectors.files.layout import PartitionFiles
from flow_assets.connectors.files.relation import RelationOfFiles
from flow_assets.connectors.files.writing.destination import (
    FileDestination,
    StagedFiles,
    any_is_ours,
    are_all_gone,
    paths_from,
    summary,
)
from flow_assets.core.execution import Execution
from flow_assets.core.relations.destination import Mode, Published, Staged
from flow_assets.engines.spark import sql
from flow_assets.storage.attempt import Attempt, Planned
from flow_assets.storage.build_record import BuildRecord
from flow_assets.storage.commit_protocols import Change
from flow_assets.storage.deletion_list import is_disposable, is_link
from flow_assets.storage.folders import Folder, open_folder
from flow_assets.storage.manifest import SUCCESS, DamagedManifest, Manifest, record_name
from flow_assets.storage.ownership import Contents, OwnershipScan
from flow_assets.storage.store import StoredFile, is_hidden, join
from flow_assets.storage.stores import Stores
from loader.errors import some


class DynamicPartitions(FileDestination):
    """Writes the partitions that the rows name. Each gets a manifest, and the build record lies at the top."""

    def __init__(self, relation: RelationOfFiles, writer: str, mode: Mode, stores: Stores) -> None:
        super().__init__(relation, "", mode, stores)
        self._record_name = record_name(writer)
        self._replaces_all = mode not in (Mode.OVERWRITE_DYNAMIC, Mode.APPEND)
        self._staged: Sequence[PartitionFiles] = ()

    def partitions(self) -> list[PartitionFiles]:
        return self.layout.find(self.store, {}) or []

    def _relative(self, uri: str) -> str:
        return uri.removeprefix(self.uri + "/")

    def _record(self) -> Manifest | None:
        try:
            content = self.store.read(uri := join(self.uri, self._record_name))
            return Manifest.decode(content, uri) if content else None
        except DamagedManifest:
            return None

    def published(self) -> Published:
        record, folders = self._record(), [folder for partition in self.partitions() for folder in partition.folders]
        marked = self.store.stat(join(self.uri, SUCCESS))
        if record is None:
            ours = any(folder.manifest or folder.damage for folder in folders)
            files = [file for folder in folders for file in folder.files]
            # Without files, nothing tells whose output it is, and building it again loses nothing.
            is_sparks = files and not (ours or any_is_ours(files) or self._everything(self.ownership_scan()).foreign)
            since = marked.modified if marked and is_sparks else None
            return summary(files, None, loaded=bool(marked or ours), adoptable_since=since)
        if not self._replaces_all:
            written = {path.rpartition("/")[0] for path in record.files}
            folders = [folder for folder in folders if self._relative(folder.uri) in written]
        files = [file for folder in folders for file in folder.files]
        if self.mode is Mode.APPEND:
            # Other writers may append to the same partitions.
            files = self._listed_in(record, files)
        differing = {(self._relative(file.uri), file.size) for file in files} ^ record.files.items()
        damage = next(filter(None, map(self.damage_of, folders)), None)
        if differing and not damage:
            damage = f"changed since it was published: {some(sorted({path for path, _ in differing}))}"
        return summary(files, record, loaded=True, damage=damage)

    def _listed_in(self, record: Manifest, files: Sequence[StoredFile]) -> list[StoredFile]:
        return [file for file in files if self._relative(file.uri) in record.files]

    def affected(self, scan: OwnershipScan) -> Contents:
        return self._everything(scan) if self._replaces_all else scan.of(map(self.folder_of, self._staged))

    def _everything(self, scan: OwnershipScan) -> Contents:
        """List all that a full overwrite replaces. Hidden files at the top of the location stay."""
        return scan.of([""], lambda path: "/" in path or not is_hidden(path))

    @contextmanager
    def stage(self, frame: sql.DataFrame, execution: Execution) -> Iterator[Staged]:
        with super().stage(frame, execution) as staged:
            assert isinstance(staged, StagedFiles)
            self._staged = staged.partitions
            try:
                yield staged
            finally:
                self._staged = ()

    def write(self, frame: sql.DataFrame, scratch: str, execution: Execution) -> list[PartitionFiles]:
        self.write_files(frame, scratch, [key.name for key in self.layout.keys], execution)
        return replace(self.layout, location=scratch).find(self.stores.of(scratch), {}) or []

    def commit(self, attempt: Attempt, staged: Sequence[PartitionFiles], manifest: Manifest) -> None:
        scan, project = self.ownership_scan(), manifest.written_by
        for_folder = manifest.model_copy(update={"build": None, "batches": [], "project": project})
        planned = [self.plan(self.folder_of(partition), partition.files, for_folder, scan) for partition in staged]
        files = {f"{p.change.folder}/{name}": file.size for p in planned for file, name in p.moves}
        if self._replaces_all:
            planned += self._removals({item.change.folder for item in planned}, for_folder, scan)
        record = self._with_earlier_writes(manifest.model_copy(update={"files": files}))
        attempt.publish(planned, self.held_lock, {self._record_name: record})

    def _with_earlier_writes(self, record: Manifest) -> Manifest:
        """Add to the record what stays of this writer's earlier writes."""
        if (earlier := self._record()) is None or self._replaces_all:
            return record
        former = {*earlier.former_projects, earlier.written_by} - {record.written_by}
        record = record.model_copy(update={"former_projects": sorted(filter(None, former))})
        if self.mode is not Mode.APPEND:
            return record
        left = self._listed_in(earlier, [file for partition in self.partitions() for file in partition.files])
        files = {self._relative(file.uri): file.size for file in left} | record.files
        return record.following([] if are_all_gone(left, earlier) else earlier.batches).model_copy(
            update={"files": files}
        )

    def folder_of(self, partition: PartitionFiles) -> str:
        """Return the folder that a staged partition goes to, relative to the location."""
        return partition.folders[0].uri.removeprefix(partition.root + "/")

    def _removals(self, written: set[str], manifest: Manifest, scan: OwnershipScan) -> list[Planned]:
        """Plan the removal of every folder with data that the new rows do not fill, whatever its layout."""
        removals = []
        for folder in self._deepest_first(open_folder(self.store, self.uri), written):
            path = "" if folder.uri == self.uri else self._relative(folder.uri)
            takes = self._removable_in(folder, path, written, scan)
            if folder.visible or folder.own_manifest or not all(map(is_disposable, takes)):
                above = not path or any(other.startswith(path + "/") for other in written)
                change = Change(folder=path, manifest=manifest, removes=True, takes=takes)
                removals.append(Planned(change, folder, (), above))
        return removals

    def _removable_in(self, folder: Folder, path: str, written: set[str], scan: OwnershipScan) -> list[str]:
        """List what to remove from a folder, except subfolders and the links that the new rows lie behind."""
        apart = {self._relative(uri) for uri in self._subfolders(folder)}

        def enters(below: str) -> bool:
            if is_link(self.store, join(self.uri, below)) and any(
                f"{each}/".startswith(f"{below}/") for each in written
            ):
                return False
            return below not in apart and ("/" in below or not is_hidden(below))

        return paths_from(path, scan.of([path], enters).removable)

    def _subfolders(self, folder: Folder) -> list[str]:
        return [uri for name in folder.subfolders if not is_link(self.store, uri := join(folder.uri, name))]

    def _deepest_first(self, folder: Folder, skipped: set[str]) -> Iterator[Folder]:
        for uri in self._subfolders(folder):
            if self._relative(uri) not in skipped:
                yield from self._deepest_first(open_folder(self.store, uri), skipped)
        yield folder

    def amend(self, record: BuildRecord) -> None:
        files = {self._relative(file.uri): file.size for partition in self.partitions() for file in partition.files}
        stored, attempt = self.store.stat(join(self.uri, self._record_name)), self.start()
        amended = (self._record() or Manifest(commit=attempt.id, files=files)).model_copy(update={"build": record})
        attempt.amend("", self._record_name, amended, stored.version if stored else None, self.held_lock)
