"""The base class of static and dynamic file writes: locking, staging and reading back."""

from __future__ import annotations

import hashlib
import logging
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from flow_assets.common.errors import BuildError
from flow_assets.connectors.files.csv_dialect import doubles_quotes
from flow_assets.connectors.files.layout import PartitionFiles
from flow_assets.connectors.files.owners import owner_of_files
from flow_assets.connectors.files.reading.own_output import DOUBLED_MARK, has_doubled_quotes, read_written
from flow_assets.connectors.files.reading.typed import read_published
from flow_assets.connectors.files.relation import RelationOfFiles
from flow_assets.connectors.files.writing.text import write_rows
from flow_assets.core.execution import Execution
from flow_assets.core.relations.destination import Destination, Mode, Published, Staged
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.types import columns_of
from flow_assets.storage.attempt import Attempt, Planned
from flow_assets.storage.build_record import BuildRecord
from flow_assets.storage.commit_protocols import Change, move_into_folder
from flow_assets.storage.folders import Folder, open_folder
from flow_assets.storage.locking import Locks, slot_of
from flow_assets.storage.manifest import MANIFEST, Manifest, attempt_of, file_name
from flow_assets.storage.notes import decode_note, encode_note
from flow_assets.storage.ownership import Contents, Owner, OwnershipScan
from flow_assets.storage.store import Lock, StoredFile, join
from flow_assets.storage.stores import Stores
from loader.errors import some
from loader.field_types import Column

log = logging.getLogger(__name__)


class FileDestination(Destination):
    def __init__(self, relation: RelationOfFiles, folder: str, mode: Mode, stores: Stores) -> None:
        self.relation, self.layout, self.folder, self.mode = relation, relation.layout, folder, mode
        self.stores = stores
        self.uri = join(self.layout.location, folder)
        self.store = stores.of(self.uri)
        self._lock: Lock | None = None
        self._scratch_folders: tuple[str, ...] = ()

    @abstractmethod
    def partitions(self) -> list[PartitionFiles]:
        """List the published partitions."""

    @abstractmethod
    def write(self, frame: sql.DataFrame, scratch: str, execution: Execution) -> list[PartitionFiles]: ...

    @abstractmethod
    def commit(self, attempt: Attempt, staged: Sequence[PartitionFiles], manifest: Manifest) -> None:
        """Publish the staged files. `manifest` has the commit, the record and the batch, but no files yet."""

    @abstractmethod
    def affected(self, scan: OwnershipScan) -> Contents:
        """List what already lies where the write goes, as far as that is known yet."""

    @property
    def owner(self) -> Owner:
        return owner_of_files(self.relation, self.relation.format, self.stores)

    def ownership_scan(self, project: str | None = None) -> OwnershipScan:
        return OwnershipScan(
            self.store, self.layout.location, replace(self.owner, projects={project}) if project else self.owner
        )

    def refuse_foreign(self, project: str, published: Published) -> None:
        super().refuse_foreign(project, published)
        contents = self.affected(self.ownership_scan(project))
        if self.mode is Mode.APPEND:
            # An append deletes nothing, but puts its manifest over a file of that name.
            contents.foreign = [path for path in contents.foreign if path.rpartition("/")[2] == MANIFEST]
        contents.refuse_foreign()

    def needs_sweep(self) -> bool:
        return Locks(self.store, self.layout.location).has_leftovers()

    @contextmanager
    def lock(self) -> Iterator[None]:
        # The lock lies inside the location, which therefore has to be a folder.
        if file := self.store.stat(self.layout.location):
            self._refuse_plain_file(file.uri)
            move_into_folder(self.store, file)
        with Locks(self.store, self.layout.location).hold(slot_of(self.folder)) as self._lock:
            yield

    def _refuse_plain_file(self, uri: str) -> None:
        if self.mode is Mode.APPEND:
            raise BuildError(f"cannot append to {uri}, which is a plain file and not a folder")
        Contents(uri, self.owner, foreign=[""]).refuse_foreign()

    @property
    def held_lock(self) -> Lock:
        assert self._lock is not None
        return self._lock

    def _notes(self, writer: str) -> str:
        return join(self.layout.location, f".open-batches.{writer}.json")

    def open_batches(self, writer: str) -> Sequence[str]:
        return decode_note(self.store.read(uri := self._notes(writer)) or b"", uri)

    def keep_open_batches(self, writer: str, notes: Sequence[str]) -> None:
        if notes:
            self.store.write_chunks(self._notes(writer), [encode_note(notes)])
        else:
            self.store.delete([self._notes(writer)])

    def start(self) -> Attempt:
        return Attempt.start(self.store, self.layout.location, slot_of(self.folder))

    @contextmanager
    def stage(self, frame: sql.DataFrame, execution: Execution) -> Iterator[Staged]:
        attempt = self.start()
        try:
            partitions = self.write(frame, join(execution.files.scratch(attempt.staging), "rows"), execution)
            yield StagedFiles(self, attempt, partitions, columns_of(frame.schema), execution)
        except BaseException:
            execution.interrupt()
            raise
        finally:
            attempt.discard(self.held_lock)

    def write_files(self, frame: sql.DataFrame, scratch: str, keys: Sequence[str], execution: Execution) -> None:
        self._scratch_folders += (scratch + "/",)
        path = execution.files.path(scratch)
        write_rows(frame, self.relation.file_format, path, keys, self.relation.origin, execution)

    def _dialect_of(self, file: StoredFile) -> tuple[bool, bool]:
        """Return whether we wrote the file, and whether its quotes are doubled."""
        if file.uri.startswith(self._scratch_folders):
            return True, doubles_quotes(self.relation.file_format)
        is_ours = attempt_of(file.name) is not None
        return is_ours, is_ours and has_doubled_quotes(file, self.stores)

    def _published_name(self, number: int, commit: str, file: StoredFile) -> str:
        stem, dot, suffixes = file_name(number, commit, file.name).partition(".")
        return stem + DOUBLED_MARK * self._dialect_of(file)[1] + dot + suffixes

    def read(self, execution: Execution) -> sql.DataFrame | None:
        partitions = self.partitions()
        for folder in (folder for partition in partitions for folder in partition.folders):
            folder.checked()
        if not any(partition.files for partition in partitions):
            return None
        columns = self.relation.stored_columns(self.published().record, execution)
        return self.read_as_stored(partitions, columns, execution)

    def read_as_stored(
        self, partitions: Sequence[PartitionFiles], columns: list[Column] | None, execution: Execution
    ) -> sql.DataFrame:
        if self.relation.file_format.holds_types and any(
            each.files and each.folders[0].manifest for each in partitions
        ):
            return read_published(self.relation, partitions, execution)
        return read_written(self.relation.file_format, partitions, self.layout, columns, execution, self._dialect_of)

    def plan(self, folder: str, files: Sequence[StoredFile], manifest: Manifest, scan: OwnershipScan) -> Planned:
        """Plan the move of staged files into one folder. A foreign file that arrived since the last check stays."""
        old, appends = open_folder(self.store, join(self.layout.location, folder)), self.mode is Mode.APPEND
        if old.is_file:
            self._refuse_plain_file(old.uri)
        moves = [(file, self._published_name(number, manifest.commit, file)) for number, file in enumerate(files)]
        if appends:
            manifest = self._appending_to(old, manifest, folder, scan)
            takes = [file.name for file in old.strays if attempt_of(file.name)]
        else:
            takes = paths_from(folder, scan.of([folder]).removable)
        manifest = manifest.model_copy(update={"files": manifest.files | {name: file.size for file, name in moves}})
        return Planned(Change(folder=folder, manifest=manifest, keeps=appends, takes=takes), old, moves)

    def _appending_to(self, old: Folder, manifest: Manifest, folder: str, scan: OwnershipScan) -> Manifest:
        """Return the manifest for an append, which also lists the files that are already there."""
        if old.damage:
            log.warning("%s: %s; appending to what is there", old.uri, old.damage)
        kept = {file.name: file.size for file in [*old.files, *old.foreign]}
        unsure = [name for name in kept if not attempt_of(name)]
        own = set(paths_from(folder, scan.of([folder]).own)) if unsure else set()
        if old.manifest and not are_all_gone(old.files, old.manifest):
            manifest = manifest.following(old.manifest.batches)
        return manifest.model_copy(update={"files": kept, "absorbed": [name for name in unsure if name not in own]})

    def damage_of(self, folder: Folder) -> str | None:
        # Files of a write that is under way, or that the next sweep removes, are no damage.
        strays = folder.foreign if folder.strays and self.needs_sweep() else folder.strays
        return folder.damage or (f"not in the manifest: {some([f.name for f in strays])}" if strays else None)


