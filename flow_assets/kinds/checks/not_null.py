from __future__ import annotations

from typing import Literal

from flow_assets.core.checks.base import ColumnCheck, Subject
from flow_assets.engines.spark import sql


class NotNullCheck(ColumnCheck):
    """The column holds no NULL.

    ```yaml
    kind: notNull
    ```
    """

    kind: Literal["notNull"]

    def expectation(self) -> str:
        return "is not NULL"

    def failing(self, subject: Subject) -> sql.Column:
        return subject.column.isNull()
