"""Opens the command line's Dagster instance."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import dagster as dg
from sqlalchemy import Engine, create_engine, event

from flow_assets.common.file_locks import locked
from flow_assets.common.lock_waits import lock_timeout
from flow_assets.common.state_folder import keeping_state
from flow_assets.orchestration.instance import prepare_instance
from loader.project import Project

_EVENT_LOG = "dagster._core.storage.event_log.sqlite.sqlite_event_log"


def open_instance(project: Project) -> dg.DagsterInstance:
    folder = prepare_instance(project)
    # Two first commands at once would both create the instance's tables.
    with keeping_state(folder), locked(folder / ".flow-assets.lock", lock_timeout(project)):
        instance = dg.DagsterInstance.from_config(str(folder))
        instance.get_runs(limit=1), instance.all_asset_keys()
    return instance


@contextmanager
def databases_kept_open(folder: Path) -> Iterator[None]:
    """Dagster connects anew for each event, and SQLite syncs and folds its log each time the last connection closes."""
    kept: set[str] = set()

    def on_connect(connection: object, _: object) -> None:
        if isinstance(connection, sqlite3.Connection):
            with suppress(sqlite3.Error):
                file = connection.execute("PRAGMA database_list").fetchone()[2]
                if Path(file).is_relative_to(root) and connection.execute("PRAGMA journal_mode").fetchone()[0] == "wal":
                    # A power cut can then cost the last events, but cannot damage the file.
                    connection.execute("PRAGMA synchronous = NORMAL")
                    if file not in kept:
                        kept.add(file)
                        other = held.enter_context(closing(sqlite3.connect(file, check_same_thread=False)))
                        other.execute("PRAGMA user_version").fetchall()

    root = folder.resolve()
    with ExitStack() as held:
        event.listen(Engine, "connect", on_connect)
        held.callback(event.remove, Engine, "connect", on_connect)
        yield


@contextmanager
def statements_kept() -> Iterator[None]:
    """Dagster makes an engine for each event, which has to compile its SQL anew. They hold no connections."""
    engines: dict[str, Engine] = {}

    def engine_for(url: str, **options: Any) -> Engine:
        return engines.get(url) or engines.setdefault(url, create_engine(url, **options))

    with patch(f"{_EVENT_LOG}.create_engine", engine_for, create=True):
        yield
