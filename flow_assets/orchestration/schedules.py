"""The cron schedules of `assets.yml`."""

from collections.abc import Iterator, Mapping
from typing import Any

import dagster as dg

from flow_assets.orchestration.automatic import TRIGGER_TAG, automatic_config, dagster_name
from loader.assets import JOB_TAG, AssetGraph
from loader.automation import scheduled_arguments, scheduled_job
from loader.partitioning import Partitioning
from loader.settings import ScheduleSettings
from loader.templating import to_text


def schedules(graph: AssetGraph, jobs: Mapping[str, Any]) -> Iterator[dg.ScheduleDefinition]:
    """One for each of a job's partitionings. `jobs` are Dagster's, by name."""
    catalog = graph.catalog
    for name, settings in catalog.project.settings.schedules.items():
        job = scheduled_job(catalog.project, settings)
        if job.name not in catalog.jobs or not (groups := catalog.by_partitioning(job)):
            raise settings.error(f"{job.label} has nothing that can be built", "Run 'flow-assets check'.")
        taken: set[str] = set()
        for partitioning in groups:
            label = f"{name}_by_{'_'.join(partitioning.names)}" if len(groups) > 1 else name
            taken.add(label := f"{label}_{len(taken)}" if label in taken else label)
            yield _schedule(graph, label, settings, partitioning, jobs[graph.job_name(job, partitioning)])


def _schedule(
    graph: AssetGraph, name: str, settings: ScheduleSettings, partitioning: Partitioning, target: Any
) -> dg.ScheduleDefinition:
    project = graph.catalog.project
    job = scheduled_job(project, settings)

    def evaluate(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        given = scheduled_arguments(project, settings, context.scheduled_execution_time, set(partitioning.names))
        arguments = job.defaults() | given
        for dimension in partitioning.dimensions:
            if dimension.calendar and not dimension.calendar.holds(part := dimension.key(arguments[dimension.name])):
                return dg.SkipReason(f"{dimension.name}={part} lies outside the calendar")
        key = partitioning.key(arguments)
        for definition, added in graph.dynamic_keys(partitioning, key).items() if key else ():
            context.instance.add_dynamic_partitions(definition, [added])
        parameters = {name: to_text(value) for name, value in given.items() if name not in partitioning.names}
        return dg.RunRequest(
            partition_key=key,
            run_config=automatic_config(project, settings, parameters),
            tags={JOB_TAG: job.name, TRIGGER_TAG: "schedule"},
        )

    return dg.ScheduleDefinition(
        dagster_name(project, name, "schedule"),
        cron_schedule=str(settings.cron),
        execution_timezone=str(settings.timezone),
        job=target,
        execution_fn=evaluate,
        description=f"Builds {job.label} for the {settings.partition} window.",
        default_status=dg.DefaultScheduleStatus.RUNNING if settings.running else dg.DefaultScheduleStatus.STOPPED,
    )
