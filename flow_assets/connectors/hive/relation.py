"""The base class of relations that are read through Spark's catalog."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from flow_assets.common.errors import MissingInput
from flow_assets.connectors.hive.catalog import NoHive, catalog_of
from flow_assets.connectors.hive.foreign_files import converted_rows
from flow_assets.connectors.hive.table_files import TableFiles, files_of
from flow_assets.connectors.hive.tables import HiveTableName, literal
from flow_assets.connectors.hive.views import View, through_views, view_at
from flow_assets.core.digests import digest
from flow_assets.core.execution import Execution, Inputs
from flow_assets.core.relations.base import Relation, Snapshot, StoredPartition
from flow_assets.core.relations.table_resources import partition_resources
from flow_assets.core.view_sql import Select
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.types import column, spark_type
from flow_assets.storage.stores import SCHEMES, Stores
from loader.entities import Selection
from loader.partition_names import partition_text
from loader.resources import Resource
from loader.sql import Expression, Sql, quote


@dataclass(frozen=True)
class HiveSnapshot(Snapshot):
    selection: Selection = field(default_factory=dict)


class CatalogRelation(Relation):
    needs_hive: ClassVar[bool] = True
    is_containable: ClassVar[bool] = False

    def technologies(self) -> set[str]:
        return {"hive"}

    def source_sql(self) -> str:
        """Return the SQL that follows FROM in a query of this relation."""
        raise NotImplementedError

    def tables_read(self) -> list[HiveTableName]:
        raise NotImplementedError

    def as_sql(self, selection: Selection) -> Select:
        condition = self.condition(selection)
        return Select(self.source_sql(), conditions=(condition,) if condition else ())

    def condition(self, selection: Selection) -> str | None:
        return " AND ".join(self._is_among(name, values) for name, values in selection.items()) or None

    def _is_among(self, name: str, values: Sequence[object]) -> str:
        key = next(key for key in self.partition_keys() if key.name == name)
        texts, value = [partition_text(value) for value in values], quote(name)
        spelled = [literal(text) if key.type.is_text else f"CAST({literal(text)} AS {key.type})" for text in texts]
        if key.type.is_text and any(re.search(r"""['"\\]""", text) for text in texts):
            # Spark would hand these to the metastore in a syntax that has no escapes.
            value, spelled = f"hex({value})", [f"hex({text})" for text in spelled]
        among = f"{value} IN ({', '.join(spelled)})" if spelled else "false"
        # Hive keeps the empty text as NULL.
        return f"({among} OR {quote(name)} IS NULL)" if "" in texts else among

    def rows(self, selection: Selection, execution: Execution) -> sql.DataFrame:
        self._refresh(execution)
        return self._unchecked_rows(selection, execution)

    def _refresh(self, execution: Execution) -> None:
        for name in self.tables_read():
            if execution.spark.catalog.tableExists(name.sql):
                execution.spark.catalog.refreshTable(name.sql)

    def _unchecked_rows(self, selection: Selection, execution: Execution) -> sql.DataFrame:
        return self._selected(execution.spark.sql(f"SELECT * FROM {self.source_sql()}"), selection)

    def _selected(self, frame: sql.DataFrame, selection: Selection) -> sql.DataFrame:
        return frame.where(condition) if (condition := self.condition(selection)) else frame

    def read(self, snapshot: Snapshot, execution: Execution) -> sql.DataFrame:
        assert isinstance(snapshot, HiveSnapshot)
        self._refresh(execution)
        if execution.only_describes or (frame := self._checked_rows(snapshot, execution)) is None:
            frame = self._unchecked_rows(snapshot.selection, execution)
        # Some of Hive's formats keep names only in lower case.
        declared = {c.name.lower(): c.name for c in self.with_partitions(self.declared_columns() or [])}
        names = [declared.get(name.lower(), name) for name in frame.columns]
        return self.as_input(frame if names == frame.columns else frame.toDF(*names), execution)

    def _checked_rows(self, snapshot: HiveSnapshot, execution: Execution) -> sql.DataFrame | None:
        """Read the rows so that a lost value is noticed. Returns None if none can be lost, or none noticed."""
        names, selection = self.tables_read(), snapshot.selection
        if [name.sql for name in names] != [self.source_sql()]:
            return self._selected(self.checked_query(f"SELECT * FROM {self.source_sql()}", execution), selection)
        if table := files_of(self, names[0], execution.stores):
            return converted_rows(table, snapshot, selection, execution)
        frame = self._checked_table(names[0], execution)
        return None if frame is None else self._selected(frame, selection)

    def checked_query(self, text: str, execution: Execution) -> sql.DataFrame:
        """Run a query with guards in its SQL, and with checked rows in place of its tables."""

        def source_of(name: str) -> str | None:
            frame = self._checked_table(HiveTableName.parse(name, None), execution)
            return None if frame is None else execution.view(frame)

        with_sources = Sql(text, self.origin).with_sources(source_of, lambda name: name.rpartition(".")[2])
        query = Expression(with_sources, self.origin)
        return execution.planned(lambda evaluator: evaluator.query(query))

    def _checked_table(self, name: HiveTableName, execution: Execution) -> sql.DataFrame | None:
        if table := files_of(self, name, execution.stores):
            return converted_rows(table, self.contents(name, {}, execution.stores), {}, execution)
        view = (
            self
            if isinstance(self, View) and self.structure()[0] == name.resource
            else view_at(name.resource, self.scope)
        )
        return view.defined_rows(execution) if view else None

    def as_verified(self, frame: sql.DataFrame, execution: Execution) -> sql.DataFrame:
        """Give the columns their declared spelling, and the partition columns their declared types."""
        names = {c.name.lower(): c.name for c in self.with_partitions(self.data_columns(execution) or [])}
        types = {key.name.lower(): spark_type(key.type) for key in self.partition_keys()}
        values = ((n, column(n).cast(types[n.lower()]) if n.lower() in types else column(n)) for n in frame.columns)
        return frame.select(*(value.alias(names.get(name.lower(), name)) for name, value in values))

    def snapshot(self, selection: Selection, stores: Stores) -> HiveSnapshot:
        seen = [self.contents(name, {}, stores) for name in self.tables_read()]
        return combined(seen, selection)

    def contents(self, name: HiveTableName, selection: Selection, stores: Stores) -> Snapshot:
        """Snapshot a table's definition and files, or for a view those of its tables."""
        if (live := catalog_of(stores).table(name)) is None:
            raise MissingInput(
                f"there is no table or view {name}", hint="Check the name, or build the target that writes it."
            )
        own = Snapshot({f"the definition of {name}": digest(live.facts)})
        if live.view_text:
            query = Sql(live.view_text, self.origin)
            database = live.facts.get("view_catalog_and_namespace", "").rpartition(".")[2]
            inner = (self.contents_if_table(each, stores) for each in tables_in(query, database))
            return Snapshot(None) if query.reads_clock else combined([own, *inner], {})
        if live.why_not_plain_files or not (live.location.startswith("/") or live.location.split(":")[0] in SCHEMES):
            return Snapshot(None)
        table = TableFiles(self, live, stores)
        is_one = len(selection) == len(table.keys) > 0 and all(len(values) == 1 for values in selection.values())
        if is_one and not table.registered(selection):
            raise MissingInput(
                f"there is no partition {self.resources(selection)[0]}",
                hint="Check the values, or build the target that writes it.",
            )
        files = {f"{name}/{file.uri.removeprefix(live.location + '/')}": file for file in table.files(selection)}
        newest = max((file.modified for file in files.values()), default=0.0)
        return combined([own, Snapshot({path: f.stamp for path, f in files.items()}, newest, files=files)], {})

    def stored_partitions(
        self, selection: Selection, snapshot: Snapshot, stores: Stores
    ) -> list[StoredPartition] | None:
        if not self.partition_keys() or snapshot.versions is None or len(names := self.tables_read()) != 1:
            return None
        if (table := files_of(self, names[0], stores)) is None or table.live.view_text:
            return None
        keys = {key.name.lower(): key.name for key in self.partition_keys()}
        columns = [keys.get(key.name.lower(), key.name) for key in table.keys]
        records = {p: folder.manifest.build for p, folder in table.stored(selection).items() if folder.manifest}
        return [
            StoredPartition(dict(zip(columns, partition.values(table.keys), strict=True)), records.get(partition))
            for partition in table.registered(selection)
        ]

    def contents_if_table(self, name: HiveTableName, stores: Stores) -> Snapshot:
        """Snapshot a name from a query. It has no version if it is not a table but, say, a path."""
        return self.contents(name, {}, stores) if catalog_of(stores).table(name) else Snapshot(None)

    def own_resources(self, name: HiveTableName, selection: Selection) -> list[Resource]:
        return partition_resources(name.resource, self.partition_keys(), selection)

    def execution(self, stores: Stores) -> Execution:
        return Execution(stores.project, Inputs(stores), catalog_of(stores).start)

    def why_spark(self) -> str | None:
        return "Hive"


class NamedTable(CatalogRelation):
    """Whatever Spark's catalog has under a name, with Hive or without. It is not a YAML kind."""

    table: str
    database: str | None = None

    @property
    def table_name(self) -> HiveTableName:
        return HiveTableName.parse(self.table, self.database)

    def source_sql(self) -> str:
        return self.table_name.sql

    def tables_read(self) -> list[HiveTableName]:
        return [self.table_name]

    def resources(self, selection: Selection) -> list[Resource]:
        return through_views([self.table_name.resource], self.scope)

    def snapshot(self, selection: Selection, stores: Stores) -> HiveSnapshot:
        try:
            return super().snapshot(selection, stores)
        except NoHive:
            return HiveSnapshot(None)


def tables_in(query: Sql, database: str | None = None) -> list[HiveTableName]:
    return list(dict.fromkeys(HiveTableName.parse(name, database) for name in query.tables))


def combined(parts: Sequence[Snapshot], selection: Selection) -> HiveSnapshot:
    if any(part.versions is None for part in parts):
        return HiveSnapshot(None, selection=selection)
    versions = {name: version for part in parts for name, version in (part.versions or {}).items()}
    files = {name: file for part in parts for name, file in part.files.items()}
    return HiveSnapshot(versions, max((part.newest for part in parts), default=0.0), selection, files=files)
