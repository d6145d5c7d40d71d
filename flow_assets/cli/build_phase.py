"""The build phase: plans without Dagster, and starts a Dagster run for what is left to build or to record."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from flow_assets.build.lifecycle.hook_dispatcher import HookDispatcher
from flow_assets.build.lifecycle.job_run import JobRun, RunOptions, Step
from flow_assets.build.plan import Planner
from flow_assets.common.state_folder import instance_folder
from flow_assets.core.decision import Action, Decision
from flow_assets.core.metrics.report import Status
from flow_assets.orchestration.reported_versions import ReportedVersions
from loader.catalog import Asset
from loader.resources import ResourceIndex

if TYPE_CHECKING:
    from flow_assets.cli.job_runner import JobRunner


def _can_share_a_run(step: Step, other: Step) -> bool:
    is_alike = (step.arguments, step.is_requested) == (other.arguments, other.is_requested)
    return is_alike and not (step.partition and other.partition and step.asset.partitioning != other.asset.partitioning)


class BuildPhase:
    def __init__(self, conductor: JobRunner) -> None:
        self._conductor, self._progress = conductor, conductor.progress
        self.planner = Planner(replace(conductor.runtime, rebuilt=ResourceIndex()))
        self._recorded = ReportedVersions(instance_folder(conductor.catalog.project))
        self._missing: set[tuple[Asset, str | None]] = set()
        """The partitions that failed, or did not run."""
        self._unwritten: ResourceIndex[tuple[Asset, str | None]] = ResourceIndex()

    def build(self, run: JobRun, steps: Sequence[Step], announcer: HookDispatcher, uncreated: Collection[str]) -> None:
        by_name = {step.target.name: step for step in steps}
        group: dict[str, Step] = {}
        for step, decision in list(self.planner.decide_run(run, steps)):
            if not all(_can_share_a_run(step, other) for other in group.values()):
                self._launch(run, list(group.values()), announcer)
                group = {}
            upstream = [by_name[name] for name in step.upstream if name in by_name]
            if self._conductor.is_stopped or step.target.name in uncreated or self.is_held_up(step, upstream):
                self._did_not_run(step)
            elif (
                self._needs_run(step, decision)
                or (group and decision.is_tentative)
                or not group.keys().isdisjoint(step.upstream)
            ):
                group[step.target.name] = step
            else:
                self._skip(step, decision, announcer)
        self._launch(run, list(group.values()), announcer)

    def hold_back(self, steps: Sequence[Step]) -> None:
        """For a run that has failed its validation. Another may still get to what they share."""
        for step in steps:
            self._did_not_run(step) if step.partition else self._progress.reports.append(step.report())

    def is_held_up(self, step: Step, upstream: Sequence[Step]) -> bool:
        """Whether an input has failed. Also in an earlier run of the range, as for a reader of all years."""
        unwritten = (missed for resource in step.target.requires() for missed in self._unwritten.overlapping(resource))
        return not self._missing.isdisjoint([*unwritten, *((s.asset, s.partition) for s in upstream)])

    def _miss(self, step: Step) -> None:
        self._missing.add((step.asset, step.partition))
        for resource in step.target.provides():
            self._unwritten.add(resource, (step.asset, step.partition))

    def _needs_run(self, step: Step, decision: Decision) -> bool:
        published = decision.published
        known = self._recorded.version(self._conductor.catalog.key(step.asset.name), step.partition)
        unrecorded = known != ((published.version or "") if published.loaded else "")
        is_unsure = decision.is_tentative and any(any(self._unwritten.overlapping(r)) for r in step.target.provides())
        return decision.action is not Action.SKIP or decision.needs_sweep or unrecorded or is_unsure

    def _skip(self, step: Step, decision: Decision, announcer: HookDispatcher) -> None:
        report, record = step.report(), decision.published.record
        announcer.enter(step.phase)
        with announcer.target(step.target, report):
            report.status, report.reason, report.rows = Status.SKIPPED, decision.reason, record.rows if record else None
        self._progress.finished(report)

    def _did_not_run(self, step: Step) -> None:
        self._miss(step)
        self._progress.reports.append(step.report())

    def _launch(self, run: JobRun, group: Sequence[Step], announcer: HookDispatcher) -> None:
        if not group:
            return
        if not group[0].is_requested:
            run = replace(run, arguments=group[0].arguments, options=RunOptions(keep_going=run.options.keep_going))
        launcher, earlier = self._conductor.launcher, len(self._progress.reports)
        succeeded = launcher.run(run, group, announcer)
        reports = self._progress.reports[earlier:]
        statuses = {report.target: report.status for report in reports}
        for step in group:
            if step.target.name not in statuses:
                self._did_not_run(step)
            elif not statuses[step.target.name].is_good:
                self._miss(step)
        if not succeeded or Status.CANCELLED in statuses.values():
            self._conductor.explain_failure(reports)
