from __future__ import annotations

from typing import Literal

from flow_assets.core.checks.base import ColumnCheck, Subject, not_true
from flow_assets.engines.spark import sql


class RangeCheck(ColumnCheck):
    """The column lies between two bounds, both included, or is NULL.

    ```yaml
    kind: range
    lower: 0
    upper: 360
    ```
    """

    kind: Literal["range"]
    lower: str
    """The smallest value that passes. Both bounds are cast to the column's type."""
    upper: str
    """The largest value that passes."""

    def expectation(self) -> str:
        return f"is from {self.lower} to {self.upper}"

    def failing(self, subject: Subject) -> sql.Column:
        # A bound that is no value of the type gives NULL, which must not let every row pass.
        within = subject.column.between(subject.typed(self.lower), subject.typed(self.upper))
        return subject.column.isNotNull() & not_true(within)
