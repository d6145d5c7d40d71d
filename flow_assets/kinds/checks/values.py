from __future__ import annotations

from typing import Literal

from flow_assets.core.checks.base import ColumnCheck, Subject, not_true
from flow_assets.core.checks.numbers import ExactType, number_in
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
    """Cast to the column's type. A number that an integer or a decimal cannot hold exactly matches nothing."""

    def expectation(self) -> str:
        return f"is one of {some(self.values, 12)}"

    def failing(self, subject: Subject) -> sql.Column:
        exact = ExactType.of(subject.data_type)

        def fitted(text: str) -> str | None:
            return exact.exactly(number) if exact and (number := number_in(text)) is not None else text

        listed = subject.column.isin([subject.typed(fitted(value)) for value in self.values])
        return subject.column.isNotNull() & not_true(listed)
