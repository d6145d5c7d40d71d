"""Finds the relations and targets of a project that share a location, so that a removal spares their files."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from weakref import WeakKeyDictionary

from flow_assets.storage.store import Store, join
from loader.entities import Relation
from loader.errors import FlowAssetsError
from loader.resources import has_glob
from loader.scope import Scope
from loader.templating.unknown import is_unknown

_known: WeakKeyDictionary[Scope, set[tuple[str, str]]] = WeakKeyDictionary()


def refuse_to_take_others(relation: Relation, store: Store, top: str, paths: Sequence[str], are_named: bool) -> None:
    """`paths` start at `top`. Those that `are_named`, not matched, are the relation's, whoever else reads them."""
    inside = [
        (uri.removeprefix(top + "/"), label) for uri, label in _places(relation.scope) if uri.startswith(top + "/")
    ]
    # Partition folders and globs are other views of the relation's own data.
    views = {label for path, label in inside if "=" in (name := path.partition("/")[0]) or not _is_fixed(name)}
    for path, label in sorted(inside):
        fixed = "/".join(takewhile(_is_fixed, path.split("/")))
        is_taken = any(not p or fixed.startswith(p + "/") or (fixed == p and not are_named) for p in paths)
        if is_taken and label not in views and label != relation.label:
            uri = join(top, fixed)
            if store.entries(uri) is not None or store.stat(uri):
                raise relation.error(
                    f"refusing to remove its data, since {label} lies among it at {uri}",
                    "Destroy that first, or give each a folder of its own.",
                )


def is_written_by_a_target(relation: Relation) -> bool:
    """Whether some target of the project has its own output at the relation's place."""
    places = relation.resources({})
    for scope in _scopes(relation.scope):
        for name in scope.project.definitions["target"]:
            with suppress(FlowAssetsError):
                written = scope.entity("target", name).written()
                if written and any(ours.overlaps(theirs) for ours in places for theirs in written.resources()):
                    return True
    return False


def shares_rejects(relation: Relation, rejects: Relation) -> bool:
    """Whether a relation at another place names the same relation for its rejects."""
    for name in relation.scope.project.definitions["relation"]:
        with suppress(FlowAssetsError):
            other = relation.scope.entity("relation", name)
            if other.rejects and other.rejects.get() is rejects and other.resources({}) != relation.resources({}):
                return True
    return False


def _is_fixed(name: str) -> bool:
    return not (has_glob(name) or is_unknown(name))


def _scopes(scope: Scope) -> list[Scope]:
    """The given scope, and one for each job of the project."""
    scopes, project = [scope], scope.project
    for name in project.definitions["job"]:
        with suppress(FlowAssetsError):
            scopes.append(project.placeholder_scope(project.job(name)))
    return scopes


def _places(scope: Scope) -> set[tuple[str, str]]:
    if scope not in _known:
        _known[scope] = {place for each in _scopes(scope) for place in _places_in(each)}
    return _known[scope]


def _places_in(scope: Scope) -> Iterator[tuple[str, str]]:
    for name in scope.project.definitions["relation"]:
        # One that these variables do not render is another job's.
        with suppress(FlowAssetsError):
            relation = scope.entity("relation", name)
            yield from ((resource.uri, relation.label) for resource in relation.resources({}))
    for name in scope.project.definitions["target"]:
        with suppress(FlowAssetsError):
            target = scope.entity("target", name)
            written = target.written()
            for relation in (read.relation for read in [*target.reads(), written] if read):
                label = relation.label if relation.name else f"a relation of {target.label}"
                yield from ((resource.uri, label) for resource in relation.resources({}))
            if written is None and not target.only_removes:
                yield from ((resource.uri, f"the output of {target.label}") for resource in target.provides())
