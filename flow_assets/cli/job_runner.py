"""Takes each run of a job through its phases. Dagster is started only for a phase that has something to do."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from flow_assets.build.lifecycle.deferred_targets import POSTPONED_PHASES, postponed
from flow_assets.build.lifecycle.hook_dispatcher import HookDispatcher
from flow_assets.build.lifecycle.job_run import JobRun, RunOptions, Step
from flow_assets.build.lifecycle.phases import LEFT_TO_BUILD, run_steps, why_skipped
from flow_assets.build.plan import Planner
from flow_assets.build.upstream.walk import Upstream
from flow_assets.cli.app import App, Exit
from flow_assets.cli.build_phase import BuildPhase
from flow_assets.cli.progress import TerminalProgress, closing_table
from flow_assets.common.errors import BuildError, StorageError
from flow_assets.common.state_folder import state_folder
from flow_assets.core.decision import Action, Decision
from flow_assets.core.hook import HookStatus
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.core.relations.migration import Ddl
from flow_assets.history.forwarding import forward
from flow_assets.history.pending import PendingRuns
from flow_assets.orchestration.history_catch_up import catch_up
from loader.catalog import Asset, Catalog, JobRuns
from loader.errors import located
from loader.jobs import Turn, turns_of
from loader.phases import Phase

if TYPE_CHECKING:
    from flow_assets.orchestration.runs import Launcher


def _raise_if_undecided(step: Step, decision: Decision) -> None:
    if decision.error:
        with located(step.target.origin.location, step.target.label):
            raise decision.error


class JobRunner:
    def __init__(self, app: App, wanted: JobRuns, options: RunOptions, forced_since: float | None = None) -> None:
        self.app, self.wanted, self.options, self.forced_since = app, wanted, options, forced_since
        self.catalog = Catalog(app.project, wanted)
        self.progress = TerminalProgress(app.terminal)
        self.runtime = replace(
            app.runtime(), progress=self.progress, take_over=options.take_over, allow_empty=options.allow_empty
        )
        self._build_phase = BuildPhase(self)
        self._verified: dict[tuple[Asset, str | None], int] = {}
        """When each partition was verified, as a count of the reports so far."""
        self._waiting: dict[JobRun, set[str]] = {}
        """The targets that the current run leaves to the last."""

    def job_run(self, index: int) -> JobRun:
        runs = self.wanted.runs
        return JobRun(self.catalog, self.wanted.job, runs[index], self.options, turns_of(index, len(runs)))

    def steps(self, run: JobRun, phase: Phase) -> list[Step]:
        steps = run.steps(phase)
        for step in steps if phase is Phase.BUILD else ():
            step.target.validate_use(self.runtime.stores)
        waiting = self._postponed(run) if phase in POSTPONED_PHASES else set()
        return [step for step in steps if step.target.name not in waiting]

    def _postponed(self, run: JobRun) -> set[str]:
        if run not in self._waiting:
            self._waiting = {run: set() if Turn.LAST in run.turns else postponed(run, self._last_run)}
        return self._waiting[run]

    @cached_property
    def _last_run(self) -> JobRun:
        return self.job_run(len(self.wanted.runs) - 1)

    def plan(self) -> Iterator[tuple[Step, Decision, list[Ddl]]]:
        """Each build, and each target that only runs DDL. A range shows a table's DDL once."""
        asked: set[object] = set()
        for run in map(self.job_run, range(len(self.wanted.runs))):
            builds, ddl = self.steps(run, Phase.BUILD), {}
            creates, waiting = run.steps(Phase.CREATE), self._postponed(run)
            self._build_phase.planner.note_drops(creates)
            for step in (step for step in creates if step.target.name not in waiting):
                if (made := tuple(step.target.creates()) or step.target.name) not in asked:
                    asked.add(made)
                    ddl[step.target.name] = statements = self._pending_ddl(step)
                    if statements and all(build.target.name != step.target.name for build in builds):
                        yield step, Decision(Action.BUILD, "the create phase has DDL to run"), statements
            for step, decision in self._build_phase.planner.decide_run(run, builds):
                _raise_if_undecided(step, decision)
                if decision.action is Action.BUILD and not decision.published.loaded:
                    for missing in self._build_phase.planner.missing_files(step.target):
                        self.app.terminal.warn(f"{step.target.label} lacks an input: {missing.message}")
                statements = ddl.get(step.target.name, [])
                if decision.action is not Action.BUILD and any(each.loses_data for each in statements):
                    decision = Decision(Action.BUILD, "its table loses data in the create phase")
                yield step, decision, statements

    def _pending_ddl(self, step: Step) -> list[Ddl]:
        target = step.target
        try:
            is_needless = why_skipped(target, Phase.CREATE, self.runtime, builds_next=True)
            return [] if is_needless else target.pending_ddl(self.runtime)
        except StorageError:
            raise
        except BuildError as error:
            self.app.terminal.warn(f"{target.label} would fail in the create phase: {error}")
            return []

    def dry_run(self, phases: Sequence[Phase]) -> Iterator[tuple[Step, bool, str]]:
        """Each step, whether it would run, and why. Changes nothing."""
        planner = Planner(self.runtime)
        for run, phase in ((self.job_run(index), phase) for index in range(len(self.wanted.runs)) for phase in phases):
            steps = self.steps(run, phase)
            planner.note_drops(steps if phase is Phase.CREATE else ())
            for step, decision in planner.decide_run(run, steps) if phase is Phase.BUILD else ():
                _raise_if_undecided(step, decision)
                reason = f"refused: {decision.reason}" if decision.refusal else decision.reason
                yield step, decision.action is Action.BUILD and not decision.refusal, reason
            for step in () if phase is Phase.BUILD else steps:
                why_not = why_skipped(step.target, phase, self.runtime, Phase.BUILD in phases)
                is_stale = phase is Phase.VERIFY and bool(self.runtime.rebuilt_upstream(step.target))
                if why_not != LEFT_TO_BUILD:
                    yield step, is_stale or not why_not, "" if is_stale else why_not or ""

    def run_all(self, phases: Sequence[Phase]) -> Exit:
        with self.summarized(), self.progress:
            for index in range(len(self.wanted.runs)):
                self.run_phases(self.job_run(index), phases)
        return self.exit_code

    @contextmanager
    def summarized(self) -> Iterator[None]:
        """Records the block's runs in the history, and shows the closing table however it ends."""
        try:
            with self.recording_history():
                yield
        finally:
            closing_table(self.app.terminal, self.progress.reports)

    @contextmanager
    def recording_history(self) -> Iterator[None]:
        """Exports earlier runs before the block, and forwards all history rows after it."""
        catch_up(project := self.app.project)
        try:
            yield
        finally:
            self.export_runs()
        for problem in forward(self.runtime, PendingRuns.of(project)):
            self.app.terminal.warn(problem)

    def export_runs(self) -> None:
        if "launcher" in vars(self):
            self.launcher.export_runs()

    @property
    def exit_code(self) -> Exit:
        outcome = HookStatus.of(self.progress.reports)
        if outcome in (HookStatus.FAILED, HookStatus.ABORTED):
            return Exit.FAILED
        return Exit.SUCCESS_WITH_ERRORS if outcome is HookStatus.SUCCESS_WITH_ERRORS else Exit.SUCCESS

    @property
    def is_stopped(self) -> bool:
        return self.progress.has_failure and not self.options.keep_going

    def run_phases(self, run: JobRun, phases: Sequence[Phase]) -> None:
        # A mistake in a later phase shows before an earlier one has changed anything.
        steps = {phase: self.steps(run, phase) for phase in phases}
        dispatcher, outcome = HookDispatcher(run.scope, self.runtime), None
        try:
            self._run_phases(run, steps, dispatcher)
        except BaseException as error:
            outcome = HookStatus.FAILED if isinstance(error, Exception) else HookStatus.ABORTED
            raise
        finally:
            dispatcher.close(outcome)

    def _run_phases(self, run: JobRun, steps: dict[Phase, list[Step]], dispatcher: HookDispatcher) -> None:
        failed: set[str] = set()
        for phase, due in steps.items():
            if phase is Phase.BUILD:
                self._build_phase.build(run, due, dispatcher, uncreated=failed)
            elif not self.is_stopped or list(steps) == [Phase.VERIFY]:
                self._build_phase.planner.note_drops(due if phase is Phase.CREATE else ())
                due = self._unverified(due) if phase is Phase.VERIFY else due
                failed = self.run_phase(due, dispatcher, builds_next=Phase.BUILD in steps)
            if phase is Phase.VALIDATE and failed:
                return self._build_phase.mark_not_run(steps.get(Phase.BUILD, []))
        return None

    def run_without_job(self, steps: Sequence[Step]) -> Exit:
        """Runs steps of one phase that belong to no job."""
        dispatcher = HookDispatcher(self.job_run(0).scope, self.runtime)
        try:
            with self.progress, self.recording_history():
                self.run_phase(steps, dispatcher)
        finally:
            dispatcher.close()
            closing_table(self.app.terminal, self.progress.reports)
        return self.exit_code

    def _unverified(self, steps: Sequence[Step]) -> list[Step]:
        """Drops the steps whose build failed, and partitions that are unchanged since this range verified them."""
        due = []
        for step in steps:
            since = self._verified.get(key := (step.asset, step.partition))
            later = self.progress.reports[since or 0 :]
            is_known = since is not None and not any(
                r.target == step.target.name and r.status is Status.BUILT for r in later
            )
            if not (step.target.is_asset and is_known) and not self._build_phase.has_failed_input(step, [step]):
                self._verified[key] = len(self.progress.reports)
                due.append(step)
        return due

    def run_phase(self, steps: Sequence[Step], dispatcher: HookDispatcher, builds_next: bool = False) -> set[str]:
        """Runs a phase other than build. Names the targets that failed or did not run."""
        done: list[tuple[Step, BuildReport]] = []

        def work() -> Iterator[tuple[Step, BuildReport]]:
            for step, report in run_steps(steps, self.runtime, dispatcher, self.options.keep_going, builds_next):
                self.progress.reports += [report] if report.status is Status.NOT_RUN else []
                done.append((step, report))
                yield step, report

        if all(why_skipped(step.target, step.phase, self.runtime, builds_next) for step in steps):
            list(work())
        elif not self.launcher.run_phase(
            self.wanted.job, steps[0].phase, steps[0].arguments, work(), self.options.force
        ):
            self.explain_failure([report for _, report in done])
        return {step.target.name for step, report in done if not report.status.is_good}

    def explain_failure(self, reports: Sequence[BuildReport]) -> None:
        """Raises for a Dagster run that no target's failure accounts for."""
        statuses = {report.status for report in reports}
        if self.launcher.was_interrupted or Status.CANCELLED in statuses:
            raise KeyboardInterrupt
        if Status.FAILED not in statuses:
            log = self.app.terminal.log_file
            raise BuildError("the Dagster run failed outside the build", hint=f"See {log.name}." if log else None)

    @property
    def upstream(self) -> Upstream:
        return self._build_phase.planner.upstream(self.catalog)

    @cached_property
    def launcher(self) -> Launcher:
        self.progress.doing("starting Dagster")
        self.app.terminal.redirect_output(state_folder(self.app.project))
        from flow_assets.orchestration.body import RunContext
        from flow_assets.orchestration.runs import Launcher

        caller = RunContext(self.progress, is_stopped=lambda: self.is_stopped, forced_since=self.forced_since)
        caller.upstream = self.upstream
        return Launcher(self.catalog, caller, self.app.lenient, self.app.labels)
