from typing import Literal

from flow_assets.core.checks.base import SchemaCheck, Subject
from flow_assets.core.checks.key_check import KeyCheck, Paths
from flow_assets.engines.spark.types import path_in


class PrimaryKeyCheck(KeyCheck, SchemaCheck):
    """No key is repeated. NULL equals NULL, but a key that is NULL throughout is skipped.

    ```yaml
    kind: primaryKey
    columns: [id, city]
    ```
    """

    kind: Literal["primaryKey"]
    columns: list[str]
    """The parts of the key."""

    def validate_definition(self) -> None:
        if not self.columns:
            raise self.error("'columns' is empty")

    def expectation(self) -> str:
        return f"has a unique ({', '.join(self.columns)})"

    def column_names(self) -> list[str]:
        return self.columns

    def key(self, subject: Subject) -> Paths:
        return [path_in(subject.frame, name) for name in self.columns]
