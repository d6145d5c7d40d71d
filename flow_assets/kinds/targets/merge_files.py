from typing import Annotated, Literal

from flow_assets.connectors.transfer.file_set import FileSet
from flow_assets.core.execution import Execution
from flow_assets.kinds.targets.copy_base import FileToFileTarget
from loader.models import Mark


class MergeFilesTarget(FileToFileTarget):
    """Joins the data files of a folder into one file, in the order of their names and byte for byte.

    Subfolders, and names that begin with `_` or a dot, are left out. Each file keeps its header, if it has one.

    ```yaml
    kind: mergeFiles
    source: $basedir/input
    target: $basedir/export/all.csv
    ```
    """

    kind: Literal["mergeFiles"]
    target: Annotated[str, Mark.PATH]
    """The one file."""
    delimiter: str = ""
    """Follows each file, the last one too."""

    def file_set(self, execution: Execution) -> FileSet:
        return self.source_in(execution.stores).merged(self.delimiter.encode())
