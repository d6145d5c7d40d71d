"""Finds the mapping or relation that a mock takes its columns from."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from loader.entities import definitions_behind
from loader.errors import Cycle, located
from loader.kinds import Entity
from loader.limits import DEFINITION_CHAIN

_following: ContextVar[tuple[Entity, ...]] = ContextVar("following", default=())


@contextmanager
def original_of(mock: Entity, name: str | None) -> Iterator[Any]:
    """Raises if the block, in asking the original, comes back to the mock."""
    mocks = (*_following.get(), mock)
    path = [each.name or "(inline)" for each in mocks]
    if (first := list(map(id, mocks)).index(id(mock))) < len(mocks) - 1 or not (name or mock.name):
        problem = "the mock would take its columns from itself"
        hint = f"Name another {mock.category} under '{mock.category}', or make the mock a test's override."
        cycle = [*(path[first:-1] or path[-1:]), path[-1]]
        raise Cycle("mock", cycle, mock.origin.location, mock.origin.entity, problem=problem, hint=hint)
    token = _following.set(mocks)
    try:
        with located(mock.origin.location, mock.label):
            DEFINITION_CHAIN.check_chain(path)
            # Inside a unit, a name may mean one of its members, which no test overrides.
            is_member = mock.category == "mapping" and name in mock.scope.private
            yield (mock.scope.entity if is_member else mock.scope.original)(mock.category, name or mock.name)
    finally:
        _following.reset(token)


def shape_fingerprint(mock: Entity, name: str | None) -> object:
    """The definitions that decide the mock's columns. They are no parts of it, since it reads none of their data."""
    with original_of(mock, name) as original:
        return [entity.fingerprint() for entity in [original, *definitions_behind(original)]]
