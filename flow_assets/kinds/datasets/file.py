from functools import cached_property
from typing import Annotated, Literal

from flow_assets.connectors.files.kinds.file import FileRelation
from flow_assets.core.relations.implied import implied_by
from flow_assets.kinds.datasets.base import StoredDataset
from loader.entities import Read, Schema
from loader.models import Mark


class FileDataset(StoredDataset):
    """The rows of files, as those of a `file` relation without partitions.

    ```yaml
    kind: file
    location: $basedir/input/people.csv
    schema:
      fields:
        - {name: id, type: int}
        - {name: city, type: string}
        - {name: age, type: int}
    ```
    """

    kind: Literal["file"]
    location: Annotated[str, Mark.PATH]
    """A folder; for reading also a file or a glob."""
    format: str = "csv"
    """The file format, as for a `file` relation."""
    options: dict[str, str] = {}
    """Options for Spark's reader and writer."""
    schema_: Schema | None = None
    """The columns. By default, they are inferred from the files."""
    detect: bool = True
    """Whether each file is examined for its separator, header and spellings, as for a `file` relation."""

    @cached_property
    def _files(self) -> FileRelation:
        given = {name: getattr(self, name) for name in ("location", "format", "options", "schema_", "detect")}
        files = FileRelation(kind="file", **given)
        return implied_by(self, files)

    def read(self) -> Read:
        return Read(self._files, {})
