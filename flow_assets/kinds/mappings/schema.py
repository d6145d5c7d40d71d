from __future__ import annotations

from typing import Annotated, Literal

from flow_assets.core.conversion.conformer import ColumnPolicy, TextPolicy, TypePolicy
from flow_assets.core.conversion.losses import converted
from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping, MappingRef
from flow_assets.core.view_sql import Select, ViewComposer
from flow_assets.engines.spark import sql
from flow_assets.kinds.mappings.declaring import DeclaringMapping
from flow_assets.kinds.mappings.paths import unlisted
from loader.models import Mark


class SchemaMapping(DeclaringMapping, FilteredMapping):
    """Fits the rows to a schema: its columns in its order and spelling, each cast to its type.

    Other columns are removed, and missing ones are NULL, with a warning. Structs are fitted member by member; arrays
    stay as they are. `char(n)` is padded. A value that does not fit, such as a longer text, stops the build.
    Nullability is not checked.

    ```yaml
    kind: schema
    input: people
    columns: {id: long, city: char(5), born: date}
    ```
    """

    kind: Literal["schema"]
    input: MappingRef
    column_mismatch_policy: Annotated[ColumnPolicy, Mark.COSMETIC] = ColumnPolicy.ADD_REMOVE_COLUMNS
    """Has no effect, as in Flowman."""
    type_mismatch_policy: Annotated[TypePolicy, Mark.COSMETIC] = TypePolicy.CAST_ALWAYS
    """Has no effect, as in Flowman."""
    char_varchar_policy: Annotated[TextPolicy, Mark.COSMETIC] = TextPolicy.PAD_AND_TRUNCATE
    """Has no effect, as in Flowman."""

    def validate_definition(self) -> None:
        self.require_columns()

    def transform(self, execution: Execution) -> sql.DataFrame:
        return converted(execution.frame(self.input), self.wanted_columns(execution), self.origin, execution)

    def unfiltered_sql(self, composer: ViewComposer) -> Select:
        return composer.fitted(composer.rows(self.input), self.wanted_columns(composer.execution), cuts_text=True)

    def lineage(self, tracer: Tracer) -> Columns:
        columns, names = tracer.columns(self.input), self.wanted_names(tracer)
        return unlisted(columns) if names is None else columns.picked(names)
