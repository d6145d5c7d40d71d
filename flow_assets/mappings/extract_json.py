from __future__ import annotations

from typing import Literal

from flow_assets.execution import Execution
from flow_assets.lineage.columns import Columns, Rest, Traced
from flow_assets.lineage.tracer import Tracer
from flow_assets.mappings.json_flags import JsonMapping
from flow_assets.mappings.paths import Part
from flow_assets.schemas.base import Schema
from flow_assets.spark import sql
from flow_assets.spark.declarations import declared_columns_of, declaring
from flow_assets.spark.types import column, spark_schema
from loader.field_types import Column, FieldType


class ExtractJsonMapping(JsonMapping):
    """Parses a column of JSON texts, and gives only their fields. A top-level array gives a row for each element.

    Malformed texts are left out. With the default `parseMode`, the extra output `error` has them, in the column
    `record`. NULL and blank texts give no row in either.

    ```yaml
    kind: extractJson
    input: messages
    column: body
    schema:
      fields: [{name: id, type: int}, {name: city}]
    ```

    ```yaml
    mappings:
      messages:
        kind: sql
        sql: SELECT to_json(struct(id, city)) AS body FROM people
    ```
    """

    kind: Literal["extractJson", "jsonExtract"]
    column: str
    """The column that holds the JSON text."""
    schema_: Schema | None = None
    """The fields. Without it they are inferred, which reads the input once more."""

    def outputs(self) -> list[str]:
        return ["main", "error"]

    def _texts(self, execution: Execution) -> sql.DataFrame:
        frame = execution.frame(self.input)
        text = column(*Part.row(frame).get(self.column).source).cast("string")
        return frame.select(text.alias("value")).where("value IS NOT NULL")

    def _fields(self, execution: Execution) -> list[Column]:
        if self.schema_:
            return self.schema_.columns(execution)
        reader = execution.spark.read.options(**self.options(self.parse_mode))
        return declared_columns_of(reader.json(self._texts(execution.with_rows)).schema)

    def frames(self, execution: Execution) -> dict[str, sql.DataFrame]:
        fields = [field for field in self._fields(execution) if field.name.lower() != self.corrupted_column.lower()]
        schema = spark_schema([*fields, Column(self.corrupted_column, FieldType("string"))])
        parsed = (
            execution.spark.read.options(**self.options(self.parse_mode)).schema(schema).json(self._texts(execution))
        )
        malformed = column(self.corrupted_column)
        return {
            "main": parsed.where(malformed.isNull()).select(*(declaring(column(f.name), f) for f in fields)),
            "error": parsed.where(malformed.isNotNull()).select(malformed.alias("record")),
        }

    def lineages(self, tracer: Tracer) -> dict[str, Columns]:
        columns = tracer.columns(self.input)
        sources = columns.get(self.column if columns.has(self.column) else self.column.partition(".")[0]).sources
        fields = self.schema_.declared_columns() if self.schema_ else None
        names = (field.name for field in fields or () if field.name.lower() != self.corrupted_column.lower())
        rest = (Rest(lambda name: sources),) if fields is None else ()
        main = Columns(tuple(Traced(name, sources) for name in names), rest)
        return {"main": main, "error": Columns.of([Traced("record", sources)])}
