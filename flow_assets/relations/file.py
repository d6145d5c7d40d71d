from __future__ import annotations

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from flow_assets.errors import MissingInput
from flow_assets.execution import Execution
from flow_assets.records import Finding, Severity
from flow_assets.relations.base import PartitionedRelation, Snapshot
from flow_assets.relations.destination import Destination, Mode
from flow_assets.relations.files.dynamic_write import ManyFolders
from flow_assets.relations.files.formats import KNOWN_FORMATS, Format
from flow_assets.relations.files.layout import Layout, Part
from flow_assets.relations.files.static_write import OneFolder
from flow_assets.spark import F, sql
from flow_assets.spark.tally import tally
from flow_assets.storage.manifest import SUCCESS
from flow_assets.storage.protocols import STAGING
from flow_assets.storage.store import join
from flow_assets.storage.stores import Stores, scheme_of
from flow_assets.verifying.rules import LOSSLESS
from loader import entities
from loader.entities import Selection
from loader.errors import counted, suggest
from loader.field_types import STRING, Column
from loader.models import Mark
from loader.resources import Resource
from loader.templating.unknown import is_unknown, readable

_UNPARSED = "_unparsed_row"


@dataclass(frozen=True)
class FileSnapshot(Snapshot):
    parts: list[Part] = field(default_factory=list)


