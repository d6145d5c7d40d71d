"""Makes all of a build's tasks see a table as it was at one moment, however often Spark computes its rows."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from flow_assets.connectors.jdbc.database import Database, run
from flow_assets.connectors.jdbc.sessions import is_pooled

if TYPE_CHECKING:
    from flow_assets.connectors.jdbc.scans import Scan
    from flow_assets.core.execution import Execution
    from flow_assets.engines.spark import sql

# The session is idle while Spark works, and neither the server nor a gateway may end it for that.
_EXPORT = (
    "SELECT pg_export_snapshot(), pg_backend_pid(), set_config('tcp_keepalives_idle', '60', true), "
    "set_config('idle_in_transaction_session_timeout', '0', true)"
)
# To an older snapshot, a table that was truncated, rewritten or made anew looks empty.
_REFUSE_REPLACED = """DO $$ DECLARE replaced text := (
  SELECT min(l.relation::regclass::text) FROM pg_locks l LEFT JOIN pg_class c ON c.oid = l.relation
  WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND pg_get_indexdef(l.relation) IS NULL
    AND (c.oid IS NULL OR c.relfilenode NOT IN (0, pg_relation_filenode(c.oid)))
); BEGIN IF replaced IS NOT NULL THEN
  RAISE 'the table % was truncated or replaced while it was read. Build again.', replaced;
END IF; END $$"""
_exported: WeakKeyDictionary[Execution, dict[tuple[str, str | None], str | None]] = WeakKeyDictionary()


def read_consistently(scan: Scan, execution: Execution) -> sql.DataFrame:
    """PostgreSQL's sessions can share a snapshot. Elsewhere the rows are copied."""
    database = scan.database
    # With several hosts, a task might reach another server than we do.
    if database.vendor.sqlglot != "postgres" or len(database.address.hosts) > 1:
        return copied(scan, execution)
    snapshots, key = _exported.setdefault(execution, {}), (database.place, database.setting("user"))
    if key not in snapshots:
        snapshots[key] = _export(database, execution)
    if snapshots[key] is None:
        return copied(scan, execution)
    statements = ["BEGIN ISOLATION LEVEL REPEATABLE READ", f"SET TRANSACTION SNAPSHOT '{snapshots[key]}'"]
    # Planning the query locks its tables, so that none is replaced after the look at them.
    statements += [database.setting("sessionInitStatement") or "", f"EXPLAIN {scan.query}", _REFUSE_REPLACED]
    return scan.load(execution.spark, "\n;".join(filter(None, statements)))


def _export(database: Database, execution: Execution) -> str | None:
    """Export a snapshot, which locks no table. Return None behind a pool, which may have no second connection."""
    with ExitStack() as holding:
        connection = holding.enter_context(database.connect(is_brief=True))
        connection.execution_options(isolation_level="REPEATABLE READ")
        exported = run(connection, _EXPORT).one()
        if is_pooled(connection, exported.pg_backend_pid):
            return None
        execution.at_end(holding.pop_all().close)
        return str(exported.pg_export_snapshot)


def copied(scan: Scan, execution: Execution) -> sql.DataFrame:
    """One statement reads all rows, and Spark keeps them."""
    spark = execution.spark
    # Two executors could each run the statement, if they were the first to need the rows at the same time.
    is_cluster = not (spark.conf.get("spark.master", None) or "").startswith("local")
    return replace(scan, splitting={}).load(spark).localCheckpoint(eager=is_cluster)
