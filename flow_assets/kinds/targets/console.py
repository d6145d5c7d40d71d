from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.metrics.report import BuildReport
from flow_assets.core.row_display import as_csv, as_table
from flow_assets.kinds.datasets.base import Dataset
from flow_assets.kinds.targets.evaluation_base import EvaluatingTarget
from loader.entities import Read


class ConsoleTarget(EvaluatingTarget):
    """Prints the first rows of a dataset, on every build.

    ```yaml
    kind: console
    input: {kind: mapping, mapping: people}
    limit: 10
    ```
    """

    kind: Literal["console"]
    input: Dataset
    """The rows to print."""
    limit: int = 100
    """The most rows to print."""
    csv: bool = True
    """False gives an aligned table."""
    columns: list[str] = []
    """By default, all."""
    header: bool = True
    """Whether the column names come first."""

    def validate_definition(self) -> None:
        if self.limit < 0:
            raise self.error(f"'limit' is {self.limit}", "Give 0 or more.")

    def reads(self) -> list[Read]:
        return super().reads() + self.input.own_reads()

    def evaluate(self, execution: Execution, report: BuildReport) -> str:
        frame = self.input.frame(execution)
        return (as_csv if self.csv else as_table)(frame.select(*self.columns or ["*"]), self.limit, self.header)
