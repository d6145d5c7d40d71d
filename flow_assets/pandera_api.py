"""Hands a relation's Pandera schema to users."""

import os
from collections.abc import Mapping, Sequence

import pandera.pyspark as pa

from flow_assets.core.runtime import Runtime
from flow_assets.core.verification.schema import relation_schema
from flow_assets.engines.selection import start_spark
from flow_assets.engines.spark import sql
from flow_assets.kinds.registry import open_project
from flow_assets.storage.stores import Stores
from loader.catalog import MAIN_JOB
from loader.project import Overrides


def pandera_schema(
    project: str | os.PathLike[str],
    relation: str,
    *,
    environment: Mapping[str, object] | None = None,
    profiles: Sequence[str] = (),
) -> pa.DataFrameSchema:
    """The schema that gates a relation's publishing, with what its `pandera` key adds.

    Its `validate` makes the same single pass as a build. Each entry of `pandera.errors` also has the count of
    `failing` rows and some `samples`.

    Variables are those of the job `main`, if there is one. Spark is needed only for a schema of kind `mapping`.
    """
    loaded = open_project(project, Overrides.of(environment, profiles=profiles))
    job = loaded.job(MAIN_JOB) if MAIN_JOB in loaded.definitions["job"] else None
    defaults = {k: v for k, v in job.defaults().items() if k not in loaded.overrides.environment} if job else {}

    def spark() -> sql.SparkSession:
        return sql.SparkSession.getActiveSession() or start_spark(loaded)

    with Runtime(loaded, Stores(loaded), spark).execution() as execution:
        return relation_schema(loaded.scope(job, defaults).entity("relation", relation), execution)
