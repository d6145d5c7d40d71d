"""Finds the targets of a job, and the runs of a range, that would erase each other's output."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import cast

from flow_assets.core.target import Target
from flow_assets.storage.stores import Stores
from loader.errors import FlowAssetsError, ProjectError
from loader.field_types import INTEGER_BITS
from loader.graph import Writers
from loader.job_templates import TargetTemplate
from loader.jobs import Arguments, Job, Parameter, Turn, turns_of
from loader.phases import Phase
from loader.resources import Resource, ResourceIndex
from loader.scalars import Key
from loader.templating import to_text
from loader.templating.unknown import placeholder

_PARTS_OF_A_DATE = {"year", "month", "week", "day", "date", "hour"}
_REMEDY = "Give each a 'partition' of its own, or set 'mode: overwrite_dynamic' to replace only the rows' partitions."


def mistakes_in_job(
    job: Job, templates: Sequence[TargetTemplate], stores: Stores
) -> Iterator[tuple[str, ProjectError]]:
    """Yields the conflicts that show without arguments, by target name. Pass the templates in build order."""
    built = [template for template in templates if job.runs(template.target.name, Phase.BUILD)]
    yield from erasing_targets([cast(Target, template.target) for template in built], stores)
    for template in (each for each in built if job.runs(each.target.name, Phase.BUILD, {Turn.ALWAYS})):
        target, written = cast(Target, template.target), template.target.written()
        keys = written.relation.partition_keys() if written and not written.selection else []
        picking = [name for name, each in job.parameters.items() if any(_selects_partitions(each, key) for key in keys)]
        if error := erasing_parameter(template, picking, stores):
            yield target.name, error


def erasing_targets(targets: Sequence[Target], stores: Stores) -> Iterator[tuple[str, ProjectError]]:
    """Yields each conflict under both targets' names. Pass the targets in build order."""
    earlier: ResourceIndex[tuple[Target, Resource]] = ResourceIndex()
    for target in (each for each in targets if not each.only_removes):
        replaced, written = target.replaced(stores), target.written()
        for place in written.resources() if written else replaced:
            for other, theirs in earlier.overlapping(place):
                if other is target or not place.surely_overlaps(theirs):
                    continue
                # A copy refuses a folder with other files in it, so only one to the very same place erases.
                if replaced and (place.holds(theirs) if written else place == theirs):
                    error = _erasure(target, other, theirs)
                elif written and target.overwrites and other.replaced(stores) and theirs.holds(place):
                    error = _erasure(other, target, place)
                else:
                    continue
                yield from ((target.name, error), (other.name, error))
            earlier.add(place, (target, place))


def _erasure(eraser: Target, erased: Target, place: Resource) -> ProjectError:
    if not erased.overwrites:
        remedy = f"Let '{erased.name}' come after it in the job. Or: {_REMEDY}"
    else:
        remedy = _REMEDY if eraser.written() else "Give each a place of its own."
    return eraser.error(f"it overwrites {place}, and so erases what {erased.label} writes there", remedy)


def erasing_parameter(template: TargetTemplate, parameters: Collection[str], stores: Stores) -> ProjectError | None:
    """Returns an error if the target's rows depend on a parameter and the path that it overwrites does not."""
    target = cast(Target, template.target)
    unplaced = [name for name in parameters if name not in template.partitioned_by]
    if unplaced and (places := target.replaced(stores)):
        for name in unplaced:
            if _depends_on(target, name):
                return _erasing_runs(target, places[0], f"the run for each '{name}' erases those for the others", name)
    return None


def refuse_erasing_range(
    job: Job, templates: Sequence[TargetTemplate], runs: Sequence[Arguments], stores: Stores
) -> None:
    """Raises if two runs would put different rows in one place, or two targets of one run would."""
    ranged = [name for name in runs[0] if any(run[name] != runs[0][name] for run in runs)]
    targets = [cast(Target, template.target) for template in templates if not template.target.only_removes]
    writers = Writers({target.name: target for target in targets})
    # Rendering every target for every run takes long, and most are plainly safe.
    doubtful = [
        t.name for t in targets if _may_overwrite_itself(t, ranged, stores) or len(writers.of(t.provides())) > 1
    ]
    first: dict[tuple[str, Resource], tuple[object, Arguments]] = {}
    for index, run in enumerate(runs if doubtful else ()):
        scope, turns = stores.project.scope(job, run), turns_of(index, len(runs))
        due: list[Target] = [scope.entity("target", name) for name in doubtful if job.runs(name, Phase.BUILD, turns)]
        for _, error in erasing_targets(due, stores):
            raise error
        for target, place in ((each, place) for each in due if ranged for place in each.replaced(stores)):
            definition_key, earlier = first.setdefault((target.name, place), (own := target.definition_key(), run))
            if definition_key != own:
                name = next(name for name in ranged if run[name] != earlier[name])
                later, former = (f"{name}={to_text(each[name])}" for each in (run, earlier))
                raise _erasing_runs(target, place, f"the run for {later} erases that for {former}", name)


def _erasing_runs(target: Target, place: Resource, effect: str, parameter: str) -> ProjectError:
    written = target.written()
    if written and written.relation.partition_keys() and not written.selection:
        remedy = "Give the target a 'partition', or set 'mode: overwrite_dynamic' to replace only the rows' partitions."
    else:
        remedy = (
            f"Put ${parameter} in its 'partition' or its location, or partition the relation and set "
            "'mode: overwrite_dynamic'. If only the last run counts, build that one alone."
        )
    return target.error(f"it overwrites all of {place} in each run, so {effect}", remedy)


def _selects_partitions(parameter: Parameter, key: Key) -> bool:
    """Whether a parameter looks like one that picks partitions, and not like a setting of a full rebuild."""
    if parameter.name.lower() == key.name.lower():
        return True
    if parameter.is_time:
        return key.is_time or key.name.lower() in _PARTS_OF_A_DATE
    return parameter.default is None and parameter.type.name in INTEGER_BITS and key.type.name in INTEGER_BITS


def _depends_on(target: Target, parameter: str) -> bool | None:
    """Whether the target's rows depend on the parameter. None if that cannot be told without a value."""
    try:
        one, other = (
            target.scope.with_values({parameter: placeholder(name)}).entity("target", target.name).definition_key()
            for name in (parameter, f"{parameter}_other")
        )
    except FlowAssetsError:
        return None
    return bool(one != other)


def _may_overwrite_itself(target: Target, ranged: Sequence[str], stores: Stores) -> bool:
    places = target.replaced(stores)
    unplaced = [name for name in ranged if not all(placeholder(name) in place.uri for place in places)]
    return any(_depends_on(target, name) is not False for name in unplaced)
