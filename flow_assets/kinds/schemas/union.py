from typing import Literal

from flow_assets.core.conversion.common_types import merge_schemas
from flow_assets.core.execution import Execution
from flow_assets.core.schemas.base import Schema
from loader.errors import located
from loader.field_types import Column


class UnionSchema(Schema):
    """The columns of several schemas together. Names match in any case, and the last spelling counts.

    A column is nullable if any schema lacks it or lets it be NULL. A new column comes after the one that it follows
    in its own schema. Differing types widen: integers to the larger, decimals to hold all digits, numbers with a
    fraction to `double`, `date` to `timestamp`, and other scalars to `string`. There is no primary key.

    ```yaml
    kind: union
    schemas:
      - {kind: mapping, mapping: people}
      - fields: [{name: id, type: long}, {name: email}]
    ```
    """

    kind: Literal["union"]
    schemas: list[Schema]
    """The schemas to merge."""

    def declared_columns(self) -> list[Column] | None:
        declared = [schema.declared_columns() for schema in self.schemas]
        known = [columns for columns in declared if columns is not None]
        with located(self.origin.location, self.origin.entity):
            return merge_schemas(known) if len(known) == len(declared) else None

    def columns(self, execution: Execution) -> list[Column]:
        with located(self.origin.location, self.origin.entity):
            return merge_schemas(schema.columns(execution) for schema in self.schemas)
