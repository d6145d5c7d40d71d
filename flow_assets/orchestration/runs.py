"""Runs steps from the command line as Dagster runs, in this process."""

import fcntl
from collections.abc import Sequence

import dagster as dg

from flow_assets.building.plan import Step
from flow_assets.orchestration.automatic import TRIGGER_TAG
from flow_assets.orchestration.body import Caller
from flow_assets.orchestration.definitions import asset_graph, definitions, quietly
from flow_assets.orchestration.instance import prepare_instance
from flow_assets.orchestration.resources import run_config
from loader.assets import JOB_TAG
from loader.catalog import Catalog
from loader.jobs import Job
from loader.secrets import MASK


class Launcher:
    def __init__(self, catalog: Catalog, caller: Caller, lenient: bool) -> None:
        self.caller, self.lenient = caller, lenient
        self.was_interrupted = False
        self.graph = asset_graph(catalog, caller)
        self.definitions = definitions(self.graph, lenient)
        folder = prepare_instance(catalog.project)
        # Two first commands at once would both create the instance's tables.
        with (folder / ".flow-assets.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self.instance = dg.DagsterInstance.from_config(str(folder))
            self.instance.get_runs(limit=1), self.instance.all_asset_keys()

    def run(self, job: Job, steps: Sequence[Step], force: bool) -> bool:
        """The steps have the same arguments, and at most one partitioning. True if the run succeeded."""
        leading = max(steps, key=lambda step: len(step.asset.partitioning.dimensions))
        partitioning, partition = leading.asset.partitioning, leading.partition
        for name, key in self.graph.dynamic_keys(partitioning, partition).items() if partition else ():
            self.instance.add_dynamic_partitions(name, [key])
        self.caller.arguments = leading.arguments
        # Stored, so that the run can be repeated from the UI. A secret shows as a mask, and is left out.
        shown = leading.report().parameters.items()
        parameters = {name: text for name, text in shown if MASK not in text and name not in partitioning.names}
        with quietly():
            result = self._job(job, leading).execute_in_process(
                run_config=run_config(
                    self.graph.catalog.project, force=force, lenient=self.lenient, parameters=parameters
                ),
                instance=self.instance,
                partition_key=partition,
                asset_selection=[self.graph.key(step.asset.name) for step in steps],
                tags={JOB_TAG: job.name, TRIGGER_TAG: "cli"},
                raise_on_error=False,
            )
        errors = [event.step_failure_data.error for event in result.get_step_failure_events()]
        self.was_interrupted = any(error and "Interrupt" in str(error.cls_name) for error in errors)
        return result.success

    def _job(self, job: Job, leading: Step) -> dg.JobDefinition:
        if not job.name:
            return self.definitions.resolve_implicit_global_asset_job_def()
        return self.definitions.resolve_job_def(self.graph.job_holding(job, leading.asset))
