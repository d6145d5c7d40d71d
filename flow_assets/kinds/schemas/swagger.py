import json
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, ClassVar, Literal

import yaml

from flow_assets.core.schemas.base import ExternalSchema
from flow_assets.kinds.schemas.json_types import Definition, JsonTypes, preferred, required_names, text_type, type_names
from loader.errors import suggest
from loader.field_types import STRING, Column, FieldType
from loader.models import Mark


class ApiSchema(ExternalSchema):
    """An entity in the description of a web API."""

    section: ClassVar[tuple[str, ...]]
    """The keys that lead to the entities."""
    integers: ClassVar[dict[str, str]] = {"int64": "bigint"}
    """The column type for each format of an integer."""

    entity: str | None = None
    """The name of the entity. By default, the first."""
    nullable: Annotated[bool, Mark.VERIFIES] = False
    """Makes every field nullable."""

    def parse(self, text: str) -> list[Column]:
        entities = document = _load(text)
        for key in self.section:
            entities = entities.get(key) if isinstance(entities, dict) else None
        if not entities:
            raise ValueError(f"it has nothing under '{'.'.join(self.section)}'")
        if (name := self.entity or next(iter(entities))) not in entities:
            raise self.error(f"the schema has no entity '{name}'", suggest(name, entities))
        if (root := _Types(document, self.integers).convert(entities[name])).name != "struct":
            raise ValueError(f"'{name}' is not an object with properties")
        return list((root.made_nullable() if self.nullable else root).members)


class SwaggerSchema(ApiSchema):
    """An entity under `definitions` in a Swagger 2 document, in JSON or YAML.

    A property is nullable unless it is `required`. `allOf` puts the properties of its parts one after another.
    An `integer` is `int`, or `long` with the format `int64`. A `number` without the format `float` or `double` is a
    decimal, with the places of `multipleOf` and the digits of `maximum`. An object of `additionalProperties` is a map
    of strings. `$ref` reaches only into the same document.

    ```yaml
    kind: swagger
    entity: Person
    spec: |
      swagger: "2.0"
      definitions:
        Person:
          required: [id]
          properties:
            id: {type: integer, format: int64}
            city: {type: string}
    ```
    """

    kind: Literal["swagger"]
    section: ClassVar[tuple[str, ...]] = ("definitions",)


def _load(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        try:
            # Scalars stay text, so a property named `on` or `no` keeps its name.
            return yaml.load(text, Loader=_TextLoader)
        except yaml.YAMLError as error:
            raise ValueError(f"it is neither JSON nor YAML: {' '.join(str(error).split())}") from error


class _TextLoader(yaml.SafeLoader):
    yaml_implicit_resolvers = {
        start: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(":merge")]
        for start, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


class _Types(JsonTypes):
    def __init__(self, document: Any, integers: dict[str, str]) -> None:
        super().__init__(document)
        self.integers = integers

    def single(self, definition: Definition) -> FieldType:
        if definition.get("properties") or "allOf" in definition:
            return self.composed(definition, [])
        branches = [*definition.get("oneOf", ()), *definition.get("anyOf", ())]
        names = type_names(definition) or (["object"] if "additionalProperties" in definition else [])
        return preferred([*(self.named(name, definition) for name in names), *map(self.convert, branches)])

    def composed(self, definition: Definition, required: list[str]) -> FieldType:
        branches = definition.get("allOf", ())
        required = [*required, *(name for part in [definition, *branches] for name in required_names(part))]
        parts = []
        for branch in branches:
            with self.resolved(branch) as found:
                is_object = "properties" in found or "allOf" in found
                parts.append(self.composed(found, required) if is_object else self.single(found))
        inherited = [member for part in parts if part.name == "struct" for member in part.members]
        columns = {column.name: column for column in [*inherited, *self.properties(definition, required)]}
        return FieldType.struct(columns.values()) if columns or not parts else parts[0]

    def named(self, name: str, definition: Definition) -> FieldType:
        written = definition.get("format", "")
        match name:
            case "integer":
                return FieldType(self.integers.get(written, "int"))
            case "number":
                return FieldType(written) if written in ("float", "double") else _decimal(definition)
            case "string" if written in ("byte", "binary", "uuid"):
                return STRING if written == "uuid" else FieldType("binary")
            case "string":
                return text_type(definition)
            case "boolean" | "null":
                return FieldType.parse(name)
            case "array":
                return FieldType.array(self.convert(definition.get("items", {})))
            case "object":
                is_map = str(definition.get("additionalProperties", False)).lower() != "false"
                return FieldType.map(STRING, STRING) if is_map else FieldType("struct")
        raise ValueError(f"the type '{name}' is unknown")


def _decimal(definition: Definition) -> FieldType:
    try:
        scale = min(38, max(0, -int(Decimal(str(definition.get("multipleOf", 1))).as_tuple().exponent)))
        maximum = Decimal(str(definition.get("maximum", "1e38")))
    except InvalidOperation:
        raise ValueError("'multipleOf' and 'maximum' have to be numbers") from None
    digits = max(len(maximum.as_tuple().digits), maximum.adjusted() + 1)
    return FieldType("decimal", (min(38, digits + scale), scale))
