from __future__ import annotations

from typing import Literal

from flow_assets.core.checks.base import Check, ColumnCheck, SchemaCheck, Subject, not_true
from flow_assets.core.sql_guards.planning import check_condition
from flow_assets.engines.spark import sql
from loader.sql import Sql


class _ExpressionCheck(Check):
    expression: Sql
    """May use any column."""

    def expectation(self) -> str:
        return "satisfies " + " ".join(self.expression.text.split())

    def failing(self, subject: Subject) -> sql.Column:
        return not_true(check_condition(self.expression, subject.frame, subject.execution))


class ColumnExpressionCheck(_ExpressionCheck, ColumnCheck):
    """An SQL predicate is true for each row. A NULL result fails.

    ```yaml
    kind: expression
    expression: id > 0
    ```
    """

    kind: Literal["expression"]


class SchemaExpressionCheck(_ExpressionCheck, SchemaCheck):
    """An SQL predicate is true for each row. A NULL result fails.

    ```yaml
    kind: expression
    expression: id > 0 OR city IS NULL
    ```
    """

    kind: Literal["expression"]
