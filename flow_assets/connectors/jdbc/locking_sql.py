"""How each database is asked about its locks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Locking:
    clock: str = "CURRENT_TIMESTAMP"
    """The server's time, by which a lease runs out."""
    isolation: str | None = None
    """The level under which `lock_table` does what it says."""
    lock_table: str | None = None
    """Keeps other writers of the table `{}` out until the transaction ends."""
    session: str | None = None
    """Gives the number of the session."""
    limit_wait: str | None = None
    """Limits each wait to `{seconds}`, unless the server's own limit is lower; with `{local}`, for one transaction."""
    timed_out: str | None = None
    """A pattern for the SQLSTATE, a space and the text of the error that ends such a wait."""
    blockers: tuple[str, ...] = ()
    """Each gives the number, user, host and start of the sessions that `{}` waits for. Some need special rights."""


POSTGRESQL = Locking(
    clock="clock_timestamp()",
    isolation="READ COMMITTED",
    # This mode also holds back the check of a foreign key, so no new row can come to refer to the table.
    lock_table="LOCK TABLE {} IN EXCLUSIVE MODE",
    session="SELECT pg_backend_pid()",
    limit_wait="SELECT set_config('lock_timeout', LEAST({seconds} * 1000, "
    "NULLIF(1000 * extract(epoch FROM current_setting('lock_timeout')::interval), 0))::int::text, {local})",
    timed_out=r"^55P03",
    blockers=(
        "SELECT pid, usename, host(client_addr), date_trunc('second', xact_start) FROM pg_stat_activity "
        "WHERE pid = ANY(pg_blocking_pids({}))",
    ),
)
_MYSQL_TRANSACTIONS = (
    "SELECT p.id, p.user, p.host, t.trx_started FROM information_schema.innodb_trx t "
    "JOIN information_schema.processlist p ON p.id = t.trx_mysql_thread_id "
)
_MYSQL_WAITER = "(SELECT trx_id FROM information_schema.innodb_trx WHERE trx_mysql_thread_id = {0})"
MYSQL = Locking(
    clock="UTC_TIMESTAMP(6)",
    # Only this level locks the gaps between rows.
    isolation="REPEATABLE READ",
    # LOCK TABLES would end the transaction.
    lock_table="SELECT count(*) FROM {} FOR UPDATE",
    session="SELECT CONNECTION_ID()",
    limit_wait="SET innodb_lock_wait_timeout = LEAST(@@innodb_lock_wait_timeout, {seconds}), "
    "lock_wait_timeout = LEAST(@@lock_wait_timeout, {seconds})",
    timed_out=r"\(1205,",
    blockers=(
        f"{_MYSQL_TRANSACTIONS} WHERE t.trx_id IN "
        f"(SELECT blocking_trx_id FROM information_schema.innodb_lock_waits WHERE requesting_trx_id = {_MYSQL_WAITER})",
        f"{_MYSQL_TRANSACTIONS} WHERE t.trx_id IN (SELECT blocking_engine_transaction_id "
        f"FROM performance_schema.data_lock_waits WHERE requesting_engine_transaction_id = {_MYSQL_WAITER})",
        # The holder of a lock on a whole table is not listed, but is one of those that were there first.
        "SELECT p.id, p.user, p.host, NULL FROM information_schema.processlist p, information_schema.processlist w "
        "WHERE w.id = {0} AND w.state LIKE 'Waiting for%lock' AND p.id NOT IN (w.id, CONNECTION_ID()) AND p.db = w.db",
    ),
)
SQL_SERVER = Locking(
    clock="SYSUTCDATETIME()",
    lock_table="SELECT TOP 1 1 FROM {} WITH (TABLOCKX, HOLDLOCK)",
    session="SELECT @@SPID",
    limit_wait="SET LOCK_TIMEOUT {seconds}000",
    timed_out=r"\(1222\)",
    blockers=(
        "SELECT s.session_id, s.login_name, s.host_name, s.last_request_start_time FROM sys.dm_exec_requests r "
        "JOIN sys.dm_exec_sessions s ON s.session_id = r.blocking_session_id WHERE r.session_id = {}",
    ),
)
ORACLE = Locking(clock="SYS_EXTRACT_UTC(SYSTIMESTAMP)", lock_table="LOCK TABLE {} IN EXCLUSIVE MODE")
