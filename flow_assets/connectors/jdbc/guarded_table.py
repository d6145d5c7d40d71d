"""Deletes and updates rows of a table, unless the database would pass the change on to a table that is not ours."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import sqlalchemy as db

from flow_assets.common.errors import BuildError
from flow_assets.connectors.jdbc.foreign_keys import UNSEEN, Reference, child_tables, references_to
from flow_assets.connectors.jdbc.manifests import JdbcManifests, TableManifest
from flow_assets.connectors.jdbc.table import AnyColumn, Condition, LiveTable, exact, exactly, quoted
from loader.project import Project

# MySQL's codes for a missing right to a database, a table and a column.
_DENIED = (1044, 1142, 1143)


class GuardedTable:
    """Lives for one transaction, and is made before that reads any row.

    A change may reach another table only if all its rows come from overwrites of this project, which can be made again.
    """

    def __init__(
        self, live: LiveTable, connection: db.Connection, project: Project, reached_from: Sequence[str] = ()
    ) -> None:
        self.live, self.connection, self._project = live, connection, project
        self._path = [*reached_from, live.name.name]
        self.references = references_to(live, connection)

    def keep_references_out(self) -> None:
        """Keep other sessions from adding a reference to the table between our check and our change."""
        if any(each.on_delete or each.on_update for each in self.references):
            self.live.lock(self.connection)

    def delete(self, where: Condition) -> None:
        self._allow_deletion(where)
        self.connection.execute(db.delete(self.live.table).where(where))

    def update(self, values: Mapping[AnyColumn, db.ColumnElement[Any]], where: Condition) -> None:
        if not values:
            return
        vendor = self.live.name.database.vendor
        changes = {str(c.name): exactly(c, vendor).is_distinct_from(exactly(v, vendor)) for c, v in values.items()}
        self._allow_update(changes, where)
        self.connection.execute(db.update(self.live.table).values(values).where(where))

    def is_referred_to(self, where: Condition) -> bool:
        """Whether any row that stays refers to one of these, or may."""
        return any(self._reached(each, where, outside=where) is not False for each in self.references)

    def _allow_deletion(self, where: Condition) -> None:
        self._refuse_heirs(where)
        for reference in self.references:
            if reference.on_delete and (reached := self._reached(reference, where, outside=where)) is not False:
                self._pass_on(reference, f"ON DELETE {reference.on_delete}", where, reached)

    def _allow_update(self, changes: Mapping[str, Condition], where: Condition) -> None:
        self._refuse_heirs(where)
        for reference in (each for each in self.references if each.on_update):
            referred = [self.live.column(name) for name in reference.referred]
            # A generated column may change with any other.
            differs = [changes.get(str(c.name), db.false() if c.computed is None else db.true()) for c in referred]
            changed = db.and_(where, db.or_(*differs))
            if (reached := self._reached(reference, changed)) is not False:
                self._pass_on(reference, f"ON UPDATE {reference.on_update}", changed, reached)

    def _refers(self, columns: Sequence[db.ColumnElement[Any]], reference: Reference, where: Condition) -> Condition:
        """Whether the row with these columns refers to one of the rows of `where`."""
        referred = [self.live.column(name).label(f"k{i}") for i, name in enumerate(reference.referred)]
        rows = db.select(*referred).where(where).subquery()
        return db.exists().where(*(a == b for a, b in zip(columns, rows.c, strict=True))).correlate_except(rows)

    def _reached(self, reference: Reference, where: Condition, outside: Condition | None = None) -> str | bool:
        """The key of a row that refers to one of `where`, or False. True if there may be one that we cannot see."""
        dialect, other = self.connection.dialect, reference.table
        table = self.live.table
        if not reference.is_own:
            table = other.beside(other.name, *(db.Column(exact(name, dialect)) for name in reference.columns))
        columns = [self.live.column(name) for name in reference.columns] if reference.is_own else list(table.columns)
        query = db.select(*columns).where(self._refers(columns, reference, where))
        if reference.is_own and outside is not None:
            query = query.where(db.case((outside, 1), else_=0) == 0)
        try:
            with self.connection.begin_nested():
                if row := self.connection.execute(query.limit(1)).first():
                    return ", ".join(f"{name}={value}" for name, value in zip(reference.referred, row, strict=True))
            is_hidden = reference.hides_rows
        except db.exc.DBAPIError as error:
            if not (is_hidden := _is_denied(error)):
                raise
        return is_hidden and self.live.has_any(self.connection, where)

    def _pass_on(self, reference: Reference, action: str, where: Condition, reached: str | bool) -> None:
        other = reference.table
        if reached is True or reference.is_own or other.name in self._path or not (live := self._if_ours(reference)):
            rows = "rows that this user may not read" if reached is True else f"the rows that refer to {reached}"
            raise BuildError(
                f"changing {self.live.name} would also change {other} ({rows}), through the foreign key "
                f"'{reference.name}' {action}, so nothing was changed",
                hint=f"Keep those rows with their keys, or first remove what refers to them in {other}.",
            )
        next_table = GuardedTable(live, self.connection, self._project, self._path)
        next_table.keep_references_out()
        columns = [live.column(name) for name in reference.columns]
        rows_there = self._refers(columns, reference, where)
        if action == "ON DELETE CASCADE":
            # The count of rows tells which of its partitions are no longer whole.
            next_table._allow_deletion(rows_there)
        else:
            next_table._allow_update({str(column.name): db.true() for column in columns}, rows_there)
            JdbcManifests(other, self.connection).note_damage(
                f"a change to {self.live.name} reached it through {action}"
            )

    def _if_ours(self, reference: Reference) -> LiveTable | None:
        def can_be_made_again(entry: TableManifest) -> bool:
            record, project = entry.manifest.build, self._project
            is_ours = (
                record and record.project in (None, project.name) and record.target in project.definitions["target"]
            )
            return bool(is_ours) and entry.row_count is not None

        # An action that we cannot see could be any.
        if UNSEEN in (reference.on_delete, reference.on_update) or reference.hides_rows:
            return None
        try:
            with self.connection.begin_nested():
                entries = JdbcManifests(reference.table, self.connection).entries({})
        except db.exc.DBAPIError as error:
            if _is_denied(error):
                return None
            raise
        if not (entries and all(map(can_be_made_again, entries))):
            return None
        live = reference.table.require(self.connection)
        return live if live.count(self.connection, {}) <= sum(entry.row_count or 0 for entry in entries) else None

    @cached_property
    def _heirs(self) -> dict[int, str]:
        return child_tables(self.live, self.connection)

    def _refuse_heirs(self, where: Condition) -> None:
        if not self._heirs:
            return
        home = db.cast(db.literal_column(f"{quoted(self.live.table, self.connection.dialect)}.tableoid"), db.BigInteger)
        query = db.select(home).select_from(self.live.table).where(where, home.in_(self._heirs)).limit(1)
        if found := self.connection.scalar(query):
            raise self._reaches_heir(self._heirs[found])

    def allow_altering(self) -> None:
        if self._heirs:
            raise self._reaches_heir(min(self._heirs.values()))

    def _reaches_heir(self, heir: str) -> BuildError:
        return BuildError(
            f"changing {self.live.name} would also change {heir}, which inherits from it, so nothing was changed",
            hint=f"Write to {heir} by its own name, or run: ALTER TABLE {heir} NO INHERIT {self.live.name}",
        )


def _is_denied(error: db.exc.DBAPIError) -> bool:
    return isinstance(error, db.exc.ProgrammingError) or (getattr(error.orig, "args", None) or [None])[0] in _DENIED
