"""What a truncate or a destroy would remove, and how much of that lies beyond the partitions that it names."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import cast

from flow_assets.build.lifecycle.job_run import Step
from flow_assets.core.relations.removal import KeptInFiles, RelationRemoval
from flow_assets.core.runtime import Runtime
from flow_assets.core.target import Target
from flow_assets.storage.stores import Stores
from loader.entities import Selection
from loader.errors import located
from loader.phases import Phase
from loader.resources import Resource


@dataclass(frozen=True)
class RemovedData:
    target: str
    place: str
    is_beyond: bool
    """Whether the command's arguments do not name it."""


def removed_data(steps: Sequence[Step], given: Collection[str], runtime: Runtime) -> list[RemovedData]:
    """Lists the data that the steps would remove. `given` names the parameters that the command sets."""
    named = {*given, *(name for step in steps for name in _parameters_of(step))}
    stores, removed = runtime.stores, dict[str, RemovedData]()
    destroyed: dict[tuple[Resource, ...], tuple[str, RelationRemoval, list[Selection]]] = {}
    for step in steps:
        target, written = step.target, step.target.written()
        with located(target.origin.location, target.label):
            is_beyond = not named <= _parameters_of(step)
            places = target.removed(step.phase, stores)
            if step.phase is Phase.DESTROY and written and written.selection:
                for removal in (each for each in target.removals(step.phase, stores) if each.is_due(stores)):
                    whole = tuple(removal.relation.resources({}))
                    destroyed.setdefault(whole, (target.name, removal, []))[2].append(written.selection)
                    places = [place for place in places if place not in whole]
                    if not removal.relation.is_empty(written.selection, stores):
                        places += removal.relation.resources(written.selection)[:1]
        for place in map(str, places):
            removed.setdefault(place, RemovedData(target.name, place, is_beyond))
    for name, removal, selections in destroyed.values():
        removed |= {place: RemovedData(name, place, True) for place in _other_partitions(removal, selections, stores)}
    return list(removed.values())


def _parameters_of(step: Step) -> set[str]:
    """Returns the parameters that decide which data the step removes."""
    if not step.asset.templates:
        return set()
    template = step.asset.template
    if template.target.is_asset:
        return set(template.partitioned_by)
    return {name for place in cast(Target, template.target).changes() for name in place.parameters}


def _other_partitions(removal: RelationRemoval, selections: Sequence[Selection], stores: Stores) -> list[str]:
    if isinstance(relation := removal.relation, KeptInFiles):
        return relation.partitions_outside(selections, stores)
    return [f"{place}, with all of its partitions" for place in relation.resources({})]
