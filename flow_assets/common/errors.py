"""Errors of a build, as opposed to those of a project's definitions."""

from loader.errors import FlowAssetsError


class BuildError(FlowAssetsError):
    """A target could not be built. What was published before is untouched."""


class MissingInput(BuildError):
    """The data that was asked for does not exist."""


class UnreadableInput(BuildError):
    """An input file is damaged, or has a row that does not fit. There may be more such files."""

    path: str = ""
    cause: str = ""
    """`path` and `cause` are set only if Spark found the problem."""


class LostValue(BuildError):
    """A conversion, or the project's SQL, would have changed a value or made it NULL."""


class ForeignData(BuildError):
    """A write or a removal would take data that the project did not write."""


class AlreadyAppended(BuildError):
    """An append would add rows of its source a second time."""


class ChecksFailed(BuildError):
    """The rows failed a check of severity `error`."""


class StorageError(BuildError):
    """A file system, object store or database refused or failed."""


class Damaged(StorageError):
    """The store answers, but the data is not what its manifest says."""


class MissingJava(BuildError):
    """Spark is needed, and cannot start."""


class MetastoreInUse(BuildError):
    def __init__(self) -> None:
        super().__init__(
            "another process has the embedded Hive metastore open, and Derby admits only one at a time",
            hint="Wait for that one, or share a metastore: set spark.hadoop.hive.metastore.uris.",
        )
