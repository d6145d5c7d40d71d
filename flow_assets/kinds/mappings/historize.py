from __future__ import annotations

from functools import reduce
from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping, MappingRef
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import column, named_column
from loader.models import Choice


class InsertPosition(Choice):
    END = "end"
    BEGINNING = "beginning"


class HistorizeMapping(FilteredMapping):
    """Gives each row the time span in which it held: from its own time to that of its key's next row.

    A key's last row ends at NULL. A row that `filter` removes still ends the one before it.

    ```yaml
    kind: historize
    input: people
    keyColumns: city
    timeColumn: age
    ```
    """

    kind: Literal["historize"]
    input: MappingRef
    key_columns: list[str]
    """Rows that agree in these are versions of one thing."""
    time_column: str
    """The column with the time from which a row holds."""
    version_columns: list[str] = []
    """The columns that order a key's rows, ascending. By default, the time column does."""
    valid_from_column: str = "valid_from"
    """The new column with the row's own time."""
    valid_to_column: str = "valid_to"
    """The new column with the time of the key's next row, or NULL."""
    column_insert_position: InsertPosition = InsertPosition.END
    """Where the two new columns go."""

    def transform(self, execution: Execution) -> sql.DataFrame:
        frame = execution.frame(self.input)
        window = sql.Window.partitionBy(*(named_column(frame, name) for name in self.key_columns)).orderBy(
            *(named_column(frame, name) for name in self.version_columns or [self.time_column])
        )
        time = named_column(frame, self.time_column)
        span = {self.valid_from_column: time, self.valid_to_column: F.lead(time).over(window)}
        if self.column_insert_position is InsertPosition.END:
            return frame.withColumns(span)
        others = [column(name) for name in frame.columns if name.lower() not in map(str.lower, span)]
        return frame.select(*(value.alias(name) for name, value in span.items()), *others)

    def lineage(self, tracer: Tracer) -> Columns:
        columns, names = tracer.columns(self.input), [self.valid_from_column, self.valid_to_column]
        span = [columns.get(self.time_column).named(name) for name in names]
        if self.column_insert_position is InsertPosition.END:
            return reduce(Columns.with_column, span, columns)
        return Columns.of(span) + columns.without(names)
