from __future__ import annotations

from typing import ClassVar, Literal

from flow_assets.connectors.hive.query import QueryRelation
from flow_assets.connectors.hive.relation import HiveSnapshot, combined
from flow_assets.connectors.hive.tables import HiveTableName
from flow_assets.connectors.hive.views import through_views
from flow_assets.core.relations.base import PartitionedRelation, Removal
from flow_assets.storage.stores import Stores
from loader.entities import Selection
from loader.resources import Resource


class HiveQueryRelation(QueryRelation, PartitionedRelation):
    """The rows of a query over Hive tables and views. It is only read, after the targets that write those.

    ```yaml
    kind: hiveQuery
    sql: SELECT id, upper(city) AS city FROM VALUES (1, 'Oslo') AS people(id, city)
    ```
    """

    removal: ClassVar[Removal] = Removal.NOTHING

    kind: Literal["hiveQuery"]

    def validate_definition(self) -> None:
        super().validate_definition()
        if self.query is None:
            raise self.error("the relation needs 'sql' or 'file'")

    def source_sql(self) -> str:
        assert self.query is not None
        return f"({self.query.text})"

    def tables_read(self) -> list[HiveTableName]:
        return self.queried_tables

    def resources(self, selection: Selection) -> list[Resource]:
        return through_views([name.resource for name in self.queried_tables], self.scope)

    def snapshot(self, selection: Selection, stores: Stores) -> HiveSnapshot:
        if self.query and self.query.reads_clock:
            return HiveSnapshot(None, selection=selection)
        return combined([self.contents_if_table(name, stores) for name in self.queried_tables], selection)
