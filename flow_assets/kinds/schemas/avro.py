import json
import re
from typing import Annotated, Any, Literal

from flow_assets.core.schemas.base import ExternalSchema
from loader.field_types import STRING, Column, FieldType
from loader.models import Mark

_PRIMITIVES = {
    "null": "void", "boolean": "boolean", "int": "int", "long": "bigint", "float": "float", "double": "double",
    "string": "string", "enum": "string", "bytes": "binary", "fixed": "binary",
}  # fmt: skip
_LOGICAL = {("int", "date"): "date", ("long", "timestamp-millis"): "timestamp"}
# Avro's own parser allows comments. Strings are matched so that what they hold stays.
_COMMENTS = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_WIDENED = {("bigint", "int"): "bigint", ("double", "float"): "double"}


class AvroSchema(ExternalSchema):
    """An Avro record. A field is nullable if its type is a union with null.

    Of the logical types, only `date` and `timestamp-millis` count: a decimal is `binary`.

    ```yaml
    kind: avro
    spec: '{"type": "record", "name": "r", "fields": [{"name": "id", "type": "int"}]}'
    ```
    """

    kind: Literal["avro"]
    nullable: Annotated[bool, Mark.VERIFIES] = False
    """Makes every field nullable."""

    def parse(self, text: str) -> list[Column]:
        root = _Types().convert(json.loads(_COMMENTS.sub(lambda match: match[1] or " ", text)))[0]
        if root.name != "struct":
            raise ValueError("its root is not a record")
        return list((root.made_nullable() if self.nullable else root).members)


class _Types:
    def __init__(self) -> None:
        self.named: dict[str, FieldType] = {}
        self.namespace = ""
        self.open: list[str] = []
        """The records whose fields are being converted."""

    def full_name(self, name: str, namespace: str | None = None) -> str:
        return name if "." in name else f"{self.namespace if namespace is None else namespace}.{name}"

    def convert(self, avro: Any) -> tuple[FieldType, bool]:
        """Convert an Avro type, and say whether it allows null."""
        if isinstance(avro, list):
            return self.union(avro)
        avro = {"type": avro} if isinstance(avro, str) else avro
        kind = avro["type"]
        if not isinstance(kind, str):
            return self.convert(kind)
        if kind not in ("record", "enum", "fixed"):
            return self.single(kind, avro), kind == "null"
        name, enclosing = self.full_name(avro["name"], avro.get("namespace")), self.namespace
        self.namespace = name.rpartition(".")[0]
        self.open.append(name)
        self.named[name] = self.single(kind, avro)
        self.open.pop()
        self.namespace = enclosing
        return self.named[name], False

    def single(self, kind: str, avro: Any) -> FieldType:
        if kind == "record":
            fields = (Column(field["name"], *self.convert(field["type"]), field.get("doc")) for field in avro["fields"])
            return FieldType.struct(fields)
        if kind == "array":
            return FieldType.array(*self.convert(avro["items"]))
        if kind == "map":
            return FieldType.map(STRING, *self.convert(avro["values"]))
        if kind in _PRIMITIVES:
            return FieldType(_LOGICAL.get((kind, avro.get("logicalType")), _PRIMITIVES[kind]))
        if found := self.named.get(self.full_name(kind)) or self.named.get(f".{kind}"):
            return found
        if (name := self.full_name(kind)) in self.open:
            path = " -> ".join(each.lstrip(".") for each in [*self.open[self.open.index(name) :], name])
            raise ValueError(f"the type '{kind}' holds itself: {path}")
        raise ValueError(f"the type '{kind}' is unknown")

    def union(self, members: list[Any]) -> tuple[FieldType, bool]:
        types = [self.convert(member)[0] for member in members]
        real = [member for member in types if member.name != "void"] or types
        nullable = any(member.name == "void" for member in types)
        if len(real) == 1:
            return real[0], nullable
        for names, widened in _WIDENED.items():
            if sorted(member.name for member in real) == list(names):
                return FieldType(widened), nullable
        raise ValueError(f"a union of {' and '.join(map(str, real))} fits no column type")
