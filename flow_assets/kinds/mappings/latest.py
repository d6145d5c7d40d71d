from typing import ClassVar, Literal

from flow_assets.kinds.mappings.ranking import RankingMapping


class LatestMapping(RankingMapping):
    """Keeps exactly one row for each key: the one with the highest version, or any of those that tie.

    A NULL version is the lowest. `filter` runs after the choice, so it can remove a key altogether.

    ```yaml
    kind: latest
    input: people
    keyColumns: city
    versionColumns: age
    ```
    """

    descending: ClassVar[bool] = True

    kind: Literal["latest"]
