"""Runs steps from the command line as Dagster runs, in this process."""

import fcntl
from collections.abc import Sequence

import dagster as dg

from flow_assets.lifecycle.announcer import Announcer
from flow_assets.lifecycle.job_run import JobRun, Step
from flow_assets.orchestration.automatic import TRIGGER_TAG
from flow_assets.orchestration.body import AssetBody, Caller
from flow_assets.orchestration.definitions import definitions, quietly
from flow_assets.orchestration.instance import prepare_instance
from flow_assets.orchestration.phase_jobs import Observer, Outcomes, phase_job
from flow_assets.orchestration.resources import run_config
from loader.assets import JOB_TAG, identifier
from loader.catalog import Catalog
from loader.jobs import Job
from loader.phases import Phase
from loader.secrets import MASK


class Launcher:
    def __init__(self, catalog: Catalog, caller: Caller, lenient: bool) -> None:
        self.caller, self.lenient = caller, lenient
        self.was_interrupted = False
        body = AssetBody(catalog, caller)
        self.graph, self.definitions = body.graph, definitions(body, lenient)
        folder = prepare_instance(catalog.project)
        # Two first commands at once would both create the instance's tables.
        with (folder / ".flow-assets.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self.instance = dg.DagsterInstance.from_config(str(folder))
            self.instance.get_runs(limit=1), self.instance.all_asset_keys()

    def run(self, run: JobRun, steps: Sequence[Step], announcer: Announcer) -> bool:
        """The steps have the same arguments, and at most one partitioning. True if the run succeeded."""
        leading = max(steps, key=lambda step: len(step.asset.partitioning.dimensions))
        partitioning, partition = leading.asset.partitioning, leading.partition
        for name, key in self.graph.dynamic_keys(partitioning, partition).items() if partition else ():
            self.instance.add_dynamic_partitions(name, [key])
        job, self.caller.arguments, self.caller.announcer = run.job, run.arguments, announcer
        # Stored, so that the run can be repeated from the UI. A secret shows as a mask, and is left out.
        shown = leading.report().parameters.items()
        parameters = {name: text for name, text in shown if MASK not in text and name not in partitioning.names}
        settings = {"force": run.options.force, "dirty": sorted(run.dirty), "lenient": self.lenient}
        with quietly():
            result = self._job(job, leading).execute_in_process(
                run_config=run_config(self.graph.catalog.project, **settings, parameters=parameters),
                instance=self.instance,
                partition_key=partition,
                asset_selection=[self.graph.key(step.asset.name) for step in steps],
                tags={JOB_TAG: job.name, TRIGGER_TAG: "cli"},
                raise_on_error=False,
            )
        return self._succeeded(result)

    def run_phase(self, job: Job, phase: Phase, outcomes: Outcomes, force: bool) -> bool:
        """Draws `outcomes` inside a run, and records each."""

        def work(context: dg.OpExecutionContext) -> None:
            observer = Observer(context, self.graph, {"job": job.name, "force": force, "lenient": self.lenient})
            errors = []
            for step, report in outcomes:
                observer(step, report)
                errors += [str(report.error)] if report.error else []
            if errors:
                raise dg.Failure("\n".join(errors), allow_retries=False)

        name = identifier("_".join(filter(None, [self.graph.catalog.project.name, job.name, phase])))
        tags = {TRIGGER_TAG: "cli"}
        with quietly():
            return self._succeeded(
                phase_job(name, job, work).execute_in_process(instance=self.instance, tags=tags, raise_on_error=False)
            )

    def _succeeded(self, result: dg.ExecuteInProcessResult) -> bool:
        errors = [event.step_failure_data.error for event in result.get_step_failure_events()]
        self.was_interrupted = any(error and "Interrupt" in str(error.cls_name) for error in errors)
        return result.success

    def _job(self, job: Job, leading: Step) -> dg.JobDefinition:
        if not job.name:
            return self.definitions.resolve_implicit_global_asset_job_def()
        return self.definitions.resolve_job_def(self.graph.job_holding(job, leading.asset))
