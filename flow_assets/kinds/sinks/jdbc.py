from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal

from flow_assets.connectors.jdbc.database import create_if_absent
from flow_assets.connectors.jdbc.kinds.connection import database_of
from flow_assets.core.metrics.report import Measurement
from flow_assets.core.metrics.sink import Sink
from flow_assets.core.runtime import Runtime
from loader.entities import Connection
from loader.references import Ref
from loader.secrets import redact

if TYPE_CHECKING:
    import sqlalchemy as db


class JdbcSink(Sink):
    """Stores the metrics in four tables of a database, which it creates. Each phase is one transaction.

    ```yaml
    kind: jdbc
    connection: shop_db
    labels: {project: $project.name, status: $status}
    ```
    """

    kind: Literal["jdbc"]
    connection: Ref[Connection]
    """By name, or written in place."""
    labels_: dict[str, str] = {}
    """Stored once for all metrics of a phase."""
    table_prefix: str = "flowman_"
    """Goes before `metric_commits`, `metric_commit_labels`, `metrics` and `metric_labels`."""

    def publish(self, metrics: Sequence[Measurement], runtime: Runtime) -> None:
        database, now = database_of(self.connection, {}), datetime.now(UTC).replace(tzinfo=None)
        commits, commit_labels, values, value_labels = tables = _tables(
            self.table_prefix, database.vendor.table_options
        )
        with database.connect() as connection:
            for table in tables:
                create_if_absent(table, connection)
            with connection.begin():
                commit = _insert(connection, commits, ts=now)
                labels = {commit_labels: _rows(self.labels_, commit_id=commit), value_labels: []}
                for metric in metrics:
                    # MySQL has neither NaN nor infinity.
                    value = metric.value if math.isfinite(metric.value) else None
                    key = _insert(connection, values, commit_id=commit, name=metric.name, ts=now, value=value)
                    labels[value_labels] += _rows(metric.labels, metric_id=key)
                for table, rows in labels.items():
                    if rows:
                        connection.execute(table.insert(), rows)


def _tables(prefix: str, options: Mapping[str, Any]) -> list[db.Table]:
    """Defines the tables in Flowman's layout, with room for longer texts."""
    import sqlalchemy as db

    metadata = db.MetaData()

    def table(name: str, *columns: db.Column[Any]) -> db.Table:
        return db.Table(prefix + name, metadata, *columns, **options)

    def serial() -> db.Column[int]:
        return db.Column("id", db.BigInteger, db.Identity(), primary_key=True)

    def link(name: str, parent: db.Table) -> db.Column[int]:
        return db.Column(name, db.BigInteger, db.ForeignKey(parent.c.id), nullable=False)

    def text(name: str) -> db.Column[str]:
        return db.Column(name, db.UnicodeText)

    commits = table("metric_commits", serial(), db.Column("ts", db.DateTime))
    measured: list[db.Column[Any]] = [text("name"), db.Column("ts", db.DateTime), db.Column("value", db.Double)]
    values = table("metrics", serial(), link("commit_id", commits), *measured)
    return [
        commits,
        table("metric_commit_labels", link("commit_id", commits), text("name"), text("value")),
        values,
        table("metric_labels", link("metric_id", values), text("name"), text("value")),
    ]


def _insert(connection: db.Connection, table: db.Table, **row: object) -> int:
    key = connection.execute(table.insert(), row).inserted_primary_key
    assert key is not None
    return int(key[0])


def _rows(labels: Mapping[str, str], **owner: int) -> list[dict[str, object]]:
    return [{**owner, "name": name, "value": redact(value)} for name, value in labels.items()]
