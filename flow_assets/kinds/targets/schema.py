from __future__ import annotations

from typing import Literal, cast

from flow_assets.core.execution import Execution
from flow_assets.core.schemas.base import Schema
from flow_assets.kinds.targets.schema_file_base import SchemaFileTarget
from loader import entities
from loader.field_types import Column


class SchemaTarget(SchemaFileTarget):
    """Writes a schema to a file, in Avro's or Spark's notation.

    ```yaml
    kind: schema
    schema: {kind: mapping, mapping: people}
    file: $basedir/export/people.avsc
    ```
    """

    kind: Literal["schema"]
    schema_: entities.Schema

    def columns(self, execution: Execution) -> list[Column]:
        return cast(Schema, self.schema_).columns(execution)
