"""A table's name, and what the database says of it."""

from __future__ import annotations

import hashlib
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property
from typing import Any

import sqlalchemy as db
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from flow_assets.common.errors import BuildError, MissingInput
from flow_assets.connectors.jdbc.database import Database, as_written, rendered, run
from flow_assets.connectors.jdbc.types import as_reflected, moved_as
from flow_assets.connectors.jdbc.vendors import Vendor
from loader.entities import Selection
from loader.errors import suggest
from loader.field_types import Column
from loader.partition_names import partition_text

AnyColumn = db.Column[Any]
Condition = db.ColumnElement[bool]


def short_hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def exact(name: str, dialect: db.Dialect) -> str:
    """Quote a name, as no list of reserved words is complete. Oracle is exempt, since lower case has to fold."""
    return name if dialect.requires_name_normalize else db.quoted_name(name, True)


@dataclass(frozen=True)
class TableName:
    database: Database
    schema: str | None
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name

    @cached_property
    def identity(self) -> str:
        return short_hash(self.database.resource(self.schema, self.name).uri)

    def beside(self, name: str, *parts: Any, **options: Any) -> db.Table:
        """The model of a table in the same schema."""
        dialect = self.database.engine.dialect
        schema = exact(self.schema, dialect) if self.schema else None
        options |= self.database.vendor.table_options
        return db.Table(exact(name, dialect), db.MetaData(), *parts, schema=schema, **options)

    def exists(self, connection: db.Connection) -> bool:
        return db.inspect(connection).has_table(self.name, self.schema)

    def is_view(self, connection: db.Connection) -> bool:
        return self.name in db.inspect(connection).get_view_names(self.schema)

    def find(self, connection: db.Connection) -> LiveTable | None:
        if not self.exists(connection):
            return None

        def correct(_: object, __: object, column: dict[str, Any]) -> None:
            # SQLAlchemy leaves MySQL's backticks doubled.
            name = column["name"].replace("``", "`") if connection.dialect.name == "mysql" else column["name"]
            column["name"] = exact(name, connection.dialect)
            column["type"] = as_reflected(column["type"], connection.dialect.name)

        with warnings.catch_warnings():
            # It warns of each type that it does not know.
            warnings.simplefilter("ignore", db.exc.SAWarning)
            table = db.Table(
                exact(self.name, connection.dialect),
                db.MetaData(),
                schema=exact(self.schema, connection.dialect) if self.schema else None,
                autoload_with=connection,
                resolve_fks=False,
                listeners=[("column_reflect", correct)],
            )
        return LiveTable(self, table)

    def require(self, connection: db.Connection) -> LiveTable:
        if live := self.find(connection):
            return live
        close = suggest(self.name, db.inspect(connection).get_table_names(self.schema)) or ""
        hint = close if close.startswith("Did") else "Run the create phase of the target that writes it."
        raise MissingInput(f"the table {self} does not exist", hint=hint)


@dataclass(frozen=True)
class LiveTable:
    name: TableName
    table: db.Table

    @cached_property
    def columns(self) -> list[Column]:
        """`default` is set for those that the database fills by itself."""
        return [
            Column(str(c.name), moved_as(c.type), bool(c.nullable), c.comment or None, "" if _is_filled(c) else None)
            for c in self.table.columns
        ]

    @property
    def key(self) -> list[str]:
        return [str(column.name) for column in self.table.primary_key]

    @property
    def unique_keys(self) -> list[list[str]]:
        """List the unique keys, the primary key first. Expression and partial indexes are left out."""
        groups: list[Any] = [c for c in self.table.constraints if isinstance(c, db.UniqueConstraint)]
        for index in self.table.indexes:
            is_partial = any(key.endswith("_where") and v is not None for key, v in index.dialect_kwargs.items())
            if index.unique and not is_partial and all(isinstance(each, db.Column) for each in index.expressions):
                groups.append(index)
        others = sorted([str(column.name) for column in group.columns] for group in groups)
        return [self.key, *others] if self.key else others

    @property
    def of_unknown_type(self) -> list[str]:
        """The lower-case names of the columns that SQLAlchemy cannot make in a staging table, such as XML."""
        return [str(c.name).lower() for c in self.table.columns if isinstance(c.type, db.types.NullType)]

    def column(self, name: str) -> AnyColumn:
        """Find a column by exact name, or else in any case. A quoted name ignores `lower`, hence the `str`."""
        found = [column for column in self.table.columns if str(column.name).lower() == str(name).lower()]
        if not found:
            names = [column.name for column in self.columns]
            raise BuildError(f"the table {self.name} has no column '{name}'", hint=suggest(name, names))
        return min(found, key=lambda column: column.name != name)

    def where(self, selection: Selection) -> Condition:
        return matching({self.column(name): values for name, values in selection.items()}, self.name.database)

    def count(self, connection: db.Connection, selection: Selection) -> int:
        query = db.select(db.func.count()).select_from(self.table).where(self.where(selection))
        return connection.scalar(query) or 0

    def has_rows(self, connection: db.Connection, selection: Selection) -> bool:
        return self.has_any(connection, self.where(selection))

    def has_any(self, connection: db.Connection, where: Condition) -> bool:
        query = db.select(db.literal_column("1", db.Integer)).select_from(self.table).where(where).limit(1)
        return connection.scalar(query) is not None

    def partitions(self, connection: db.Connection, selection: Selection) -> list[dict[str, Any]]:
        """The distinct values of the selection's columns among its rows, under the selection's names."""
        columns = {name: self.column(name) for name in selection}
        return distinct_values(connection, columns, self.where(selection), self.name.database.vendor)

    def lock(self, connection: db.Connection) -> None:
        """Keeps all other writers out until the transaction ends.

        It has to come before the transaction's first query, since MySQL answers all queries as of that moment.
        """
        if statement := self.name.database.vendor.locking.lock_table:
            run(connection, statement.format(quoted(self.table, connection.dialect))).close()


