"""Finds the targets that wait for the last run of a range.

A reader of all years would otherwise be built in each run, from years that are yet to be rebuilt. If one of those is
damaged or in a former format, it would fail, and stop the range before the year's own turn.
"""

from collections.abc import Collection, Sequence

from flow_assets.build.lifecycle.job_run import JobRun, Step
from loader.phases import Phase

POSTPONED_PHASES = (Phase.BUILD, Phase.VERIFY)


def readers_of_all_runs(run: JobRun) -> set[str]:
    """The targets with no partitions that read a target of the job that has some."""
    assets = run.catalog.targets_of(run.job)
    partitioned = {asset.name for asset in assets.values() if asset.partitioning.dimensions}
    return {name for name, asset in assets.items() if asset.name not in partitioned and partitioned & {*asset.upstream}}


def postponed(run: JobRun, last: JobRun) -> set[str]:
    """Names the targets deferred to the `last` run: readers of all runs and their dependants, if it redoes them."""
    if not (readers := readers_of_all_runs(run)):
        return set()
    steps = [step for phase in POSTPONED_PHASES for step in run.steps(phase)]
    finals = {(step.phase, step.target.name): step for phase in POSTPONED_PHASES for step in last.steps(phase)}
    names: set[str] = set()
    for reader in (step.target.name for step in steps if step.target.name in readers - names):
        blocked = _blocked_by(reader, steps)
        if all(_supersedes(finals.get((step.phase, step.target.name)), step) for step in blocked):
            names |= {step.target.name for step in blocked}
    return names


def _blocked_by(reader: str, steps: Sequence[Step]) -> list[Step]:
    blocked: dict[Step, None] = {}
    for step in steps:
        if step.target.name == reader or _waits_for(step, blocked):
            blocked[step] = None
    return list(blocked)


def _waits_for(step: Step, others: Collection[Step]) -> bool:
    names, needed = {step.target.name, *step.upstream}, step.target.requires()
    needed += [place for read in step.target.check_reads() for place in read.resources()]
    return any(
        other.target.name in names or any(a.overlaps(b) for a in other.target.provides() for b in needed)
        for other in others
    )


def _supersedes(final: Step | None, step: Step) -> bool:
    if (
        final is None
        or final.partition != step.partition
        or final.target.definition_key() != step.target.definition_key()
    ):
        return False
    return step.phase is not Phase.BUILD or step.target.replaces_earlier_builds
