"""A sensor for each job that reads sources. What it decides is in `flow_assets.watching`."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any

import dagster as dg

from flow_assets.orchestration.automatic import automatic_config, dagster_name
from flow_assets.orchestration.removals import built_partitions
from flow_assets.orchestration.resources import ResourceKeys, s3_client
from flow_assets.orchestration.tags import MAX_RETRIES_TAG, RUN_KEY_TAG, TRIGGER_TAG
from flow_assets.storage.stores import Stores
from flow_assets.watching.cursor import Cursor, InFlightRun
from flow_assets.watching.job_graph import JobGraph
from flow_assets.watching.run_queue import RunOutcome, RunState
from flow_assets.watching.tick import Tick, summary
from loader.assets import JOB_TAG, AssetGraph
from loader.automation import refuse_keys_from_environment
from loader.errors import FlowAssetsError
from loader.settings import SensorSettings

_ENDED = {
    dg.DagsterRunStatus.SUCCESS: RunState.SUCCEEDED,
    dg.DagsterRunStatus.FAILURE: RunState.FAILED,
    dg.DagsterRunStatus.CANCELED: RunState.CANCELLED,
}
_WARNINGS_SHOWN = 10


def sensors(graph: AssetGraph, jobs: Mapping[str, Any]) -> Iterator[dg.SensorDefinition]:
    """Yields the project's sensors. `jobs` holds Dagster's jobs by name."""
    catalog = graph.catalog
    for job in catalog.jobs.values():
        # Unasked for, it starts stopped: listing a bucket costs money, and builds replace data.
        settings = catalog.project.settings.sensors.get(job.name, SensorSettings(running=False))
        for asset in catalog.assets_of(job).values():
            refuse_keys_from_environment(settings, asset.partitioning.names)
        if (job_graph := JobGraph(catalog, job, settings.parameters)).entry_assets:
            yield _Sensor(graph, job_graph, settings).definition(jobs)


class _History:
    def __init__(self, graph: AssetGraph, instance: dg.DagsterInstance) -> None:
        self.graph, self.instance = graph, instance

    def outcome(self, run_key: str) -> RunOutcome:
        records = self.instance.get_run_records(dg.RunsFilter(tags={RUN_KEY_TAG: run_key}), limit=1)
        if not records or (run := records[0].dagster_run).status is dg.DagsterRunStatus.NOT_STARTED:
            return RunOutcome(RunState.ABSENT)
        if run.status not in _ENDED:
            is_queued = run.status is dg.DagsterRunStatus.QUEUED
            started = None if is_queued else records[0].start_time or records[0].update_timestamp.timestamp()
            return RunOutcome(RunState.UNDER_WAY, started=started)
        events = self.instance.all_logs(run.run_id, of_type=dg.DagsterEventType.ASSET_MATERIALIZATION)
        keys = (event.dagster_event.asset_key for event in events if event.dagster_event)
        return RunOutcome(_ENDED[run.status], [key.path[-1] for key in keys if key])

    def built(self, asset: str) -> Collection[str]:
        return built_partitions(self.instance, self.graph, self.graph.catalog.assets[asset])


class _Sensor:
    def __init__(self, graph: AssetGraph, job_graph: JobGraph, settings: SensorSettings) -> None:
        self.graph, self.job_graph, self.settings = graph, job_graph, settings
        self.project = graph.catalog.project

    def definition(self, jobs: Mapping[str, Any]) -> dg.SensorDefinition:
        def evaluate(context: dg.SensorEvaluationContext) -> dg.SensorResult:
            return self._evaluate(context)

        job, running = self.job_graph.job, self.settings.running
        return dg.SensorDefinition(
            dagster_name(self.project, job.name, "sensor"),
            evaluation_fn=evaluate,
            jobs=[jobs[name] for name in dict.fromkeys(map(self._job_name, self.job_graph.readers))],
            minimum_interval_seconds=int(self.settings.interval.total_seconds()),
            description=f"Rebuilds what new messages, and new or rewritten source files, of {job.label} make stale.",
            default_status=dg.DefaultSensorStatus.RUNNING if running else dg.DefaultSensorStatus.STOPPED,
            required_resource_keys={ResourceKeys.of(self.project).s3},
        )

    def _job_name(self, asset: str) -> str:
        reader = self.job_graph.readers[asset]
        return self.graph.job_holding(reader.job, reader.asset)

    def _evaluate(self, context: dg.SensorEvaluationContext) -> dg.SensorResult:
        try:
            cursor = Cursor.decode(context.cursor)
        except FlowAssetsError as error:
            raise dg.Failure(str(error)) from None
        s3 = getattr(context.resources, ResourceKeys.of(self.project).s3)
        stores = Stores(self.project, partial(s3_client, s3))
        tick = Tick(self.job_graph, self.settings, stores, _History(self.graph, context.instance))
        runs = tick.run(cursor)
        for warning in tick.warnings:
            context.log.warning(warning)
        return dg.SensorResult(
            run_requests=list(map(self._request, runs)),
            skip_reason=None if runs else "\n".join([*tick.warnings[:_WARNINGS_SHOWN], summary(cursor)]),
            dynamic_partitions_requests=self._new_partitions(runs),
            cursor=cursor.encode(),
        )

    def _request(self, run: InFlightRun) -> dg.RunRequest:
        reader = self.job_graph.readers[run.assets[0]]
        given = self.job_graph.parameters_of(reader.job)
        parameters = {name: text for name, text in given.items() if name not in reader.partitioning.names}
        return dg.RunRequest(
            run_key=run.run_key,
            job_name=self._job_name(run.assets[0]),
            partition_key=run.key or None,
            asset_selection=list(map(self.graph.key, run.assets)),
            run_config=automatic_config(self.project, self.settings, parameters),
            tags={
                JOB_TAG: reader.job.name,
                TRIGGER_TAG: "sensor",
                "flow_assets/attempt": str(run.failures + 1),
                # The sensor retries by itself; an instance's own retries would multiply with that.
                MAX_RETRIES_TAG: "0",
            },
        )

    def _new_partitions(self, runs: list[InFlightRun]) -> list[dg.AddDynamicPartitionsRequest]:
        keys: dict[str, set[str]] = {}
        for run in (run for run in runs if run.key):
            partitioning = self.job_graph.readers[run.assets[0]].partitioning
            for name, key in self.graph.dynamic_keys(partitioning, run.key).items():
                keys.setdefault(name, set()).add(key)
        return [dg.AddDynamicPartitionsRequest(name, sorted(added)) for name, added in keys.items()]
