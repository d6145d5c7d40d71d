from __future__ import annotations

from typing import Literal

from flow_assets.core.conversion.losses import converting
from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping, MappingRef
from flow_assets.engines.spark import sql
from flow_assets.kinds.mappings.naming import Naming
from flow_assets.kinds.mappings.paths import ColumnPart, flattened, selected, traced, unlisted
from loader.field_types import FieldType


class ConformMapping(FilteredMapping):
    """Replaces types, then changes the style of all names, then flattens. The first two reach into structs.

    ```yaml
    kind: conform
    input: people
    types: {int: long}
    naming: snakeCaseUpper
    ```
    """

    kind: Literal["conform"]
    input: MappingRef
    types: dict[str, FieldType] = {}
    """For each type, its replacement. `decimal` matches every precision, and `string` also `char` and `varchar`."""
    naming: Naming | None = None
    """A word ends at a symbol, and where a capital follows a lower-case letter."""
    flatten: bool = False
    """Replaces each struct by its members. Needs `naming`."""

    def validate_definition(self) -> None:
        if self.flatten and self.naming is None:
            raise self.error("'flatten' needs 'naming'", "Add 'naming: snakeCase', for example.")
        self._replacements()

    def _replacements(self) -> dict[str, FieldType]:
        return {
            "decimal" if key.strip().lower() == "decimal" else str(FieldType.parse(key)): replacement
            for key, replacement in self.types.items()
        }

    def _parts(self, row: ColumnPart) -> list[ColumnPart]:
        replacements = self._replacements()

        def replacement(have: FieldType) -> FieldType:
            return replacements.get(str(have)) or replacements.get("string" if have.is_text else have.name, have)

        def changes(have: FieldType) -> bool:
            return replacement(have).ddl() != have.ddl() or any(changes(member.type) for member in have.members)

        def conformed(part: ColumnPart) -> ColumnPart:
            have = part.field.type
            if part.is_struct:
                part = part.with_members(map(conformed, part.members))
            elif have.members and changes(have):
                raise self.error(f"'{part.name}' is {have}, and a type inside an array or map cannot be replaced")
            elif replacement(have) != have:
                part = part.cast(replacement(have))
            return part.named(self.naming.recased(part.name)) if self.naming else part

        parts = [conformed(member) for member in row.members]
        return flattened(parts, self.naming) if self.flatten and self.naming else parts

    def transform(self, execution: Execution) -> sql.DataFrame:
        frame = execution.frame(self.input)
        with converting(frame, self.origin, execution) as conformer:
            return selected(frame, self._parts(ColumnPart.row(frame)), conformer=conformer)

    def lineage(self, tracer: Tracer) -> Columns:
        columns = tracer.columns(self.input)
        result = traced(columns, self._parts(ColumnPart.traced_row(columns)))
        return unlisted(result) if self.flatten or columns.rest else result
