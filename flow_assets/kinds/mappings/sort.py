from __future__ import annotations

from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping, MappingRef
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.types import named_column
from loader.models import Choice


class SortOrder(Choice):
    ASC_NULLS_FIRST = "asc nulls first"
    ASC_NULLS_LAST = "asc nulls last"
    DESC_NULLS_FIRST = "desc nulls first"
    DESC_NULLS_LAST = "desc nulls last"

    @classmethod
    def synonyms(cls) -> dict[str, str]:
        return {"asc": cls.ASC_NULLS_FIRST, "desc": cls.DESC_NULLS_LAST}

    @classmethod
    def parse(cls, text: str) -> SortOrder:
        return super().parse(" ".join(text.split()))

    def of(self, value: sql.Column) -> sql.Column:
        ordered: sql.Column = getattr(value, self.value.replace(" ", "_"))()
        return ordered


class SortMapping(FilteredMapping):
    """Sorts all rows.

    ```yaml
    kind: sort
    input: people
    columns:
      - city: asc nulls last
      - age: desc
    ```
    """

    kind: Literal["sort"]
    input: MappingRef
    columns: list[dict[str, SortOrder]]
    """Each column with `asc` or `desc`, and optionally `nulls first` or `nulls last`. By default, NULL is lowest."""

    def validate_definition(self) -> None:
        if not any(self.columns):
            raise self.error("'columns' is empty", "List the columns to sort by, such as '- id: asc'.")

    def transform(self, execution: Execution) -> sql.DataFrame:
        frame = execution.frame(self.input)
        return frame.sort(*(order.of(named_column(frame, name)) for by in self.columns for name, order in by.items()))

    def lineage(self, tracer: Tracer) -> Columns:
        return tracer.columns(self.input)
