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

    ## Cells

    The `records` of every `values` and `mock` kind keep their text, so `0100` is not a number and `NO` is not a
    boolean. Each cell is rendered as a template, and then parsed for its column. A cell that does not fit is an error,
    and so is NULL in a field that is not nullable.

    | Type | A cell is |
    |---|---|
    | Text | Taken as it is. `""` stays empty; for all other types it is NULL. |
    | Integers | A whole number in the type's range |
    | `float`, `double`, `decimal` | A number, with or without grouping commas; the first two take `NaN`, `Infinity` |
    | `boolean` | `true` or `false`, in any case |
    | `date` | `2024-01-31` or `2024-1-31` |
    | `timestamp` | A date, perhaps with a time after `T` or a space, and an offset (by default Spark's time zone) |
    | Any other | NULL only |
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
