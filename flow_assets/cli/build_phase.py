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
    def __init__(self, runner: JobRunner) -> None:
        self._runner, self._progress = runner, runner.progress
        self.planner = Planner(replace(runner.runtime, rebuilt=ResourceIndex()))
        self._recorded = ReportedVersions(instance_folder(runner.catalog.project))
        self._missing: set[tuple[Asset, str | None]] = set()
        """The partitions that failed, or did not run."""
        self._unwritten: ResourceIndex[tuple[Asset, str | None]] = ResourceIndex()

    def build(self, run: JobRun, steps: Sequence[Step], dispatcher: HookDispatcher, uncreated: Collection[str]) -> None:
        by_name = {step.target.name: step for step in steps}
        group: dict[str, Step] = {}
        for step, decision in list(self.planner.decide_run(run, steps)):
            if not all(_can_share_a_run(step, other) for other in group.values()):
                self._launch(run, list(group.values()), dispatcher)
                group = {}
            upstream = [by_name[name] for name in step.upstream if name in by_name]
            if self._runner.is_stopped or step.target.name in uncreated or self.has_failed_input(step, upstream):
                self._did_not_run(step)
            elif (
                self._needs_run(step, decision)
                or (group and decision.is_tentative)
                or not group.keys().isdisjoint(step.upstream)
            ):
                group[step.target.name] = step
            else:
                self._skip(step, decision, dispatcher)
        self._launch(run, list(group.values()), dispatcher)

    def mark_not_run(self, steps: Sequence[Step]) -> None:
        """Reports a run's builds as not run, after failed validation. Another run may build unpartitioned ones."""
        for step in steps:
            self._did_not_run(step) if step.partition else self._progress.reports.append(step.report())

    def has_failed_input(self, step: Step, upstream: Sequence[Step]) -> bool:
        """Whether one of the step's inputs has failed, in this run or an earlier one of the range."""
        unwritten = (missed for resource in step.target.requires() for missed in self._unwritten.overlapping(resource))
        return not self._missing.isdisjoint([*unwritten, *((s.asset, s.partition) for s in upstream)])

    def _mark_missing(self, step: Step) -> None:
        self._missing.add((step.asset, step.partition))
        for resource in step.target.provides():
            self._unwritten.add(resource, (step.asset, step.partition))

    def _needs_run(self, step: Step, decision: Decision) -> bool:
        published = decision.published
        known = self._recorded.version(self._runner.catalog.key(step.asset.name), step.partition)
        unrecorded = known != ((published.version or "") if published.loaded else "")
        is_unsure = decision.is_tentative and any(any(self._unwritten.overlapping(r)) for r in step.target.provides())
        return decision.action is not Action.SKIP or decision.needs_sweep or unrecorded or is_unsure

    def _skip(self, step: Step, decision: Decision, dispatcher: HookDispatcher) -> None:
        report, record = step.report(), decision.published.record
        dispatcher.enter(step.phase)
        with dispatcher.target(step.target, report):
            report.status, report.reason, report.rows = Status.SKIPPED, decision.reason, record.rows if record else None
        self._progress.finished(report)

    def _did_not_run(self, step: Step) -> None:
        self._mark_missing(step)
        self._progress.reports.append(step.report())

    def _launch(self, run: JobRun, group: Sequence[Step], dispatcher: HookDispatcher) -> None:
        if not group:
            return
        if not group[0].is_requested:
            run = replace(run, arguments=group[0].arguments, options=RunOptions(keep_going=run.options.keep_going))
        launcher, earlier = self._runner.launcher, len(self._progress.reports)
        succeeded = launcher.run(run, group, dispatcher)
        reports = self._progress.reports[earlier:]
        statuses = {report.target: report.status for report in reports}
        for step in group:
            if step.target.name not in statuses:
                self._did_not_run(step)
            elif not statuses[step.target.name].is_good:
                self._mark_missing(step)
        if not succeeded or Status.CANCELLED in statuses.values():
            self._runner.explain_failure(reports)
