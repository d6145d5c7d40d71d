from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.schemas.base import Schema
from loader.entities import Mapping
from loader.field_types import Column
from loader.references import Ref


class MappingSchema(Schema):
    """The columns of a mapping's output, with the descriptions, text lengths and nullability that reach it.

    ```yaml
    kind: mapping
    mapping: people
    ```

    The columns come from what the sources declare, so their files need not exist. A column that is only picked or
    renamed keeps its description and its `char` or `varchar` length. Text that is computed, or comes from an SQL
    `UNION`, is a plain `string`. A column is nullable unless Spark can tell from the declarations that it is not.
    """

    kind: Literal["mapping"]
    mapping: Ref[Mapping]

    def columns(self, execution: Execution) -> list[Column]:
        with self.resolving(self.mapping):
            return execution.describe(self.mapping)

    def shaped_like(self) -> Ref[Mapping]:
        return self.mapping
