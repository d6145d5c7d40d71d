"""The statements that make a table, and those that bring a live one to its declaration. Alembic writes them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import sqlalchemy as db
from alembic.migration import MigrationContext
from alembic.operations import Operations

from flow_assets.connectors.jdbc.database import as_written
from flow_assets.connectors.jdbc.table import AnyColumn, LiveTable, TableName, exact
from flow_assets.connectors.jdbc.types import MYSQL, field_type, moved_as, sql_type
from flow_assets.core.relations.migration import ColumnChange, Ddl, Difference, MigrationPolicy, column_changes
from loader.field_types import Column


@dataclass(frozen=True)
class DeclaredIndex:
    name: str
    columns: tuple[str, ...]
    unique: bool = False
    clustered: bool = False

    @property
    def effect(self) -> tuple[tuple[str, ...], bool]:
        return tuple(map(str.lower, self.columns)), self.unique


@dataclass(frozen=True)
class DeclaredTable:
    """A table as it is declared."""

    columns: Sequence[Column]
    partitions: Sequence[str] = ()
    key: Sequence[str] = ()
    indexes: Sequence[DeclaredIndex] = ()
    comment: str | None = None
    is_columnstore: bool = False

    @property
    def whole_key(self) -> list[str]:
        """The key with the partition columns, since a key is unique only within its partition."""
        lower = {name.lower() for name in self.key}
        return [*self.key, *(name for name in self.partitions if name.lower() not in lower)] if self.key else []

    def is_key(self, name: str) -> bool:
        keys = [*self.key, *self.partitions, *(column for index in self.indexes for column in index.columns)]
        return name.lower() in map(str.lower, keys)


class _Statements(list[str]):
    def write(self, text: str) -> None:
        self.append(text)

    def flush(self) -> None:
        """Alembic takes this for a file."""


@dataclass(frozen=True)
class DdlBuilder:
    """Builds DDL statements. `dialect` must have connected, so that it knows the server."""

    name: TableName
    shape: DeclaredTable
    dialect: db.Dialect

    def _ddl(self, write: Callable[[Operations], object], loses_data: bool = False) -> list[Ddl]:
        written = _Statements()
        options = {"as_sql": True, "output_buffer": written, "mssql_batch_separator": "", "oracle_batch_separator": ""}
        write(Operations(MigrationContext.configure(dialect=self.dialect, opts=options)))
        return [Ddl(as_written(text.strip().removesuffix(";"), self.dialect), loses_data) for text in written]

    @cached_property
    def _where(self) -> dict[str, Any]:
        return {"schema": self._exact(self.name.schema) if self.name.schema else None}

    @property
    def _table(self) -> str:
        return self._exact(self.name.name)

    def _exact(self, name: str) -> str:
        return exact(name, self.dialect)

    def _spelled(self, names: Sequence[str], live: LiveTable | None = None) -> list[str]:
        known = {c.name.lower(): c.name for c in [*self.shape.columns, *(live.columns if live else ())]}
        return [self._exact(known.get(name.lower(), name)) for name in names]

    def _comment(self, text: str | None) -> str | None:
        # Alembic replaces tabs.
        return (text or "").strip().replace("\t", " ") or None if self.dialect.supports_comments else None

    def _type(self, column: Column) -> Any:
        name = "mariadb" if getattr(self.dialect, "is_mariadb", False) else self.dialect.name
        return sql_type(column, name, self.shape.is_key(column.name))

    def _column(self, column: Column) -> AnyColumn:
        name, comment = self._exact(column.name), self._comment(column.description)
        return db.Column(name, self._type(column), nullable=column.nullable, comment=comment, autoincrement=False)

    def creating(self) -> list[Ddl]:
        shape = self.shape
        parts: list[Any] = [self._column(column) for column in shape.columns]
        if shape.key:
            is_other_clustered = shape.is_columnstore or any(index.clustered for index in shape.indexes)
            clustering: dict[str, Any] = {"mssql_clustered": False} if is_other_clustered else {}
            parts.append(db.PrimaryKeyConstraint(*self._spelled(shape.whole_key), **clustering))
        options: dict[str, Any] = (
            self._where | self.name.database.vendor.table_options | {"comment": self._comment(shape.comment)}
        )
        statements = self._ddl(lambda op: op.create_table(self._table, *parts, **options))
        if shape.is_columnstore:
            store: dict[str, Any] = self._where | {"mssql_clustered": True, "mssql_columnstore": True}
            statements += self._ddl(lambda op: op.create_index(f"CI_{self.name.name}", self._table, [], **store))
        return statements + [ddl for index in shape.indexes for ddl in self._indexing(index)]

    def dropping(self, loses_data: bool) -> list[Ddl]:
        return self._ddl(lambda op: op.drop_table(self._table, **self._where), loses_data)

    def _indexing(self, index: DeclaredIndex, live: LiveTable | None = None) -> list[Ddl]:
        options: dict[str, Any] = (
            self._where | {"unique": index.unique} | ({"mssql_clustered": True} if index.clustered else {})
        )
        columns = self._spelled(index.columns, live)
        return self._ddl(lambda op: op.create_index(self._exact(index.name), self._table, columns, **options))

    def differences(self, live: LiveTable, policy: MigrationPolicy, has_rows: bool) -> list[Difference]:
        """List how the live table differs from the declared one, in the order in which to fix that."""
        is_strict = policy is MigrationPolicy.STRICT
        fitting = [{name.lower() for name in key} for key in (self.shape.key, self.shape.whole_key)]
        keeps_key = {name.lower() for name in live.key} in fitting or not (self.shape.key or is_strict)
        key = {name.lower() for name in (live.key if keeps_key else self.shape.whole_key)}
        declared = [self._as_stored(column, live) for column in self.shape.columns]
        found = []
        for change in column_changes(live.columns, declared, policy):
            if change.old and change.new and change.new.name.lower() in key:
                change = replace(change, new=replace(change.new, nullable=False))
            if change.old != change.new:
                found.append(Difference(str(change), self._mending(change, live, is_strict, has_rows)))
        dropped, added = self._index_differences(live, is_strict)
        unkeying, keying = ([], []) if keeps_key else self._key_differences(live)
        return [*dropped, *unkeying, *found, *keying, *added, *(self._comment_differences(live) if is_strict else ())]

    def _as_stored(self, column: Column, live: LiveTable) -> Column:
        """The column in the type that the database would give it. A live type that we lack, such as UUID, stays."""
        found = next((c for c in live.table.columns if str(c.name).lower() == column.name.lower()), None)
        is_foreign = found is not None and field_type(found.type) is None
        stored = moved_as(found.type if found is not None and is_foreign else self._type(column))
        return replace(column, type=stored, description=self._comment(column.description))

    def _mending(self, change: ColumnChange, live: LiveTable, is_strict: bool, has_rows: bool) -> list[Ddl] | None:
        old, new, loses = change.old, change.new, change.loses_data and has_rows
        if old is None:
            assert new is not None
            if has_rows and not new.nullable and is_strict:
                return None
            added = self._column(replace(new, nullable=new.nullable or has_rows))
            return self._ddl(lambda op: op.add_column(self._table, added, **self._where))
        found = live.column(old.name)
        if new is None:
            return self._ddl(lambda op: op.drop_column(self._table, found.name, **self._where), loses)
        is_mysql = self.dialect.name in MYSQL
        # MySQL restates the whole column, and Alembic would leave out what generates it.
        if (loses and not is_strict) or (is_mysql and found.computed is not None):
            return None
        options: dict[str, Any] = self._where | {
            "existing_type": found.type,
            "existing_nullable": found.nullable,
            "existing_comment": found.comment,
            "existing_server_default": getattr(found.server_default, "arg", None),
            "existing_autoincrement": found.autoincrement is True if is_mysql else None,
        }
        if new.type != old.type:
            kept: dict[str, Any] = {
                name: getattr(found.type, name, None) if new.type.is_text else None for name in ("charset", "collation")
            }
            options["type_"] = wanted = self._type(replace(new, **kept))
            # An explicit cast to bounded text would cut values in silence.
            if self.dialect.name == "postgresql" and not new.type.is_text and found.computed is None:
                cast = db.cast(db.column(found.name), wanted).compile(dialect=self.dialect)
                options["postgresql_using"] = str(cast)
        if new.nullable != old.nullable:
            options["nullable"] = new.nullable
        if new.description != old.description:
            options["comment"] = new.description
        return self._ddl(lambda op: op.alter_column(self._table, found.name, **options), loses)

    def _key_differences(self, live: LiveTable) -> tuple[list[Difference], list[Difference]]:
        name = self._exact(str(live.table.primary_key.name or f"{self.name.name[:55]}_pkey"))
        columns = self._spelled(self.shape.whole_key, live)
        drop = self._ddl(lambda op: op.drop_constraint(name, self._table, "primary", **self._where))
        add = self._ddl(lambda op: op.create_primary_key(name, self._table, columns, **self._where)) if columns else []
        return (
            [Difference(f"its primary key is ({', '.join(live.key)})", drop)] if live.key else [],
            [Difference(f"the primary key ({', '.join(columns)}) is missing", add)] if columns else [],
        )

    def _index_differences(self, live: LiveTable, is_strict: bool) -> tuple[list[Difference], list[Difference]]:
        """Under `relaxed`, an index that somebody else has made stays."""
        found = [
            DeclaredIndex(str(i.name), tuple(map(str, i.columns.keys())), bool(i.unique)) for i in live.table.indexes
        ]
        effects, names = {index.effect for index in self.shape.indexes}, {i.name.lower() for i in self.shape.indexes}
        surplus = [i for i in found if i.effect not in effects and (is_strict or i.name.lower() in names)]
        missing = [index for index in self.shape.indexes if index.effect not in {i.effect for i in found}]
        return (
            [
                Difference(f"the index '{i.name}' is not as declared", self._unindexing(i))
                for i in sorted(surplus, key=repr)
            ],
            [Difference(f"the index '{index.name}' is missing", self._indexing(index, live)) for index in missing],
        )

    def _unindexing(self, index: DeclaredIndex) -> list[Ddl]:
        return self._ddl(lambda op: op.drop_index(self._exact(index.name), self._table, **self._where))

    def _comment_differences(self, live: LiveTable) -> Iterator[Difference]:
        if (comment := self._comment(self.shape.comment)) and comment != live.table.comment:
            ddl = self._ddl(lambda op: op.create_table_comment(self._table, comment, **self._where))
            yield Difference("it has another comment", ddl)
