"""A static write: the target names the partition."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from flow_assets.connectors.files.layout import PartitionFiles
from flow_assets.connectors.files.relation import RelationOfFiles
from flow_assets.connectors.files.writing.destination import FileDestination, any_is_ours, summary
from flow_assets.core.execution import Execution
from flow_assets.core.relations.destination import Mode, Published
from flow_assets.engines.spark import sql
from flow_assets.storage.attempt import Attempt
from flow_assets.storage.build_record import BuildRecord
from flow_assets.storage.folders import descend, open_folder
from flow_assets.storage.manifest import MANIFEST, SUCCESS, Manifest
from flow_assets.storage.ownership import Contents, OwnershipScan
from flow_assets.storage.store import join
from flow_assets.storage.stores import Stores


class StaticPartition(FileDestination):
    """Writes one given partition, or all of a relation that has none."""

    is_read_by_commit = True

    def __init__(self, relation: RelationOfFiles, values: Mapping[str, Any], mode: Mode, stores: Stores) -> None:
        super().__init__(relation, relation.layout.folder(values), mode, stores)
        self.values = values

    def partitions(self) -> list[PartitionFiles]:
        return [
            PartitionFiles(
                self.layout.location, self.values, list(descend(self.store, open_folder(self.store, self.uri)))
            )
        ]

    def published(self) -> Published:
        folder = open_folder(self.store, self.uri)
        marked = folder.is_complete
        if not marked and folder.files and self.layout.is_hive:
            # Spark's dynamic writes mark only the top.
            marked = self.store.stat(join(self.layout.location, SUCCESS)) is not None
        is_sparks = marked and not (folder.manifest or folder.damage or folder.is_file or folder.subfolders)
        # A manifest would make foreign files ours to delete.
        is_sparks = is_sparks and not any_is_ours(folder.files) and not self.affected(self.ownership_scan()).foreign
        written = max((file.modified for file in folder.entries.files.values()), default=0.0) if is_sparks else None
        return summary(
            folder.files, folder.manifest, loaded=marked, damage=self.damage_of(folder), adoptable_since=written
        )

    def affected(self, scan: OwnershipScan) -> Contents:
        return scan.of([self.folder])

    def other_records(self) -> list[BuildRecord]:
        partitions = (self.layout.find(self.store, {}) or []) if self.values else []
        manifests = (folder.manifest for each in partitions for folder in each.folders if folder.uri != self.uri)
        return [manifest.build for manifest in manifests if manifest and manifest.build]

    def write(self, frame: sql.DataFrame, scratch: str, execution: Execution) -> list[PartitionFiles]:
        self.write_files(frame, scratch, [], execution)
        return [
            PartitionFiles(scratch, self.values, [open_folder(self.stores.of(scratch), scratch)], is_staged_whole=True)
        ]

    def commit(self, attempt: Attempt, staged: Sequence[PartitionFiles], manifest: Manifest) -> None:
        attempt.publish([self.plan(self.folder, staged[0].files, manifest, self.ownership_scan())], self.held_lock)

    def amend(self, record: BuildRecord) -> None:
        folder, attempt = open_folder(self.store, self.uri), self.start()
        manifest = folder.manifest or Manifest(commit=attempt.id, files={f.name: f.size for f in folder.files})
        amended = manifest.model_copy(update={"build": record})
        attempt.amend(self.folder, MANIFEST, amended, folder.manifest_version, self.held_lock)
