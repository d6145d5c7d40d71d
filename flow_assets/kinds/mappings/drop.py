from __future__ import annotations

from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import UNKNOWN, Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FiltersEarly, MappingRef
from flow_assets.core.view_sql import Select, ViewComposer
from flow_assets.engines.spark import sql
from flow_assets.kinds.mappings.paths import ColumnPart, selected, traced
from loader.sql import quote


class DropMapping(FiltersEarly):
    """Removes columns, or members of structs. Unknown names are ignored, and `filter` still sees what is dropped.

    A struct that loses all of its members goes too. One that loses some is NULL where all of the rest are.

    ```yaml
    kind: drop
    input: people
    columns: [age]
    filter: age >= 18
    ```
    """

    kind: Literal["drop"]
    input: MappingRef
    columns: list[str]
    """Names, or paths such as `address.city`. A segment `*` stands for all members."""

    @property
    def _has_paths(self) -> bool:
        """Whether any entry is a path, a wildcard or a quoted name."""
        return any(symbol in path for path in self.columns for symbol in ".*`")

    def transform(self, execution: Execution) -> sql.DataFrame:
        frame = self.filtered(execution.frame(self.input), execution)
        return selected(frame, ColumnPart.row(frame).drop(self.columns).members)

    def as_sql(self, composer: ViewComposer) -> Select:
        if self._has_paths:
            raise self.error("a Hive view can drop only whole columns, by their names")
        select, gone = composer.where(composer.rows(self.input), self.filter), set(map(str.lower, self.columns))
        return select.giving(quote(kept.name) for kept in composer.columns(select) if kept.name.lower() not in gone)

    def lineage(self, tracer: Tracer) -> Columns:
        columns = tracer.columns(self.input)
        if not self._has_paths:
            return columns.without(self.columns)
        return UNKNOWN if columns.rest else traced(columns, ColumnPart.traced_row(columns).drop(self.columns).members)
