from __future__ import annotations

from typing import Literal

from flow_assets.common.errors import ChecksFailed
from flow_assets.core.assertions.row_diff import ROWS_SHOWN, Counts, Row, diff_text
from flow_assets.core.assertions.schema_diff import schema_diff
from flow_assets.core.conversion.losses import converting
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.report import BuildReport
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import columns_of
from flow_assets.kinds.datasets.base import Dataset
from flow_assets.kinds.targets.check_base import CheckTarget
from loader.entities import Read


class CompareTarget(CheckTarget):
    """Verifies that two datasets hold the same rows, in any order. A failure shows rows that differ.

    The actual rows are first fitted to the expected columns as for a write: matched by name and cast, with extra
    columns dropped and missing ones NULL. Repeats count, and NULL equals NULL. Once it has passed, the target is
    skipped until a definition or the data changes.

    ```yaml
    kind: compare
    actual: {kind: mapping, mapping: people}
    expected: {kind: mapping, mapping: people}
    compareSchema: true
    ```
    """

    kind: Literal["compare"]
    actual: Dataset
    """The rows to judge."""
    expected: Dataset
    """The rows that they should be."""
    compare_schema: bool = False
    """Whether the columns have to be the same too. The `ignore` fields bear only on this."""
    ignore_types: bool = False
    """For `compareSchema`: whether types may differ."""
    ignore_nullability: bool = False
    """For `compareSchema`: whether nullability may differ."""
    ignore_case: bool = False
    """For `compareSchema`: whether the case of names may differ."""
    ignore_order: bool = False
    """For `compareSchema`: whether the order of columns may differ."""

    def reads(self) -> list[Read]:
        return super().reads() + self.actual.own_reads() + self.expected.own_reads()

    def judge(self, execution: Execution, report: BuildReport) -> None:
        if self.compare_schema and (problems := self._schema_problems(execution)):
            raise ChecksFailed("\n  ".join(["the columns differ:", *problems]))
        expected, actual = self.expected.frame(execution), self.actual.frame(execution)
        with converting(actual, self.origin, execution) as conformer:
            actual = conformer.conform(actual, columns_of(expected.schema))
        tally = _tally(actual, expected)
        surplus = F.col("actual") - F.col("expected")
        sums = [F.col("expected"), F.col("actual"), F.greatest(-surplus, F.lit(0)), F.greatest(surplus, F.lit(0))]
        counts = Counts(*(total or 0 for total in tally.agg(*map(F.sum, sums)).collect()[0]))
        report.rows = counts.actual
        if counts.missing or counts.unexpected:
            diff = diff_text(_first(tally, -surplus), _first(tally, surplus), expected.columns, counts)
            raise ChecksFailed(f"the rows differ: {diff}")

    def _schema_problems(self, execution: Execution) -> list[str]:
        return schema_diff(
            self.actual.describe(execution),
            self.expected.describe(execution),
            ignore_types=self.ignore_types,
            ignore_nullability=self.ignore_nullability,
            ignore_case=self.ignore_case,
            ignore_order=self.ignore_order,
        )


def _tally(actual: sql.DataFrame, expected: sql.DataFrame) -> sql.DataFrame:
    """Each distinct row, and how often each side has it. Unlike a set operation, grouping can compare maps."""
    names = [f"c{index}" for index in range(len(expected.columns))]
    left = actual.toDF(*names).withColumn("is_actual", F.lit(True))
    right = expected.toDF(*names).withColumn("is_actual", F.lit(False))
    counts = F.count_if("is_actual").alias("actual"), F.count_if(~F.col("is_actual")).alias("expected")
    return left.union(right).groupBy(*names).agg(*counts)


def _first(tally: sql.DataFrame, times: sql.Column) -> list[Row]:
    """The order is the same for both sides, so that a wrong row is shown with the one that it should have been."""
    cells = tally.columns[:-2]
    order = [F.col(name).cast("string") for name in cells]
    rows = tally.where(times > 0).orderBy(*order).select(*cells, times).limit(ROWS_SHOWN).collect()
    return [row[:-1] for row in rows for _ in range(min(row[-1], ROWS_SHOWN))]
