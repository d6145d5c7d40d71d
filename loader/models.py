"""The base of everything that is written in YAML, and the marks that its fields can carry."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum, StrEnum
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, PrivateAttr
from pydantic_core import core_schema

from loader.errors import Location, ProjectError, suggest
from loader.secrets import is_secret_name, without_logins

if TYPE_CHECKING:
    from loader.scope import Scope


class Mark(Enum):
    """How a field is treated; give it through `Annotated`."""

    VERBATIM = "never rendered as a template"
    COSMETIC = "changes no row, so it is in no fingerprint"
    VERIFIES = "decides whether rows are published, not what they are"
    PATH = "says where data lies, so a job argument must not lead out of it"
    SPARK_SQL = "is SQL for Spark, in which a job argument stays text"
    DATABASE_SQL = "is SQL for the database that the definition's `connection` or `url` names"
    JDBC_OPTIONS = "is a map, some of whose keys hold such SQL"


@dataclass(frozen=True)
class AlsoSpelled:
    """Another key for the same field; give it through `Annotated`."""

    key: str


@dataclass(frozen=True)
class ReadAs:
    """What the `Node`s of a field are read as later, for editors and the reference; give it through `Annotated`."""

    shape: object
    """An annotation, the name of a category, or the `module:name` of a model that cannot be imported here.

    The word `kind` stands for the category that the model's own `kind` names.
    """


@dataclass(frozen=True)
class Origin:
    """Where a definition was written, and the scope that it was rendered in."""

    location: Location
    entity: str | None
    scope: "Scope | None"

    def error(self, message: str, hint: str | None = None) -> ProjectError:
        return ProjectError(message, location=self.location, entity=self.entity, hint=hint)


class Value:
    """A field value that is more than plain data, such as a reference or SQL."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: object) -> core_schema.CoreSchema:
        # It has read itself, so Pydantic need not look inside.
        return core_schema.is_instance_schema(cls)

    @classmethod
    def written_as(cls, *type_arguments: Any) -> object:
        """An annotation for the YAML that `from_yaml` takes, for editors and the reference. `object` is anything."""
        return str if issubclass(cls, str | int | float | timedelta) else object

    def fingerprint(self) -> object:
        """What about this value changes results, as JSON data."""
        if isinstance(self, str | int | float | timedelta):
            return str(self)
        raise NotImplementedError

    def parts(self) -> Iterator[object]:
        """The values and models inside this one."""
        return iter(())


class Choice(StrEnum):
    """A word from a fixed list, in any case and with or without underscores."""

    @classmethod
    def synonyms(cls) -> dict[str, str]:
        return {}

    @classmethod
    def parse(cls, text: str) -> Self:
        spellings = {member.value: member.value for member in cls} | cls.synonyms()
        for spelling, value in spellings.items():
            if spelling.lower().replace("_", "") == text.strip().lower().replace("_", ""):
                return cls(value)
        raise ProjectError(f"'{text}' is not one of {', '.join(cls)}", hint=suggest(text, spellings))


def yaml_key(field_name: str) -> str:
    """`build_policy` is `buildPolicy`; `schema_` is `schema`, a name that Pydantic has taken."""
    return re.sub("_(.?)", lambda match: match[1].upper(), field_name)


class Model(BaseModel):
    """A map in YAML, after templating."""

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True, defer_build=True)

    shorthand: ClassVar[str | None] = None
    """The key that a lone value stands for, where one may replace the map."""
    may_hold_logins: ClassVar[bool] = True
    """False where a text that looks like a password reaches the rows, and so belongs in the fingerprint."""

    _origin: Origin = PrivateAttr()

    @property
    def origin(self) -> Origin:
        # Pydantic reaches a private attribute through `__getattr__`, which takes ten times as long.
        origin: Origin | None = (self.__pydantic_private__ or {}).get("_origin")
        return origin or self._origin

    @property
    def scope(self) -> "Scope":
        scope = self.origin.scope
        assert scope is not None
        return scope

    def error(self, message: str, hint: str | None = None) -> ProjectError:
        return self._origin.error(message, hint)

    def validate_definition(self) -> None:
        """Raise for a mistake that spans fields. Runs once the model is read."""

    def fields_without(self, *marks: Mark) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _names_without(type(self), marks)}

    def parts(self) -> Iterator[object]:
        """The values and models that decide this definition's rows."""
        return iter(self.fields_without(Mark.COSMETIC, Mark.VERIFIES).values())

    def fingerprint(self) -> object:
        """What about this definition changes rows, as JSON data."""
        # Leaving defaults out lets a later release add fields without rebuilding everything.
        fields = type(self).model_fields
        return {
            name: fingerprint_of(value, self.may_hold_logins)
            for name, value in self.fields_without(Mark.COSMETIC, Mark.VERIFIES).items()
            if value != fields[name].default and not (self.may_hold_logins and is_secret_name(name))
        }


@cache
def _names_without(model: type[Model], marks: tuple[Mark, ...]) -> list[str]:
    return [name for name, field in model.model_fields.items() if not any(mark in field.metadata for mark in marks)]


def fingerprint_of(value: object, drops_logins: bool = True) -> object:
    match value:
        case Model() | Value():
            return value.fingerprint()
        case dict():
            logins = {k for k, v in value.items() if drops_logins and type(v) is str and is_secret_name(k)}
            # Pairs, since the order of columns matters.
            return [[k, fingerprint_of(v, drops_logins)] for k, v in value.items() if k not in logins]
        case list() | tuple():
            return [fingerprint_of(item, drops_logins) for item in value]
        case None | bool() | int() | float():
            return value
    return without_logins(str(value)) if drops_logins else str(value)


def walk(value: object) -> Iterator[Model | Value]:
    """Every model and value written inside `value`. References by name are not followed."""
    if isinstance(value, Model | Value):
        yield value
        for part in value.parts():
            yield from walk(part)
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from walk(item)
