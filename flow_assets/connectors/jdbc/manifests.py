"""A table's manifests. They lie in a table of the same schema, so that they change in one transaction with the rows."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import sqlalchemy as db
from sqlalchemy.dialects import mysql

from flow_assets.common.errors import ForeignData
from flow_assets.connectors.jdbc.database import create_if_absent
from flow_assets.connectors.jdbc.partitions import Partition, Partitions, as_partition, partitions_of
from flow_assets.connectors.jdbc.table import Condition, LiveTable, TableName, distinct_values, short_hash
from flow_assets.connectors.jdbc.types import MYSQL
from flow_assets.core.relations.manifest_store import ManifestEntry, ManifestStore
from flow_assets.storage.manifest import Manifest, new_commit
from flow_assets.storage.notes import decode_note, encode_note
from loader.entities import Selection

NAME = "flow_assets_manifests"
NO_PARTITION: dict[str, list[str]] = {"": []}
"""The partition of notes and leases, which describe no rows. It overlaps no other."""
_TEXT = db.Text().with_variant(mysql.LONGTEXT(), *MYSQL)
_BESIDE_MANIFEST = ("holds", "had_rows", "damage")
_PLAIN_TEXT = re.compile(r"[\w .:-]+", re.ASCII)
_MOST_VALUES_SEARCHED = 50


@dataclass(frozen=True)
class TableManifest(ManifestEntry):
    """One row of the manifests table; see docs/storage.md. The optional fields are keys in the manifest's JSON."""

    writer: str
    partition: Partition
    row_count: int | None
    """The partition's row count after the write. None if the writer shares it, as in an append."""
    holds: Sequence[Partition] | None = None
    """The parts of `partition` that may still have rows of this writer. None for all of it."""
    had_rows: bool | None = None
    """Whether `partition` had any row after the write."""
    damage: str | None = None
    """What another of our writes has done to its rows since."""

    @property
    def extent(self) -> Sequence[Partition]:
        return self.holds or [self.partition]


def manifests_table(name: TableName) -> db.Table:
    return name.beside(
        NAME,
        db.Column("table_id", db.String(12), primary_key=True),
        db.Column("entry_id", db.String(12), primary_key=True),
        db.Column("table_name", _TEXT),
        db.Column("writer", _TEXT),
        db.Column("partition_values", _TEXT),
        db.Column("row_count", db.BigInteger),
        db.Column("manifest", _TEXT),
    )


def create_manifests_table(name: TableName) -> None:
    with name.database.connect() as connection:
        create_if_absent(manifests_table(name), connection)


