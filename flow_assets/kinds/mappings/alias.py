from __future__ import annotations

from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import Mapping, MappingRef
from flow_assets.core.view_sql import Select, ViewComposer
from flow_assets.engines.spark import sql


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

    def as_sql(self, composer: ViewComposer) -> Select:
        return composer.rows(self.input)

    def lineage(self, tracer: Tracer) -> Columns:
        return tracer.columns(self.input)