class FileRelation(PartitionedRelation):
    """Files in a folder, with a folder for each partition.

    ```yaml
    kind: file
    format: parquet
    location: $basedir/visits
    partitions:
      - {name: year, type: int}
    ```
    """

    kind: Literal["file"]
    location: str
    """A folder; for reading also a file or a glob. A relative path starts at the working directory."""
    format: str = "csv"
    """`text`, `csv`, `json`, `parquet`, `orc`, `avro`, or the class of another Spark file source."""
    pattern: Annotated[str | None, Mark.VERBATIM] = None
    """A partition's path from the location, with the partition columns as variables. By default `key=value`."""
    options: dict[str, str] = {}
    """For Spark's reader and writer."""

    def validate_definition(self) -> None:
        super().validate_definition()
        if not self.location.strip():
            raise self.error("'location' is empty")
        if not ("." in self.format or is_unknown(self.format) or self.format.lower() in map(str.lower, KNOWN_FORMATS)):
            raise self.error(f"the format '{self.format}' is not supported", suggest(self.format, KNOWN_FORMATS))
        scheme_of(self.layout.location)

    @cached_property
    def file_format(self) -> Format:
        return Format(self.format, self.options)

    @cached_property
    def layout(self) -> Layout:
        recursive = (self.file_format.option("recursiveFileLookup") or "").lower() == "true"
        return Layout(self.scope.uri(self.location), self.partitions, self.pattern, self.scope, recursive)

    def technologies(self) -> set[str]:
        return ({self.format.lower()} & set(KNOWN_FORMATS)) | ({scheme_of(self.layout.location)} - {"file"})

    def fingerprint(self) -> object:
        # The pattern's variables are not rendered with the rest.
        return [super().fingerprint(), self.layout.globs({})[0][1]]

    def resources(self, selection: Selection) -> list[Resource]:
        if not selection and self.pattern is None:
            return [Resource(self.layout.location)]
        return [Resource(join(self.layout.location, glob)) for _, glob in self.layout.globs(selection)]

    def snapshot(self, selection: Selection, stores: Stores) -> FileSnapshot:
        location = self.layout.location
        found = self.layout.find(stores.of(location), selection)
        parts = [part for part in found or [] if part.is_present]
        one_is_wanted = (bool(selection) or not self.partitions) and all(
            len(values) == 1 for values in selection.values()
        )
        being_written = any(STAGING in part.folders[0].entries.folders for part in found or [])
        if not (parts or selection or being_written) and (top := stores.of(location).entries(location)):
            being_written = STAGING in top.folders and SUCCESS not in top.files
        if not parts and (found is None or one_is_wanted or being_written):
            path = self.resources(selection)[0] if one_is_wanted else location
            raise MissingInput(
                f"there is no data at {path}", hint="Check the path, or build the target that writes it."
            )
        versions = {}
        for folder in (folder.checked() for part in parts for folder in part.folders):
            if folder.manifest:
                versions[folder.uri] = folder.manifest.commit
            else:
                versions |= {file.uri: f"{file.size}/{file.version}" for file in folder.files}
        newest = max((file.modified for part in parts for file in part.files), default=0.0)
        return FileSnapshot({uri.removeprefix(location + "/"): v for uri, v in versions.items()}, newest, parts)

    def read(self, snapshot: Snapshot, execution: Execution) -> sql.DataFrame:
        assert isinstance(snapshot, FileSnapshot)
        source, columns = self.file_format, self.data_columns(execution)
        if source.is_parsed and source.option("mode") is None and not self._keeps_bad_rows(columns):
            if not execution.lenient:
                source = source.defaulting(mode="FAILFAST")
            elif columns is not None:
                self._count_unparsed(snapshot.parts, columns, execution)
        return source.read(snapshot.parts, self.layout, columns, execution)

    def _keeps_bad_rows(self, columns: list[Column] | None) -> bool:
        name = self.file_format.option("columnNameOfCorruptRecord") or "_corrupt_record"
        return any(column.name == name for column in columns or ())

    def _count_unparsed(self, parts: list[Part], columns: list[Column], execution: Execution) -> None:
        auditing = self.file_format.defaulting(columnNameOfCorruptRecord=_UNPARSED)
        name = auditing.option("columnNameOfCorruptRecord") or _UNPARSED
        rows = auditing.read(parts, self.layout, [*columns, Column(name, STRING)], execution)
        # Spark parses only the columns that a filter needs, unless it cannot be pushed to the reader.
        verdict = tally(rows, [F.struct("*").isNotNull() & F.col(name).isNotNull()])[0]
        if verdict.failing:
            message = f"{counted(verdict.failing, 'row')} of {self.label} did not fit its schema"
            execution.parse_losses.append(
                Finding(
                    name=LOSSLESS,
                    severity=Severity.WARN,
                    passed=False,
                    failing=verdict.failing,
                    message=message,
                    samples=verdict.samples,
                )
            )

    def destination(self, selection: Selection, mode: Mode, writer: str, stores: Stores) -> Destination:
        if mode is Mode.UPDATE:
            raise self.error("files cannot be written in the mode 'update'", "Use overwrite or append.")
        destination: Destination
        if selection or not self.partitions:
            destination = OneFolder(self, {name: values[0] for name, values in selection.items()}, mode, stores)
        elif self.pattern:
            raise self.error("with a 'pattern', the target has to name the partition that it writes")
        else:
            destination = ManyFolders(self, writer, mode, stores)
        self._refuse_to_replace(destination.uri)
        return destination

    def _refuse_to_replace(self, uri: str) -> None:
        if "*" in uri or "?" in uri:
            raise self.error(f"cannot write to {uri}, which is a glob")
        if not uri.startswith("/") and uri.count("/") == 2:
            raise self.error(f"refusing to write to the root of {uri}", "Give the relation a folder of its own.")
        precious = {"home": Path.home(), "project": self.scope.project.basedir, "working": Path.cwd()}
        for name, folder in precious.items():
            if (uri or "/").startswith("/") and folder.resolve().is_relative_to(os.path.realpath(readable(uri) or "/")):
                raise self.error(
                    f"refusing to write to {uri or '/'}, which holds the {name} folder",
                    "A write replaces all that its folder holds. Give the relation a folder of its own.",
                )

    def rejects_relation(self) -> entities.Relation:
        if self.rejects:
            return self.rejects.get()
        beside = FileRelation(
            kind="file",
            name=f"{self.name}_rejects",
            location=f"{'file://' if self.layout.location.startswith('/') else ''}{self.layout.location}_rejects",
            format="parquet",
            partitions=self.partitions,
        )
        beside._origin = self.origin
        return beside
