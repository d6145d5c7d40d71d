"""Composes a mapping and its inputs into one SQL query, for a view. Each kind supplies its own SQL."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

from flow_assets.engines.spark.types import columns_of
from loader.entities import Read, upstream_mappings
from loader.errors import ProjectError, located
from loader.field_types import Column
from loader.references import Ref
from loader.sql import Sql, quote, tokenize

if TYPE_CHECKING:
    from flow_assets.core.execution import Execution
    from flow_assets.core.mapping import Mapping
    from flow_assets.core.relations.base import Relation


@dataclass(frozen=True)
class Select:
    source: str
    """The SQL after FROM."""
    items: str = "*"
    conditions: tuple[str, ...] = ()
    rest: str = ""
    """The SQL after the conditions, such as GROUP BY."""

    @property
    def is_plain(self) -> bool:
        """Whether the next step can be part of it, and so still sees the names of a join's sides."""
        return self.items == "*" and not self.rest

    def giving(self, items: Iterable[str], rest: str = "") -> Select:
        return replace(self, items=", ".join(items), rest=rest)

    def __str__(self) -> str:
        where = " AND ".join(f"({condition})" for condition in self.conditions)
        return " ".join(
            filter(None, [f"SELECT {self.items} FROM {self.source}", where and f"WHERE {where}", self.rest])
        )


def bare(text: str) -> str:
    """Strip a closing semicolon or comment, which would swallow any SQL that is appended."""
    tokens = [token for token in tokenize(text) if token.token_type.name != "SEMICOLON"]
    return text[: tokens[-1].end + 1].strip() if tokens else text.strip()


def named(expression: Sql, name: str) -> str:
    return f"{bare(expression.text)} AS {quote(name)}"


class ViewComposer:
    def __init__(self, execution: Execution) -> None:
        self.execution = execution
        self._selects: dict[int, Select] = {}
        self._names: dict[str, str] = {}
        """The name of each common table expression, by its text."""

    def query(self, ref: Ref[Any]) -> str:
        upstream_mappings([ref])  # Refuses a cycle.
        return self._with_steps(self._select(ref))

    def _with_steps(self, last: Select) -> str:
        steps = ",\n".join(f"{name} AS (\n  {text}\n)" for text, name in self._names.items())
        return f"WITH {steps}\n{last}" if steps else str(last)

    def _select(self, ref: Ref[Any]) -> Select:
        mapping = cast("Mapping", ref.get())
        if id(mapping) not in self._selects:
            with located(mapping.origin.location, mapping.label):
                select = mapping.as_sql(self) if mapping.implements("as_sql", "unfiltered_sql") else None
            if select is None or ref.output != "main":
                what = f"the output '{ref.output}' of " if select else ""
                raise mapping.error(
                    f"{what}a mapping of kind '{mapping.kind}' cannot be part of a Hive view",
                    "Say it in a 'sql' mapping, or write its rows to a Hive table and read that.",
                )
            self._selects[id(mapping)] = select
        return self._selects[id(mapping)]

    def step(self, query: object) -> str:
        """Add the query as a common table expression, and return its name."""
        return self._names.setdefault(str(query), f"_step{len(self._names) + 1}")

    def table(self, ref: Ref[Any]) -> str:
        """Return a table name for a mapping's rows."""
        select = self._select(ref)
        is_named = select == Select(select.source) and re.fullmatch(r"[\w`.]+", select.source)
        return select.source if is_named else self.step(select)

    def plain(self, select: Select) -> Select:
        """Wrap the query if needed, so that the next step can extend it."""
        return select if select.is_plain else Select(self.step(select))

    def rows(self, ref: Ref[Any]) -> Select:
        return self.plain(self._select(ref))

    def text(self, sql: Sql) -> str:
        """Return the SQL with a table name in place of each mapping that it names."""
        return bare(sql.with_tables(lambda name: self.table(sql.tables[name])))

    def where(self, select: Select, condition: Sql | None) -> Select:
        if condition is None:
            return select
        text, select = self.text(condition), self.plain(select)
        return replace(select, conditions=(*select.conditions, text))

    def read(self, read: Read) -> Select:
        relation = cast("Relation", read.relation)
        if (select := relation.as_sql(read.selection)) is None:
            raise relation.error(
                f"a relation of kind '{relation.kind}' cannot be read by a Hive view", "Write its rows to a Hive table."
            )
        return select

    def columns(self, select: Select) -> list[Column]:
        """Ask Spark for a query's columns. Its tables have to exist."""
        return columns_of(self.execution.spark.sql(self._with_steps(select)).schema)

    def fitted(self, select: Select, wanted: Sequence[Column], cuts_text: bool = False) -> Select:
        """Cast the query's columns to the wanted ones by name, with NULL for a missing column."""
        select = self.plain(select)
        present = {column.name.lower(): column for column in self.columns(select)}

        def item(want: Column) -> str:
            have = present.get(want.name.lower())
            if have and have.type.members and have.type.ddl().lower() != want.type.ddl().lower():
                raise ProjectError(f"a Hive view cannot fit the column '{have.name}' from {have.type} to {want.type}")
            value = f"CAST({quote(have.name) if have else 'NULL'} AS {want.type.ddl()})"
            if cuts_text and want.type.is_text and want.type.sizes:
                length = want.type.sizes[0]
                value = f"rpad({value}, {length}, ' ')" if want.type.name == "char" else f"left({value}, {length})"
            return f"{value} AS {quote(want.name)}"

        return select.giving(map(item, wanted))
