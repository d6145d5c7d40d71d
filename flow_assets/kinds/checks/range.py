from __future__ import annotations

from typing import Literal

from flow_assets.core.checks.base import ColumnCheck, Subject, not_true
from flow_assets.core.checks.numbers import ExactType, number_in
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.types import field_type_of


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
    """The smallest value that passes. If both bounds are numbers, they count as written, whatever the column's type can
    hold, and text is compared as a number. Other bounds are cast to the column's type."""
    upper: str
    """The largest value that passes."""

    def expectation(self) -> str:
        return f"is from {self.lower} to {self.upper}"

    def failing(self, subject: Subject) -> sql.Column:
        # A bound that is no value of the type gives NULL, which must not let every row pass.
        return subject.column.isNotNull() & not_true(self._within(subject))

    def _within(self, subject: Subject) -> sql.Column:
        lower, upper = number_in(self.lower), number_in(self.upper)
        if lower is not None and upper is not None:
            if exact := ExactType.of(subject.data_type):
                return subject.column.between(subject.typed(exact.at_least(lower)), subject.typed(exact.at_most(upper)))
            if field_type_of(subject.data_type).is_text:
                return subject.column.try_cast("double").between(float(lower), float(upper))
        return subject.column.between(subject.typed(self.lower), subject.typed(self.upper))
