"""Field values that name something else: another entity, or a file of the project."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

from loader.errors import Undecided, located
from loader.kinds import Entity
from loader.models import Origin, Value
from loader.reading import Reader
from loader.secrets import redact
from loader.templating.unknown import is_unknown, readable
from loader.text_files import local_path, read_text, scheme_of, text_of
from loader.yaml_reader import Node

E = TypeVar("E", bound=Entity, covariant=True)


class Ref(Value, Generic[E]):
    """An entity by `[project/]name[:output]`, or written in place."""

    def __init__(self, category: str, text: str, origin: Origin, inline: Entity | None = None) -> None:
        self.category, self.text, self.origin, self.inline = category, text, origin, inline

    @classmethod
    def written_as(cls, *type_arguments: Any) -> object:
        return str | type_arguments[0]

    @classmethod
    def from_yaml(cls, node: Node, reader: Reader, base: type[Entity]) -> "Ref[E] | None":
        if isinstance(node.value, dict):
            return cls(base.category, "", reader.origin(node), reader.model(base, node))
        text = reader.text(node).strip()
        return cls(base.category, text, reader.origin(node)) if text else None

    @property
    def name(self) -> str:
        """The bare name, without project and output."""
        return self.text.partition(":")[0].rpartition("/")[2]

    @property
    def output(self) -> str:
        return self.text.partition(":")[2] or "main"

    def get(self) -> E:
        assert self.origin.scope is not None
        with located(self.origin.location, self.origin.entity):
            return cast(E, self.inline or self.origin.scope.entity(self.category, self.text.partition(":")[0]))

    def parts(self) -> Iterator[object]:
        return iter([self.inline])

    def fingerprint(self) -> object:
        return self.inline.fingerprint() if self.inline else self.text


@dataclass(frozen=True, eq=False)
class ProjectFile(Value):
    """A file of SQL, a schema or code. A relative path is tried in the working, then the project folder."""

    text: str
    origin: Origin

    @classmethod
    def written_as(cls, *type_arguments: Any) -> object:
        return str

    @classmethod
    def from_yaml(cls, node: Node, reader: Reader) -> "ProjectFile | None":
        text = reader.text(node).strip()
        return cls(text, reader.origin(node)) if text else None

    @property
    def path(self) -> Path:
        if (path := local_path(self.text)) is None:
            scheme = scheme_of(self.text)
            raise self.origin.error(f"cannot read '{self.text}': the URL scheme '{scheme}' is not supported here")
        assert self.origin.scope is not None
        return path if os.path.exists(path) else self.origin.scope.project.basedir / path

    @cached_property
    def content(self) -> str:
        if is_unknown(self.text):
            raise Undecided(f"the file '{readable(self.text)}'", self.origin.location, self.origin.entity)
        try:
            with located(self.origin.location, self.origin.entity):
                return self._fetched() if scheme_of(self.text) in ("http", "https") else read_text(self.path)
        except (OSError, ValueError) as error:
            problem = getattr(error, "strerror", None) or error
            raise self.origin.error(f"cannot read '{self.text}': {problem}") from error

    def _fetched(self) -> str:
        assert self.origin.scope is not None
        body, charset = self.origin.scope.project.fetch_url(self.text)
        return text_of(BytesIO(body), redact(self.text), charset)

    def fingerprint(self) -> object:
        return hashlib.sha256(self.content.encode()).hexdigest()
