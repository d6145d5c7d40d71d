from __future__ import annotations

from typing import Literal

from flow_assets.core.checks.base import ColumnCheck, Subject, not_true
from flow_assets.engines.spark import sql
from loader.errors import some


class ValuesCheck(ColumnCheck):
    """The column holds only listed values, or NULL.

    ```yaml
    kind: values
    values: [1, 2, 3]
    ```
    """

    kind: Literal["values"]
    values: list[str]
    """Cast to the column's type."""

    def expectation(self) -> str:
        return f"is one of {some(self.values, 12)}"

    def failing(self, subject: Subject) -> sql.Column:
        listed = subject.column.isin([subject.typed(value) for value in self.values])
        return subject.column.isNotNull() & not_true(listed)
