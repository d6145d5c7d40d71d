"""The statements that move staged rows into their table, for each way of writing."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as db

from flow_assets.databases.table import AnyColumn, LiveTable
from flow_assets.errors import BuildError
from flow_assets.relations.merging import Effect, MergeAction
from loader.errors import counted

Condition = db.ColumnElement[bool]


@dataclass(frozen=True)
class Staging:
    """A staging table. Its columns have plain names of their own, and are found here by those of the live table."""

    live: LiveTable
    table: db.Table
    new: Mapping[str, AnyColumn]
    old: Mapping[str, AnyColumn]
    """In a merge, the values that tell which live row is meant."""
    clause: AnyColumn | None = None
    """In a merge, the number of the clause that made the row."""

    def matches(self, names: Sequence[str]) -> Condition:
        return db.and_(db.true(), *(self.live.column(n) == self.staged(n) for n in names))

    def staged(self, name: str) -> AnyColumn:
        if (spelled := str(self.live.column(name).name)) not in self.new:
            raise BuildError(f"the rows lack the key column '{name}'")
        return self.new[spelled]

    def has(self, condition: Condition) -> Condition:
        """For a live row."""
        return db.exists().where(condition).correlate(self.live.table)

    def settable(self, names: Iterable[str]) -> list[str]:
        """A generated column takes no value, not even NULL."""
        return [name for name in names if self.live.column(name).computed is None]

    def inserting(self, names: Sequence[str] | None = None, where: Condition | None = None) -> db.Insert:
        columns = [self.live.column(name) for name in self.settable(self.new if names is None else names)]
        rows = db.select(*(self.new[str(column.name)] for column in columns))
        return db.insert(self.live.table).from_select(columns, rows if where is None else rows.where(where))

    def is_meant(self, keys: Sequence[str]) -> Condition:
        """Whether a merge's staged row is about a live one. `keys` are never NULL, and `=` can use an index."""
        plain = {name.lower() for name in keys}
        pairs = ((self.live.column(name), old, name.lower() in plain) for name, old in self.old.items())
        return db.and_(db.true(), *(a == b if is_key else a.is_not_distinct_from(b) for a, b, is_key in pairs))

    def of_clauses(self, effects: Sequence[Effect], wanted: Callable[[Effect], bool]) -> Condition:
        return self.of_clause(*(number for number, effect in enumerate(effects) if wanted(effect)))

    def of_clause(self, *numbers: int) -> Condition:
        assert self.clause is not None
        return self.clause.in_(numbers) if numbers else db.false()


def upserting(connection: db.Connection, staging: Staging, key: Sequence[str]) -> list[db.Executable]:
    columns = [staging.staged(name) for name in key]
    repeated = (
        db.select(*columns).where(*(c.is_not(None) for c in columns)).group_by(*columns).having(db.func.count() > 1)
    )
    if example := connection.execute(repeated.limit(1)).first():
        shown = ", ".join(f"{name}={value}" for name, value in zip(key, example, strict=True))
        raise BuildError(
            f"several rows have the key {shown}, so nothing was published",
            hint="Keep one of each, with a mapping of kind 'latest' or 'deduplicate'.",
        )
    live, lower = staging.live, {name.lower() for name in key}
    values = {live.column(n): staging.new[n] for n in staging.settable(staging.new) if n.lower() not in lower}
    updates = [db.update(live.table).values(values).where(staging.matches(key))] if values else []
    is_new = ~db.exists().where(staging.matches(key)).correlate(staging.table)
    return [*updates, staging.inserting(where=is_new)]


def refuse_other_matches(
    connection: db.Connection, staging: Staging, effects: Sequence[Effect], keys: Sequence[str]
) -> None:
    """The database has to find the rows that Spark chose. Its collation or a rounded float may tell it otherwise."""
    is_matched = staging.of_clauses(effects, lambda effect: effect.action is not MergeAction.INSERT)
    count = db.select(db.func.count())
    meant = connection.scalar(count.select_from(staging.table).where(is_matched)) or 0
    is_found = staging.has(db.and_(staging.is_meant(keys), is_matched))
    if meant and (found := connection.scalar(count.select_from(staging.live.table).where(is_found))) != meant:
        raise BuildError(
            f"the merge changes {counted(meant, 'row')}, and the database finds {found} for that, "
            "so nothing was published",
            hint="If the table changed meanwhile, build again. Otherwise give it a primary key.",
        )


def merging(staging: Staging, effects: Sequence[Effect], keys: Sequence[str]) -> list[db.Executable]:
    """All updates are one statement, so that no clause sees what another has changed."""
    live, is_meant = staging.live, staging.is_meant(keys)
    statements: list[db.Executable] = []
    if any(effect.action is MergeAction.DELETE for effect in effects):
        is_deletion = staging.of_clauses(effects, lambda effect: effect.action is MergeAction.DELETE)
        statements.append(db.delete(live.table).where(staging.has(db.and_(is_meant, is_deletion))))
    updates = [effect for effect in effects if effect.action is MergeAction.UPDATE]

    def value(name: str) -> db.ColumnElement[Any]:
        if all(name in effect.columns for effect in updates):
            return staging.staged(name)
        sets_it = staging.of_clauses(effects, lambda effect: name in effect.columns)
        return db.case((sets_it, staging.staged(name)), else_=live.column(name))

    if values := {live.column(name): value(name) for effect in updates for name in staging.settable(effect.columns)}:
        is_update = staging.of_clauses(effects, lambda effect: effect in updates)
        statements.append(db.update(live.table).values(values).where(is_meant, is_update))
    for number, effect in enumerate(effects):
        if effect.action is MergeAction.INSERT:
            statements.append(staging.inserting(effect.columns, staging.of_clause(number)))
    return statements
