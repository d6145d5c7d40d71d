from __future__ import annotations

from dataclasses import replace
from functools import reduce
from typing import Annotated, ClassVar, Literal

from flow_assets.core.conversion.losses import converting
from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns, Traced
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping, MappingRef
from flow_assets.core.view_sql import Select, ViewComposer
from flow_assets.engines.spark import sql
from flow_assets.kinds.mappings.paths import ColumnPart, selected
from loader.errors import ProjectError, located
from loader.field_types import FieldType
from loader.models import Mark, Model
from loader.sql import quote


class ProjectedColumn(Model):
    shorthand: ClassVar[str | None] = "column"

    column: str
    """A name, or a path through structs such as `address.city`."""
    name: str | None = None
    """The column's new name. By default, it is the last segment of the path."""
    type: FieldType | None = None
    """Casts the value."""
    description: Annotated[str | None, Mark.COSMETIC] = None

    def part(self, row: ColumnPart) -> ColumnPart:
        with located(self.origin.location):
            found = row.get(self.column)
            if found is row:
                raise ProjectError(f"'{self.column}' is not the path of a column")
        # The name is spelled as it is written here, whatever its case in the input.
        written = self.column.strip()[-len(found.name) :]
        name = self.name or (written if written.lower() == found.name.lower() else found.name)
        field = replace(found.field, name=name, description=self.description or found.field.description)
        return replace(found, field=field).cast(self.type) if self.type else replace(found, field=field)


class ProjectMapping(FilteredMapping):
    """Gives only the listed columns, in that order, and can rename and cast them. An unknown column is an error.

    ```yaml
    kind: project
    input: people
    columns:
      - id
      - {column: age, name: years, type: long, description: Full years.}
    ```
    """

    kind: Literal["project"]
    input: MappingRef
    columns: list[ProjectedColumn]
    """Each a path, or a map with `column`, `name`, `type` and `description`."""

    def transform(self, execution: Execution) -> sql.DataFrame:
        frame = execution.frame(self.input)
        row = ColumnPart.row(frame)
        with converting(frame, self.origin, execution) as conformer:
            return selected(frame, [wanted.part(row) for wanted in self.columns], conformer=conformer)

    def unfiltered_sql(self, composer: ViewComposer) -> Select:
        select = composer.rows(self.input)
        present = {column.name.lower() for column in composer.columns(select)}

        def item(wanted: ProjectedColumn) -> str:
            text = wanted.column.strip()
            path = [text] if text.lower() in present else [segment.strip("`") for segment in text.split(".")]
            value = ".".join(map(quote, path))
            value = f"CAST({value} AS {wanted.type.ddl()})" if wanted.type else value
            return f"{value} AS {quote(wanted.name or path[-1])}"

        return select.giving(map(item, self.columns))

    def lineage(self, tracer: Tracer) -> Columns:
        columns = tracer.columns(self.input)

        def one(wanted: ProjectedColumn) -> Traced:
            first, *others = [wanted.column] if columns.has(wanted.column) else wanted.column.split(".")
            found = reduce(Traced.member, others, columns.get(first.strip("`")))
            return found.named(wanted.name or [first, *others][-1].strip("`"))

        return Columns.of(map(one, self.columns))
