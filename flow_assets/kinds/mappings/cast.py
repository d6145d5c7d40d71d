from __future__ import annotations

from dataclasses import replace
from typing import Literal

from flow_assets.core.conversion.column_metadata import declared_columns_of, declaring, replaced
from flow_assets.core.conversion.losses import converting
from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping, MappingRef
from flow_assets.core.view_sql import Select, ViewComposer
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.types import column
from loader.field_types import FieldType
from loader.sql import quote


class CastMapping(FilteredMapping):
    """Casts some columns in place, and keeps all others. Unknown names are ignored.

    A value that does not fit stops the build. `char(n)` and `varchar(n)` only declare the length, and change no text.

    ```yaml
    kind: cast
    input: people
    columns: {id: long, age: double}
    ```
    """

    kind: Literal["cast"]
    input: MappingRef
    columns: dict[str, FieldType]
    """The new type of each column, by name."""

    def transform(self, execution: Execution) -> sql.DataFrame:
        frame = execution.frame(self.input)
        types = {name.lower(): field_type for name, field_type in self.columns.items()}
        with converting(frame, self.origin, execution) as conformer:
            casts = {
                old.name: declaring(conformer.cast(column(old.name), old.type, new, old.name), replace(old, type=new))
                for old in declared_columns_of(frame.schema)
                if (new := types.get(old.name.lower()))
            }
        return replaced(frame, casts)

    def unfiltered_sql(self, composer: ViewComposer) -> Select:
        select, types = composer.rows(self.input), {name.lower(): want for name, want in self.columns.items()}
        present = ((quote(have.name), types.get(have.name.lower())) for have in composer.columns(select))
        return select.giving(f"CAST({name} AS {want.ddl()}) AS {name}" if want else name for name, want in present)

    def lineage(self, tracer: Tracer) -> Columns:
        return tracer.columns(self.input)
