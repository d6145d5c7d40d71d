from __future__ import annotations

from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.engines.spark import sql
from flow_assets.kinds.inline_records import Records
from flow_assets.kinds.mappings.declaring import DeclaringMapping


class ValuesMapping(DeclaringMapping):
    """Rows that are written in place. It needs `schema` or `columns`; with both, `schema` counts.

    ```yaml
    kind: values
    columns: {id: int, city: string, since: date}
    records:
      - [1, Oslo, 2024-01-31]
      - {id: 2, city: Lima}
      - 3
    ```
    """

    kind: Literal["values", "const"]
    records: Records = Records()
    """Each is a list by position, a map by exact name, or a value for the first column. An omitted cell takes its
    field's `default`, or else NULL."""

    def validate_definition(self) -> None:
        self.require_columns()
        self.records.rows(self.declared_columns() or [])

    def transform(self, execution: Execution) -> sql.DataFrame:
        return self.records.frame(execution.spark, self.wanted_columns(execution))

    def lineage(self, tracer: Tracer) -> Columns:
        return self.constant_columns()
