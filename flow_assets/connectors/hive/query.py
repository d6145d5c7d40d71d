"""The base class of relations that are a query over Spark's catalog."""

from __future__ import annotations

from functools import cached_property
from typing import Annotated

from flow_assets.connectors.hive.relation import CatalogRelation, tables_in
from flow_assets.connectors.hive.tables import HiveTableName
from flow_assets.core.view_sql import bare
from loader.models import Mark
from loader.references import ProjectFile
from loader.sql import Sql


class QueryRelation(CatalogRelation):
    sql: Annotated[str | None, Mark.SPARK_SQL] = None
    """Spark SQL. Its tables are those of the metastore, not mappings."""
    file: ProjectFile | None = None
    """A file that holds the query, and is no template."""

    @cached_property
    def query(self) -> Sql | None:
        text = (self.sql or "").strip() or (self.file.content if self.file else "")
        return Sql(bare(text), self.origin) if text.strip() else None

    @property
    def queried_tables(self) -> list[HiveTableName]:
        return tables_in(self.query) if self.query else []
