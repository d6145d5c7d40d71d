"""A project as Dagster definitions."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple

import dagster as dg

from flow_assets.kinds import open_project
from flow_assets.orchestration.body import AssetBody, Caller
from flow_assets.orchestration.resources import ResourceKeys, run_resource, s3_resource, spark_resource
from loader.assets import AssetGraph
from loader.catalog import Catalog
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
) -> dg.Definitions:
    """The project's targets as assets, and its jobs as Dagster jobs. Starts no Spark and reads no data.

    Args:
        project: The folder that holds `project.yml`, or that file.
        environment: Variables, as `-D` sets them.
        profiles: Profiles to activate, as `-P` does.
        config: Settings, as `--conf` sets them.
        lenient: As `--lenient`.
        spark: A resource with a `spark_session`, such as dagster-pyspark's, to use in place of ours.
        s3: A dagster-aws `S3Resource` to use for every bucket, in place of ours.

    Raises:
        FlowAssetsError: With the file and line of each mistake.
    """
    catalog = Catalog(open_project(project, Overrides.of(environment, config, profiles)))
    return definitions(asset_graph(catalog, Caller()), lenient=lenient, spark=spark, s3=s3)


def asset_graph(catalog: Catalog, caller: Caller) -> AssetGraph:
    return AssetGraph(catalog, AssetBody(catalog, caller), set(astuple(ResourceKeys.of(catalog.project))))


def definitions(
    graph: AssetGraph, lenient: bool = False, spark: object | None = None, s3: object | None = None
) -> dg.Definitions:
    project = graph.catalog.project
    keys = ResourceKeys.of(project)
    parameters = {name: p.description for job in graph.catalog.jobs.values() for name, p in job.parameters.items()}
    with quietly():
        return dg.Definitions(
            assets=graph.assets(),
            jobs=graph.jobs(),
            resources={
                keys.run: run_resource(parameters, lenient or project.settings.lenient),
                keys.spark: spark or spark_resource(project),
                keys.s3: s3 or s3_resource(),
            },
            executor=dg.in_process_executor,
        )


@contextmanager
def quietly() -> Iterator[None]:
    """Dagster's minor version is pinned for the preview features that we use; users need no warning of them."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dg.PreviewWarning)
        warnings.simplefilter("ignore", dg.BetaWarning)
        yield
