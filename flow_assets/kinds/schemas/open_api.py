from typing import ClassVar, Literal

from flow_assets.kinds.schemas.swagger import ApiSchema


class OpenApiSchema(ApiSchema):
    """An entity under `components.schemas` in an OpenAPI 3 document, in JSON or YAML.

    The types are those of the `swagger` schema, and the integer formats `int8` and `int16` are `byte` and `short`.
    A property with `nullable: true` is nullable even if it is `required`.

    ```yaml
    kind: openApi
    spec: |
      openapi: 3.0.0
      components:
        schemas:
          Person:
            properties:
              id: {type: integer, format: int64}
              born: {type: string, format: date}
    ```
    """

    kind: Literal["openApi"]
    section: ClassVar[tuple[str, ...]] = ("components", "schemas")
    integers: ClassVar[dict[str, str]] = {"int8": "tinyint", "int16": "smallint", "int64": "bigint"}
