from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.metrics.report import BuildReport
from flow_assets.kinds.targets.evaluation_base import EvaluatingTarget
from loader.entities import Mapping
from loader.references import Ref


class BlackholeTarget(EvaluatingTarget):
    """Computes every column of every row of a mapping and discards them, on every build.

    ```yaml
    kind: blackhole
    mapping: people
    ```
    """

    kind: Literal["blackhole"]
    mapping: Ref[Mapping]

    def evaluate(self, execution: Execution, report: BuildReport) -> None:
        execution.frame(self.mapping).write.format("noop").mode("overwrite").save()
