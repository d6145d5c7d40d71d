from typing import Literal

from flow_assets.kinds.datasets.base import StoredDataset
from loader.entities import Read, Relation
from loader.errors import located
from loader.references import Ref


class RelationDataset(StoredDataset):
    """The rows of a relation, or of one partition of it.

    ```yaml
    kind: relation
    relation: people_file
    ```
    """

    kind: Literal["relation"]
    relation: Ref[Relation]
    """The relation, by name or written in place."""
    partition: dict[str, str] = {}
    """Values of partition columns. A write needs all or none, and drops the rows' own columns of those names."""

    def read(self) -> Read:
        with located(self.origin.location, self.label):
            relation = self.relation.get()
            return Read(relation, relation.select(self.partition))

    def output(self) -> Read:
        read = self.read()
        missing = [key.name for key in read.relation.partition_keys() if key.name not in read.selection]
        if read.selection and missing:
            raise self.error(
                f"'partition' lacks {', '.join(missing)}", "Give every partition column, or none for a dynamic write."
            )
        return read
