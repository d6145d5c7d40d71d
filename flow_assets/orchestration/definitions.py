"""A project as Dagster definitions."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple
from functools import cached_property, partial

import dagster as dg

from flow_assets.core.lineage.assets import AssetLineage
from flow_assets.kinds.registry import open_project
from flow_assets.orchestration.body import AssetBody, RunContext
from flow_assets.orchestration.freshness import alert_sensors, with_freshness
from flow_assets.orchestration.history_sensors import forwarding_jobs, history_sensors
from flow_assets.orchestration.phase_jobs import phase_job
from flow_assets.orchestration.resources import run_resource, s3_resource, spark_resource, user_resource
from flow_assets.orchestration.schedules import schedules
from flow_assets.orchestration.sensors import sensors
from loader.automation import automation_mistakes
from loader.catalog import Catalog
from loader.errors import raise_all
from loader.partitioning import Partitioning
from loader.project import Overrides


def load_definitions(
    project: str | os.PathLike[str],
    *,
    environment: Mapping[str, object] | None = None,
    profiles: Sequence[str] = (),
    config: Mapping[str, object] | None = None,
    lenient: bool = False,
    spark: object | None = None,
    s3: object | None = None,
    sources: Mapping[str, str | Sequence[str] | dg.AssetKey | dg.AssetSpec | dg.AssetsDefinition] | None = None,
) -> dg.Definitions:
    """The project's targets as assets, and its jobs as Dagster jobs. Starts no Spark and reads no data.

    Args:
        project: The folder that holds `project.yml`, or that file.
        environment: Variables, as `-D` sets them.
        profiles: Profiles to activate, as `-P` does.
        config: Settings, as `--conf` sets them.
        lenient: As `--lenient`.
        spark: A resource with a `spark_session`, such as dagster-pyspark's, to use in place of ours; or its key.
        s3: A dagster-aws `S3Resource` to use for every bucket, in place of ours; or its key.
        sources: For the name of an external asset, the asset of your own that writes its files, or that asset's key.

    Raises:
        FlowAssetsError: With the file and line of each mistake.
    """
    catalog = Catalog(open_project(project, Overrides.of(environment, config, profiles)))
    for name, asset in (sources or {}).items():
        key = dg.AssetKey.from_user_string(asset) if isinstance(asset, str) else dg.AssetDep(asset).asset_key
        catalog.replace_source(name, key.path)
    raise_all(automation_mistakes(catalog.project))
    body = AssetBody(catalog, RunContext(), AssetLineage(catalog))
    return _definitions(body, resources_of(body, lenient, spark, s3))


def _jobs_without_assets(body: AssetBody) -> Iterator[dg.JobDefinition]:
    catalog, graph, keys = body.catalog, body.graph, set(astuple(body.keys))
    for job in catalog.jobs.values():
        if catalog.targets_of(job) and not catalog.assets_of(job):
            yield phase_job(graph.job_name(job, Partitioning()), job, partial(body.without_assets, job), keys)


class _Mergeable(dg.Definitions):
    """Definitions that run in-process if loaded alone. They name no executor, as two that do cannot be merged."""

    @cached_property
    def _alone(self) -> dg.Definitions:
        return dg.Definitions.merge(self, dg.Definitions(executor=None if self.executor else dg.in_process_executor))

    def get_repository_def(self) -> dg.RepositoryDefinition:
        return self._alone.get_repository_def()


def _definitions(body: AssetBody, resources: Mapping[str, object]) -> dg.Definitions:
    graph = body.graph
    with without_preview_warnings():
        assets, jobs = graph.assets(), {job.name: job for job in graph.jobs()}
        own_jobs = [*jobs.values(), *_jobs_without_assets(body)]
        forwarding = forwarding_jobs(body.catalog.project)
        for_history = history_sensors(graph, {job.name for job in own_jobs}, forwarding)
        return _Mergeable(
            assets=with_freshness(graph, assets),
            jobs=[*own_jobs, *forwarding],
            sensors=[*sensors(graph, jobs), *alert_sensors(graph), *for_history],
            schedules=list(schedules(graph, jobs)),
            resources=resources,
        )


def resources_of(
    body: AssetBody, lenient: bool, spark: object | None = None, s3: object | None = None
) -> dict[str, object]:
    project, keys = body.catalog.project, body.keys
    parameters = [parameter for job in body.catalog.jobs.values() for parameter in job.parameters.values()]
    return {
        keys.run: run_resource(parameters, lenient or project.settings.lenient, lambda: body.caller.arguments),
        keys.spark: user_resource(spark) or spark_resource(project),
        keys.s3: user_resource(s3) or s3_resource(),
    }


@contextmanager
def without_preview_warnings() -> Iterator[None]:
    """Dagster's minor version is pinned for the preview features that we use; users need no warning of them."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dg.PreviewWarning)
        warnings.simplefilter("ignore", dg.BetaWarning)
        yield
