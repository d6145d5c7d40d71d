"""Gives Spark the paths to read a store's files from, and to write them to."""

from __future__ import annotations

import logging
import uuid
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast
from urllib.parse import urlsplit

from flow_assets.engines.choice import require_spark
from flow_assets.engines.spark.errors import is_spark_error
from flow_assets.engines.spark.master import cluster_of, installed_settings
from flow_assets.engines.spark.session import temporary_settings
from flow_assets.storage.commit_protocols import STAGING
from flow_assets.storage.s3_cache import confirm_workspace, mirrored
from flow_assets.storage.s3_settings import HADOOP_PREFIX
from flow_assets.storage.store import StoredFile, join
from flow_assets.storage.stores import scheme_of
from loader.settings import S3Access

if TYPE_CHECKING:
    from flow_assets.core.execution import Execution
    from flow_assets.storage.s3 import S3Store

log = logging.getLogger(__name__)
_NO_CONNECTOR = ("ClassNotFoundException", "NoClassDefFoundError", "No FileSystem for scheme")


def spark_path(uri: str) -> str:
    # Always with a scheme, so that a cluster's default file system does not claim it.
    return {"file": f"file://{uri}", "s3": "s3a" + uri[2:]}.get(scheme_of(uri), uri)


class SparkFiles:
    """A Spark with its own S3 connector reads and writes there. For any other, files pass through local disk."""

    def __init__(self, execution: Execution) -> None:
        self._execution, self._stores = execution, execution.stores
        self._direct: dict[str, bool] = {}
        self._advice_given: set[str] = set()

    def readable(self, files: Sequence[StoredFile]) -> Callable[[str], str]:
        """Gives the path by which Spark reads one of the files, or a folder above them. All are of one store."""
        if self._is_direct(files[0].uri):
            return self.path
        copy_of = self.copied(files)
        return lambda uri: self.path(copy_of(uri))

    def copied(self, files: Sequence[StoredFile]) -> Callable[[str], str]:
        """Fetches files from S3, and gives the local path of each."""
        self._stores.cache.provide(cast("S3Store", self._stores.of(files[0].uri)), files, self._workspace)
        return lambda uri: str(mirrored(self._workspace, uri))

    def is_remote(self, uri: str) -> bool:
        """Whether Spark reads the file from its store, with no copy on this machine."""
        return scheme_of(uri) != "file" and self._is_direct(uri)

    def scratch(self, staging: str) -> str:
        """Return a folder that Spark can write to, for files that go to the store of `staging`."""
        return staging if self._is_direct(staging) else str(self._workspace / staging.rpartition("/")[2])

    def path(self, uri: str) -> str:
        if scheme_of(uri) != "file":
            require_spark(f"files on {scheme_of(uri).upper()}")
        if scheme_of(uri) == "file" and self._cluster:
            self._warn_of_local_path(uri)
        return spark_path(uri)

    @property
    def may_be_unshared(self) -> bool:
        """Whether a cluster has been given a path of this machine, where each worker may have a disk of its own."""
        return bool(self._advice_given)

    @cached_property
    def _cluster(self) -> str | None:
        return cluster_of(self._execution.spark)

    def _warn_of_local_path(self, path: str) -> None:
        if "_workspace" in vars(self) and path.startswith(str(self._workspace)):
            cause, advice = "files of S3 pass through a local path", "Give Spark its S3 connector (hadoop-aws)"
        else:
            cause, advice = f"{path.partition(f'/{STAGING}/')[0]} is a local path", "Put the data on S3 or HDFS"
        if advice not in self._advice_given:
            self._advice_given.add(advice)
            needs = "That works only if every worker has the same folder mounted there"
            log.warning("%s, and Spark runs on %s. %s. %s.", cause, self._cluster, needs, advice)

    def confirm(self) -> None:
        """Raises if files that pass through local disk have been removed from there."""
        if "_workspace" in vars(self):
            confirm_workspace(self._workspace)

    @cached_property
    def _workspace(self) -> Path:
        return self._execution.cleanup.enter_context(self._stores.cache.workspace())

    def _is_direct(self, uri: str) -> bool:
        access = self._execution.project.settings.storage.s3_access
        if scheme_of(uri) != "s3" or access is S3Access.CACHE:
            return scheme_of(uri) != "s3"
        if not self._execution.engine.may_reach_s3:
            # A project that has the connector may hold more than local disk does.
            settings = installed_settings() | self._execution.project.config
            if access is S3Access.DIRECT or any("hadoop-aws" in value for value in settings.values()):
                require_spark("direct access to S3")
            return False
        store = cast("S3Store", self._stores.of(uri))
        if store.bucket not in self._direct:
            self._execution.cleanup.enter_context(temporary_settings(self._execution.spark, self._settings(store)))
            self._direct[store.bucket] = access is S3Access.DIRECT or self._has_connector(uri)
        return self._direct[store.bucket]

    def _settings(self, store: S3Store) -> dict[str, str]:
        """Return the project's S3A settings, plus the endpoint that we use, which the connector may not find."""
        config, ours = self._execution.project.config, f"fs.s3a.bucket.{store.bucket}."
        given = {k.removeprefix(HADOOP_PREFIX): v for k, v in config.items() if k.startswith(f"{HADOOP_PREFIX}fs.s3a.")}
        endpoint = store.client.meta.endpoint_url
        if (urlsplit(endpoint).hostname or "").endswith((".amazonaws.com", ".amazonaws.com.cn")):
            return given
        path_style = given.get("fs.s3a.path.style.access", "true")
        return {f"{ours}path.style.access": path_style} | given | {f"{ours}endpoint": endpoint}

    def _has_connector(self, near: str) -> bool:
        """Probe for the S3 connector: reading a path that does not exist fails differently without one."""
        try:
            _ = self._execution.spark.read.text(self.path(join(near.rpartition("/")[0], f"_{uuid.uuid4().hex}"))).schema
        except Exception as error:
            if not is_spark_error(error):
                raise
            return not any(sign in str(error) for sign in _NO_CONNECTOR)
        return True
