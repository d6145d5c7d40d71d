"""Runs one phase of one target."""

from flow_assets.building.runtime import Runtime
from flow_assets.metrics.report import BuildReport, Status
from flow_assets.targets.base import Target
from loader.phases import Phase

_DONE = {
    Phase.VALIDATE: Status.VERIFIED,
    Phase.CREATE: Status.CREATED,
    Phase.VERIFY: Status.VERIFIED,
    Phase.TRUNCATE: Status.TRUNCATED,
    Phase.DESTROY: Status.DESTROYED,
}


def run_phase(target: Target, phase: Phase, runtime: Runtime, report: BuildReport) -> None:
    """A failure ends up in `report`."""
    report.phase = phase
    with runtime.reporting(target, report):
        if phase is Phase.BUILD:
            target.build(runtime, report)
        elif reason := target.why_needless(phase, runtime):
            report.status, report.reason = Status.SKIPPED, reason
        else:
            report.status = _DONE[phase]
            getattr(target, "gate" if phase is Phase.VALIDATE else phase.value)(runtime, report)
