"""The base class of relations that are files: where the files lie, and how they are listed and read."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from typing import Annotated, ClassVar

from flow_assets.common.errors import MissingInput
from flow_assets.connectors.files.formats import KNOWN_FORMATS, Format
from flow_assets.connectors.files.layout import Layout, PartitionFiles
from flow_assets.connectors.files.reading.bad_records import OnError, Threshold
from flow_assets.connectors.files.reading.folder_columns import with_folder_types
from flow_assets.connectors.files.reading.input_files import InputFile, input_files_of
from flow_assets.connectors.files.writing.text import write_rows
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.sources import note_source
from flow_assets.core.parsing.limits import DocumentLimits
from flow_assets.core.relations.base import PartitionedRelation, Snapshot, StoredPartition
from flow_assets.engines.spark import sql
from flow_assets.storage.build_record import BuildRecord
from flow_assets.storage.commit_protocols import STAGING
from flow_assets.storage.manifest import SUCCESS, Manifest
from flow_assets.storage.store import StoredFile, is_temporary_file, join
from flow_assets.storage.stores import Stores, scheme_of
from loader.entities import Selection
from loader.errors import suggest
from loader.field_types import Column
from loader.models import Mark
from loader.resources import Resource, has_glob
from loader.templating.unknown import is_unknown

_FILES_PROBED = 10
"""How many of the smallest files are tested for being empty. Each test takes a Spark job."""


@dataclass(frozen=True)
class FileSnapshot(Snapshot):
    partitions: list[PartitionFiles] = field(default_factory=list)
    non_data: list[str] = field(default_factory=list)
    """The names of the files in the same folders that are not data, and are not read."""
    full_names: dict[str, str] = field(default_factory=dict)
    """The URIs of the entries that do not lie below the location, as happens with a glob."""

    @property
    def former_versions(self) -> dict[str, str]:
        return {self.full_names.get(name, name): version for name, version in (self.versions or {}).items()}

    @property
    def size(self) -> int:
        return sum(file.size for partition in self.partitions for file in partition.files)

    @property
    def manifests(self) -> list[Manifest]:
        return [folder.manifest for partition in self.partitions for folder in partition.folders if folder.manifest]


class RelationOfFiles(PartitionedRelation):
    is_created_by_writing: ClassVar[bool] = True

    location: str
    """A folder; for reading also a file or a glob. A relative path starts at the working directory."""
    format: str = "csv"
    """`text`, `csv`, `json`, `xml`, `excel`, `parquet`, `orc`, `avro`, or the class of another Spark file source."""
    pattern: Annotated[str | None, Mark.VERBATIM] = None
    """A partition's path from the location, with the partition columns as variables. By default `key=value`."""
    options: dict[str, str] = {}
    """For Spark's reader and writer."""
    detect: bool = True
    """Whether each CSV, JSON or XML file is examined for its separator, header and spellings."""
    on_error: OnError | None = None
    """What an unreadable row or file does: `fail`, or `reject`. By default only members of archives are rejected."""
    max_errors: Threshold | None = None
    """The build fails if more are rejected: a count such as `10`, or a share such as `0.5%`."""
    limits: DocumentLimits | None = None
    """For what Spark does not read by itself: `members`, `unpackedSize` and `recordSize`."""

    def validate_definition(self) -> None:
        super().validate_definition()
        if not self.location.strip():
            raise self.error("'location' is empty")
        if not ("." in self.format or is_unknown(self.format) or self.format.lower() in map(str.lower, KNOWN_FORMATS)):
            raise self.error(f"the format '{self.format}' is not supported", suggest(self.format, KNOWN_FORMATS))
        if self.max_errors and not self.may_reject:
            raise self.error("'maxErrors' is given, but nothing is rejected", "Add 'onError: reject'.")
        if self.on_error is OnError.REJECT and (mode := self.file_format.option("mode")):
            raise self.error(f"the option 'mode' is {mode}, and 'onError' is reject", "Remove one of them.")
        _ = self.scheme

    @property
    def scheme(self) -> str:
        """The location's URL scheme. Raises if it is not supported."""
        return scheme_of(self.layout.location)

    @property
    def is_quickly_listed(self) -> bool:
        return self.scheme != "http"

    @cached_property
    def file_format(self) -> Format:
        return Format(self.format, self.options)

    @cached_property
    def layout(self) -> Layout:
        recursive = self.file_format.flag("recursiveFileLookup", False)
        return Layout(self.scope.uri(self.location), self.partitions, self.pattern, self.scope, recursive)

    def technologies(self) -> set[str]:
        return ({self.format.lower()} & set(KNOWN_FORMATS)) | ({self.scheme} - {"file"})

    def fingerprint(self) -> object:
        # The pattern's variables are not rendered with the rest. One that stands in for a key only picks files.
        return [super().fingerprint(), replace(self.layout, takes_variables=False).globs({})[0][1]]

    def resources(self, selection: Selection) -> list[Resource]:
        if not selection and self.pattern is None:
            return [Resource(self.layout.location)]
        return [Resource(join(self.layout.location, glob)) for _, glob in self.layout.globs(selection)]

    def snapshot(self, selection: Selection, stores: Stores) -> Snapshot:
        location = self.layout.location
        found = self.layout.find(stores.of(location), selection)
        non_data = [file.name for partition in found or [] for file in partition.files if not self._is_data(file)]
        partitions = [partition.with_only(self._is_data) if non_data else partition for partition in found or []]
        partitions = [partition for partition in partitions if partition.is_present]
        one_is_wanted = all(len(values) == 1 for values in selection.values()) if selection else not self.partitions
        being_written = any(STAGING in partition.folders[0].entries.folders for partition in found or [])
        if not (partitions or selection or being_written) and (top := stores.of(location).entries(location)):
            being_written = STAGING in top.folders and SUCCESS not in top.files
        if not partitions and (found is None or one_is_wanted or being_written):
            path = self.resources(selection)[0] if one_is_wanted else location
            raise MissingInput(
                f"there is no data at {path}", hint="Check the path, or build the target that writes it."
            )
        versions, files = {}, dict[str, StoredFile]()
        for folder in (folder.checked() for partition in partitions for folder in partition.folders):
            if folder.manifest:
                versions[folder.uri] = folder.manifest.commit
            else:
                files |= {file.uri: file for file in folder.files}
        versions |= {uri: file.stamp for uri, file in files.items()}
        # No name holds the location's path, so that a copy of the project elsewhere has the same inputs.
        above = "/".join(takewhile(lambda segment: not has_glob(segment), location.split("/")[:-1])) + "/"
        outside = {uri: uri.removeprefix(above) for uri in versions if not uri.startswith(location + "/")}
        names = {uri: uri.removeprefix(location + "/") for uri in versions} | outside
        newest = max((file.modified for partition in partitions for file in partition.files), default=0.0)
        return FileSnapshot(
            {names[uri]: version for uri, version in versions.items()},
            newest,
            partitions,
            non_data,
            {name: uri for uri, name in outside.items()},
            files={names[uri]: file for uri, file in files.items()},
        )

    def stored_partitions(
        self, selection: Selection, snapshot: Snapshot, stores: Stores
    ) -> list[StoredPartition] | None:
        if not isinstance(snapshot, FileSnapshot):
            return None
        return [StoredPartition(each.values, self._record_of(each, stores)) for each in snapshot.partitions]

    def _record_of(self, partition: PartitionFiles, stores: Stores) -> BuildRecord | None:
        return manifest.build if (manifest := partition.folders[0].manifest) else None

    def without_records(self, snapshot: Snapshot, suspects: Collection[str], execution: Execution) -> list[str]:
        def is_empty(chosen: Snapshot) -> bool:
            with Execution(execution.project, execution.inputs, lambda: execution.spark, lenient=True) as probe:
                return self.read(chosen, probe).isEmpty() and not probe.rejected

        def only(file: StoredFile) -> FileSnapshot:
            return FileSnapshot(
                {}, partitions=[each.with_only(file.__eq__) for each in partitions if file in each.files]
            )

        partitions = snapshot.partitions if isinstance(snapshot, FileSnapshot) else []
        # No rows are a result like any other where a build has written them.
        written = {file for each in partitions if self._has_written(each, execution.stores) for file in each.files}
        if snapshot.manifests or (written and written >= set(snapshot.files.values())):
            return []
        if not snapshot.versions or is_empty(snapshot):
            return [file.uri for file in snapshot.files.values()] or [self.layout.location]
        files = sorted({snapshot.files[name] for name in suspects} - written, key=lambda file: file.size)
        return [file.uri for file in files[:_FILES_PROBED] if not file.size or is_empty(only(file))]

    def _is_data(self, file: StoredFile) -> bool:
        """Whether to read a file. One that is usually skipped is read if the location or the pattern names it."""
        wanted = self.format.lower() == "binaryfile" or is_temporary_file(
            (self.pattern or self.location).rpartition("/")[2]
        )
        return wanted or not is_temporary_file(file.name)

    def read(self, snapshot: Snapshot, execution: Execution) -> sql.DataFrame:
        assert isinstance(snapshot, FileSnapshot)
        files = input_files_of(snapshot.partitions, self.layout, lambda each: self._has_written(each, execution.stores))
        return self._read_files(files, snapshot.non_data, execution)

    def _has_written(self, partition: PartitionFiles, stores: Stores) -> bool:
        """Whether we wrote the partition, in which case its format needs no detection."""
        return partition.is_ours

    def _read_files(self, files: list[InputFile], non_data: Sequence[str], execution: Execution) -> sql.DataFrame:
        from flow_assets.connectors.files.reading.reader import read_files

        note_source(bytes=sum(file.stored.size for file in files))
        frame = with_folder_types(read_files(self, files, non_data, execution), files, self, execution)
        return self.as_input(frame, execution)

    def plan_write(self, frame: sql.DataFrame, keys: Sequence[str], execution: Execution) -> None:
        write_rows(frame, self.file_format, f"file:///{STAGING}/planned", keys, self.origin, execution)

    @property
    def may_reject(self) -> bool:
        return self.on_error is OnError.REJECT

    @property
    def members_read(self) -> str | None:
        """A glob for the archive members to read."""
        return None

    def columns_in_files(self, execution: Execution) -> list[Column] | None:
        return self.data_columns(execution)

    def stored_columns(self, record: BuildRecord | None, execution: Execution) -> list[Column] | None:
        """Return the files' columns as declared, or else as the last build wrote them."""
        if (columns := self.data_columns(execution)) is not None or record is None:
            return columns
        keys = {key.name for key in self.partitions}
        return [Column(c.name, c.field_type()) for c in record.columns if c.name not in keys]

    def emptied_by(self, selection: Selection) -> list[Resource]:
        return [Resource(join(self.layout.location, glob)) for glob in self.layout.removable(selection)]
