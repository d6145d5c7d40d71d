from typing import Literal

from flow_assets.kinds.targets.copy_base import CopyingTarget


class GetFileTarget(CopyingTarget):
    """As `copyFile`, with a `target` on local disk whatever the default file system is.

    ```yaml
    kind: getFile
    source: $basedir/input/people.csv
    target: $basedir/downloads/people.csv
    ```
    """

    kind: Literal["getFile"]

    @property
    def output_uri(self) -> str:
        return self.scope.uri(self.on_local_disk("target", self.target))