def quoted(table: db.Table, dialect: db.Dialect) -> str:
    return as_written(dialect.identifier_preparer.format_table(table), dialect)


class _ExactText(db.FunctionElement[Any]):
    inherit_cache = False

    def __init__(self, value: db.ColumnElement[Any], template: str) -> None:
        super().__init__(value)
        self.template = template


@compiles(_ExactText)
def _exact_text(element: _ExactText, compiler: SQLCompiler, **options: Any) -> str:
    return element.template.format(compiler.process(element.clauses, **options))


def is_collated(column: db.ColumnElement[Any], vendor: Vendor) -> bool:
    """Whether the database may take different values of the column for equal, such as 'a', 'A' and 'a '."""
    return vendor.exact_text is not None and isinstance(column.type, db.String)


def exactly(value: db.ColumnElement[Any], vendor: Vendor) -> db.ColumnElement[Any]:
    """Make text compare character by character, without the padding of a fixed length."""
    if not (vendor.exact_text and is_collated(value, vendor)):
        return value
    return _ExactText(db.func.rtrim(value) if isinstance(value.type, db.CHAR | db.NCHAR) else value, vendor.exact_text)


def distinct_values(
    connection: db.Connection, columns: Mapping[str, AnyColumn], where: Condition, vendor: Vendor
) -> list[dict[str, Any]]:
    """List distinct values in the form of a selection: times in UTC, and text without padding."""

    def plain(value: Any, column: AnyColumn) -> Any:
        if isinstance(value, datetime):
            return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
        if isinstance(value, str) and isinstance(column.type, db.CHAR | db.NCHAR):
            return value.rstrip(" ")
        return bool(value) if value is not None and moved_as(column.type).name == "boolean" else value

    if not columns:
        return []
    apart = [exactly(column, vendor) for column in columns.values() if is_collated(column, vendor)]
    rows = connection.execute(db.select(*columns.values(), *apart).where(where).distinct())
    found = [{name: plain(row[i], column) for i, (name, column) in enumerate(columns.items())} for row in rows]
    return sorted(found, key=repr)


def _is_filled(column: AnyColumn) -> bool:
    return column.server_default is not None or column.autoincrement is True


def matching(values: Mapping[Any, Sequence[Any]], database: Database) -> Condition:
    """The condition that each column has one of its values. They are untyped literals, which the database casts."""

    def literal(value: object, column: db.ColumnElement[Any]) -> db.ColumnElement[Any]:
        suffix = database.vendor.utc_suffix
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(UTC).replace(tzinfo=None)
        if isinstance(column.type, db.String):
            value = partition_text(value)
        elif isinstance(value, date) and suffix is not None:
            value = partition_text(value) + (suffix if isinstance(value, datetime) else "")
        text = rendered(db.literal(value), database.engine.dialect)
        return db.literal_column(text, db.String if isinstance(column.type, db.String) else None)

    conditions = []
    for column, each in values.items():
        literals = [literal(value, column) for value in each]
        # Only the first condition can use an index.
        conditions.append(column.in_(literals))
        if is_collated(column, database.vendor):
            conditions.append(exactly(column, database.vendor).in_([exactly(v, database.vendor) for v in literals]))
    return db.and_(db.true(), *conditions)
