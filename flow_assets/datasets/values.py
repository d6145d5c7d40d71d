from __future__ import annotations

from typing import Literal, cast

from flow_assets.datasets.base import Dataset
from flow_assets.execution import Execution
from flow_assets.inline_records import Records
from flow_assets.schemas.base import Schema
from flow_assets.spark import sql
from loader import entities
from loader.field_types import Column, FieldType


class ValuesDataset(Dataset):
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
    schema_: entities.Schema | None = None
    columns: dict[str, FieldType] = {}
    """The type of each column, by name."""
    records: Records = Records()
    """As for a `values` relation."""

    def validate_definition(self) -> None:
        if not (self.schema_ or self.columns):
            raise self.error("the dataset needs 'schema' or 'columns'")
        self.records.rows((self.schema_.declared_columns() or []) if self.schema_ else self._listed)

    @property
    def _listed(self) -> list[Column]:
        return [Column(name, field_type) for name, field_type in self.columns.items()]

    def describe(self, execution: Execution) -> list[Column]:
        return cast(Schema, self.schema_).columns(execution) if self.schema_ else self._listed

    def frame(self, execution: Execution) -> sql.DataFrame:
        return self.records.frame(execution.spark, self.describe(execution))
