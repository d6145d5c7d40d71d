"""Reuses connections and compiled statements for the SQLite files of a Dagster instance.

Dagster makes a new SQLAlchemy engine for every statement. Each one opens the file, compiles the statement and
checkpoints the write-ahead log, which is most of the time of a small run. This dialect gives those engines a pool.
"""

import os
import sqlite3
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet

from sqlalchemy import URL, Dialect, Engine
from sqlalchemy.dialects import registry
from sqlalchemy.dialects.sqlite.pysqlite import SQLiteDialect_pysqlite

# Dagster's UI follows a run by watching the database file, which changes only at a checkpoint.
_SECONDS_KEPT = 1.0
_MOST_STATEMENTS = 1000
_folders: set[str] = set()


def pool_connections(instance_folder: Path) -> None:
    """Pools this process's connections to the SQLite files in that folder. Other databases are not affected."""
    _folders.add(os.path.join(os.path.abspath(instance_folder), ""))
    registry.register("sqlite", __name__, _DialectChoice.__name__)


def _identity(path: str) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_dev, status.st_ino
    return None


class _PooledConnection(sqlite3.Connection):
    def __init__(self, path: str, **options: Any) -> None:
        super().__init__(path, **options)
        self.path, self.identity = path, _identity(path)
        self._cursors: WeakSet[sqlite3.Cursor] = WeakSet()
        self._is_lent = True
        # With a write-ahead log, a commit then survives a kill, and reaches the disk at the next checkpoint.
        if self.execute("PRAGMA journal_mode").fetchall() == [("wal",)]:
            self.execute("PRAGMA synchronous = NORMAL")

    def lend(self) -> None:
        self._is_lent = True

    def cursor(self, *arguments: Any) -> Any:
        self._cursors.add(cursor := super().cursor(*arguments))
        return cursor

    def close(self) -> None:
        """Returns the connection to the pool."""
        if self._is_lent:
            self._is_lent = False
            # A query that was not read to its end would keep showing the database as it was then.
            while self._cursors:
                self._cursors.pop().close()
            self.rollback()
            _pool.put(self)

    def discard(self) -> None:
        # The commits are safe in the log, so a checkpoint that fails loses nothing.
        with suppress(sqlite3.Error):
            if self.total_changes and self.identity == _identity(self.path):
                self.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        super().close()


class _Pool:
    def __init__(self) -> None:
        self._idle: dict[str, list[_PooledConnection]] = {}
        # The garbage collector may return a connection while this thread holds the lock.
        self._lock = threading.RLock()
        self._closer: threading.Thread | None = None

    def take(self, path: str) -> _PooledConnection | None:
        with self._lock:
            while idle := self._idle.get(path):
                if (connection := idle.pop()).identity == _identity(path):
                    connection.lend()
                    return connection
                # The file was removed or replaced, so writes to it would be lost.
                connection.discard()
        return None

    def put(self, connection: _PooledConnection) -> None:
        with self._lock:
            self._idle.setdefault(connection.path, []).append(connection)
            if not self._closer:
                self._closer = threading.Thread(target=self._close_soon, daemon=False)
                # No thread can start while the interpreter exits.
                with suppress(RuntimeError):
                    self._closer.start()

    def _close_soon(self) -> None:
        # This also wakes when the process ends. A run's worker process ends without calling `atexit` functions.
        threading.main_thread().join(_SECONDS_KEPT)
        if self._closer is threading.current_thread():
            self.close_idle()

    def close_idle(self) -> None:
        with self._lock:
            idle, self._idle, self._closer = self._idle, {}, None
            for connection in (each for connections in idle.values() for each in connections):
                connection.discard()


_pool = _Pool()
_statements: dict[Any, Any] = {}


class _PoolingDialect(SQLiteDialect_pysqlite):
    supports_statement_cache = True

    def __eq__(self, other: object) -> bool:
        """A compiled statement is cached under its dialect, and every engine has a dialect of its own."""
        return isinstance(other, _PoolingDialect)

    def __hash__(self) -> int:
        return hash(_PoolingDialect)

    @classmethod
    def engine_created(cls, engine: Engine) -> None:
        if len(_statements) > _MOST_STATEMENTS:
            _statements.clear()
        engine.update_execution_options(compiled_cache=_statements)

    def on_connect(self) -> Any:
        """Does nothing, since `connect` prepares a new connection. Doing so again would drop its parsed statements."""

    def connect(self, *arguments: Any, **options: Any) -> Any:
        connection: Any = _pool.take(path := arguments[0])
        if connection is None:
            connection = _PooledConnection(path, **options | {"check_same_thread": False})
            super().on_connect()(connection)
        return connection


class _DialectChoice(SQLiteDialect_pysqlite):
    @classmethod
    def get_dialect_cls(cls, url: URL) -> type[Dialect]:
        is_pooled = (url.database or "").startswith(tuple(_folders))
        return _PoolingDialect if is_pooled else SQLiteDialect_pysqlite
