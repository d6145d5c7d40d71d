"""Runs one phase of some targets."""

from collections.abc import Iterator, Sequence

from flow_assets.build.lifecycle.hook_dispatcher import HookDispatcher
from flow_assets.build.lifecycle.job_run import Step
from flow_assets.common.errors import BuildError
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.core.runtime import Runtime
from flow_assets.core.target import Target
from loader.phases import Phase

_DONE = {
    Phase.VALIDATE: Status.VERIFIED,
    Phase.CREATE: Status.CREATED,
    Phase.VERIFY: Status.VERIFIED,
    Phase.TRUNCATE: Status.TRUNCATED,
    Phase.DESTROY: Status.DESTROYED,
}
LEFT_TO_BUILD = "the build creates it"


def run_phase(target: Target, phase: Phase, runtime: Runtime, report: BuildReport, builds_next: bool = False) -> None:
    """Runs one phase of a target. A failure is recorded in `report`, not raised."""
    report.phase = phase
    with runtime.reporting(target, report):
        if phase is Phase.BUILD:
            runtime.run(target.build, target, report)
        elif reason := why_skipped(target, phase, runtime, builds_next):
            report.status, report.reason = Status.SKIPPED, reason
        else:
            report.status = _DONE[phase]
            runtime.run(getattr(target, "run_validation" if phase is Phase.VALIDATE else phase.value), target, report)


def why_skipped(target: Target, phase: Phase, runtime: Runtime, builds_next: bool = False) -> str | None:
    """Returns why a phase other than build has nothing to do, or None if it must run."""
    if phase is Phase.CREATE and builds_next and target.is_created_by_building:
        return LEFT_TO_BUILD
    try:
        return target.why_needless(phase, runtime)
    except BuildError:
        # The phase itself will run into it, and say so.
        return None


def run_steps(
    steps: Sequence[Step],
    runtime: Runtime,
    dispatcher: HookDispatcher,
    keep_going: bool = False,
    builds_next: bool = False,
) -> Iterator[tuple[Step, BuildReport]]:
    """Runs the steps of one phase. The verify phase continues after a failure, to list every problem."""
    missed: set[str] = set()
    for step in steps:
        report = step.report()
        if step.phase is Phase.VERIFY or not missed or (keep_going and missed.isdisjoint(step.upstream)):
            dispatcher.enter(step.phase)
            with dispatcher.target(step.target, report):
                run_phase(step.target, step.phase, runtime, report, builds_next)
        if not report.status.is_good:
            missed.add(step.target.name)
        yield step, report
