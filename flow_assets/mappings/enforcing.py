"""What the mappings share that take a schema, or column names with their types."""

from __future__ import annotations

from flow_assets.execution import Execution
from flow_assets.lineage.tracer import Tracer
from flow_assets.mappings.base import FilteredMapping
from flow_assets.schemas.base import Schema
from loader.field_types import Column, FieldType


class EnforcingMapping(FilteredMapping):
    schema_: Schema | None = None
    """The columns of the result."""
    columns: dict[str, FieldType] = {}
    """In place of `schema`: names with their types."""

    @property
    def has_schema(self) -> bool:
        return bool(self.schema_ or self.columns)

    def wanted(self, execution: Execution) -> list[Column]:
        if self.schema_:
            return self.schema_.columns(execution)
        return [Column(name, field_type) for name, field_type in self.columns.items()]

    def wanted_names(self, tracer: Tracer) -> list[str] | None:
        """None if only Spark can tell."""
        if self.schema_ is None:
            return list(self.columns)
        if (declared := self.schema_.declared_columns()) is not None:
            return [column.name for column in declared]
        shape = tracer.columns(ref) if (ref := self.schema_.shaped_like()) else None
        return None if shape is None or shape.rest else [column.name for column in shape.visible]
