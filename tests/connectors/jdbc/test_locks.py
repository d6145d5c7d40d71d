"""Waiting for the locks of a table, also behind PgBouncer."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from flow_assets.common.lock_waits import LockTimeout
from loader.errors import FlowAssetsError
from tests.connectors.jdbc.rig import define_items, rows_of, write
from tests.connectors.jdbc.servers import USER, pgbouncer

HOLDER = """
import sys
from flow_assets.kinds.registry import open_project
from flow_assets.core.relations.destination import Mode
from loader.project import Overrides
project = open_project(sys.argv[1], Overrides(dict(pair.split("=", 1) for pair in sys.argv[2:])))
with project.scope().entity("relation", "items").destination({"part": ["a"]}, Mode.OVERWRITE, "items", None).lock():
    print(flush=True)
    sys.stdin.read()
"""


@contextmanager
def another_writer(shop):
    words = [sys.executable, "-c", HOLDER, shop.folder, *(f"{key}={value}" for key, value in shop.environment.items())]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("pool_size", [1, 3])
def test_behind_pgbouncer_a_lock_holds_until_its_writer_dies(shop, new_database, pool_size, caplog):
    database = new_database("postgresql").connect(shop)
    define_items(shop, "partition: {part: $p}")
    shop.write("assets.yml", "storage: {lockTimeout: 3s, lease: 2s}")
    with pgbouncer(database, pool_size) as shop.environment["db_url"]:
        shop.build(phase="create")
        with another_writer(shop) as holder:
            write(shop, "1,x,", "p=b")
            with pytest.raises(LockTimeout, match=rf"after 3 s: the lock is held by process {holder.pid} on \S+ since"):
                shop.build()
            assert f"for at most 3 s: the lock is held by process {holder.pid}" in caplog.text
        write(shop, "2,y,")
        with another_writer(shop) as holder:
            # It falls silent, as one does that dies on another machine.
            shop.write("assets.yml", "storage: {lockTimeout: 20s}")
            os.kill(holder.pid, signal.SIGSTOP)
            write(shop, " ".join(f"{n},z," for n in range(3, 3000)))
        define_items(shop, "kind: merge, mergeKey: id, clauses: {action: delete, condition: source.id > 3}")
        shop.build()
        assert shop.stored("items") == [(1, "x", "b"), (3, "z", "a")]
    assert database.run("SELECT count(*) FROM flow_assets_manifests WHERE writer LIKE 'lock %'") == [(0,)]


def test_behind_pgbouncer_settings_hold_in_each_transaction_or_are_refused(shop, new_database):
    database = new_database("postgresql").connect(shop)
    database.run("CREATE SCHEMA sales")
    with pgbouncer(database, 2, ignoring="extra_float_digits,options,search_path") as shop.environment["db_url"]:
        define_items(shop, table="properties: {currentSchema: sales}")
        with pytest.raises(FlowAssetsError, match="ignores currentSchema=sales"):
            shop.build(phase="create")
        define_items(shop, table="properties: {sessionInitStatement: SET LOCAL search_path = sales}")
        shop.build(phase="create")
    assert (database.tables(), rows_of(database, "sales.items")) == ([], [])


@pytest.mark.parametrize("locks", ["row", "table"])
def test_a_wait_for_another_tools_lock_names_its_session_and_ends(shop, database, locks, caplog):
    define_items(shop)
    shop.build(phase="create"), write(shop, "1,x,a")
    shop.write("assets.yml", "storage: {lockTimeout: 2s}")
    is_mariadb = database.vendor == "mariadb"
    statement = "UPDATE items SET code = 'y'" if locks == "row" else "LOCK TABLE items" + " WRITE" * is_mariadb
    with database.server.engine(database.name).connect() as theirs:
        number = theirs.exec_driver_sql("SELECT connection_id()" if is_mariadb else "SELECT pg_backend_pid()").scalar()
        theirs.exec_driver_sql("BEGIN"), theirs.exec_driver_sql(statement)
        if is_mariadb:
            with pytest.raises(LockTimeout, match="a session that this user may not see"):
                write(shop, "2,z,a")
            database.server.run(f"GRANT PROCESS ON *.* TO {USER}")
        try:
            with pytest.raises(LockTimeout, match=f"after 2 s: the lock is held by session {number} of the user"):
                write(shop, "2,z,a")
        finally:
            if is_mariadb:
                database.server.run(f"REVOKE PROCESS ON *.* FROM {USER}")
    assert f"the lock is held by session {number}" in caplog.text
    assert rows_of(database) == [(1, "x", "a")]
