from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.metrics.report import BuildReport
from flow_assets.kinds.targets.evaluation_base import EvaluatingTarget
from loader.entities import Mapping
from loader.references import Ref


class CountTarget(EvaluatingTarget):
    """Prints the number of a mapping's rows, on every build.

    ```yaml
    kind: count
    mapping: people
    ```
    """

    kind: Literal["count"]
    mapping: Ref[Mapping]

    def evaluate(self, execution: Execution, report: BuildReport) -> str:
        report.rows = execution.frame(self.mapping).count()
        return f"Mapping '{self.mapping.text or self.name}' contains {report.rows} records"
