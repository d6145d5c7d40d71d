from __future__ import annotations

from typing import Literal

from flow_assets.core.assertions.base import Assertion, sample_and_count
from flow_assets.core.assertions.row_diff import row_table
from flow_assets.core.execution import Execution
from flow_assets.engines.spark import F
from flow_assets.engines.spark.types import column, path_in
from loader.entities import Mapping
from loader.errors import counted
from loader.references import Ref


class UniqueKeyAssertion(Assertion):
    """Holds if no two rows have the same key. Two NULLs count as the same value.

    ```yaml
    kind: uniqueKey
    mapping: people
    key: id
    ```
    """

    kind: Literal["uniqueKey"]
    mapping: Ref[Mapping]
    key: list[str]
    """One column, or several."""

    def validate_definition(self) -> None:
        if not self.key:
            raise self.error("'key' names no column")

    def failure(self, execution: Execution) -> str | None:
        frame = execution.frame(self.mapping)
        key = [column(*path_in(frame, name)).alias(f"key_{index}") for index, name in enumerate(self.key)]
        rows, count = sample_and_count(frame.groupBy(*key).count().where(F.col("count") > 1))
        if not rows:
            return None
        return f"found {counted(count, 'repeated key')}\n{row_table(rows, [*self.key, '(rows)'])}"
