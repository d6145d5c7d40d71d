"""The base classes of schema kinds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import TYPE_CHECKING, Annotated

from loader import entities
from loader.errors import Cycle, located
from loader.field_types import Column
from loader.limits import DEFINITION_CHAIN
from loader.models import AlsoSpelled
from loader.references import ProjectFile, Ref

if TYPE_CHECKING:
    from flow_assets.core.execution import Execution

_RESOLVING: ContextVar[tuple[tuple[object, str], ...]] = ContextVar("schemas being resolved", default=())
"""Each schema's key, and the entity that it looks at."""


class Schema(entities.Schema):
    def columns(self, execution: Execution) -> list[Column]:
        """Override where the columns need Spark; else override `declared_columns`."""
        columns = self.declared_columns()
        assert columns is not None
        return columns

    def key_columns(self) -> list[str]:
        return []

    @contextmanager
    def resolving(self, source: Ref[entities.Relation] | Ref[entities.Mapping]) -> Iterator[None]:
        """Detect a cycle while the columns are taken from another entity, which may lead back to this schema."""
        # Not by identity: an entity that is still being read is read anew when it is looked up.
        key = self.origin.location, self.origin.entity, self.fingerprint()
        steps = (*_RESOLVING.get(), (key, f"{source.category} '{source.text}'" if source.text else source.category))
        path = [label for _, label in steps]
        if (first := [each for each, _ in steps].index(key)) < len(steps) - 1:
            problem = "the schema is derived from something that needs this schema itself"
            hint = "Declare the fields at one place in the circle."
            raise Cycle("schema", path[first:], self.origin.location, self.origin.entity, problem=problem, hint=hint)
        with located(self.origin.location, self.origin.entity):
            DEFINITION_CHAIN.check_chain(path)
        before = _RESOLVING.set(steps)
        try:
            yield
        finally:
            _RESOLVING.reset(before)

    def refuse_repeats(self, columns: list[Column]) -> None:
        for name, count in Counter(column.name.lower() for column in columns).items():
            if count > 1:
                raise self.error(f"the schema has {count} fields named '{name}'")


class ExternalSchema(Schema):
    """A schema in another tool's notation."""

    file: ProjectFile | None = None
    """The path of the schema."""
    url: Annotated[ProjectFile | None, AlsoSpelled("uri")] = None
    """Like `file`, which comes first. Both may be `http` or `https` URLs."""
    spec: str | None = None
    """The schema's text itself."""

    def validate_definition(self) -> None:
        if not (self.file or self.url or self.spec):
            raise self.error("the schema needs 'file', 'url' or 'spec'")
        self.refuse_repeats(self._columns)

    def parse(self, text: str) -> list[Column]:
        """Raises ValueError for text that is no such schema."""
        raise NotImplementedError

    @cached_property
    def _columns(self) -> list[Column]:
        source = self.file or self.url
        try:
            return self.parse(source.content if source else self.spec or "")
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            problem = f"{error} is missing" if isinstance(error, KeyError) else error
            raise self.error(
                f"{source.text if source else 'spec'} is no usable {self.kind} schema: {problem}"
            ) from error

    def declared_columns(self) -> list[Column]:
        return self._columns

    def fingerprint(self) -> object:
        # The text also holds descriptions, which change no row.
        return [[c.name, str(c.type), *([] if c.default is None else [c.default])] for c in self._columns]
