from typing import Literal

from flow_assets.core.target import Target
from loader.copies import Copy


class TemplateTarget(Copy, Target):
    """Another target of the project, with other variables.

    Only that definition sees the variables, with a relation written inside it. What it names does not.

    ```yaml
    kind: template
    target: export
    environment:
      - region=north
    ```

    ```yaml
    targets:
      export:
        kind: relation
        mapping: people
        relation: {kind: file, format: parquet, location: $basedir/export/$region}
    ```
    """

    kind: Literal["template"]
    target: str
    """The name of the target to copy."""
