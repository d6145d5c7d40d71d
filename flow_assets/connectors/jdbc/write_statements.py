"""Moves staged rows into their table, for each way of writing."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as db

from flow_assets.common.errors import BuildError
from flow_assets.connectors.jdbc.foreign_keys import may_hide_references
from flow_assets.connectors.jdbc.guarded_table import GuardedTable
from flow_assets.connectors.jdbc.table import AnyColumn, Condition, LiveTable, distinct_values, exactly, is_collated
from flow_assets.core.relations.merge import Effect, MergeAction
from loader.entities import Selection
from loader.errors import counted


@dataclass(frozen=True)
class StagingTable:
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

    def partitions(self, connection: db.Connection, names: Sequence[str]) -> list[dict[str, Any]]:
        columns = {name: self.staged(name) for name in names}
        return distinct_values(connection, columns, db.true(), self.live.name.database.vendor)

    def same_partition(self, names: Sequence[str], partitions: Sequence[Mapping[str, Any]]) -> Condition:
        """Whether a live row is in the partition of a staged one. Text has to match exactly. NULL is a value."""
        vendor, conditions = self.live.name.database.vendor, []
        for name in names:
            ours, theirs = self.live.column(name), self.staged(name)
            pairs = [(ours, theirs), (exactly(ours, vendor), exactly(theirs, vendor))][: 1 + is_collated(ours, vendor)]
            # Only `=` can use an index or a hash.
            has_null = any(partition[name] is None for partition in partitions)
            conditions += [a.is_not_distinct_from(b) if has_null else a == b for a, b in pairs]
        return db.and_(db.true(), *conditions)

    def staged(self, name: str) -> AnyColumn:
        if (spelled := str(self.live.column(name).name)) not in self.new:
            raise BuildError(f"the rows lack the key column '{name}'")
        return self.new[spelled]

    def has(self, condition: Condition) -> Condition:
        """Whether a live row has a staged row that meets the condition."""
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


def refuse_other_partition(connection: db.Connection, staging: StagingTable, selection: Selection) -> None:
    """Rows that land in another partition would never be replaced, as where a CHAR column makes 'a' of 'a '."""
    texts = [name for name, values in selection.items() if isinstance(values[0], str)]
    names = [name for name in texts if isinstance(staging.staged(name).type, db.String)]
    for stored in staging.partitions(connection, names):
        for name in (name for name in names if stored[name] != selection[name][0]):
            raise BuildError(
                f"the column '{name}' of {staging.live.name} would store the partition '{selection[name][0]}' as "
                f"'{stored[name]}', so nothing was published",
                hint="Spell the partition as the table does, or give the column a type of varying length.",
            )


def _refuse_repeated(
    connection: db.Connection, staging: StagingTable, key: Sequence[str], partition: Sequence[str]
) -> None:
    columns = [staging.staged(name) for name in [*partition, *key]]
    vendor = staging.live.name.database.vendor
    apart = [exactly(column, vendor) for column in columns[: len(partition)] if is_collated(column, vendor)]
    keyed = db.select(*columns).where(*(staging.staged(name).is_not(None) for name in key))
    if example := connection.execute(keyed.group_by(*columns, *apart).having(db.func.count() > 1).limit(1)).first():
        shown = ", ".join(f"{name}={value}" for name, value in zip([*partition, *key], example, strict=True))
        raise BuildError(
            f"several rows have the key {shown}, so nothing was published",
            hint="Keep one of each, with a mapping of kind 'latest' or 'deduplicate'.",
        )


def _update_from(table: GuardedTable, staging: StagingTable, kept: Iterable[str], is_same: Condition) -> None:
    lower = {name.lower() for name in kept}
    names = [name for name in staging.settable(staging.new) if name.lower() not in lower]
    table.update({staging.live.column(name): staging.new[name] for name in names}, is_same)


def _insert_new(table: GuardedTable, staging: StagingTable, is_same: Condition) -> None:
    table.connection.execute(staging.inserting(where=~db.exists().where(is_same).correlate(staging.table)))


def upsert(
    table: GuardedTable, staging: StagingTable, key: Sequence[str], partition: Sequence[str], is_same: Condition
) -> None:
    """Update or insert rows. `key` leaves out the columns of `partition`, and `is_same` matches by both."""
    for name in key:
        if table.connection.execute(db.select(staged := staging.staged(name)).where(staged.is_(None)).limit(1)).first():
            raise BuildError(
                f"a row has NULL in the key column '{name}' of {staging.live.name}, so nothing was published",
                hint="NULL matches no row, so every upsert would add it again. Filter it out, or give it a value.",
            )
    _refuse_repeated(table.connection, staging, key, partition)
    _update_from(table, staging, [*key, *partition], is_same)
    _insert_new(table, staging, is_same)


def overwrite(table: GuardedTable, staging: StagingTable, to_remove: Condition) -> None:
    """Where other rows refer to the old ones, those whose key stays are updated, and only the rest are deleted."""
    if not (key := _key_to_keep(table, staging, to_remove)):
        # Not TRUNCATE, which MySQL cannot roll back.
        table.delete(to_remove)
        table.connection.execute(staging.inserting())
        return
    _refuse_repeated(table.connection, staging, key, [])
    is_same, gone = db.and_(staging.matches(key), to_remove), db.and_(to_remove, ~staging.has(staging.matches(key)))
    # Text that the database takes for the same key may still be spelled differently.
    kept = [name for name in key if not isinstance(staging.live.column(name).type, db.String)]
    if any(reference.is_own for reference in table.references):
        # A row that stays may turn from a row that goes to a new one. Rows with NULL in the key match none.
        table.delete(db.and_(to_remove, db.or_(*(staging.live.column(name).is_(None) for name in key))))
        _insert_new(table, staging, is_same)
        _update_from(table, staging, kept, is_same)
        table.delete(db.and_(gone, *(staging.live.column(name).is_not(None) for name in key)))
    else:
        table.delete(gone)
        _update_from(table, staging, kept, is_same)
        _insert_new(table, staging, is_same)


def _key_to_keep(table: GuardedTable, staging: StagingTable, to_remove: Condition) -> Sequence[str] | None:
    """A unique key that the new rows have, if old rows have to be kept. Those that are referred to come first."""
    unique = staging.live.unique_keys
    # With a second unique key, two rows that swap its values could not be updated.
    is_precaution = may_hide_references(table.connection) and len(unique) == 1 and not table.references
    if not (is_precaution or table.is_referred_to(to_remove)):
        return None
    referred = [{name.lower() for name in reference.referred} for reference in table.references]
    given = [key for key in unique if set(key) <= set(staging.settable(staging.new))]
    return min(given, key=lambda key: {name.lower() for name in key} not in referred, default=None)


def _refuse_other_matches(
    connection: db.Connection, staging: StagingTable, effects: Sequence[Effect], keys: Sequence[str]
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
            hint="Give the table a primary key.",
        )


def merge(table: GuardedTable, staging: StagingTable, effects: Sequence[Effect], keys: Sequence[str]) -> None:
    """All updates are one statement, so that no clause sees what another has changed."""
    _refuse_other_matches(table.connection, staging, effects, keys)
    live, is_meant = staging.live, staging.is_meant(keys)
    if any(effect.action is MergeAction.DELETE for effect in effects):
        is_deletion = staging.of_clauses(effects, lambda effect: effect.action is MergeAction.DELETE)
        table.delete(staging.has(db.and_(is_meant, is_deletion)))
    updates = [effect for effect in effects if effect.action is MergeAction.UPDATE]

    def value(name: str) -> db.ColumnElement[Any]:
        if all(name in effect.columns for effect in updates):
            return staging.staged(name)
        sets_it = staging.of_clauses(effects, lambda effect: name in effect.columns)
        return db.case((sets_it, staging.staged(name)), else_=live.column(name))

    values = {live.column(name): value(name) for effect in updates for name in staging.settable(effect.columns)}
    table.update(values, db.and_(is_meant, staging.of_clauses(effects, lambda effect: effect in updates)))
    for number, effect in enumerate(effects):
        if effect.action is MergeAction.INSERT:
            table.connection.execute(staging.inserting(effect.columns, staging.of_clause(number)))
