from __future__ import annotations

from typing import Literal

from flow_assets import spark
from flow_assets.execution import Execution
from flow_assets.hive.composing import Composer, Select
from flow_assets.lineage.columns import Columns
from flow_assets.lineage.tracer import Tracer
from flow_assets.mappings.query import QueryMapping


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

    def as_sql(self, composer: Composer) -> Select:
        return Select(composer.step(composer.text(self.query)))

    def lineage(self, tracer: Tracer) -> Columns:
        return tracer.query(self.query)