@dataclass(frozen=True)
class JdbcManifests(ManifestStore[TableManifest, str, Selection]):
    """The manifests and notes of one table. Each method runs in the caller's transaction."""

    name: TableName
    connection: db.Connection

    @cached_property
    def _table(self) -> db.Table:
        return manifests_table(self.name)

    @cached_property
    def exists(self) -> bool:
        return db.inspect(self.connection).has_table(NAME, self.name.schema)

    def _ours(self, *conditions: Condition) -> Condition:
        # By name alone: the database may have been restored under another.
        return db.and_(self._table.c.table_id == short_hash(self.name.name), *conditions)

    def _is(self, writer: str, partition: Partition) -> Condition:
        return self._ours(self._table.c.entry_id == _entry_id(writer, partition))

    def _rows(self, where: Condition) -> Sequence[Any]:
        return self.connection.execute(db.select(self._table).where(where)).all() if self.exists else []

    def _decoded(self, rows: Sequence[Any]) -> Iterator[TableManifest]:
        for row in rows:
            if manifest := self.decode(row.manifest.encode(), f"the manifest of the table {self.name}"):
                beside = map(json.loads(row.manifest).get, _BESIDE_MANIFEST)
                yield TableManifest(manifest, row.writer, json.loads(row.partition_values), row.row_count, *beside)

    def find(self, writer: str, selection: Selection) -> TableManifest | None:
        return next(self._decoded(self._rows(self._is(writer, as_partition(selection)))), None)

    def manifests_of(self, writer: str) -> list[Manifest]:
        """List a writer's manifests in all partitions."""
        return [entry.manifest for entry in self.entries({}) if entry.writer == writer]

    def entries(self, selection: Selection) -> list[TableManifest]:
        """List the entries whose writers may have rows in the selection."""
        return self.overlapping(Partitions([as_partition(selection)]))

    def overlapping(self, partitions: Partitions) -> list[TableManifest]:
        rows = self._rows(self._ours(*self._may_overlap(partitions)))
        near = self._decoded([row for row in rows if partitions.overlap(json.loads(row.partition_values))])
        return [entry for entry in near if any(map(partitions.overlap, entry.extent))]

    def _may_overlap(self, partitions: Partitions) -> Iterator[Condition]:
        """Yield conditions that filter out most manifests of other partitions in the database."""
        text = self._table.c.partition_values
        for name in partitions.columns:
            values = {value for member in partitions.members for value in member[name]}
            if len(values) <= _MOST_VALUES_SEARCHED and all(map(_PLAIN_TEXT.fullmatch, [name, *values])):
                named = text.contains(f'"{name}":', autoescape=True)
                yield db.or_(~named, *(text.contains(f'"{value}"') for value in values))

    def commits(self, selection: Selection) -> dict[str, str]:
        """The commits that wrote rows of the selection, by entry id."""
        return {_entry_id(entry.writer, entry.partition): entry.manifest.commit for entry in self.entries(selection)}

    def put(self, entry: TableManifest) -> None:
        beside = {name: value for name in _BESIDE_MANIFEST if (value := getattr(entry, name)) is not None}
        content = json.dumps(entry.manifest.model_dump(mode="json") | beside, separators=(",", ":"))
        self._put_row(entry.writer, entry.partition, entry.row_count, content)

    def _put_row(self, writer: str, partition: Partition, row_count: int | None, content: str) -> None:
        values = {
            "table_id": short_hash(self.name.name),
            "entry_id": _entry_id(writer, partition),
            "table_name": self.name.name,
            "writer": writer,
            "partition_values": json.dumps(partition),
            "row_count": row_count,
            "manifest": content,
        }
        self._remove(self._is(writer, partition))
        self.connection.execute(db.insert(self._table), values)

    def _remove(self, where: Condition) -> None:
        # Where it finds no row, MySQL's DELETE locks a gap, and two such writers would block each other's INSERT.
        if self.exists and self.connection.execute(db.select(self._table.c.entry_id).where(where).limit(1)).first():
            self.connection.execute(db.delete(self._table).where(where))

    def claim(self, partitions: Partitions, projects: Sequence[str], take_over: bool = False) -> None:
        """Raises if a project other than these wrote rows there. With `take_over` those become the first one's."""
        for entry in self.overlapping(partitions):
            if (record := entry.foreign_record(projects)) is None:
                continue
            if not take_over:
                where = "".join(f" {name}={','.join(values)}" for name, values in entry.partition.items())
                raise ForeignData(
                    f"the table {self.name}{where} holds rows that the target '{record.target}' of the project "
                    f"'{record.project}' wrote",
                    hint="Use another table or partition. To replace or remove them, or if this project was renamed, "
                    "add --take-over.",
                )
            self.put(entry.changed(build=record.model_copy(update={"project": projects[0]})))

    def extent_of(self, entry: TableManifest, columns: Sequence[str], live: LiveTable) -> Sequence[Partition]:
        """The partitions, by these columns, that may hold the entry's rows. If unrecorded, all that have rows."""
        if entry.holds is not None or set(columns) <= entry.partition.keys():
            return entry.holds if entry.holds is not None else [entry.partition]
        found = {name: live.column(name) for name in columns}
        present = partitions_of(distinct_values(self.connection, found, db.true(), self.name.database.vendor))
        return [{**entry.partition, **each} for each in filter(Partitions([entry.partition]).overlap, present)]

    def forget(self, removed: Partitions, live: LiveTable) -> None:
        """Call it before those partitions' rows are removed. An entry stays while it may have rows elsewhere."""
        for entry in self.overlapping(removed):
            extent = self.extent_of(entry, removed.columns, live)
            left = [part for part in extent if not removed.cover(part)]
            if removed.cover(entry.partition) or (extent and not left):
                self._remove(self._is(entry.writer, entry.partition))
            elif any(map(removed.overlap, extent)):
                # An append that counted as damaged would be made again, and double the rows that are left.
                damage = None if entry.manifest.batches else "some of its rows were removed or replaced"
                kept = replace(entry, holds=left, damage=entry.damage or damage)
                self.put(kept.changed(commit=new_commit()) if any(map(removed.overlap, left)) else kept)

    def forget_lost_rows(self, selection: Selection) -> None:
        """Call it when the selection has no row, before new ones would hide that another tool has emptied it."""
        empty = Partitions([as_partition(selection)])
        for entry in self.overlapping(empty):
            if entry.had_rows and all(map(empty.cover, entry.extent)):
                self._remove(self._is(entry.writer, entry.partition))

    def note_damage(self, damage: str) -> None:
        """Record that all rows remain, but differ from what was written."""
        for entry in self.entries({}):
            self.put(replace(entry, damage=None if entry.manifest.batches else damage).changed(commit=new_commit()))

    def note(self, name: str) -> list[str]:
        rows = self._rows(self._is(name, NO_PARTITION))
        return decode_note(rows[0].manifest.encode(), f"a note on the table {self.name}") if rows else []

    def put_note(self, name: str, values: Sequence[str]) -> None:
        """Store a note in a row of its own, or remove it if it has no values."""
        if values:
            self._put_row(name, NO_PARTITION, None, encode_note(values).decode())
        else:
            self._remove(self._is(name, NO_PARTITION))

    def note_shape(self, declared: str, live: str) -> None:
        """Remember that a table or view of the digest `live` fits the definitions of the digest `declared`."""
        self.put_note(f"create {declared}", [live])

    def has_shape(self, declared: str, live: str) -> bool:
        return self.note(f"create {declared}") == [live]

    def forget_all(self) -> None:
        self._remove(self._ours())


def _entry_id(writer: str, partition: Partition) -> str:
    return short_hash(writer, sorted(partition.items()))
