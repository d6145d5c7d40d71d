from __future__ import annotations

from typing import Literal

from flow_assets.core.checks.base import ColumnCheck, Subject
from flow_assets.engines.spark import F, sql


class LengthCheck(ColumnCheck):
    """The text's length lies between two bounds, both included. NULL passes.

    ```yaml
    kind: length
    minimum: 1
    maximum: 6
    ```
    """

    kind: Literal["length"]
    minimum: int | None = None
    """The fewest characters that pass."""
    maximum: int | None = None
    """The most characters that pass."""
    length: int | None = None
    """The exact length; overrides both bounds."""

    def validate_definition(self) -> None:
        if self.minimum is None and self.maximum is None and self.length is None:
            raise self.error("the check needs 'minimum', 'maximum' or 'length'")

    @property
    def _bounds(self) -> tuple[int, int | None]:
        return (self.minimum or 0, self.maximum) if self.length is None else (self.length, self.length)

    def expectation(self) -> str:
        least, most = self._bounds
        count = least if least == most else f"{least} or more" if most is None else f"{least} to {most}"
        return f"has {count} characters"

    def failing(self, subject: Subject) -> sql.Column:
        least, most = self._bounds
        length = F.length(subject.column)
        return length < least if most is None else ~length.between(least, most)
