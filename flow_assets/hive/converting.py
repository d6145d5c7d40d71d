"""Reads a table whose files another tool has written in other types than the table's."""

from __future__ import annotations

from dataclasses import replace

from flow_assets.execution import Execution
from flow_assets.hive.staging import spark_format
from flow_assets.hive.table_files import TableFiles
from flow_assets.relations.base import Snapshot
from flow_assets.relations.file import FileRelation
from flow_assets.relations.files.layout import Part
from flow_assets.relations.files.sources import Source, sources_of
from flow_assets.relations.files.survey import survey
from flow_assets.relations.files.typed import read_typed
from flow_assets.spark import sql
from flow_assets.storage.folders import open_folder, plain_file
from flow_assets.storage.manifest import attempt_of
from flow_assets.storage.store import join
from loader.entities import Selection
from loader.field_types import Column
from loader.partition_names import NULL_PARTITION


def converted_rows(
    table: TableFiles, snapshot: Snapshot, selection: Selection, execution: Execution
) -> sql.DataFrame | None:
    """None where Spark may read the table by itself, which forces the table's types on the files."""
    if not (file_format := spark_format(table.live)) or not file_format.holds_types:
        return None
    foreign = [file for file in snapshot.files.values() if file.size and not attempt_of(file.name)]
    sources = [Source(f, Part(f.uri, {}, [plain_file(f)]), f.name, f.uri, f.name, {}) for f in foreign]
    types = {each.name.lower(): each.type.ddl().lower() for each in table.live.columns}
    stored = (each for footer in survey(sources, file_format, execution).groups for each in footer.columns)
    # An ORC file of an old Hive has `_col0` in place of a name.
    types |= {f"_col{at}": spelled for at, spelled in enumerate(list(types.values()))}
    if all(types.get(each.name.lower()) in (None, each.type.ddl().lower()) for each in stored):
        return None
    relation = FileRelation(
        kind="file", name=table.relation.name, location=table.location, format=file_format.name, partitions=table.keys
    )
    relation._origin = table.relation.origin
    sources = [
        each for each in sources_of(_parts(table, selection), relation.layout, lambda _: False) if each.file.size
    ]
    return read_typed(relation, sources, list(map(_optional, table.live.columns)), execution)


def _parts(table: TableFiles, selection: Selection) -> list[Part]:
    """As Hive's readers see them, who know no manifest."""

    def part(root: str, values: dict[str, object], place: str) -> Part:
        return Part(root, values, [replace(open_folder(table.stores.of(place), place), own_manifest=None)])

    parts = [] if table.keys else [part(table.location, {}, table.location)]
    for partition, place in table.places(selection, lambda _: False).items():
        found = zip(table.keys, partition.texts, partition.values(table.keys), strict=True)
        values = {key.name: None if text == NULL_PARTITION else value for key, (_, text), value in found}
        parts.append(part(table.location if place == join(table.location, partition.path) else place, values, place))
    return parts


def _optional(column: Column) -> Column:
    """A table gains columns without a change to its files."""
    return replace(column, optional=True, type=replace(column.type, members=tuple(map(_optional, column.type.members))))
