from typing import Literal

from flow_assets.core.target import Target
from loader.phases import Phase


class EmptyTarget(Target):
    """Does nothing. Its `before` and `after` still order other targets.

    ```yaml
    kind: empty
    ```
    """

    kind: Literal["empty", "null"]
    partition: dict[str, str] = {}
    """Has no effect."""

    def phases(self) -> set[Phase]:
        return set()