@dataclass
class StagedFiles(Staged):
    destination: FileDestination
    attempt: Attempt
    partitions: list[PartitionFiles]
    columns: list[Column]
    execution: Execution

    def __post_init__(self) -> None:
        sizes = [file.size for partition in self.partitions for file in partition.files]
        self.files, self.bytes = len(sizes), sum(sizes)

    def read(self) -> sql.DataFrame:
        in_folders = {key.name for key in self.destination.layout.keys} if not self.destination.folder else set()
        columns = [column for column in self.columns if column.name not in in_folders]
        return self.destination.read_as_stored(self.partitions, columns, self.execution)

    def publish(self, record: BuildRecord, batch: str | None) -> None:
        manifest = Manifest.of_build(self.attempt.id, record, batch)
        self.destination.commit(self.attempt, self.partitions, manifest)


def paths_from(folder: str, paths: Sequence[str]) -> list[str]:
    """Make paths that are relative to the location relative to one of its folders."""
    return [path.removeprefix(folder).removeprefix("/") for path in paths]


def are_all_gone(files: Sequence[StoredFile], manifest: Manifest | None) -> bool:
    """Whether a manifest lists files, and none of them is left."""
    return bool(manifest and manifest.files and not files)


def any_is_ours(files: Sequence[StoredFile]) -> bool:
    """Whether we wrote any of the files. Ours are never adopted: without a manifest, their inputs are unknown."""
    return any(attempt_of(file.name) for file in files)


def summary(files: Sequence[StoredFile], manifest: Manifest | None, **facts: Any) -> Published:
    listing = repr(sorted((file.uri, file.size, file.version) for file in files))
    return Published(
        version=manifest.commit if manifest else hashlib.sha256(listing.encode()).hexdigest()[:20],
        record=manifest.build if manifest else None,
        batches=manifest.batches if manifest and not are_all_gone(files, manifest) else (),
        files=len(files),
        bytes=sum(file.size for file in files),
        **facts,
    )
