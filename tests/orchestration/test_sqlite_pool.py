"""Engines are made here as Dagster makes them: a new one, without a pool, for every statement."""

import sqlite3
from contextlib import closing, contextmanager

import pytest
import sqlalchemy as db

from flow_assets.orchestration import sqlite_pool
from tests.support import wait_for

NUMBERS = db.table("numbers", db.column("n"))


@contextmanager
def connected(file):
    with db.create_engine(f"sqlite:///{file}", poolclass=db.NullPool).begin() as connection:
        yield connection


def numbers(file):
    with connected(file) as connection:
        return connection.scalars(db.select(NUMBERS)).all()


def create(file):
    file.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(
            "PRAGMA journal_mode=WAL; CREATE TABLE numbers (n); INSERT INTO numbers VALUES (1), (2), (3)"
        )
    return file


@pytest.fixture
def file(tmp_path, monkeypatch):
    sqlite_pool._pool.close_idle()
    monkeypatch.setattr(sqlite_pool, "_SECONDS_KEPT", 3600)
    sqlite_pool.pool_connections(tmp_path / "instance")
    yield create(tmp_path / "instance" / "events.db")
    sqlite_pool._pool.close_idle()


def test_only_the_instances_engines_share_a_connection_and_a_compiled_statement(file, tmp_path):
    def distinct(path):
        used = []
        for number in (1, 2, 3):
            with connected(path) as connection:
                result = connection.execute(db.select(NUMBERS).where(NUMBERS.c.n == number))
                assert result.all() == [(number,)]
                used.append((connection.connection.dbapi_connection, result.context.compiled))
        return [len(set(each)) for each in zip(*used, strict=True)]

    assert distinct(file) == [1, 1]
    assert distinct(create(tmp_path / "instance2" / "events.db")) == [3, 3]


def test_a_query_that_was_left_unread_hides_no_later_commit(file):
    with connected(file) as connection:
        unread = connection.execute(db.select(NUMBERS))
        assert unread.fetchone() == (1,)
    with closing(sqlite3.connect(file)) as other, other:
        other.execute("INSERT INTO numbers VALUES (4)")
    assert numbers(file) == [1, 2, 3, 4]


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_a_transaction_that_was_cut_short_leaves_no_row_and_no_lock(file, error):
    def insert():
        with connected(file) as connection:
            connection.execute(NUMBERS.insert().values(n=4))
            raise error

    with pytest.raises(error):
        insert()
    with closing(sqlite3.connect(file, timeout=0)) as other, other:
        other.execute("INSERT INTO numbers VALUES (5)")
    assert numbers(file) == [1, 2, 3, 5]


def test_a_removed_database_is_noticed(file):
    assert numbers(file) == [1, 2, 3]
    file.parent.rename(file.parent.with_name("gone"))
    with pytest.raises(db.exc.OperationalError, match="unable to open"):
        numbers(file)


def test_commits_soon_reach_the_file_that_the_ui_watches_although_another_process_has_it_open(file, monkeypatch):
    monkeypatch.setattr(sqlite_pool, "_SECONDS_KEPT", 0.05)
    with closing(sqlite3.connect(file)) as other:
        other.execute("SELECT * FROM numbers").fetchall()
        before = file.stat().st_size
        with connected(file) as connection:
            connection.execute(NUMBERS.insert().values(n="x" * 100_000))
        wait_for(lambda: file.stat().st_size > before, "a checkpoint", seconds=30)
