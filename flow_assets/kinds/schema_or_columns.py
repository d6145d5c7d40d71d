"""What the kinds share that take a `schema`, or column names with their types."""

from typing import cast

from flow_assets.core.execution import Execution
from flow_assets.core.schemas.base import Schema
from loader import entities
from loader.field_types import Column, FieldType, typed_columns
from loader.kinds import Entity


class SchemaOrColumns(Entity):
    schema_: entities.Schema | None = None
    """The columns."""
    columns: dict[str, FieldType] = {}
    """In place of `schema`: the type of each column, by name."""

    @property
    def states_columns(self) -> bool:
        return bool(self.schema_ or self.columns)

    def require_columns(self) -> None:
        if not self.states_columns:
            raise self.error(f"the {self.category} needs 'schema' or 'columns'")

    def declared_columns(self) -> list[Column] | None:
        """Where they are known without Spark."""
        return self.schema_.declared_columns() if self.schema_ else typed_columns(self.columns)

    def wanted_columns(self, execution: Execution) -> list[Column]:
        return cast(Schema, self.schema_).columns(execution) if self.schema_ else typed_columns(self.columns)
