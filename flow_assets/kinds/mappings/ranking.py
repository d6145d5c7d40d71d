"""The base class of `latest` and `earliest`."""

from __future__ import annotations

from typing import ClassVar

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping, MappingRef
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import named_column

_RANK = "_flow_assets_rank"


class RankingMapping(FilteredMapping):
    descending: ClassVar[bool]

    input: MappingRef
    key_columns: list[str]
    """The key. One row is kept for each combination of its values. NULLs count as equal."""
    version_columns: list[str]
    """The columns that order a key's rows, the most significant first."""

    def validate_definition(self) -> None:
        if not self.version_columns:
            raise self.error("'versionColumns' is empty", "Name the columns that order a key's rows.")

    def transform(self, execution: Execution) -> sql.DataFrame:
        frame = execution.frame(self.input)
        versions = [named_column(frame, name) for name in self.version_columns]
        window = sql.Window.partitionBy(*(named_column(frame, name) for name in self.key_columns)).orderBy(
            *(version.desc() if self.descending else version.asc() for version in versions)
        )
        return frame.withColumn(_RANK, F.row_number().over(window)).where(F.col(_RANK) == 1).drop(_RANK)

    def lineage(self, tracer: Tracer) -> Columns:
        return tracer.columns(self.input)
