from __future__ import annotations

from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.engines.spark import sql
from flow_assets.kinds.datasets.base import Dataset
from flow_assets.kinds.inline_records import Records
from flow_assets.kinds.schema_or_columns import SchemaOrColumns
from loader.field_types import Column


class ValuesDataset(SchemaOrColumns, Dataset):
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
    records: Records = Records()
    """The rows, as for a `values` relation."""

    def validate_definition(self) -> None:
        self.require_columns()
        self.records.rows(self.declared_columns() or [])

    def describe(self, execution: Execution) -> list[Column]:
        return self.wanted_columns(execution)

    def frame(self, execution: Execution) -> sql.DataFrame:
        return self.records.frame(execution.spark, self.describe(execution))
