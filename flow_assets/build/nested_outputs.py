"""Stops a write that would delete another relation's folder inside its own."""

from bisect import bisect_left
from contextlib import suppress
from itertools import takewhile
from weakref import WeakKeyDictionary

from loader.entities import Target
from loader.errors import FlowAssetsError
from loader.resources import Resource, has_glob
from loader.scope import Scope

_places: WeakKeyDictionary[Scope, list[tuple[str, str]]] = WeakKeyDictionary()


def refuse_nested(target: Target, replaced: Resource) -> None:
    if target.scope not in _places:
        _places[target.scope] = _places_in(target.scope)
    places, inside = _places[target.scope], f"{replaced.uri}/"
    later = (places[index] for index in range(bisect_left(places, (inside,)), len(places)))
    for uri, label in takewhile(lambda place: place[0].startswith(inside), later):
        # Partition folders and globs are other views of what the target itself writes.
        if "=" not in (name := uri.removeprefix(inside).partition("/")[0]) and not has_glob(name):
            raise target.error(
                f"replacing {replaced} would delete {label}, which lies inside it at {Resource(uri)}",
                "Give each relation a folder of its own.",
            )


def _places_in(scope: Scope) -> list[tuple[str, str]]:
    relations = []
    for name in scope.project.definitions["relation"]:
        # One that these variables do not render is another job's.
        with suppress(FlowAssetsError):
            relations.append(scope.entity("relation", name))
    for name in scope.job.targets if scope.job else ():
        with suppress(FlowAssetsError):
            target = scope.entity("target", name)
            relations += [read.relation for read in [*target.reads(), target.written()] if read]
    places = set()
    for relation in {id(relation): relation for relation in relations}.values():
        with suppress(FlowAssetsError):
            places |= {(resource.uri, relation.label) for resource in relation.resources({})}
    return sorted(places)
