"""Entities, and the registry that finds an entity's model from its `kind`."""

import importlib
import inspect
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache
from types import ModuleType
from typing import Annotated, ClassVar, Literal, Self, get_args, get_origin

from loader.errors import Location, ProjectError, suggest
from loader.models import Mark, Model
from loader.unsupported_kinds import LACKING


class Metadata(Model):
    labels: dict[str, str] = {}
    """Names with texts of your choice, for metrics and Dagster's tags."""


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
    @cache
    def spellings(cls) -> tuple[str, ...]:
        annotation = cls.model_fields["kind"].annotation
        return get_args(annotation) if get_origin(annotation) is Literal else ()

    @property
    def label(self) -> str:
        return f"{self.category} '{self.name}'" if self.name else self.origin.entity or self.category

    @property
    def labels(self) -> dict[str, str]:
        return self.metadata.labels if self.metadata else {}

    def why_spark(self) -> str | None:
        """What keeps it from running on Sail, such as `a database`. A plug-in's kind opts in by returning None."""
        return None

    def resolved(self) -> "Entity":
        """What the definition stands for, once it is read. A kind may give another entity of its category."""
        return self

    def overlaid(self, values: Mapping[str, object], location: Location) -> Self:
        """A copy that is defined at `location`, with those `values` that are no defaults. Lists add to its own."""
        fields, merged = type(self).model_fields, self.fields_without()
        for name, value in values.items():
            if value != fields[name].default:
                merged[name] = [*merged[name], *value] if isinstance(value, list) and merged[name] else value
        copy = self.model_construct(self.model_fields_set | set(values), **merged)
        copy._origin = replace(self.origin, location=location)
        copy.validate_definition()
        return copy


class Kinds:
    """The kinds that a project may use. The modules that `on_demand` names are imported when a kind is looked for."""

    def __init__(self, modules: Iterable[ModuleType] = (), on_demand: Iterable[str] = ()) -> None:
        self._models: dict[str, dict[str, type[Entity]]] = {}
        self._unread, self._lock = dict.fromkeys(on_demand), threading.RLock()
        for module in modules:
            self._add_module(module)

    def _import(self, is_wanted: Callable[[str], bool] = bool) -> None:
        with self._lock:
            for name in [name for name in self._unread if is_wanted(name)]:
                self._add_module(importlib.import_module(name))
                self._unread.pop(name, None)

    def _import_named(self, kind: str) -> None:
        self._import(lambda name: name.replace("_", "").endswith(f".{kind.lower()}"))

    def _add_module(self, module: ModuleType) -> None:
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

    def categories(self) -> list[str]:
        self._import()
        return sorted(self._models)

    def of(self, category: str) -> dict[str, type[Entity]]:
        self._import()
        return self._models.get(category, {})

    def named(self, kind: str) -> list[type[Entity]]:
        """Returns the models of any category that have this name. An older spelling may go unnoticed."""
        with self._lock:
            self._import_named(kind)
            return [models[kind] for models in self._models.values() if kind in models]

    def base(self, category: str) -> type[Entity]:
        """The class that all kinds of the category derive from."""
        for model in self.of(category).values():
            return next(c for c in model.__mro__ if issubclass(c, Entity) and "category" in vars(c))
        raise ProjectError(f"no {category} kind is installed")

    def find(self, category: str, kind: str) -> type[Entity]:
        if kind not in self._models.get(category, ()):
            self._import_named(kind)
        if kind not in self._models.get(category, ()):
            # An older spelling is most likely among the others of its category.
            self._import(lambda name: f".{category}s." in name or name.endswith(f".{category}"))
        if kind not in self._models.get(category, ()) and kind not in self.of(category):
            hint = LACKING.get(category, {}).get(kind) or suggest(kind, self.of(category))
            raise ProjectError(f"the {category} kind '{kind}' is not supported", hint=hint)
        return self._models[category][kind]
