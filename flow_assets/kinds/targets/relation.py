from __future__ import annotations

from functools import cached_property
from typing import Literal

from flow_assets.build.writing_target import WritingTarget
from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.engines.spark import sql
from loader.entities import Mapping, Read, Relation
from loader.errors import located
from loader.phases import Phase
from loader.references import Ref


class RelationTarget(WritingTarget):
    """Writes a mapping's rows to a relation.

    It also creates the relation, verifies and truncates its partition, and destroys the **whole** relation. Without a
    mapping it only creates and destroys, and verifies that the relation exists.

    ```yaml
    kind: relation
    mapping: people
    relation: {kind: file, format: parquet, location: $basedir/people}
    ```
    """

    kind: Literal["relation"]
    relation: Ref[Relation]
    """By name, or written in place."""
    mapping: Ref[Mapping] | None = None
    """Without one, nothing is written."""
    partition: dict[str, str] = {}
    """A value for every partition column. With none, the rows' own values decide."""

    def phases(self) -> set[Phase]:
        return super().phases() - (set() if self.mapping else {Phase.BUILD, Phase.TRUNCATE})

    def output(self) -> Read:
        return self._output

    @cached_property
    def _output(self) -> Read:
        with located(self.origin.location, self.label):
            relation = self.relation.get()
            selection = relation.select(self.partition)
        missing = [key.name for key in relation.partition_keys() if key.name not in selection]
        if selection and missing and self.mapping:
            raise self.error(
                f"'partition' lacks {', '.join(missing)}", "Give every partition column, or none for a dynamic write."
            )
        return Read(relation, selection)

    def rows(self, execution: Execution) -> sql.DataFrame:
        assert self.mapping is not None
        return execution.frame(self.mapping)

    def lineage(self, tracer: Tracer) -> Columns:
        assert self.mapping is not None
        return tracer.columns(self.mapping)
