"""`key=value` entries, as in `environment`, `config` and `-D`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from loader.errors import Location, ProjectError
from loader.models import Value
from loader.reading import Reader
from loader.yaml_reader import Node


@dataclass(frozen=True)
class Assignment(Value):
    """A name and a template, which is rendered at each use."""

    name: str
    template: str
    location: Location | None = None

    @classmethod
    def parse(cls, text: str, location: Location | None = None) -> "Assignment":
        name, equals, value = text.partition("=")
        if not equals or not name.strip():
            raise ProjectError(f"'{text}' is not of the form key=value", location=location)
        return cls(name.strip(), value.strip().removeprefix('"').removesuffix('"'), location)

    @classmethod
    def written_as(cls, *type_arguments: Any) -> object:
        return str

    @classmethod
    def from_yaml(cls, node: Node, reader: Reader) -> "Assignment":
        if not isinstance(node.value, str):
            raise node.mismatch("a list of key=value entries")
        return cls.parse(node.value, node.location)

    def fingerprint(self) -> object:
        # Its effect shows in the definitions that are rendered with it.
        return self.name


def by_name(*layers: Iterable[Assignment]) -> dict[str, Assignment]:
    """Later layers, and later entries, win."""
    return {assignment.name: assignment for layer in layers for assignment in layer}
