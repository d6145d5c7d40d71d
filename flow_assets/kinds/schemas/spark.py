import json
from typing import Literal

from flow_assets.core.schemas.base import ExternalSchema
from flow_assets.core.schemas.spark_json import from_json
from loader.field_types import Column


class SparkSchema(ExternalSchema):
    """A struct in Spark's JSON form, as `frame.schema.json()` gives it. The metadata `comment` is the description.

    ```yaml
    kind: spark
    spec: '{"type": "struct", "fields": [{"name": "id", "type": "integer", "nullable": false}]}'
    ```
    """

    kind: Literal["spark"]

    def parse(self, text: str) -> list[Column]:
        if (root := from_json(json.loads(text))).name != "struct":
            raise ValueError("its root is not a struct")
        return list(root.members)
