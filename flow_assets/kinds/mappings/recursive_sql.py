from __future__ import annotations

from functools import cached_property
from itertools import accumulate
from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.engines import spark
from flow_assets.kinds.mappings.repeating import RepeatingMapping
from loader.sql import THIS, Sql, tokenize
from loader.templating.unknown import is_unknown


class RecursiveSqlMapping(RepeatingMapping):
    """A UNION that refers to its own result as `__this__`.

    The first branch gives the rows to start from. Then the whole query runs on the whole previous result, again and
    again, until the number of rows stays the same.

    ```yaml
    kind: recursiveSql
    sql: |
      SELECT 1 AS n, 1 AS factorial
      UNION ALL
      SELECT n + 1, factorial * (n + 1) FROM __this__ WHERE n < 3
    ```
    """

    kind: Literal["recursiveSql"]

    def validate_definition(self) -> None:
        if not is_unknown(self.query.text):
            _ = self.seed

    @cached_property
    def seed(self) -> Sql:
        """The first branch of the outermost UNION."""
        tokens = tokenize(self.query.text)
        kinds = [token.token_type.name for token in tokens]
        depths = accumulate((kind == "L_PAREN") - (kind == "R_PAREN") for kind in kinds)
        unions = [(depth, index) for index, depth in enumerate(depths) if kinds[index] == "UNION"]
        depth, end = min(unions, default=(0, 0))
        if not end or any(kind != "L_PAREN" for kind in kinds[:depth]):
            raise self.query.origin.error("the query is no UNION", f"Write: first rows UNION ALL a query of {THIS}.")
        if any(token.text == THIS for token in tokens[:end]):
            raise self.query.origin.error(
                f"the first branch of the UNION uses {THIS}", "It has to give the first rows."
            )
        return Sql(self.query.text[: tokens[end - 1].end + 1] + ")" * depth, self.query.origin)

    def transform(self, execution: Execution) -> spark.sql.DataFrame:
        return self.settled(execution.query(self.seed), lambda old, new: old.count() == new.count(), execution)

    def lineage(self, tracer: Tracer) -> Columns:
        return tracer.query(self.query)
