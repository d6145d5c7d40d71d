"""The base class of mappings that run a query on its own result."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from flow_assets.common.errors import BuildError
from flow_assets.core.execution import Execution
from flow_assets.engines import spark
from flow_assets.kinds.mappings.query import QueryMapping
from loader.errors import counted


class RepeatingMapping(QueryMapping):
    max_iterations: Annotated[int, Field(gt=0)] = 99
    """The build fails if the result has not settled after this many runs."""

    def settled(
        self,
        start: spark.sql.DataFrame,
        is_same: Callable[[spark.sql.DataFrame, spark.sql.DataFrame], bool],
        execution: Execution,
    ) -> spark.sql.DataFrame:
        """Runs the query with `__this__` bound to `start`, and then to each result, until two in a row are the same."""
        if execution.only_describes:
            # A second run reveals the types and NULLs that appear only when the query reads its own result.
            return execution.query(self.query, execution.query(self.query, start))
        # Without checkpoints, each run would plan and compute all earlier ones again.
        previous = start.localCheckpoint()
        for _ in range(self.max_iterations):
            result = execution.query(self.query, previous).localCheckpoint()
            if is_same(previous, result):
                return result
            previous = result
        raise BuildError(
            f"the result still changes after {counted(self.max_iterations, 'iteration')}",
            hint="Make sure that the query comes to an end, or raise 'maxIterations'.",
        )
