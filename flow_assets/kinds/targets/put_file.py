from typing import Literal

from flow_assets.kinds.targets.copy_base import CopyingTarget


class PutFileTarget(CopyingTarget):
    """As `copyFile`, with a `source` on local disk whatever the default file system is.

    ```yaml
    kind: putFile
    source: $basedir/input/people.csv
    target: $basedir/uploads/people.csv
    ```
    """

    kind: Literal["putFile"]

    @property
    def source_location(self) -> str:
        return self.on_local_disk("source", self.source)
