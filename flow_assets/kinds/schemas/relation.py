from typing import TYPE_CHECKING, Literal, cast

from flow_assets.core.execution import Execution
from flow_assets.core.schemas.base import Schema
from loader import entities
from loader.field_types import Column
from loader.references import Ref

if TYPE_CHECKING:
    from flow_assets.core.relations.base import Relation


class RelationSchema(Schema):
    """The columns of a relation, partition columns included, and its primary key.

    If the relation declares no schema, its stored data decides. Only the columns are taken: nothing waits for the
    relation to be built.

    ```yaml
    kind: relation
    relation: people_file
    ```
    """

    kind: Literal["relation"]
    relation: Ref[entities.Relation]

    def declared_columns(self) -> list[Column] | None:
        with self.resolving(self.relation):
            relation = self.relation.get()
            columns = relation.declared_columns()
        return None if columns is None else relation.with_partitions(columns)

    def columns(self, execution: Execution) -> list[Column]:
        if (declared := self.declared_columns()) is not None:
            return declared
        with self.resolving(self.relation):
            return execution.stored_columns(cast("Relation", self.relation.get()))

    def shaped_like(self) -> Ref[entities.Mapping] | None:
        relation = self.relation.get()
        return None if relation.partition_keys() else relation.shaped_like()

    def key_columns(self) -> list[str]:
        return cast("Relation", self.relation.get()).key_columns()
