"""A truncate or a destroy of a relation, which takes its rejects along."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, cast, runtime_checkable

from flow_assets.core.relations.base import Relation
from flow_assets.core.relations.shared_locations import is_written_by_a_target, shares_rejects
from flow_assets.storage.stores import Stores
from loader.entities import Selection
from loader.resources import Resource

if TYPE_CHECKING:
    from flow_assets.core.runtime import Runtime


@runtime_checkable
class KeptInFiles(Protocol):
    """A relation that can tell beforehand which files a removal would take."""

    def refuse_removal(self, selection: Selection | None, stores: Stores) -> None:
        """Raise where `truncate` would, or with None where `destroy` would. Changes nothing."""

    def partitions_outside(self, selections: Sequence[Selection], stores: Stores) -> list[str]:
        """The place of each stored partition that none of the selections holds."""


@dataclass(frozen=True)
class RelationRemoval:
    relation: Relation
    selection: Selection | None
    """The partitions to truncate. With None, the relation is destroyed."""

    def with_rejects(self, stores: Stores) -> list[RelationRemoval]:
        """Gives this removal, and one for the same partitions of the rejects if there are any."""
        rejects = cast(Relation | None, self.relation.rejects_relation())
        if rejects is None or not {key.name for key in rejects.partition_keys()} >= set(self.selection or ()):
            return [self]
        theirs = RelationRemoval(rejects, self.selection)
        if not theirs.is_due(stores):
            return [self]
        # The default place is only a name, which the project may use for something else.
        is_shared = shares_rejects(self.relation, rejects) if self.relation.rejects else is_written_by_a_target(rejects)
        return [self] if is_shared else [self, theirs]

    def is_due(self, stores: Stores) -> bool:
        if self.selection is None:
            return self.relation.has_remains(stores)
        return not self.relation.is_empty(self.selection, stores)

    def refuse(self, stores: Stores) -> None:
        if isinstance(self.relation, KeptInFiles):
            self.relation.refuse_removal(self.selection, stores)

    def run(self, runtime: Runtime) -> list[Resource]:
        """Gives the places that are left without data."""
        if self.selection is None:
            self.relation.destroy(runtime)
        else:
            self.relation.truncate(self.selection, runtime)
        return self.relation.emptied_by(self.selection or {})


def remove_all(removals: Sequence[RelationRemoval], runtime: Runtime) -> list[Resource]:
    """If one is refused, none is made. Each checks again under its own lock."""
    for removal in removals[1:]:
        removal.refuse(runtime.stores)
    return [place for removal in removals for place in removal.run(runtime)]
