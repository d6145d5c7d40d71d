from __future__ import annotations

from typing import Literal

from flow_assets.core.checks.rules import ColumnDocumentation
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.sources import note_source
from flow_assets.core.relations.base import SchemaRelation, Snapshot
from flow_assets.core.relations.unstored import UnstoredRelation
from flow_assets.engines.spark import sql
from flow_assets.kinds.inline_records import Records
from flow_assets.kinds.schema_or_columns import SchemaOrColumns
from loader.field_types import Column, FieldType


class ValuesRelation(SchemaOrColumns, UnstoredRelation, SchemaRelation):
    """Rows that are written in place, for reading only. It needs `schema` or `columns`; with both, `schema` counts.

    ```yaml
    kind: values
    columns: {code: string, rate: double}
    records:
      - [NO, 0.25]
      - {code: PE}
    ```
    """

    kind: Literal["values", "const"]
    columns: dict[str, FieldType] = {}  # type: ignore[assignment]
    """In place of `schema`: the type of each column, by name."""
    records: Records = Records()
    """Each is a list by position, a map by exact name, or a value for the first column. An omitted cell takes its
    field's `default`, or else NULL."""

    def validate_definition(self) -> None:
        self.require_columns()
        super().validate_definition()
        self.records.rows(self.declared_columns() or [])

    def column_notes(self) -> list[ColumnDocumentation]:
        return []

    def data_columns(self, execution: Execution) -> list[Column] | None:
        return self.wanted_columns(execution)

    def read(self, snapshot: Snapshot, execution: Execution) -> sql.DataFrame:
        note_source(rows=len(self.records))
        return self.records.frame(execution.spark, self.all_columns(execution) or [])
