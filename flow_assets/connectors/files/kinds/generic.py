from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated, ClassVar, Literal

from flow_assets.common.state_folder import state_folder
from flow_assets.connectors.files.formats import KNOWN_FORMATS, Format
from flow_assets.connectors.files.kinds.file import FileRelation
from flow_assets.connectors.files.reading.own_output import null_marker
from flow_assets.connectors.files.reading.typed import TYPED_FORMATS
from flow_assets.connectors.files.writing.text import as_cells
from flow_assets.core.digests import digest
from flow_assets.core.execution import Execution
from flow_assets.core.relations.base import Removal, SchemaRelation, Snapshot
from flow_assets.core.relations.destination import Destination, Mode, Published, Staged
from flow_assets.core.relations.shared_locations import is_written_by_a_target
from flow_assets.core.relations.unstored import Evaluated, Unrecorded
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.types import spark_schema
from flow_assets.storage.build_record import BuildRecord
from flow_assets.storage.manifest import Manifest, new_commit
from flow_assets.storage.ownership import Owner, OwnershipScan, spark_files
from flow_assets.storage.removal import why_protected
from flow_assets.storage.stores import SCHEMES, Stores
from loader.entities import Selection
from loader.models import Mark
from loader.resources import Resource

_READ_AS_FILES = (*TYPED_FORMATS, "csv", "json", "text")
_SPARK_MODES = {Mode.OVERWRITE: "overwrite", Mode.APPEND: "append", Mode.IGNORE: "ignore", Mode.ERROR: "errorifexists"}


class GenericRelation(SchemaRelation):
    """Any source that Spark has, read and written by Spark.

    Its state is unknown, so a target that reads or overwrites it always builds, and the other phases leave it alone.
    Rows are verified before they are handed to Spark's writer. Whether that write is atomic is up to the format.

    ```yaml
    kind: generic
    format: csv
    options: {path: $basedir/input/people.csv}
    ```

    Parquet, ORC, Avro, CSV, JSON and text at a `path` are read as by a [`file` relation](file.md), unless they have a
    `basePath` or are a stream's output. Spark alone reads anything else, without the checks for lost values.

    A write has no lock and no manifest. Appends are remembered in the state folder, so keep that folder, and use
    `--force` after you empty the source by other means. In Spark's own file formats, an overwrite refuses a path that
    holds [foreign files](../../storage.md#foreign-files) when Spark's writer starts.
    """

    removal: ClassVar[Removal] = Removal.NOTHING
    has_known_state: ClassVar[bool] = False
    is_containable: ClassVar[bool] = False
    is_created_by_writing: ClassVar[bool] = True

    kind: Literal["generic"]
    format: str = "csv"
    """The name or class of the source."""
    options: Annotated[dict[str, str], Mark.PATH, Mark.JDBC_OPTIONS] = {}
    """Options for Spark's reader and writer. A `path` also orders the targets that read and write it."""

    @property
    def spark_format(self) -> Format:
        """A relative path starts at our working directory, which need not be Spark's."""
        paths = {key: self.scope.uri(text) for key, text in self.options.items() if key.lower() == "path"}
        return Format(self.format, self.options | {key: uri for key, uri in paths.items() if uri.startswith("/")})

    def resources(self, selection: Selection) -> list[Resource]:
        return [Resource(self.scope.uri(path))] if (path := self.spark_format.option("path")) else []

    def read(self, snapshot: Snapshot, execution: Execution) -> sql.DataFrame:
        if files := self._as_files(self.options, execution.stores):
            if self.spark_format.is_a("csv") and is_written_by_a_target(self):
                marker = null_marker(self.spark_format, len(execution.stored_columns(files)))
                files = self._as_files(self.options | marker, execution.stores) or files
            return files.read(files.snapshot({}, execution.stores), execution)
        reader = execution.spark.read.format(self.spark_format.spark_name).options(**self.spark_format.options)
        columns = self.data_columns(execution)
        return self.as_input((reader if columns is None else reader.schema(spark_schema(columns))).load(), execution)

    def _as_files(self, given: dict[str, str], stores: Stores) -> FileRelation | None:
        """The source as a `file` relation, which checks values. None where only Spark can read it, as with a stream."""
        path, options = self.spark_format.option("path"), {k: v for k, v in given.items() if k.lower() != "path"}
        if not path or self.format.lower() not in _READ_AS_FILES or self.spark_format.option("basePath"):
            return None
        files = FileRelation(
            kind="file", name=self.name, location=path, format=self.format, options=options, schema_=self.schema_
        )
        files._origin = self.origin
        uri = files.layout.location
        parts = (files.layout.find(stores.of(uri), {}) or []) if _is_listable(uri) else []
        is_stream = any("_spark_metadata" in part.folders[0].entries.folders for part in parts)
        return files if any(part.files for part in parts) and not is_stream else None

    def destination(self, selection: Selection, mode: Mode, writer: str, stores: Stores) -> Destination:
        if mode not in _SPARK_MODES:
            raise self.error(f"a generic relation cannot be written in the mode '{mode}'", "Use overwrite or append.")
        for place in self.resources({}):
            if reason := why_protected(place.uri, self.scope.project):
                raise self.error(f"refusing to write to {place}, {reason}", "Give the relation a folder of its own.")
        return _SparkSink(self, _SPARK_MODES[mode], stores)

    def why_spark(self) -> str | None:
        return "a generic data source"


