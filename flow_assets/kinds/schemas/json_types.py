"""Converts the types that JSON Schema, Swagger and OpenAPI have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

from loader.field_types import STRING, Column, FieldType
from loader.limits import SCHEMA_TYPES

Definition = dict[str, Any]
_PREFERENCE = ["struct", "array", "string", "varchar", "double", "bigint", "boolean"]
_TIMES = {"date": "date", "date-time": "timestamp"}


class JsonTypes:
    """Converts the definitions of one document. Raises ValueError for one that has no column type."""

    def __init__(self, document: Any) -> None:
        self.document = document
        self._following: list[str] = []
        self._types = 0

    def single(self, definition: Definition) -> FieldType:
        """The type of a definition that is not a reference."""
        raise NotImplementedError

    def convert(self, definition: Any) -> FieldType:
        with self.resolved(definition) as found:
            return self.single(found)

    @contextmanager
    def resolved(self, definition: Any) -> Iterator[Definition]:
        """Follows `$ref` within the document."""
        self._types += 1
        SCHEMA_TYPES.check(self._types)
        definition = {} if definition is True else definition
        if not isinstance(definition, dict):
            raise ValueError(f"{definition!r} is not the definition of a type")
        if not isinstance(pointer := definition.get("$ref"), str):
            yield definition
            return
        if pointer in self._following:
            path = " -> ".join([*self._following[self._following.index(pointer) :], pointer])
            raise ValueError(f"'{pointer}' holds itself: {path}")
        if not pointer.startswith("#"):
            raise ValueError(f"'{pointer}' is in another document, and $ref reaches only into this one")
        target = self.document
        for step in unquote(pointer).split("/")[1:]:
            target = target[step.replace("~1", "/").replace("~0", "~")]
        self._following.append(pointer)
        with self.resolved(target) as found:
            yield found | {key: value for key, value in definition.items() if key != "$ref"}
        self._following.pop()

    def properties(self, definition: Definition, required: list[str]) -> list[Column]:
        columns = []
        for name, member in (definition.get("properties") or {}).items():
            with self.resolved(member) as found:
                nullable = self.allows_null(found) or not (name in required or flag(found.get("nullable")) is False)
                description = found.get("description") or None
                columns.append(Column(name, self.single(found), nullable, description, format=found.get("format")))
        return columns

    def allows_null(self, definition: Definition) -> bool:
        if flag(definition.get("nullable")) or "null" in type_names(definition):
            return True
        branches = [*definition.get("anyOf", ()), *definition.get("oneOf", ())]
        return any(self.allows_null(branch) for branch in branches if isinstance(branch, dict))


def flag(value: object) -> bool | None:
    return {"true": True, "false": False}.get(str(value).lower())


def type_names(definition: Definition) -> list[str]:
    written = definition.get("type", [])
    return written if isinstance(written, list) else [written]


def required_names(definition: Definition) -> list[str]:
    required = definition.get("required")
    return required if isinstance(required, list) else []


def text_type(definition: Definition) -> FieldType:
    if definition.get("format") in _TIMES:
        return FieldType(_TIMES[definition["format"]])
    if "maxLength" not in definition:
        return STRING
    length = int(definition["maxLength"])
    return FieldType("char" if int(definition.get("minLength", -1)) == length else "varchar", (length,))


def preferred(branches: list[FieldType]) -> FieldType:
    """Pick one column type for a value that may have several."""

    def rank(branch: FieldType) -> int:
        if branch.name == "void" or branch == FieldType("struct"):
            return len(_PREFERENCE) + (2 if branch.name == "void" else 1)
        return _PREFERENCE.index(branch.name) if branch.name in _PREFERENCE else len(_PREFERENCE)

    return min(branches, key=rank, default=STRING)
