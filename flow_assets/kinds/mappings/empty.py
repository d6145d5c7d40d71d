from __future__ import annotations

from typing import Annotated, Literal

from flow_assets.core.conversion.literals import literal_frame
from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping
from flow_assets.engines.spark import sql
from flow_assets.kinds.mappings.declaring import DeclaringMapping
from loader.field_types import FieldType
from loader.models import AlsoSpelled


class EmptyMapping(DeclaringMapping, FilteredMapping):
    """Columns, and no rows. It needs either `schema` or `columns`.

    ```yaml
    kind: empty
    columns: {id: int, city: string}
    ```
    """

    kind: Literal["empty", "null"]
    columns: Annotated[dict[str, FieldType], AlsoSpelled("fields")] = {}
    """The type of each column, by name."""

    def validate_definition(self) -> None:
        self.require_columns()
        if self.schema_ and self.columns:
            raise self.error("the mapping has both 'schema' and 'columns'", "Remove one.")

    def transform(self, execution: Execution) -> sql.DataFrame:
        return literal_frame(execution.spark, self.wanted_columns(execution), [])

    def lineage(self, tracer: Tracer) -> Columns:
        return self.constant_columns()
