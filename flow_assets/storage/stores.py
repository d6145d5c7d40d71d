"""Finds the store behind a location."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from flow_assets.common.lock_waits import lock_timeout
from flow_assets.common.state_folder import state_folder
from flow_assets.storage.local import LocalStore
from flow_assets.storage.s3_cache import Cache
from flow_assets.storage.s3_settings import S3Settings, encryption
from flow_assets.storage.store import Store
from flow_assets.storage.transfers import Watcher
from loader.errors import ProjectError
from loader.project import Project
from loader.resources import normalize_uri

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client
    from pyspark.sql import SparkSession

SCHEMES = ("file", "s3", "s3a", "s3n", "hdfs")


def scheme_of(uri: str) -> str:
    """Raises for a scheme that has no store."""
    scheme = "file" if uri.startswith("/") else uri.partition(":")[0]
    if scheme not in SCHEMES:
        raise ProjectError(f"the URL scheme '{scheme}' of {uri} is not supported", hint=f"Known: {', '.join(SCHEMES)}.")
    return scheme


class Stores:
    """Gives the store of a URI, and connects to each bucket or cluster on first use."""

    def __init__(
        self,
        project: Project,
        s3_client: Callable[[S3Settings], S3Client] = S3Settings.client,
        watcher: Watcher = lambda transfer: None,
    ) -> None:
        self.project, self._s3_client, self._watcher = project, s3_client, watcher
        self.start_spark: Callable[[], SparkSession] | None = None
        """Starts Spark to query the Hive metastore. None where no Spark may start, as in a sensor."""
        self.keeps_state = True
        self.take_over = False
        self._opened: dict[tuple[str, str], Store] = {}
        self._lists_once = False

    def of(self, uri: str) -> Store:
        scheme = scheme_of(uri)
        authority = "" if scheme == "file" else uri.split("/")[2]
        if (scheme, authority) not in self._opened:
            store = LocalStore() if scheme == "file" else (self._s3 if scheme == "s3" else self._hdfs)(authority)
            store.lock_timeout = lock_timeout(self.project)
            self._opened[scheme, authority] = store
            store.kept_listings = {} if self._lists_once else None
        return self._opened[scheme, authority]

    @contextmanager
    def listing_once(self) -> Iterator[None]:
        """For a block that writes nothing, such as a plan: the folder above the partitions is listed only once."""
        self._keep_listings(True)
        try:
            yield
        finally:
            self._keep_listings(False)

    def _keep_listings(self, keeps: bool) -> None:
        self._lists_once = keeps
        for store in self._opened.values():
            store.kept_listings = {} if keeps else None

    def _s3(self, bucket: str) -> Store:
        from flow_assets.storage.s3 import S3Store
        from flow_assets.storage.s3_errors import explained

        config, lease = self.project.config, self.project.settings.storage.lease.total_seconds()
        with explained("reach", f"s3://{bucket}"):
            client = self._s3_client(S3Settings.of(config, bucket))
        return S3Store(client, bucket, encryption(config, bucket), lease, self._watcher)

    def _hdfs(self, authority: str) -> Store:
        from flow_assets.storage import hdfs

        lease = self.project.settings.storage.lease.total_seconds()
        return hdfs.HdfsStore(hdfs.connect(authority), f"hdfs://{authority}", lease)

    def staging_folder(self, declared: str | None, name: str) -> str:
        """The staging folder of a relation without files: the declared one, or `name` in the state folder."""
        folder = normalize_uri(declared) if declared else str(state_folder(self.project) / name)
        scheme_of(folder)
        return folder

    @cached_property
    def cache(self) -> Cache:
        return Cache(state_folder(self.project) / "s3-cache" / "v1", self.project.settings.storage.cache_size)
