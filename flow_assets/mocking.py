"""Finds the mapping or relation that a mock takes its columns from."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from loader.entities import definitions_behind
from loader.errors import located
from loader.kinds import Entity

_following: ContextVar[tuple[int, ...]] = ContextVar("following", default=())


@contextmanager
def original_of(mock: Entity, name: str | None) -> Iterator[Any]:
    """Raises if the block, in asking the original, comes back to the mock."""
    if not (name or mock.name) or id(mock) in _following.get():
        raise mock.error(
            "the mock would take its columns from itself",
            f"Name another {mock.category} under '{mock.category}', or make the mock a test's override.",
        )
    token = _following.set((*_following.get(), id(mock)))
    try:
        with located(mock.origin.location, mock.label):
            # Inside a unit, a name may mean one of its members, which no test overrides.
            is_member = mock.category == "mapping" and name in mock.scope.private
            yield (mock.scope.entity if is_member else mock.scope.original)(mock.category, name or mock.name)
    finally:
        _following.reset(token)


def shape_fingerprint(mock: Entity, name: str | None) -> object:
    """The definitions that decide the mock's columns. They are no parts of it, since it reads none of their data."""
    with original_of(mock, name) as original:
        return [entity.fingerprint() for entity in [original, *definitions_behind(original)]]
