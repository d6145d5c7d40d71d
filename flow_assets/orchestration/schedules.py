"""The cron schedules of `assets.yml`."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

import dagster as dg

from flow_assets.orchestration.automatic import automatic_config, dagster_name
from flow_assets.orchestration.partitions import add_partition
from flow_assets.orchestration.tags import PARTITION_TAG, TRIGGER_TAG
from loader.assets import JOB_TAG, AssetGraph
from loader.automation import given_by_environment, refuse_keys_from_environment, scheduled_arguments, scheduled_job
from loader.partitioning import Partitioning
from loader.settings import ScheduleSettings
from loader.templating import to_text

_MAX_UTC_OFFSET = timedelta(hours=14)


def schedules(graph: AssetGraph, jobs: Mapping[str, Any]) -> Iterator[dg.ScheduleDefinition]:
    """Yields a schedule for each partitioning of each scheduled job. `jobs` holds Dagster's jobs by name."""
    catalog = graph.catalog
    for name, settings in catalog.project.settings.schedules.items():
        job = scheduled_job(catalog.project, settings)
        if job.name not in catalog.jobs or not (groups := catalog.by_partitioning(job)):
            raise settings.error(f"{job.label} has nothing that can be built", "Run 'flow-assets check'.")
        taken: set[str] = set()
        for partitioning in groups:
            refuse_keys_from_environment(settings, partitioning.names)
            label = f"{name}_by_{'_'.join(partitioning.names)}" if len(groups) > 1 else name
            taken.add(label := f"{label}_{len(taken)}" if label in taken else label)
            yield _schedule(graph, label, settings, partitioning, jobs[graph.job_name(job, partitioning)])


def _schedule(
    graph: AssetGraph, name: str, settings: ScheduleSettings, partitioning: Partitioning, target: Any
) -> dg.ScheduleDefinition:
    project = graph.catalog.project
    job = scheduled_job(project, settings)

    def evaluate(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        due = context.scheduled_execution_time
        given = scheduled_arguments(project, settings, due, set(partitioning.names))
        arguments = job.defaults() | given
        is_early = False
        for name, calendar, part in ((d.name, d.calendar, d.key(arguments[d.name])) for d in partitioning.dimensions):
            if calendar and not calendar.first <= calendar.start_of(part) <= (calendar.last or due + _MAX_UTC_OFFSET):
                return dg.SkipReason(f"{name}={part} lies outside the calendar")
            is_early |= calendar is not None and not calendar.last and calendar.start_of(part) > due
        key = partitioning.key(arguments)
        for definition, added in graph.dynamic_keys(partitioning, key).items() if key else ():
            add_partition(context.instance, definition, added)
        parameters = {name: to_text(value) for name, value in given.items() if name not in partitioning.names}
        tags = {JOB_TAG: job.name, TRIGGER_TAG: "schedule"}
        if key and is_early:
            # East of Greenwich a day begins before Dagster lists it. It refuses such a key, but runs these tags.
            parts = partitioning.split(key) if len(partitioning.dimensions) == 2 else {}
            tags |= {PARTITION_TAG: key} | {f"{PARTITION_TAG}/{name}": part for name, part in parts.items()}
        return dg.RunRequest(
            partition_key=None if is_early else key,
            run_config=automatic_config(project, settings, parameters | given_by_environment(settings)),
            tags=tags,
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
