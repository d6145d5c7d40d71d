"""The resources of one project's assets. Their keys carry the project's name, so that they clash with no other."""

import signal
import threading
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from flow_assets.build.lifecycle.run_phases import RunPhases
from flow_assets.build.upstream.walk import Upstream
from flow_assets.engines.selection import start_spark
from flow_assets.engines.spark import sql
from flow_assets.history.pending import RunLock
from flow_assets.orchestration.parameters import config_fields, refuse_secrets, resolved
from flow_assets.storage.s3_settings import ATTEMPTS, S3Settings
from loader.assets import identifier
from loader.errors import FlowAssetsError
from loader.jobs import Parameter
from loader.project import Project
from loader.resources import ResourceIndex


@dataclass
class RunSettings:
    """A run's config, and what its steps share."""

    force: bool
    lenient: bool
    parameters: Mapping[str, object]
    min_share: float | None = None
    allow_empty: bool = False
    take_over: bool = False
    dirty: Sequence[str] = ()
    phases: dict[str, RunPhases] = field(default_factory=dict)
    """The phases around the build, by the name of their job."""
    rebuilt: ResourceIndex[str] = field(default_factory=ResourceIndex)
    run_lock: RunLock | None = None
    upstream: Upstream | None = None
    planned: dict[str, set[str]] = field(default_factory=dict)
    """By job, the targets that the run builds."""


@dataclass(frozen=True)
class ResourceKeys:
    run: str
    spark: str
    s3: str

    @classmethod
    def of(cls, project: Project) -> "ResourceKeys":
        name = identifier(project.name)
        # Dagster makes each key a field of a named tuple.
        name = name if name[:1].isalpha() else f"project_{name}"
        return cls(*(f"{name}_{role}" for role in ("run", "spark", "s3")))


def run_config(project: Project, **settings: object) -> dict[str, Any]:
    """Returns the run config that gives `settings` to the project's `run_resource`."""
    return {"resources": {ResourceKeys.of(project).run: {"config": settings}}}


def _run_settings(
    given_in_memory: Callable[[], Container[str]], context: dg.InitResourceContext
) -> RunSettings | Iterator[RunSettings]:
    """Outside a run there is nothing to close, and a sensor's test context would refuse a generator."""
    config = context.resource_config
    stored = {name: value for name, value in config["parameters"].items() if name not in given_in_memory()}
    try:
        settings = RunSettings(**config | {"parameters": resolved(stored)})
    except FlowAssetsError as error:
        raise dg.Failure(str(error), allow_retries=False) from None
    return _closing(settings) if context.run else settings


def _closing(settings: RunSettings) -> Iterator[RunSettings]:
    try:
        yield settings
    finally:
        try:
            for phases in settings.phases.values():
                phases.close()
        finally:
            if settings.run_lock:
                settings.run_lock.close()


def run_resource(
    parameters: Iterable[Parameter], lenient: bool, given_in_memory: Callable[[], Container[str]]
) -> dg.ResourceDefinition:
    """`given_in_memory` names the parameters for which a caller in this process has values of its own."""
    fields = config_fields(parameters)
    schema = {
        "force": dg.Field(bool, False, description="Build even what is up to date."),
        "dirty": dg.Field([str], [], description="The names of targets to force."),
        "lenient": dg.Field(bool, lenient, description="Count NULLs, repeated keys and lost values as warnings."),
        "min_share": dg.Field(float, is_required=False, description="The share of its rows that a partition keeps."),
        "allow_empty": dg.Field(bool, False, description="Let source files without a record empty a partition."),
        "take_over": dg.Field(bool, False, description="Replace data that this project did not write."),
        "parameters": dg.Field(fields, {}, description="Job parameters, other than those of the partition."),
    }

    def without_secrets(config: dict[str, Any]) -> dict[str, Any]:
        refuse_secrets(config["parameters"])
        return config

    resource = dg.ResourceDefinition(lambda context: _run_settings(given_in_memory, context), schema)
    # Dagster calls such a function when it plans a run, which is before it stores one.
    return resource.configured(without_secrets, schema, "How this run builds.")


def user_resource(resource: object) -> object:
    """Returns the user's resource, or for a key a resource that forwards to the deployment's."""
    if not isinstance(resource, str):
        return resource
    return dg.ResourceDefinition(
        lambda context: getattr(context.resources, resource),
        required_resource_keys={resource},
        description=f"The resource `{resource}`.",
    )


class _ProjectSpark:
    """dagster-pyspark's lazy resource, made at first need. As run config, its settings would show passwords."""

    def __init__(self, project: Project) -> None:
        self._project = project

    @property
    def spark_session(self) -> "sql.SparkSession":
        from dagster_pyspark import LazyPySparkResource

        session = start_spark(self._project, lambda settings: LazyPySparkResource(spark_config=settings).spark_session)
        if threading.current_thread() is threading.main_thread():
            # Py4J gives up a call only for KeyboardInterrupt, and after Dagster's own exception would wait for its end.
            # Dagster takes either, and puts its handlers back after the step.
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.default_int_handler)
        return session


def why_resource_needs_spark(resource: object) -> str | None:
    """A user's session may have settings, functions and views that Sail lacks."""
    return None if isinstance(resource, _ProjectSpark) else "a Spark resource of your own"


def spark_resource(project: Project) -> Any:
    return dg.ResourceDefinition.hardcoded_resource(_ProjectSpark(project), "Spark, with the project's config.")


class _ProjectS3:
    """dagster-aws's resource, made for each bucket at first need, since the project's settings may differ by bucket."""

    def client(self, settings: S3Settings) -> Any:
        from dagster_aws.s3 import S3Resource

        # The resource has no field for a proxy.
        if settings.proxy:
            return settings.client()
        resource = S3Resource(use_unsigned_session=settings.anonymous, max_attempts=ATTEMPTS, **settings.connection())
        return resource.get_client()


def s3_resource() -> Any:
    return dg.ResourceDefinition.hardcoded_resource(_ProjectS3(), "S3, with the project's config.")


def s3_client(resource: Any, settings: S3Settings) -> Any:
    """Gets a client from our resource or a user's. Dagster passes an `S3Resource` as itself or as its client."""
    if isinstance(resource, _ProjectS3):
        return resource.client(settings)
    return resource.get_client() if hasattr(resource, "get_client") else resource
