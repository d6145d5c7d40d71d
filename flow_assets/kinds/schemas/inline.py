from typing import Annotated, Literal

from flow_assets.core.schemas.base import Schema
from loader.errors import suggest
from loader.field_types import Column, Field
from loader.models import Mark


class InlineSchema(Schema):
    """Fields that are written in place.

    ```yaml
    kind: inline
    fields:
      - {name: id, type: int, nullable: false}
      - {name: city}
    primaryKey: id
    ```
    """

    kind: Literal["inline", "embedded"]
    fields: Annotated[list[Field], Mark.VERBATIM] = []
    """The columns, in order."""
    description: Annotated[str | None, Mark.COSMETIC] = None
    primary_key: Annotated[list[str], Mark.VERIFIES] = []
    """Columns whose values no two rows of a partition may share."""

    def validate_definition(self) -> None:
        self.refuse_repeats(self.declared_columns())
        names = [field.name for field in self.fields]
        for key in self.primary_key:
            if key.lower() not in map(str.lower, names):
                raise self.error(f"the primary key names '{key}', which is no field", suggest(key, names))

    def declared_columns(self) -> list[Column]:
        return [field.column() for field in self.fields]

    def key_columns(self) -> list[str]:
        return self.primary_key
