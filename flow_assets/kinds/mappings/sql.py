from __future__ import annotations

from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.view_sql import Select, ViewComposer
from flow_assets.engines import spark
from flow_assets.kinds.mappings.query import QueryMapping


class SqlMapping(QueryMapping):
    """A Spark SQL query over other mappings.

    ```yaml
    kind: sql
    sql: SELECT city, count(*) AS n FROM people GROUP BY city
    ```
    """

    kind: Literal["sql"]

    def transform(self, execution: Execution) -> spark.sql.DataFrame:
        return execution.query(self.query)

    def as_sql(self, composer: ViewComposer) -> Select:
        return Select(composer.step(composer.text(self.query)))

    def lineage(self, tracer: Tracer) -> Columns:
        return tracer.query(self.query)
