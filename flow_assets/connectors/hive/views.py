"""Finds the tables behind the project's views, so that a view's readers wait for their writers."""

from __future__ import annotations

from contextvars import ContextVar
from weakref import WeakKeyDictionary

from flow_assets.core.execution import Execution
from flow_assets.engines.spark import sql
from loader.entities import Relation
from loader.errors import located
from loader.limits import VIEW_CHAIN, followed
from loader.resources import Resource
from loader.scope import Scope

_resolving: ContextVar[tuple[str, ...]] = ContextVar("views", default=())


class View(Relation):
    def direct_sources(self) -> list[Resource]:
        raise NotImplementedError

    def defined_rows(self, execution: Execution) -> sql.DataFrame | None:
        """Run the definition so that a lost value is noticed. Returns None if the stored view differs from it."""
        raise NotImplementedError


_views: WeakKeyDictionary[Scope, list[View]] = WeakKeyDictionary()


def through_views(places: list[Resource], scope: Scope, given: View | None = None) -> list[Resource]:
    """Return the resources, followed by all that the views among them read. Raises for a cycle of views."""
    found = list(places)
    for view in [given] if given else _views_in(scope):
        if (table := view.structure()[0]) in places:
            with located(view.origin.location, view.label):
                token = _resolving.set(followed("view", _resolving.get(), table.uri.partition("://")[2], VIEW_CHAIN))
            try:
                found += through_views(view.direct_sources(), view.scope)
            finally:
                _resolving.reset(token)
    return list(dict.fromkeys(found))


def view_at(place: Resource, scope: Scope) -> View | None:
    return next((view for view in _views_in(scope) if view.structure()[0] == place), None)


def _views_in(scope: Scope) -> list[View]:
    if scope not in _views:
        _views[scope] = [part for part in scope.parts_of_all("relation", "target") if isinstance(part, View)]
    return _views[scope]
