from __future__ import annotations

from typing import Literal

from flow_assets.execution import Execution
from flow_assets.hive.composing import Composer, Select
from flow_assets.lineage.columns import Columns
from flow_assets.lineage.tracer import Tracer
from flow_assets.mappings.base import Mapping, MappingRef
from flow_assets.spark import sql


class AliasMapping(Mapping):
    """Gives the rows of another mapping, or of one of its outputs, a new name.

    ```yaml
    kind: alias
    input: people
    ```
    """

    kind: Literal["alias"]
    input: MappingRef

    def transform(self, execution: Execution) -> sql.DataFrame:
        return execution.frame(self.input)

    def as_sql(self, composer: Composer) -> Select:
        return composer.rows(self.input)

    def lineage(self, tracer: Tracer) -> Columns:
        return tracer.columns(self.input)
