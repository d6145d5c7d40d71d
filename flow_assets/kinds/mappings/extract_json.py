from __future__ import annotations

from contextlib import suppress
from typing import Literal

from flow_assets.core.conversion.column_metadata import declared_columns_of, declaring
from flow_assets.core.conversion.conformer import Loss
from flow_assets.core.conversion.losses import converting
from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns, Rest, Traced
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.schemas.base import Schema
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.text_reader import read_texts
from flow_assets.engines.spark.types import column, spark_schema
from flow_assets.kinds.mappings.json_flags import JsonMapping
from flow_assets.kinds.mappings.paths import ColumnPart
from loader.errors import FlowAssetsError
from loader.field_types import Column, FieldType
from loader.references import Ref


class ExtractJsonMapping(JsonMapping):
    """Parses a column of JSON texts, and gives only their fields. A top-level array gives a row for each element.

    A malformed text stops the build. It is left out instead if a mapping or a target reads the extra output `error`,
    which has such texts in the column `record`, or if `parseMode` is given. NULL and blank texts give no row in either.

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
        text = column(*ColumnPart.row(frame).get(self.column).source).cast("string")
        return frame.select(text.alias("value")).where("value IS NOT NULL")

    def _fields(self, execution: Execution) -> list[Column]:
        if self.schema_:
            return self.schema_.columns(execution)
        inferred = read_texts(self._texts(execution.with_rows), "json", self.options(self.parse_mode))
        return declared_columns_of(inferred.schema)

    def _are_errors_read(self) -> bool:
        for part in self.scope.parts_of_all("mapping", "target"):
            with suppress(FlowAssetsError):
                if isinstance(part, Ref) and part.output == "error" and part.get() is self:
                    return True
        return False

    def frames(self, execution: Execution) -> dict[str, sql.DataFrame]:
        fields = [field for field in self._fields(execution) if field.name.lower() != self.corrupted_column.lower()]
        schema = spark_schema([*fields, Column(self.corrupted_column, FieldType("string"))])
        parsed = read_texts(self._texts(execution), "json", self.options(self.parse_mode), schema)
        malformed = column(self.corrupted_column)
        is_sound = malformed.isNull()
        if "parse_mode" not in self.model_fields_set and not self._are_errors_read():
            wanted = FieldType("the schema (to leave such rows out, read the output 'error' or set 'parseMode')")
            # Spark parses only the fields that are used, and refuses to give nothing but the malformed text.
            is_lost = malformed.isNotNull() & F.to_json(F.struct(*(column(f.name) for f in fields))).isNotNull()
            with converting(parsed, self.origin, execution) as conformer:
                is_sound = conformer.losing(Loss(self.column, wanted, is_lost, malformed), is_sound)
        return {
            "main": parsed.where(is_sound).select(*(declaring(column(f.name), f) for f in fields)),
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
