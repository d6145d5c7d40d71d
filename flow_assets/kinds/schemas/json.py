import json
from typing import Literal

from flow_assets.core.schemas.base import ExternalSchema
from flow_assets.kinds.schemas.json_types import Definition, JsonTypes, preferred, required_names, text_type, type_names
from loader.field_types import Column, FieldType

_SCALARS = {"integer": "bigint", "number": "double", "boolean": "boolean", "null": "void"}
_IMPLIED = {"properties": "object", "items": "array", "maxLength": "string"}


class JsonSchema(ExternalSchema):
    """A JSON Schema of an object. Its properties are the columns, sorted by name at every depth.

    A property is nullable unless it is `required` or has `nullable: false`, and its type does not allow null.
    `integer` is `long`, `number` is `double`, and an `enum` is `string`. A string's `format` (`date`, `date-time`) and
    `maxLength` count. Of several types or branches, one is picked: a struct, else an array, text, `double`, `long` or
    `boolean`. `$ref` reaches only into the same document.

    ```yaml
    kind: json
    spec: '{"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}'
    ```
    """

    kind: Literal["json"]

    def parse(self, text: str) -> list[Column]:
        document = json.loads(text)
        if (root := _Types(document).convert(document)).name != "struct":
            raise ValueError("its root is not an object")
        return list(root.members)


class _Types(JsonTypes):
    def single(self, definition: Definition) -> FieldType:
        if "enum" in definition:
            return FieldType("string")
        names = type_names(definition) or [name for key, name in _IMPLIED.items() if key in definition]
        branches = [branch for key in ("allOf", "anyOf", "oneOf") for branch in definition.get(key, ())]
        with_types = (branch for branch in branches if branch is not True and branch.keys() - {"required", "not"})
        return preferred([*(self.named(name, definition) for name in names), *map(self.convert, with_types)])

    def named(self, name: str, definition: Definition) -> FieldType:
        if name == "object":
            columns = self.properties(definition, required_names(definition))
            return FieldType.struct(sorted(columns, key=lambda column: column.name))
        if name == "array":
            items = definition.get("items", {})
            return FieldType.array(preferred(list(map(self.convert, items if isinstance(items, list) else [items]))))
        if name == "string":
            return text_type(definition)
        if name not in _SCALARS:
            raise ValueError(f"the type '{name}' is unknown")
        return FieldType(_SCALARS[name])
