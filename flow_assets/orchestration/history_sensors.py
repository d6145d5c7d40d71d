"""Fills the history with the runs that Dagster starts, and sends it on."""

import time
from collections.abc import Iterator, Set
from dataclasses import astuple
from functools import partial

import dagster as dg

from flow_assets.core.runtime import Runtime
from flow_assets.history.forwarding import forward, has_unsent
from flow_assets.orchestration.automatic import dagster_name, forwarding_job_name
from flow_assets.orchestration.exporting import ENDED, Exporter, pending_of
from flow_assets.orchestration.resources import ResourceKeys, s3_client, why_resource_needs_spark
from flow_assets.orchestration.tags import MAX_RETRIES_TAG
from flow_assets.storage.stores import Stores
from loader.assets import AssetGraph
from loader.project import Project

_SECONDS_BETWEEN_TICKS, _SECONDS_PER_TICK = 15, 30
_PAUSES = {dg.DagsterRunStatus.SUCCESS: 60, dg.DagsterRunStatus.FAILURE: 300, dg.DagsterRunStatus.CANCELED: 300}
_PAUSE_IF_UNENDED = 3600


def forwarding_jobs(project: Project) -> list[dg.JobDefinition]:
    """Sending needs an engine, for which a tick has no time. The runs of this job are no part of the history."""
    name, keys = forwarding_job_name(project), ResourceKeys.of(project)

    @dg.op(name=f"{name}_rows", required_resource_keys=set(astuple(keys)))
    def send(context: dg.OpExecutionContext) -> None:
        resources = context.resources
        stores = Stores(project, partial(s3_client, getattr(resources, keys.s3)))
        lenient, spark = getattr(resources, keys.run).lenient, getattr(resources, keys.spark)
        runtime = Runtime(
            project, stores, lambda: spark.spark_session, lenient, why_spark=why_resource_needs_spark(spark)
        )
        if problems := forward(runtime, pending_of(project, context.instance)):
            raise dg.Failure("\n".join(problems), allow_retries=False)

    @dg.job(name=name, description="Sends the history to its relations.", executor_def=dg.in_process_executor)
    def sending() -> None:
        send()

    return [sending] if project.settings.history.relations() else []


def _sensor_name(project: Project, status: dg.DagsterRunStatus | None) -> str:
    return dagster_name(project, "history", status.value.lower() if status else "catch_up")


def history_sensor_names(project: Project) -> set[str]:
    return {_sensor_name(project, status) for status in (*ENDED, None)}


def history_sensors(
    graph: AssetGraph, job_names: Set[str], forwarding: list[dg.JobDefinition]
) -> Iterator[dg.SensorDefinition]:
    project = graph.catalog.project
    keys = {graph.key(name) for name in graph.catalog.assets}

    def export(context: dg.RunStatusSensorContext) -> None:
        exporter, run = Exporter(project, context.instance), context.dagster_run
        if record := context.instance.get_run_record_by_id(run.run_id):
            log = exporter.log_of(record)
            if log.is_ours or run.job_name in job_names or not keys.isdisjoint(log.planned):
                for problem in exporter.export(run.run_id):
                    context.log.warning(problem)

    for status in ENDED:
        yield dg.RunStatusSensorDefinition(
            _sensor_name(project, status),
            status,
            export,
            minimum_interval_seconds=_SECONDS_BETWEEN_TICKS,
            description=f"Adds the project's runs to its history when they end as {status.value}.",
            default_status=dg.DefaultSensorStatus.RUNNING,
        )

    def catch_up(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        exporter = Exporter(project, context.instance)
        problems = exporter.catch_up(_SECONDS_PER_TICK)
        for problem in problems:
            context.log.warning(problem)
        if not has_unsent(project, exporter.pending):
            return dg.SkipReason("\n".join(problems) or "The history is up to date")
        if _is_due(context.instance, forwarding[0]):
            return dg.RunRequest(tags={MAX_RETRIES_TAG: "0"})
        return dg.SkipReason("\n".join([*problems, "Some rows wait to be sent"]))

    yield dg.SensorDefinition(
        _sensor_name(project, None),
        evaluation_fn=catch_up,
        job=forwarding[0] if forwarding else None,
        minimum_interval_seconds=_SECONDS_BETWEEN_TICKS,
        description="Ends runs that were killed, repeats exports that failed, and has the history sent on.",
        default_status=dg.DefaultSensorStatus.RUNNING,
    )


def _is_due(instance: dg.DagsterInstance, job: dg.JobDefinition) -> bool:
    """Each run starts a Spark, so a backfill's rows are collected and a broken destination is left alone a while."""
    return all(
        time.time() - record.update_timestamp.timestamp() > _PAUSES.get(record.dagster_run.status, _PAUSE_IF_UNENDED)
        for record in instance.get_run_records(dg.RunsFilter(job_name=job.name), limit=1)
    )
