"""Stops a write that would delete another relation's folder inside its own."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from heapq import merge
from itertools import takewhile
from weakref import WeakKeyDictionary

from loader.entities import Relation, Target
from loader.errors import FlowAssetsError
from loader.resources import Resource, has_glob
from loader.scope import Scope
from loader.templating.unknown import is_unknown

Place = tuple[str, str]
"""A relation's URI and label."""
Definition = tuple[str, str]
"""A category and a name."""


@dataclass(frozen=True)
class _Survey:
    places: list[Place]
    undecided: list[Definition]
    """The definitions that do not render, or whose places hang on a parameter without a value."""


_of_jobs: WeakKeyDictionary[Scope, _Survey] = WeakKeyDictionary()
_of_runs: WeakKeyDictionary[Scope, tuple[list[Place], list[Place]]] = WeakKeyDictionary()


def refuse_nested(target: Target, replaced: Resource) -> None:
    inside = f"{replaced.uri}/"
    for uri, label in merge(*(_starting_with(inside, places) for places in _places_in(target.scope))):
        # Partition folders and globs are other views of what the target itself writes.
        if "=" not in (name := uri.removeprefix(inside).partition("/")[0]) and not has_glob(name):
            raise target.error(
                f"replacing {replaced} would delete {label}, which lies inside it at {Resource(uri)}",
                "Give each relation a folder of its own.",
            )


def _starting_with(prefix: str, places: list[Place]) -> Iterator[Place]:
    later = (places[index] for index in range(bisect_left(places, (prefix,)), len(places)))
    return takewhile(lambda place: place[0].startswith(prefix), later)


def _places_in(scope: Scope) -> tuple[list[Place], list[Place]]:
    """Returns the places that all runs of the job share, and the others. Only the latter are rendered for each run."""
    if scope not in _of_runs:
        run = scope.run
        if run.job and run.arguments.keys() <= run.job.parameters.keys() and not run.is_altered:
            shared = scope.project.placeholder_scope(run.job, run.force, run.dry_run)
            if shared not in _of_jobs:
                found = _survey(shared, _definitions(scope))
                _of_jobs[shared] = _Survey([each for each in found.places if not is_unknown(each[0])], found.undecided)
            known = _of_jobs[shared]
        else:
            known = _Survey([], _definitions(scope))
        _of_runs[scope] = known.places, _survey(scope, known.undecided).places
    return _of_runs[scope]


def _definitions(scope: Scope) -> list[Definition]:
    relations, targets = scope.project.definitions["relation"], scope.job.targets if scope.job else ()
    return [*(("relation", name) for name in relations), *(("target", name) for name in targets)]


def _survey(scope: Scope, definitions: Iterable[Definition]) -> _Survey:
    places: set[Place] = set()
    undecided = []
    for definition in definitions:
        found, is_whole = _places_of(scope, definition)
        places |= found
        if not is_whole or any(is_unknown(uri) for uri, _ in found):
            undecided.append(definition)
    return _Survey(sorted(places), undecided)


def _places_of(scope: Scope, definition: Definition) -> tuple[set[Place], bool]:
    """Returns the places that render, and whether those are all. What does not render is another job's."""
    try:
        entity = scope.entity(*definition)
        is_relation = isinstance(entity, Relation)
        relations = [entity] if is_relation else [read.relation for read in [*entity.reads(), entity.written()] if read]
    except FlowAssetsError:
        return set(), False
    places, is_whole = set[Place](), True
    for relation in relations:
        try:
            places |= {(resource.uri, relation.label) for resource in relation.resources({})}
        except FlowAssetsError:
            is_whole = False
    return places, is_whole
