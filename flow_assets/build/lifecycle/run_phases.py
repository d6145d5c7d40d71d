"""The phases around the builds of a run that Dagster started: from the UI, a backfill, a sensor or a schedule."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cached_property

from flow_assets.build.lifecycle.hook_dispatcher import HookDispatcher
from flow_assets.build.lifecycle.job_run import JobRun, Step
from flow_assets.build.lifecycle.phases import run_steps
from flow_assets.common.errors import BuildError
from flow_assets.core.hook import HookStatus
from flow_assets.core.metrics.report import BuildReport
from flow_assets.core.runtime import Runtime
from loader.entities import definitions_behind
from loader.errors import FlowAssetsError, ProjectError, distinct, raise_all
from loader.graph import Writers
from loader.jobs import Arguments
from loader.phases import Phase
from loader.templating.unknown import placeholder

Recorder = Callable[[Step, BuildReport], None]


class RunPhases:
    """Runs validate and create before a Dagster run's builds, and verify after them.

    `open_parameters` partition the job but have no value in this run. Targets that need one are skipped.
    """

    def __init__(self, run: JobRun, open_parameters: Collection[str], runtime: Runtime) -> None:
        self._built = run.catalog.assets_of(run.job).keys()
        known = [name for name in run.catalog.targets_of(run.job) if name not in self._built]
        if open_parameters:
            known = [name for name in known if not _needs(run, name, open_parameters)]
        self._run, self._known, self._runtime = run, known, runtime
        partitioned = {name for asset in run.catalog.assets_of(run.job).values() for name in asset.partitioning.names}
        self._backfilled = partitioned - set(open_parameters) if runtime.forced_since is not None else set()
        self.dispatcher = HookDispatcher(run.scope, runtime)
        self._failure: FlowAssetsError | None = None
        self._is_open = False

    def _steps(self, phase: Phase, assets: Collection[str] = ()) -> list[Step]:
        return replace(self._run, known={*self._known, *assets}).steps(phase)

    @cached_property
    def verifies(self) -> bool:
        return bool(self._steps(Phase.VERIFY))

    def before(self, assets: Callable[[], Collection[str]], record: Recorder) -> None:
        """Validates and creates, once. Raises for every build of the run if that failed.

        `assets` names the targets that the run builds.
        """
        if not self._is_open:
            self._is_open = True
            try:
                self._run.refuse_erasing(building := assets(), self._backfilled)
                self._run_steps(self._steps(Phase.VALIDATE), record)
                is_whole = set(building) >= set(self._built)
                creating = (s for s in self._steps(Phase.CREATE, building) if is_whole or s.target.name in building)
                self._run_steps(list(creating), record, builds_next=True)
            except FlowAssetsError as error:
                self._failure = error
        if self._failure:
            raise self._failure

    def after(self, assets: Collection[str], record: Recorder) -> None:
        """Runs the targets that judge or measure what the run has built, once all of `assets` are."""
        self._run_steps([step for step in self._steps(Phase.VERIFY) if self._is_due(step, assets)], record)

    def close(self) -> None:
        self.dispatcher.close(HookStatus.FAILED if self._failure else None)

    def _is_due(self, step: Step, assets: Collection[str]) -> bool:
        if set(assets) >= set(self._built):
            return True
        targets = {}
        for name in self._built:
            try:
                (target := self._run.target(name)).provides()
                targets[name] = target
            except ProjectError:
                continue
        feeders = Writers(targets).of(step.target.requires()).keys()
        # What is not there yet is no finding about this run.
        others = (targets[name].decide(self._runtime).published.loaded for name in feeders if name not in assets)
        return not feeders.isdisjoint(assets) and all(others)

    def _run_steps(self, steps: Sequence[Step], record: Recorder, builds_next: bool = False) -> None:
        errors = []
        for step, report in run_steps(steps, self._runtime, self.dispatcher, builds_next=builds_next):
            record(step, report)
            errors += [report.error] if report.error else []
        try:
            raise_all(distinct(errors))
        except FlowAssetsError as error:
            raise error if len(errors) == 1 else BuildError(str(error)) from None


def _needs(run: JobRun, name: str, parameters: Collection[str]) -> bool:
    def renders(arguments: Arguments) -> bool:
        try:
            target = replace(run, arguments=arguments).target(name)
            definitions_behind(target), target.requires()
        except ProjectError:
            return False
        return True

    others = {key: value for key, value in run.arguments.items() if key not in parameters}
    return not renders(others) and renders({key: placeholder(key) for key in parameters} | run.arguments)
