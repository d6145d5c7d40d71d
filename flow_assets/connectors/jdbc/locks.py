"""One writer per partition of a table, and one commit at a time. Whoever takes a lock sweeps up after the dead."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as db

from flow_assets.common.errors import BuildError, StorageError
from flow_assets.common.lock_waits import LockWait
from flow_assets.connectors.jdbc.leases import RowLease
from flow_assets.connectors.jdbc.table import TableName

_COMMIT = "commit"
_PREFIX_BYTES = 20


class TableLocks:
    """The locks lie in the table of the manifests, which has to exist. No connection stays open for them."""

    def __init__(self, table: TableName) -> None:
        self.table, self._database = table, table.database
        self._held: list[RowLease] = []

    @contextmanager
    def _holding(self, slot: str) -> Iterator[RowLease]:
        lease, timeout = RowLease(self.table, slot), self._database.storage_settings.lock_timeout
        LockWait(f"another writer of the table {self.table}", timeout, lambda: lease.holder).until(lease.take)
        self._held.append(lease)
        try:
            yield lease
        finally:
            self._held.remove(lease)
            lease.release()

    @contextmanager
    def writing(self, slot: str) -> Iterator[None]:
        with self._holding(slot) as lease:
            self.sweep(own=lease)
            try:
                yield
            except Exception as error:
                if not isinstance(error, StorageError):
                    self._raise_if_gone(lease)
                raise

    def _raise_if_gone(self, lease: RowLease) -> None:
        """Raise a short error if the server or the lease is gone, in place of Spark's many long ones."""
        try:
            is_held = lease.is_held()
        except StorageError as error:
            raise StorageError(f"the connection to the database was lost: {error.message}") from None
        if not is_held:
            raise lease.lost()

    @contextmanager
    def committing(self) -> Iterator[db.Connection]:
        """A transaction that no other of ours on this table overlaps, and that fails if a lock has been lost."""
        with self._holding(_COMMIT), self._database.transaction() as connection:
            for lease in self._held:
                lease.confirm_in(connection)
            yield connection
            # No renewal got through meanwhile, so after a long transaction the leases would have run out.
            for lease in self._held:
                lease.renew_in(connection)

    def staging_name(self, prefix: str | None, slot: str) -> str:
        """Make a unique name, since a dead writer's Spark job may still run. It fits PostgreSQL's 63 bytes."""
        head = re.sub(r"\W", "", prefix or "staging").encode()[:_PREFIX_BYTES].decode(errors="ignore")
        return f"{head}_fa_{self.table.identity}_{slot}_{uuid.uuid4().hex[:12]}"

    def staging_tables(self) -> dict[str, str]:
        """The staging tables of live and dead writers, each with its slot."""
        pattern = re.compile(rf".*_fa_{self.table.identity}_([0-9a-f]{{12}})_[0-9a-f]{{12}}")
        with self._database.transaction() as connection:
            names = db.inspect(connection).get_table_names(self.table.schema)
        return {name: match[1] for name in names if (match := pattern.fullmatch(name))}

    def sweep(self, own: RowLease | None = None) -> None:
        """Drops the staging tables of dead writers."""
        for name, slot in self.staging_tables().items():
            if own and slot == own.slot:
                # Had the lease been lost before the listing, this could be its new holder's table.
                own.confirm()
                self._drop(name)
            elif (lease := RowLease(self.table, slot)).take():
                try:
                    self._drop(name)
                finally:
                    lease.release()

    def _drop(self, name: str) -> None:
        with self._database.transaction() as connection:
            self.table.beside(name).drop(connection, checkfirst=True)

    def discard(self, name: str) -> None:
        """Drops a staging table of this writer's. If that fails, the next writer does it."""
        with suppress(BuildError):
            self._drop(name)
