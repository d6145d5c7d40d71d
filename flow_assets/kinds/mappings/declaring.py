"""The base class of mappings that declare their own columns."""

from flow_assets.core.lineage.columns import UNKNOWN, Columns, Traced
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import Mapping
from flow_assets.kinds.schema_or_columns import SchemaOrColumns


class DeclaringMapping(SchemaOrColumns, Mapping):
    def wanted_names(self, tracer: Tracer) -> list[str] | None:
        """The declared column names, or None if it takes Spark to find them."""
        return tracer.declared_names(self.schema_) if self.schema_ else list(self.columns)

    def constant_columns(self) -> Columns:
        columns = self.declared_columns()
        return UNKNOWN if columns is None else Columns.of(Traced(column.name) for column in columns)
