from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

from flow_assets.connectors.jdbc.kinds.jdbc_table import JdbcTableRelation
from loader.field_types import Column
from loader.models import AlsoSpelled, Choice, Mark

if TYPE_CHECKING:
    from flow_assets.connectors.jdbc.ddl import DeclaredTable


class StorageFormat(Choice):
    ROWSTORE = "rowstore"
    COLUMNSTORE = "columnstore"


class SqlServerRelation(JdbcTableRelation):
    """A table in SQL Server, as `jdbcTable`. It has never run against a real server.

    ```yaml
    kind: sqlserver
    connection: shop_db
    table: visits
    storageFormat: rowstore
    schema:
      fields:
        - {name: id, type: int}
    ```
    """

    kind: Literal["sqlserver"]  # type: ignore[assignment]
    storage_format: Annotated[StorageFormat | None, Mark.COSMETIC, AlsoSpelled("storageformat")] = None
    """The storage format of a new table."""

    def shape(self, columns: list[Column]) -> DeclaredTable:
        return replace(super().shape(columns), is_columnstore=self.storage_format is StorageFormat.COLUMNSTORE)
