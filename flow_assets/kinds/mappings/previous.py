from __future__ import annotations

from typing import Literal, cast

from flow_assets.common.errors import MissingInput
from flow_assets.core.conversion.column_metadata import declared_frame
from flow_assets.core.execution import Execution
from flow_assets.core.mapping import FilteredMapping
from flow_assets.core.relations.base import Relation
from flow_assets.engines.spark import sql
from loader import entities
from loader.entities import Read
from loader.references import Ref


class PreviousMapping(FilteredMapping):
    """The rows that a target is about to replace, so that it can carry some of them over. At first there are none.

    Only the target that writes the relation may use it. The rows are read under that target's lock, and are no input:
    they make nothing out of date. A forced build starts from them too; truncate the target to start from nothing.

    ```yaml
    kind: previous
    relation: people_file
    ```
    """

    kind: Literal["previous"]
    relation: Ref[entities.Relation]
    """The target's relation. It has to declare its columns."""
    partition: dict[str, str] = {}
    """The partition to read. It has to equal the target's `partition`."""

    def validate_definition(self) -> None:
        if self.replaced().relation.declared_columns() is None:
            raise self.error(f"{self.relation.get().label} declares no columns", "Give it a schema that lists them.")

    def replaced(self) -> Read:
        relation = self.relation.get()
        return Read(relation, relation.select(self.partition))

    def transform(self, execution: Execution) -> sql.DataFrame:
        read = self.replaced()
        if not execution.only_describes:
            try:
                execution.inputs.snapshot(read)
            except MissingInput:
                return declared_frame(execution.spark, cast(Relation, read.relation).all_columns(execution) or [])
        return execution.read(read)
