"""The YAML keys of a model, with what its source says of them."""

import ast
import importlib
import inspect
import textwrap
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from loader.kinds import Entity, Kinds
from loader.models import AlsoSpelled, Model, ReadAs, yaml_key
from loader.yaml_reader import Node


@dataclass(frozen=True)
class YamlKey:
    spellings: tuple[str, ...]
    field: FieldInfo
    description: str
    owner: type
    """The class that declares it."""

    @property
    def name(self) -> str:
        return self.spellings[0]

    @property
    def annotation(self) -> Any:
        return self.field.rebuild_annotation()


def keys_of(model: type[Model]) -> list[YamlKey]:
    """A model's own keys come before those that it inherits. An entity's `kind` is left out."""
    # Resolves annotations that name a later class.
    model.model_rebuild()
    keys = []
    for name, field in model.model_fields.items():
        if name == "kind" and issubclass(model, Entity):
            continue
        owners = [base for base in model.__mro__ if name in inspect.get_annotations(base)]
        description = next(filter(None, (_attribute_docstrings(base).get(name) for base in owners)), "")
        others = [mark.key for mark in field.metadata if isinstance(mark, AlsoSpelled)]
        keys.append(YamlKey((yaml_key(name), *others), field, field.description or description, owners[0]))
    return sorted(keys, key=lambda key: model.__mro__.index(key.owner))


def docstring_of(model: type) -> str:
    """Returns the class's own docstring, never an inherited one."""
    return inspect.cleandoc(vars(model).get("__doc__") or "")


def summary_of(model: type) -> str:
    return " ".join(docstring_of(model).partition("\n\n")[0].split())


@cache
def _attribute_docstrings(model: type) -> dict[str, str]:
    # Pydantic can read them too, but would do so at every start.
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(model))).body[0]
    except (OSError, TypeError, SyntaxError):
        return {}
    found = {}
    for pair in pairwise(getattr(definition, "body", [])):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = " ".join(text.split())
    return found


@dataclass(frozen=True)
class Category:
    """Any kind of a category."""

    name: str


@dataclass(frozen=True)
class Many:
    """A list, or with `named` a map from names."""

    item: "Shape"
    named: bool = False


@dataclass(frozen=True)
class Either:
    members: tuple["Shape", ...]
    nullable: bool


@dataclass(frozen=True)
class SelfReading:
    """A type with a `from_yaml` of its own."""

    type: type
    written_as: "Shape"


Shape = Any
"""One of the four classes above, a model, a `Choice`, a `Literal`, a plain type, or `object` for anything."""


def shape_of(annotation: Any, unread: object = object) -> Shape:
    """What the reader takes for an annotation. `unread` is what a `Node` in it stands for."""
    outer, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if isinstance(outer, str):
        module, _, name = outer.partition(":")
        return shape_of(getattr(importlib.import_module(module), name)) if name else Category(outer)
    if outer is Node:
        return shape_of(unread)
    if outer is Annotated:
        return shape_of(arguments[0], next((mark.shape for mark in arguments if isinstance(mark, ReadAs)), unread))
    if outer in (Union, UnionType):
        members = tuple(shape_of(member, unread) for member in arguments if member is not NoneType)
        return Either(members, NoneType in arguments)
    if outer in (list, dict):
        return Many(shape_of(arguments[-1], unread), named=outer is dict)
    # A model that inherits `from_yaml` is one of those that its base chooses from.
    if hasattr(outer, "from_yaml") and ("from_yaml" in vars(outer) or not issubclass(outer, Model)):
        return SelfReading(outer, shape_of(outer.written_as(*arguments)) if hasattr(outer, "written_as") else object)
    if isinstance(outer, type) and issubclass(outer, Entity):
        return Category(outer.category)
    return object if annotation is Any else annotation


def models_of(kinds: Kinds, category: str) -> list[type[Entity]]:
    """Lists the category's models, each once, sorted by name."""
    return sorted(set(kinds.of(category).values()), key=lambda model: model.spellings()[0].lower())
