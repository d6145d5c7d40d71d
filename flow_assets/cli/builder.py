"""Plans a job without Dagster, and starts a Dagster run for what is left to build or to record."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from flow_assets.building.decision import Action, Decision
from flow_assets.building.plan import Planner, Step, steps_of
from flow_assets.cli.app import App, Exit
from flow_assets.cli.progress import TerminalProgress, closing_table
from flow_assets.errors import BuildError
from flow_assets.metrics.recorded import Recorded, instance_folder
from flow_assets.metrics.report import BuildReport, Status
from flow_assets.state import state_folder
from loader.catalog import Asset, Catalog, JobRuns
from loader.jobs import Arguments
from loader.resources import ResourceIndex

if TYPE_CHECKING:
    from flow_assets.orchestration.runs import Launcher


@dataclass(frozen=True)
class BuildOptions:
    force: bool = False
    keep_going: bool = False
    only: Sequence[str] = ()


class Builder:
    def __init__(self, app: App, wanted: JobRuns, options: BuildOptions) -> None:
        self.app, self.wanted, self.options = app, wanted, options
        self.catalog = Catalog(app.project, wanted)
        self.progress = TerminalProgress(app.terminal)
        self._planner = Planner(app.runtime())
        self._recorded = Recorded(instance_folder(app.project))
        self._missing: set[tuple[Asset, str | None]] = set()
        """The partitions that failed, or did not run."""
        self._unwritten: ResourceIndex[tuple[Asset, str | None]] = ResourceIndex()

    def steps(self, arguments: Arguments) -> list[Step]:
        steps = steps_of(self.catalog, self.wanted.job, arguments, self.options.force, self.options.only)
        for step in steps:
            step.target.validate_use(self._planner.runtime.stores)
        return steps

    def plan(self) -> Iterator[tuple[Step, Decision]]:
        for arguments in self.wanted.runs:
            yield from self._decided(self.steps(arguments))

    def _decided(self, steps: Sequence[Step]) -> list[tuple[Step, Decision]]:
        return [(step, decision) for step in steps if (decision := self._planner.decide(step))]

    def build(self) -> Exit:
        try:
            with self.progress:
                for arguments in self.wanted.runs:
                    self._build(self.steps(arguments))
        finally:
            if self.progress.reports:
                closing_table(self.app.terminal, self.progress.reports)
        return Exit.FAILED if self._missing else Exit.SUCCESS

    @property
    def is_stopped(self) -> bool:
        return not self.options.keep_going and any(not report.status.is_good for report in self.progress.reports)

    def _build(self, steps: list[Step]) -> None:
        by_name = {step.target.name: step for step in steps}
        group: list[Step] = []
        for step, decision in self._decided(steps):
            if len({s.asset.partitioning for s in [*group, step] if s.partition}) > 1:
                self._launch(group)
                group = []
            upstream = [by_name[name] for name in step.upstream if name in by_name]
            if self.is_stopped or self._lacks_input(step, upstream):
                self._did_not_run(step)
            elif self._needs_run(step, decision) or any(other in group for other in upstream):
                group.append(step)
            else:
                self.progress.finished(_skipped(step, decision))
        self._launch(group)

    def _lacks_input(self, step: Step, upstream: Sequence[Step]) -> bool:
        """Also one of an earlier run of the range, as for a target that reads all years."""
        unwritten = (missed for resource in step.target.requires() for missed in self._unwritten.overlapping(resource))
        return not self._missing.isdisjoint([*unwritten, *((other.asset, other.partition) for other in upstream)])

    def _miss(self, step: Step) -> None:
        self._missing.add((step.asset, step.partition))
        for resource in step.target.provides():
            self._unwritten.add(resource, (step.asset, step.partition))

    def _needs_run(self, step: Step, decision: Decision) -> bool:
        published = decision.published
        known = self._recorded.version(self.catalog.key(step.asset.name), step.partition)
        unrecorded = known != ((published.version or "") if published.loaded else "")
        return decision.action is not Action.SKIP or decision.needs_sweep or unrecorded

    def _did_not_run(self, step: Step) -> None:
        self._miss(step)
        self.progress.reports.append(step.report())

    def _launch(self, group: Sequence[Step]) -> None:
        if not group:
            return
        launcher, earlier = self.launcher, len(self.progress.reports)
        succeeded = launcher.run(self.wanted.job, group, self.options.force)
        statuses = {report.target: report.status for report in self.progress.reports[earlier:]}
        for step in group:
            if step.target.name not in statuses:
                self._did_not_run(step)
            elif not statuses[step.target.name].is_good:
                self._miss(step)
        if launcher.was_interrupted or Status.CANCELLED in statuses.values():
            raise KeyboardInterrupt
        if not succeeded and Status.FAILED not in statuses.values():
            log = self.app.terminal.log_file
            raise BuildError("the Dagster run failed outside the build", hint=f"See {log.name}." if log else None)

    @cached_property
    def launcher(self) -> Launcher:
        self.progress.doing("starting Dagster")
        self.app.terminal.divert_noise(state_folder(self.app.project))
        from flow_assets.orchestration.body import Caller
        from flow_assets.orchestration.runs import Launcher

        caller = Caller(self.progress, rebuilt=ResourceIndex(), is_stopped=lambda: self.is_stopped)
        return Launcher(self.catalog, caller, self.app.lenient)


def _skipped(step: Step, decision: Decision) -> BuildReport:
    report, record = step.report(), decision.published.record
    report.status, report.reason, report.rows = Status.SKIPPED, decision.reason, record.rows if record else None
    return report
