"""Entities, and the registry that finds an entity's model from its `kind`."""

import inspect
from collections.abc import Iterable
from types import ModuleType
from typing import Annotated, ClassVar, Literal, get_args, get_origin

from loader.errors import ProjectError, suggest
from loader.models import Mark, Model


class Metadata(Model):
    labels: dict[str, str] = {}


class Entity(Model):
    """A definition with a `kind`. A subclass with `kind: Literal[...]` is a kind.

    The literal's first value is the kind's name; any others are older spellings.
    """

    category: ClassVar[str]
    default_kind: ClassVar[str | None] = None

    kind: Annotated[str, Mark.VERBATIM]
    name: Annotated[str, Mark.COSMETIC] = ""
    metadata: Annotated[Metadata | None, Mark.COSMETIC] = None
    """`labels`: names and values of your own."""

    @classmethod
    def spellings(cls) -> tuple[str, ...]:
        annotation = cls.model_fields["kind"].annotation
        return get_args(annotation) if get_origin(annotation) is Literal else ()

    @property
    def label(self) -> str:
        return f"{self.category} '{self.name}'" if self.name else self.origin.entity or self.category

    @property
    def labels(self) -> dict[str, str]:
        return self.metadata.labels if self.metadata else {}


class Kinds:
    """The kinds that a project may use."""

    def __init__(self, modules: Iterable[ModuleType] = ()) -> None:
        self._models: dict[str, dict[str, type[Entity]]] = {}
        for module in modules:
            for _, member in inspect.getmembers(module, inspect.isclass):
                if issubclass(member, Entity) and member.__module__ == module.__name__:
                    self._add(member)

    def _add(self, model: type[Entity]) -> None:
        for spelling in model.spellings():
            taken = self._models.setdefault(model.category, {}).setdefault(spelling, model)
            if taken is not model:
                raise ProjectError(
                    f"{taken.__module__} and {model.__module__} both define the {model.category} kind '{spelling}'"
                )

    def of(self, category: str) -> dict[str, type[Entity]]:
        return self._models.get(category, {})

    def find(self, category: str, kind: str) -> type[Entity]:
        if kind not in self.of(category):
            raise ProjectError(f"the {category} kind '{kind}' is not supported", hint=suggest(kind, self.of(category)))
        return self.of(category)[kind]
