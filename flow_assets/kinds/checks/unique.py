from __future__ import annotations

from typing import Literal

from flow_assets.core.checks.base import ColumnCheck, Subject
from flow_assets.core.checks.key_check import KeyCheck, Paths


class UniqueCheck(KeyCheck, ColumnCheck):
    """No value is repeated. NULLs are skipped.

    ```yaml
    kind: unique
    ```
    """

    kind: Literal["unique"]

    def expectation(self) -> str:
        return "is unique"

    def key(self, subject: Subject) -> Paths:
        return [subject.path]
