"""Column types and fields, independent of Spark."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from loader.errors import ProjectError, suggest
from loader.models import Mark, Model, Value
from loader.reading import Reader
from loader.sql import quote
from loader.templating import is_template
from loader.templating.unknown import is_unknown
from loader.yaml_reader import Node

INTEGER_BITS = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64}
_SPELLINGS = {
    "text": "string", "byte": "tinyint", "short": "smallint", "integer": "int", "long": "bigint",
    "bool": "boolean", "null": "void", "calendarinterval": "interval",
}  # fmt: skip
_PLAIN = {*INTEGER_BITS, *_SPELLINGS.values(), "float", "double", "binary", "date", "timestamp", "duration"}


@dataclass(frozen=True)
class Column:
    """A field of a schema or of a struct."""

    name: str
    type: "FieldType"
    nullable: bool = True
    description: str | None = None
    default: str | None = None
    size: int | None = None
    format: str | None = None
    charset: str | None = None
    collation: str | None = None
    optional: bool = False

    def made_nullable(self) -> "Column":
        return replace(self, nullable=True, type=self.type.made_nullable())


@dataclass(frozen=True)
class FieldType(Value):
    """A type by its Spark SQL name.

    `sizes` are a text's length or a decimal's precision and scale. `members` are a struct's
    fields, an array's element, or a map's key and value.
    """

    name: str
    sizes: tuple[int, ...] = ()
    members: tuple[Column, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "FieldType":
        word = text.strip().lower()
        if match := re.fullmatch(r"(varchar|char)\(\s*(\d+)\s*\)", word):
            return cls(match[1], (int(match[2]),))
        if match := re.fullmatch(r"decimal(?:\(\s*(\d+)\s*,\s*(\d+)\s*\))?", word):
            precision, scale = int(match[1] or 10), int(match[2] or 0)
            if not max(1, scale) <= precision <= 38:
                raise ProjectError(f"'{text}' is not a type", hint="The precision is 1 to 38, and at least the scale.")
            return cls("decimal", (precision, scale))
        if _SPELLINGS.get(word, word) in _PLAIN:
            return cls(_SPELLINGS.get(word, word))
        choices = [*_PLAIN, *_SPELLINGS, "decimal(p,s)", "varchar(n)", "char(n)"]
        raise ProjectError(f"'{text}' is not a type", hint=suggest(text, choices))

    @classmethod
    def struct(cls, members: Iterable[Column]) -> "FieldType":
        return cls("struct", members=tuple(members))

    @classmethod
    def array(cls, element: "FieldType", contains_null: bool = True) -> "FieldType":
        return cls("array", members=(Column("element", element, contains_null),))

    @classmethod
    def map(cls, key: "FieldType", value: "FieldType", contains_null: bool = True) -> "FieldType":
        return cls("map", members=(Column("key", key, False), Column("value", value, contains_null)))

    @classmethod
    def written_as(cls, *type_arguments: Any) -> object:
        return str | _Container

    @classmethod
    def from_yaml(cls, node: Node, reader: Reader) -> "FieldType | None":
        if not isinstance(node.value, dict):
            if reader.keys_only and not reader.verbatim and is_template(node.text()):
                return None
            # While the graph is drawn, a type may hang on a job parameter.
            return STRING if is_unknown(text := reader.text(node)) else cls.parse(text)
        container = replace(reader, verbatim=True).model(_Container, node)
        return None if reader.keys_only else container.type()

    @property
    def is_text(self) -> bool:
        return self.name in ("string", "varchar", "char")

    @property
    def is_container(self) -> bool:
        return self.name in ("struct", "array", "map")

    def made_nullable(self) -> "FieldType":
        return replace(self, members=tuple(member.made_nullable() for member in self.members))

    def with_leaves(self, change: "Callable[[FieldType], FieldType]") -> "FieldType":
        if not self.is_container:
            return change(self)
        return replace(self, members=tuple(replace(m, type=m.type.with_leaves(change)) for m in self.members))

    def ddl(self, lengths: bool = False) -> str:
        """As Spark SQL spells it. Spark's data has no bounded text, so `lengths` is for display."""
        if self.name == "struct":
            return f"struct<{','.join(f'{quote(m.name)}:{m.type.ddl(lengths)}' for m in self.members)}>"
        if self.members:
            return f"{self.name}<{','.join(member.type.ddl(lengths) for member in self.members)}>"
        if self.is_text and not lengths:
            return "string"
        return f"{self.name}({','.join(map(str, self.sizes))})" if self.sizes else self.name

    def __str__(self) -> str:
        return self.ddl(lengths=True)

    def fingerprint(self) -> object:
        return str(self)


STRING = FieldType("string")


def typed_columns(types: dict[str, FieldType]) -> list[Column]:
    """A nullable column for each name."""
    return [Column(name, field_type) for name, field_type in types.items()]


class Field(Model):
    """A column, as YAML declares it."""

    name: str
    type: FieldType = STRING
    nullable: Annotated[bool, Mark.VERIFIES] = True
    """If false, a NULL blocks a write."""
    description: Annotated[str | None, Mark.COSMETIC] = None
    default: str | None = None
    """The value of a cell that an inline record omits."""
    size: int | None = None
    format: str | None = None
    charset: str | None = None
    collation: str | None = None
    optional: Annotated[bool, Mark.VERIFIES] = False
    """Whether a source may lack the column, which is then NULL."""

    def column(self) -> Column:
        return Column(**self.fields_without())


class _Container(Model):
    kind: Literal["array", "map", "struct"]
    element_type: FieldType | None = None
    key_type: FieldType | None = None
    value_type: FieldType | None = None
    contains_null: bool = True
    fields: list[Field] = []

    def type(self) -> FieldType:
        if self.kind == "struct":
            return FieldType.struct(field.column() for field in self.fields)
        if self.kind == "array" and self.element_type:
            return FieldType.array(self.element_type, self.contains_null)
        if self.kind == "map" and self.key_type and self.value_type:
            return FieldType.map(self.key_type, self.value_type, self.contains_null)
        raise self.error("an array needs 'elementType', and a map 'keyType' and 'valueType'")
