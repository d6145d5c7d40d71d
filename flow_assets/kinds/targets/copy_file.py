from typing import Literal

from flow_assets.kinds.targets.copy_base import CopyingTarget


class CopyFileTarget(CopyingTarget):
    """Copies a file, a folder or what a glob matches, byte for byte, within or between file systems.

    ```yaml
    kind: copyFile
    source: $basedir/input/people.csv
    target: $basedir/archive/people.csv
    ```
    """

    kind: Literal["copyFile"]
