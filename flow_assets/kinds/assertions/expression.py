from __future__ import annotations

from functools import partial
from typing import Literal

from flow_assets.core.assertions.base import Assertion, sample_and_count
from flow_assets.core.assertions.row_diff import row_table
from flow_assets.core.execution import Execution
from flow_assets.core.sql_guards.planning import Evaluator
from flow_assets.engines.spark import sql
from loader.entities import Mapping
from loader.errors import counted
from loader.references import Ref
from loader.sql import Sql


class ExpressionAssertion(Assertion):
    """Holds if no row makes one of the predicates false. A predicate that gives NULL passes.

    ```yaml
    kind: expression
    mapping: people
    expected:
      - age >= 0
      - id IS NOT NULL
    ```
    """

    kind: Literal["expression"]
    mapping: Ref[Mapping]
    expected: list[Sql] = []
    """SQL predicates on the mapping's columns."""

    def failure(self, execution: Execution) -> str | None:
        frame, failures = execution.frame(self.mapping), []
        for predicate in self.expected:
            rows, count = sample_and_count(execution.planned(partial(_false_rows, frame, predicate)))
            if rows:
                table = row_table(rows, frame.columns)
                failures.append(f"{predicate.text} is false for {counted(count, 'row')}\n{table}")
        return "\n".join(failures) or None


def _false_rows(frame: sql.DataFrame, predicate: Sql, evaluator: Evaluator) -> sql.DataFrame:
    return frame.where(~evaluator.expression(predicate))
