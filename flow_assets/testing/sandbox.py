"""Keeps a test away from real data.

Every place is moved into a folder unless it is known to be only read, so an undeclared write lands there too.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from flow_assets.core.target import Target
from flow_assets.testing.definition import Test
from loader.entities import Relation, definitions_behind, reads_behind
from loader.errors import ProjectError, located
from loader.models import walk
from loader.resources import Resource
from loader.scope import Scope

_OVERRIDE_HINT = "Leave the target out of the test, or put a mock of its relation under 'overrideRelations'."


@dataclass
class _PathRedirector:
    folder: str
    kept: frozenset[str] = frozenset()
    """The locations that stay where they are."""
    moved: dict[str, str] = field(default_factory=dict)
    """The new place of each location that was asked for."""

    def __call__(self, uri: str) -> str:
        if uri in self.kept or self.holds(uri):
            return uri
        path = f"file{uri}" if uri.startswith("/") else uri.replace("://", "/", 1).replace(":", "_", 1)
        self.moved[uri] = "/".join([self.folder, *("_" if s == ".." else s for s in path.split("/") if s)])
        return self.moved[uri]

    def holds(self, uri: str) -> bool:
        return _is_within(os.path.normpath(uri), self.folder)

    def locations_of(self, place: Resource) -> set[str]:
        """Returns the original locations that a redirected path may come from."""
        return {uri for uri, moved in self.moved.items() if _is_within(place.uri, moved)}


@dataclass(frozen=True)
class _UsedPaths:
    """The places of a test in one scope. They come in the same order in every scope."""

    changed: list[tuple[Target, Resource]]
    read: list[Resource]


def sandboxed(test: Test, folder: Path) -> Scope:
    """The test's scope, in which all that it changes lies in `folder`. Raises if that cannot be done."""
    probe = _PathRedirector(os.path.abspath(folder))
    all_moved = _used_paths(test, test.scope().with_places(probe))
    changed = [place for _, place in all_moved.changed]
    follows = [any(place.overlaps(other) for other in changed) for place in all_moved.read]
    sources = [place for place, moves in zip(all_moved.read, follows, strict=True) if not moves]
    kept = {uri for place in sources for uri in probe.locations_of(place)}
    while True:
        scope = test.scope().with_places(redirector := _PathRedirector(probe.folder, frozenset(kept)))
        use = _used_paths(test, scope)
        must_move = [place for _, place in use.changed] + [p for p, f in zip(use.read, follows, strict=True) if f]
        # A source's path may run through a location that is written, as with a pattern below a shared folder.
        conflicts = [[uri for uri in kept if _is_within(p.uri, uri)] for p in must_move if not redirector.holds(p.uri)]
        if not any(conflicts):
            break
        kept -= {max(uris, key=len) for uris in conflicts if uris}
    for target, place in use.changed:
        if not redirector.holds(place.uri):
            raise target.error(f"{test.label} cannot keep it from changing {place}", _OVERRIDE_HINT)
    for place, moves in zip(use.read, follows, strict=True):
        if not moves and redirector.holds(place.uri):
            shared = max(redirector.locations_of(place), key=len)
            raise ProjectError(
                f"a relation that is written shares its location {shared} with one that is only read",
                hint="Override one of the two relations, or give each a location of its own.",
            )
    return scope


def _is_within(uri: str, folder: str) -> bool:
    return f"{uri}/".startswith(folder.rstrip("/") + "/")


def _used_paths(test: Test, scope: Scope) -> _UsedPaths:
    targets, assertions = test.targets_in(scope), test.assertions_in(scope)
    changed, read = [], [place for source in reads_behind(assertions) for place in source.resources()]
    for target in targets.values():
        with located(target.origin.location, target.label):
            if reason := target.why_uncontainable():
                raise target.error(f"{test.label} cannot run it without touching real data: {reason}", _OVERRIDE_HINT)
            changed += [(target, place) for place in target.changes()]
            read += [*target.requires(), *(place for other in target.check_reads() for place in other.resources())]
    return _UsedPaths(changed, read + list(_described(test, scope, [targets, assertions])))


def _described(test: Test, scope: Scope, used: list[object]) -> Iterator[Resource]:
    """The relations whose data may be looked at for its columns, by a schema or a mock."""
    for category in ("mapping", "relation"):
        for name in test.overrides[category]:
            with suppress(ProjectError):
                used = [*used, scope.original(category, name)]
    for value in used:
        with suppress(ProjectError):
            for entity in [*walk(value), *definitions_behind(value)]:
                if isinstance(entity, Relation) and entity.declared_columns() is None:
                    yield from entity.resources({})
