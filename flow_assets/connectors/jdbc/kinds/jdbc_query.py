from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Literal

from flow_assets.connectors.jdbc.relation import QueriedRelation
from flow_assets.core.execution import Execution
from flow_assets.core.relations.base import Removal
from loader.entities import Selection
from loader.resources import Resource

if TYPE_CHECKING:
    from flow_assets.connectors.jdbc.scans import Scan, Types


class JdbcQueryRelation(QueriedRelation):
    """The result of a query that a database runs, for reading only.

    Its readers wait for the targets that write the tables that it names.

    ```yaml
    kind: jdbcQuery
    connection: shop_db
    sql: SELECT id, total FROM orders WHERE total > 0
    watermark: SELECT max(id), count(*) FROM orders
    ```
    """

    removal: ClassVar[Removal] = Removal.NOTHING

    kind: Literal["jdbcQuery"]

    def resources(self, selection: Selection) -> list[Resource]:
        return self.queried

    def prerequisites(self) -> list[Resource]:
        return self.queried

    def scan(self, selection: Selection, types: Types, execution: Execution) -> Scan:
        from flow_assets.connectors.jdbc.scans import query_scan

        return query_scan(self.server, self.query, selection, types, execution.spark)
