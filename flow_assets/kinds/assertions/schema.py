from __future__ import annotations

from typing import Literal

from flow_assets.core.assertions.base import Assertion
from flow_assets.core.assertions.schema_diff import schema_diff
from flow_assets.core.execution import Execution
from flow_assets.core.schemas.base import Schema
from flow_assets.engines.spark.types import columns_of
from loader.entities import Mapping
from loader.field_types import FieldType, typed_columns
from loader.references import Ref


class SchemaAssertion(Assertion):
    """Holds if a mapping has exactly these columns, nested ones included.

    ```yaml
    kind: schema
    mapping: people
    columns: {id: int, city: string, age: int}
    ignoreNullability: true
    ```
    """

    kind: Literal["schema"]
    mapping: Ref[Mapping]
    schema_: Schema | None = None
    """The columns that are expected."""
    columns: dict[str, FieldType] = {}
    """In place of `schema`: a type for each name. All are nullable."""
    ignore_types: bool = False
    """Structs, arrays and maps still have to be where they are expected."""
    ignore_nullability: bool = False
    """Whether nullability may differ."""
    ignore_case: bool = False
    """Whether the case of names may differ."""
    ignore_order: bool = False
    """Whether the order of columns may differ."""

    def validate_definition(self) -> None:
        if not (self.schema_ or self.columns):
            raise self.error("the assertion needs 'schema' or 'columns'")

    def failure(self, execution: Execution) -> str | None:
        differences = schema_diff(
            columns_of(execution.frame(self.mapping).schema),
            self.schema_.columns(execution) if self.schema_ else typed_columns(self.columns),
            ignore_types=self.ignore_types,
            ignore_nullability=self.ignore_nullability,
            ignore_case=self.ignore_case,
            ignore_order=self.ignore_order,
        )
        return "\n  ".join(differences) or None
