"""Runs steps from the command line as Dagster runs, in this process."""

import logging
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any

import dagster as dg

from flow_assets.build.lifecycle.hook_dispatcher import HookDispatcher
from flow_assets.build.lifecycle.job_run import JobRun, Step
from flow_assets.common.state_folder import instance_folder, keeping_state
from flow_assets.history.details import RunDetails, shown_arguments
from flow_assets.history.pending import RunLock
from flow_assets.orchestration.body import AssetBody, RunContext
from flow_assets.orchestration.cli_instance import open_instance
from flow_assets.orchestration.definitions import resources_of, without_preview_warnings
from flow_assets.orchestration.exporting import Exporter
from flow_assets.orchestration.parameters import repeatable
from flow_assets.orchestration.partitions import add_partition
from flow_assets.orchestration.phase_jobs import Observer, Outcomes, phase_job
from flow_assets.orchestration.resources import run_config
from flow_assets.orchestration.tags import PROJECT_TAG, TRIGGER_TAG
from loader.assets import JOB_TAG, identifier
from loader.catalog import Asset, Catalog
from loader.jobs import Arguments, Job
from loader.phases import Phase
from loader.secrets import redact

log = logging.getLogger(__name__)
_JOBS_KEPT = 64
# The quick runs of a range share one write of the history's files.
_SECONDS_BETWEEN_EXPORTS = 3.0


class Launcher:
    def __init__(self, catalog: Catalog, caller: RunContext, lenient: bool, labels: Mapping[str, str]) -> None:
        self.caller, self.lenient, self._labels = caller, lenient, labels
        self.was_interrupted = False
        body = AssetBody(catalog, caller)
        self.graph, self._resources = body.graph, resources_of(body, lenient)
        self._job = lru_cache(_JOBS_KEPT)(self._define_job)
        is_range = catalog.wanted is not None and len(catalog.wanted.runs) > 1
        self.instance = open_instance(catalog.project, captures_output=not is_range)
        self._exporter = Exporter(catalog.project, self.instance)
        self._unexported: list[str] = []
        self._exported_at = time.monotonic()

    def run(self, run: JobRun, steps: Sequence[Step], hooks: HookDispatcher) -> bool:
        """Builds steps that share their arguments and partitioning in one run, and says whether it succeeded."""
        details = self._details(run.job, Phase.BUILD, run.arguments)
        leading = max(steps, key=lambda step: len(step.asset.partitioning.dimensions))
        partitioning, partition = leading.asset.partitioning, leading.partition
        for name, key in self.graph.dynamic_keys(partitioning, partition).items() if partition else ():
            add_partition(self.instance, name, key)
        job, self.caller.arguments, self.caller.hooks = run.job, run.arguments, hooks
        parameters = repeatable(job, {k: v for k, v in run.arguments.items() if k not in partitioning.names})
        settings = {"force": run.options.force, "dirty": sorted(run.dirty), "lenient": self.lenient}
        settings |= {"allow_empty": run.options.allow_empty, "take_over": run.options.take_over}
        with self._recorded(details) as options:
            holding = self.graph.job_holding(job, leading.asset) if job.name else None
            result = self._job(job.name, holding, tuple(step.asset for step in steps)).execute_in_process(
                run_config=run_config(self.graph.catalog.project, **settings, parameters=parameters),
                partition_key=partition,
                asset_selection=[self.graph.key(step.asset.name) for step in steps],
                **options,
            )
        return self._succeeded(result)

    def run_phase(self, job: Job, phase: Phase, arguments: Arguments, outcomes: Outcomes, force: bool) -> bool:
        """Iterates over `outcomes`, which runs the steps, inside a Dagster run that records each."""
        details = self._details(job, phase, arguments)

        def work(context: dg.OpExecutionContext) -> None:
            observer = Observer(context, self.graph, {**details.for_targets(), "force": force, "lenient": self.lenient})
            errors = []
            for step, report in outcomes:
                observer(step, report)
                errors += [str(report.error)] if report.error else []
            if errors:
                raise dg.Failure("\n".join(errors), allow_retries=False)

        name = identifier("_".join(filter(None, [self.graph.catalog.project.name, job.name, phase])))
        with self._recorded(details) as options:
            return self._succeeded(phase_job(name, job, work).execute_in_process(**options))

    def _details(self, job: Job, phase: Phase, arguments: Arguments) -> RunDetails:
        """Describes the run. It refuses a secret partition key, so call it before anything is stored."""
        for asset in self.graph.catalog.assets_of(job).values():
            job.refuse_secret_partitions(asset.partitioning.names, arguments)
        details = RunDetails.of(self.graph.catalog.project, job.name, "cli", self._labels)
        return replace(details, run_phase=phase.value, parameters=shown_arguments(arguments))

    @contextmanager
    def _recorded(self, details: RunDetails) -> Iterator[dict[str, Any]]:
        """Yields the options of one run, and puts that into the history however it ends."""
        run_id, self.caller.details, error = str(uuid.uuid4()), details, None
        tags = {JOB_TAG: details.job or "", TRIGGER_TAG: details.trigger, PROJECT_TAG: details.project}
        with (
            keeping_state(instance_folder(self.graph.catalog.project)),
            closing(RunLock(self._exporter.pending, run_id, is_watched=True)) as run_lock,
            without_preview_warnings(),
        ):
            run_lock.show(details)
            try:
                yield {"instance": self.instance, "run_id": run_id, "tags": tags, "raise_on_error": False}
            except BaseException as raised:
                error = raised
                raise
            finally:
                if error and (run := self.instance.get_run_by_id(run_id)) and not run.is_finished:
                    if isinstance(error, Exception):
                        self.instance.report_run_failed(run, redact(str(error)))
                    else:
                        self.instance.report_run_canceled(run)
                self._unexported.append(run_id)
                if time.monotonic() - self._exported_at > _SECONDS_BETWEEN_EXPORTS:
                    self.export_runs()

    def export_runs(self) -> None:
        """Adds the ended runs to the history. Until then they are pending, so a kill loses none."""
        ended, self._unexported = self._unexported, []
        for problem in self._exporter.export(*ended):
            log.warning(problem)
        self._exported_at = time.monotonic()

    def _succeeded(self, result: dg.ExecuteInProcessResult) -> bool:
        errors = [event.step_failure_data.error for event in result.get_step_failure_events()]
        self.was_interrupted = any(error and "Interrupt" in str(error.cls_name) for error in errors)
        return result.success

    def _define_job(self, job: str, name: str | None, assets: Sequence[Asset]) -> dg.JobDefinition:
        """Defines only these assets and what they read, under the name that the whole job has in the UI."""
        jobs = [self.graph.job(name, self.graph.catalog.jobs[job], assets)] if name else []
        defined = dg.Definitions(
            self.graph.with_inputs(assets), jobs=jobs, resources=self._resources, executor=dg.in_process_executor
        )
        return defined.resolve_job_def(name) if name else defined.resolve_implicit_global_asset_job_def()
