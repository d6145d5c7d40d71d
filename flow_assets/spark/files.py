"""Where Spark finds a store's files, and where it writes those that are bound for one."""

from collections.abc import Callable, Sequence

from flow_assets.storage.store import StoredFile


class SparkFiles:
    def readable(self, files: Sequence[StoredFile]) -> Callable[[str], str]:
        """Gives the path by which Spark reads one of the files, or a folder above them."""
        return self.path

    def scratch(self, staging: str) -> str:
        """A folder that Spark can write to, for files that are bound for the store of `staging`."""
        return staging

    def path(self, uri: str) -> str:
        # With a scheme, so that a cluster's default file system does not claim it.
        return f"file://{uri}"