def _is_listable(uri: str) -> bool:
    return uri.startswith(("/", *(f"{scheme}://" for scheme in SCHEMES)))


class _SparkSink(Unrecorded):
    def __init__(self, relation: GenericRelation, mode: str, stores: Stores) -> None:
        self.spark_format, self.mode, self.stores = relation.spark_format, mode, stores
        self._origin = relation.origin
        self.uri = next((place.uri for place in relation.resources({})), f"{relation.format}:{relation.name}")
        self._is_listable = _is_listable(self.uri)
        # The source has no place for a manifest, so the state folder keeps that of the appends.
        name = digest(self.uri if relation.resources({}) else relation.fingerprint())
        self._manifest = str(state_folder(stores.project) / "appends" / f"{name}.json")

    def published(self) -> Published:
        content = self.stores.of(self._manifest).read(self._manifest) if self.mode == "append" else None
        is_gone = content and self._is_listable and not self.stores.of(self.uri).entries(self.uri)
        if not content or is_gone or not (manifest := Manifest.decode(content, self._manifest)):
            return Published()
        return Published(True, manifest.commit, manifest.build, batches=manifest.batches, files=None, bytes=None)

    def refuse_foreign(self, project: str, published: Published) -> None:
        """Spark's own file formats delete all that the path holds. What another source does is up to it."""
        if self._is_listable and any(map(self.spark_format.is_a, KNOWN_FORMATS)):
            owner = Owner({project}, part_files=spark_files(self.spark_format.name))
            contents = OwnershipScan(self.stores.of(self.uri), self.uri, owner).of([""])
            contents.refuse_foreign() if self.mode == "overwrite" else contents.refuse_other_projects()

    @contextmanager
    def stage(self, frame: sql.DataFrame, execution: Execution) -> Iterator[Staged]:
        # Computed once, so that the rows that are verified are the rows that are written.
        fixed = frame.localCheckpoint()
        cells, written = as_cells(fixed, self.spark_format, (), self._origin, execution)
        # A value that the format cannot hold has to show before Spark removes the old files.
        cells = cells if cells is fixed else cells.localCheckpoint()
        yield Evaluated(fixed, fixed.count(), partial(self._save, cells, written))

    def _save(self, frame: sql.DataFrame, written: Format, record: BuildRecord, batch: str | None) -> None:
        manifest = Manifest.of_build(new_commit(), record, batch).following(self.published().batches)
        frame.write.format(written.spark_name).options(**written.options).mode(self.mode).save()
        store = self.stores.of(self._manifest)
        store.write(self._manifest, manifest.encode()) if batch else store.delete([self._manifest])
