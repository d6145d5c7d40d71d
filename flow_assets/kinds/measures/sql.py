from __future__ import annotations

from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.metrics.report import Measurement
from flow_assets.engines.spark import T
from flow_assets.kinds.measures.base import Measure
from loader.sql import Sql
from loader.templating import to_text

_MOST_ROWS = 100


class SqlMeasure(Measure):
    """Turns the first 100 rows of a query into metrics.

    Each numeric column is a metric named after the column, with 0 for NULL. String and boolean columns are its labels.

    ```yaml
    kind: sql
    query: SELECT city, count(*) AS inhabitants FROM people GROUP BY city
    ```
    """

    kind: Literal["sql"]
    query: Sql
    """An SQL query, whose tables are mappings."""

    def take(self, execution: Execution) -> list[Measurement]:
        frame = execution.query(self.query)
        values, labels = {}, {}
        for index, field in enumerate(frame.schema.fields):
            if isinstance(field.dataType, T.NumericType):
                values[field.name] = index
            elif isinstance(field.dataType, T.StringType | T.VarcharType | T.CharType | T.BooleanType):
                labels[field.name] = index
            else:
                raise self.error(
                    f"the column '{field.name}' is of type {field.dataType.simpleString()}",
                    "Cast it to a number for a metric, or to a string for a label.",
                )
        return [
            Measurement(
                name,
                float(row[index] or 0),
                {key: "" if row[i] is None else to_text(row[i]) for key, i in labels.items()},
            )
            for row in frame.take(_MOST_ROWS)
            for name, index in values.items()
        ]
