"""Sets a connection up, and tells who holds a lock that one of its statements waits for."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

import sqlalchemy as db

from flow_assets.common.lock_waits import LockWait
from flow_assets.connectors.jdbc.database import Database, run
from loader.errors import FlowAssetsError, ProjectError, some

_BRIEFLY = timedelta(seconds=1)
# The databases count milliseconds in 32 bits.
_MOST_SECONDS = 2_000_000
_SECONDS_BETWEEN_LOOKS = 0.25
_UNSEEN = "a session that this user may not see (MySQL shows it to a user with the PROCESS privilege)"


class Session:
    def __init__(self, database: Database, connection: db.Connection, is_brief: bool) -> None:
        self._database, self._connection, self._locking = database, connection, database.vendor.locking
        self._is_brief, self._timeout = is_brief, _BRIEFLY if is_brief else database.storage_settings.lock_timeout
        self._number: int | None = None
        self._wait: LockWait | None = None
        """The lock wait of the running statement."""
        self._blocker: str | None = None
        self._ended = threading.Event()

    @contextmanager
    def started(self) -> Iterator[None]:
        connection = self._connection
        with connection.begin():
            self._ask_number()
            if pooled := is_pooled(connection, self._number):
                self._require_current_schema()
            else:
                self._apply_settings(local=False)
        if pooled:
            db.event.listen(connection, "begin", self._begin_in_pool)
        db.event.listen(connection, "before_cursor_execute", self._before_statement)
        db.event.listen(connection, "after_cursor_execute", self._after_statement)
        if self._locking.blockers and not self._is_brief:
            threading.Thread(target=self._watch, name="lock watch", daemon=True).start()
        try:
            yield
        except db.exc.DBAPIError as error:
            code = f"{getattr(error.orig, 'sqlstate', '')} {error.orig}"
            if self._wait and self._locking.timed_out and re.search(self._locking.timed_out, code):
                raise self._wait.timed_out() from None
            raise
        finally:
            self._ended.set()

    def _ask_number(self) -> None:
        self._number = run(self._connection, self._locking.session).scalar() if self._locking.session else None

    def _require_current_schema(self) -> None:
        """A pool can be set to drop the parameter, and we would then write a table of another schema."""
        wanted = self._database.setting("currentSchema")
        if wanted and (found := run(self._connection, "SHOW search_path").scalar()) != wanted:
            raise ProjectError(
                f"the pool at {self._database.place} ignores currentSchema={wanted}; the search path is {found}",
                hint="Remove the property, and name the schema under 'database' in each relation.",
            )

    def _apply_settings(self, local: bool) -> None:
        seconds = min(round(self._timeout.total_seconds()), _MOST_SECONDS)
        limit = self._locking.limit_wait and self._locking.limit_wait.format(seconds=seconds, local=local)
        for statement in (*self._database.vendor.session, limit, self._database.setting("sessionInitStatement")):
            if statement:
                run(self._connection, statement)

    def _begin_in_pool(self, _: db.Connection) -> None:
        """Each transaction may get another session."""
        self._ask_number()
        self._apply_settings(local=True)

    def _before_statement(self, *_: Any) -> None:
        what, self._blocker = f"a lock in the database {self._database.place}", None
        self._wait = LockWait(what, self._timeout, lambda: self._blocker or _UNSEEN)

    def _after_statement(self, *_: Any) -> None:
        self._wait = None

    def _watch(self) -> None:
        """Looks from a second connection, and more rarely as a statement goes on, since most are merely slow."""
        watched, next_look = None, 0.0
        while not self._ended.wait(_SECONDS_BETWEEN_LOOKS):
            if (wait := self._wait) is not watched:
                watched, next_look = wait, 2 * _SECONDS_BETWEEN_LOOKS
            if wait and wait.waited >= next_look:
                next_look = min(2 * wait.waited, wait.waited + 30)
                if (blocker := self._find_blocker()) and self._wait is wait and not self._ended.is_set():
                    self._blocker = blocker
                    wait.announce()

    def _find_blocker(self) -> str | None:
        with suppress(FlowAssetsError), self._database.connect(is_brief=True) as connection:
            for query in self._locking.blockers:
                with suppress(db.exc.DBAPIError), connection.begin():
                    if rows := run(connection, query.format(self._number)).all():
                        return ("one of " if rows[1:] else "") + some([_described(row) for row in rows])
        return None


def is_pooled(connection: db.Connection, session: int | None) -> bool:
    """A pool such as PgBouncer makes up the process id that it greets a client with."""
    greeting = getattr(connection.connection.dbapi_connection, "info", None)
    return bool(getattr(greeting, "backend_pid", session) != session)


def _described(row: Sequence[object]) -> str:
    number, user, host, since = row
    parts = {"of the user": user, "from": host, "since": since}
    return " ".join([f"session {number}", *(f"{words} {value}" for words, value in parts.items() if value)])
