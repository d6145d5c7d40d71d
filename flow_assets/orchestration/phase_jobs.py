"""Dagster jobs for the phases that materialize nothing."""

from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass

import dagster as dg

from flow_assets.build.lifecycle.job_run import Step
from flow_assets.build.lifecycle.phases import LEFT_TO_BUILD
from flow_assets.common.output_redaction import redacted_output
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.orchestration import events
from flow_assets.orchestration.removals import report_removals
from loader.assets import JOB_TAG, AssetGraph, as_text
from loader.jobs import Job

Context = dg.OpExecutionContext | dg.AssetExecutionContext
Outcomes = Iterable[tuple[Step, BuildReport]]


@dataclass(frozen=True)
class Observer:
    """Tells Dagster of the steps that materialize no asset."""

    context: Context
    graph: AssetGraph
    run_metadata: dict[str, object]

    def __call__(self, step: Step, report: BuildReport) -> None:
        if report.status is Status.NOT_RUN or report.reason == LEFT_TO_BUILD:
            return
        self.context.log.info(events.summary(report))
        key, metadata = self.graph.key(step.asset.name), events.observed(report, self.run_metadata)
        # Not the report's partition, which for a `relation` command is no key that Dagster knows.
        self.context.log_event(dg.AssetObservation(key, partition=step.partition, metadata=metadata))
        report_removals(self.context.instance, self.graph, report.emptied)


def phase_job(
    name: str, job: Job, work: Callable[[dg.OpExecutionContext], None], resource_keys: Set[str] = frozenset()
) -> dg.JobDefinition:
    @dg.op(name=f"{name}_targets", required_resource_keys=set(resource_keys))
    def targets(context: dg.OpExecutionContext) -> None:
        with redacted_output():
            work(context)

    @dg.job(
        name=name, description=as_text(job.description), tags={JOB_TAG: job.name}, executor_def=dg.in_process_executor
    )
    def phases() -> None:
        targets()

    return phases
