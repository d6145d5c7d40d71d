from __future__ import annotations

from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.mapping import MappingRef
from flow_assets.engines import spark
from flow_assets.engines.spark import F
from flow_assets.kinds.mappings.repeating import RepeatingMapping


class IterativeSqlMapping(RepeatingMapping):
    """Runs a query on its own result, until that has the same columns and rows twice in a row.

    `__this__` is first the input, and then the previous result.

    ```yaml
    kind: iterativeSql
    input: people
    sql: SELECT id, if(age > 20, age - 20, age) AS age FROM __this__
    ```
    """

    kind: Literal["iterativeSql"]
    input: MappingRef

    def transform(self, execution: Execution) -> spark.sql.DataFrame:
        return self.settled(execution.frame(self.input), _is_same, execution)


def _is_same(old: spark.sql.DataFrame, new: spark.sql.DataFrame) -> bool:
    if old.dtypes != new.dtypes or old.count() != new.count():
        return False
    return _comparable(old).exceptAll(_comparable(new)).isEmpty()


def _comparable(frame: spark.sql.DataFrame) -> spark.sql.DataFrame:
    """Replace maps by their JSON text, since Spark cannot compare maps."""
    frame = frame.toDF(*(f"c{index}" for index in range(len(frame.columns))))
    return frame.select(*(F.to_json(name) if "map<" in ddl else F.col(name) for name, ddl in frame.dtypes))
