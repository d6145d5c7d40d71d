"""A lock that is a row beside a table's manifests.

A lock of the session would not do. A pool hands the session to other clients between transactions, and a firewall
drops a connection that is idle while Spark works.
"""

import json
import uuid
from contextlib import suppress
from datetime import UTC
from typing import Any

import sqlalchemy as db

from flow_assets.common.errors import BuildError, StorageError
from flow_assets.common.lock_waits import LockTimeout, holder_in
from flow_assets.connectors.jdbc.manifests import NO_PARTITION, manifests_table
from flow_assets.connectors.jdbc.table import Condition, TableName, short_hash
from flow_assets.storage.lease import Lease, is_abandoned

_left_behind: set[str] = set()
"""The leases that this process could not remove, which it need not wait for."""


class RowLease(Lease):
    """The row has the holder's token as `writer`, and the server's time in milliseconds as `row_count`."""

    def __init__(self, name: TableName, slot: str) -> None:
        super().__init__(f"of the table {name}", name.database.storage_settings.lease.total_seconds())
        self._name, self._table, self._token = name, manifests_table(name), f"lock {uuid.uuid4().hex}"
        # Under an id of its own, so that it is none of the table's entries.
        self._key = {"table_id": short_hash("locks", name.name), "entry_id": short_hash(slot)}
        self.slot = slot
        self.holder: str | None = None
        """Who held the lease at the last try."""

    def _row(self, token: str | None = None) -> Condition:
        columns = self._table.c
        # Oracle compares long text only with LIKE.
        owned = [columns.writer.like(token)] if token else []
        return db.and_(*(columns[name] == value for name, value in self._key.items()), *owned)

    def _now(self, connection: db.Connection) -> int:
        now = connection.scalar(db.select(db.literal_column(self._name.database.vendor.locking.clock, db.DateTime)))
        assert now is not None
        return int((now if now.tzinfo else now.replace(tzinfo=UTC)).timestamp() * 1000)

    def take(self) -> bool:
        """Take the lease. Return False while another writer holds it."""
        with suppress(LockTimeout, _Taken):
            with self._name.database.transaction(is_brief=True) as connection:
                try:
                    self._claim(connection)
                except db.exc.DBAPIError as error:
                    # Either means that another contender came at the same moment.
                    if isinstance(error, db.exc.IntegrityError) or "deadlock" in str(error.orig).lower():
                        raise _Taken from error
                    raise
            self.keep_alive()
            return True
        return False

    def _claim(self, connection: db.Connection) -> None:
        now = self._now(connection)
        if held := connection.execute(db.select(self._table).where(self._row())).first():
            content = held.manifest.encode()
            self.holder = holder_in(content)
            if held.writer not in _left_behind and not is_abandoned(content, (now - held.row_count) / 1000):
                raise _Taken
            unrenewed = db.delete(self._table).where(self._row(held.writer), self._table.c.row_count == held.row_count)
            if not connection.execute(unrenewed).rowcount:
                raise _Taken
        row: dict[str, Any] = {
            "table_name": self._name.name,
            "writer": self._token,
            "partition_values": json.dumps(NO_PARTITION),
        }
        connection.execute(
            db.insert(self._table), self._key | row | {"row_count": now, "manifest": self.content().decode()}
        )

    def renew_in(self, connection: db.Connection) -> bool:
        """Until this transaction ends, the row is locked and no other writer can take the lease."""
        renewal = db.update(self._table).where(self._row(self._token)).values(row_count=self._now(connection))
        self.was_lost = not connection.execute(renewal).rowcount
        return not self.was_lost

    def confirm_in(self, connection: db.Connection) -> None:
        if not self.renew_in(connection):
            raise self.lost()

    def renew(self) -> bool:
        try:
            with self._name.database.transaction(is_brief=True) as connection:
                return self.renew_in(connection)
        except BuildError as error:
            # The next renewal may get through.
            raise StorageError(error.message) from error

    def _extend(self) -> bool:
        """A renewal cannot bring a lost lease back, so it counts however late it comes."""
        return self.renew()

    def remove(self) -> None:
        with self._name.database.transaction(is_brief=True) as connection:
            connection.execute(db.delete(self._table).where(self._row(self._token)))

    def release(self) -> None:
        self._released.set()
        try:
            self.remove()
        except BuildError:
            _left_behind.add(self._token)


class _Taken(Exception):
    """Another writer holds the lease."""
