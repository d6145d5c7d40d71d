from __future__ import annotations

from typing import Literal

from flow_assets.core.conversion.column_metadata import declared_type
from flow_assets.core.conversion.conformer import Loss
from flow_assets.core.conversion.losses import converting
from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns, Traced
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.schemas.base import Schema
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import column, spark_schema
from flow_assets.kinds.mappings.json_flags import JsonMapping, ParseMode
from flow_assets.kinds.mappings.paths import ColumnPart
from loader.field_types import STRING, Column, FieldType
from loader.models import Model


class UnpackedColumn(Model):
    name: str
    """The column that holds the JSON text."""
    alias: str | None = None
    """The column that takes the struct. By default, it replaces the text."""
    schema_: Schema
    """The members of the struct."""


class UnpackJsonMapping(JsonMapping):
    """Parses columns of JSON texts into structs. All rows and all other columns stay.

    What cannot be parsed stops the build. It is NULL instead if `parseMode` is given as `PERMISSIVE`, or if the schema
    has a field named as `corruptedColumn`, which then keeps the text.

    ```yaml
    kind: unpackJson
    input: messages
    columns:
      - name: body
        alias: person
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

    kind: Literal["unpackJson"]
    columns: list[UnpackedColumn]
    """The columns to parse."""

    def transform(self, execution: Execution) -> sql.DataFrame:
        frame = execution.frame(self.input)
        # No row is dropped here, and Spark refuses that mode for a single column.
        options = self.options(ParseMode.FAILFAST if self.parse_mode is ParseMode.FAILFAST else ParseMode.PERMISSIVE)
        for wanted in self.columns:
            text = column(*ColumnPart.row(frame).get(wanted.name).source).cast("string")
            struct = FieldType.struct(wanted.schema_.columns(execution)).made_nullable()
            parsed = F.from_json(text, spark_schema(struct.members), options).cast(declared_type(struct))
            if "parse_mode" not in self.model_fields_set and self.corrupted_column not in (
                m.name for m in struct.members
            ):
                marked = spark_schema([*struct.members, Column(self.corrupted_column, STRING)])
                # With options, Spark parses every member, also where only one is used.
                is_malformed = F.from_json(text, marked, options)[self.corrupted_column].isNotNull()
                with converting(frame, self.origin, execution) as conformer:
                    parsed = conformer.losing(Loss(wanted.name, struct, is_malformed, text), parsed)
            frame = frame.withColumn(wanted.alias or wanted.name, parsed)
        return frame

    def lineage(self, tracer: Tracer) -> Columns:
        columns = tracer.columns(self.input)
        for wanted in self.columns:
            columns = columns.with_column(Traced(wanted.alias or wanted.name, columns.get(wanted.name).sources))
        return columns
