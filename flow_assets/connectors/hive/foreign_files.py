"""Reads a table with files of another tool's, whose values may not fit the table's types."""

from __future__ import annotations

from dataclasses import replace

from pydantic import PrivateAttr

from flow_assets.connectors.files.formats import Format
from flow_assets.connectors.files.kinds.file import FileRelation
from flow_assets.connectors.files.layout import PartitionFiles
from flow_assets.connectors.files.reading.input_files import InputFile, input_files_of
from flow_assets.connectors.files.reading.reader import read_files
from flow_assets.connectors.files.reading.schema_groups import group_by_schema
from flow_assets.connectors.files.reading.typed import TYPED_FORMATS
from flow_assets.connectors.hive.ddl import FORMATS
from flow_assets.connectors.hive.delimited import is_delimited, read_delimited
from flow_assets.connectors.hive.staging import spark_format
from flow_assets.connectors.hive.table_files import TableFiles
from flow_assets.connectors.hive.tables import HiveTable
from flow_assets.core.execution import Execution
from flow_assets.core.relations.base import Snapshot
from flow_assets.engines.spark import sql
from flow_assets.storage.folders import open_folder, plain_file
from flow_assets.storage.manifest import attempt_of
from flow_assets.storage.store import StoredFile, join
from loader.entities import Selection
from loader.field_types import Column
from loader.partition_names import NULL_PARTITION


def converted_rows(
    table: TableFiles, snapshot: Snapshot, selection: Selection, execution: Execution
) -> sql.DataFrame | None:
    """Read and convert the files. Returns None if Spark can read the table itself without losing a value."""
    live = table.live
    foreign = [each for each in snapshot.files.values() if each.size and not attempt_of(each.name)]
    if not foreign or not (file_format := _format_of(live)):
        return None
    if file_format.name in TYPED_FORMATS and _have_its_types(foreign, file_format, live, execution):
        return None
    relation = _FilesOfTable(
        kind="file",
        name=table.relation.name,
        location=table.location,
        format=file_format.name,
        options=dict(file_format.options),
        partitions=table.keys,
        detect=False,
    )
    relation._origin, relation._columns = table.relation.origin, list(map(_optional, live.columns))
    listed = input_files_of(_partitions(table, selection), relation.layout, lambda _: False)
    files = [file for file in listed if file.stored.size]
    if file_format.is_a("text"):
        return read_delimited(live, relation, files, execution)
    return read_files(relation, files, [], execution)


class _FilesOfTable(FileRelation):
    _columns: list[Column] = PrivateAttr()

    def columns_in_files(self, execution: Execution) -> list[Column]:
        return self._columns


def _format_of(live: HiveTable) -> Format | None:
    """Return the files' format, or None if only a SerDe can read them, or they hold nothing but text."""
    if is_delimited(live):
        return Format("text", {})
    if live.serde == FORMATS["avro"].serde or "avro" in live.provider:
        return Format("avro", {})
    return None if live.provider == "text" else spark_format(live)


def _have_its_types(stored_files: list[StoredFile], file_format: Format, live: HiveTable, execution: Execution) -> bool:
    files = [InputFile(f, PartitionFiles(f.uri, {}, [plain_file(f)]), f.name, f.uri, f.name, {}) for f in stored_files]
    types = {each.name.lower(): each.type.ddl().lower() for each in live.columns}
    stored = (each for footer in group_by_schema(files, file_format, execution).groups for each in footer.columns)
    # An ORC file of an old Hive has `_col0` in place of a name.
    types |= {f"_col{at}": spelled for at, spelled in enumerate(list(types.values()))}
    return all(types.get(each.name.lower()) in (None, each.type.ddl().lower()) for each in stored)


def _partitions(table: TableFiles, selection: Selection) -> list[PartitionFiles]:
    """List the selected partitions as Hive's readers see them, ignoring manifests."""

    def files_at(root: str, values: dict[str, object], place: str) -> PartitionFiles:
        return PartitionFiles(root, values, [replace(open_folder(table.stores.of(place), place), own_manifest=None)])

    partitions = [] if table.keys else [files_at(table.location, {}, table.location)]
    for partition, place in table.places(selection, lambda _: False).items():
        found = zip(table.keys, partition.texts, partition.values(table.keys), strict=True)
        values = {key.name: None if text == NULL_PARTITION else value for key, (_, text), value in found}
        root = table.location if place == join(table.location, partition.path) else place
        partitions.append(files_at(root, values, place))
    return partitions


def _optional(column: Column) -> Column:
    """Make a column and its members optional, since a table gains columns without a change to its files."""
    return replace(column, optional=True, type=replace(column.type, members=tuple(map(_optional, column.type.members))))
