from typing import Literal

from flow_assets.core.relations.base import Relation
from loader.copies import Copy


class TemplateRelation(Copy, Relation):
    """Another relation of the project, with other variables. Checks given here add to its own.

    ```yaml
    kind: template
    relation: export
    environment:
      - region=north
    ```

    ```yaml
    relations:
      export: {kind: file, format: parquet, location: $basedir/export/$region}
    ```
    """

    kind: Literal["template"]
    relation: str
    """The name of the relation to copy. A test's override of it is not copied."""
