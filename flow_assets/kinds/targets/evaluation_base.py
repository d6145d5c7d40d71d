"""The base class of the targets that compute rows on every build, and keep none."""

from flow_assets.core.decision import Action, Decision
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.core.runtime import Runtime
from flow_assets.core.target import Target


class EvaluatingTarget(Target):
    def evaluate(self, execution: Execution, report: BuildReport) -> str | None:
        """The text to print, if any."""
        raise NotImplementedError

    def decide(self, runtime: Runtime) -> Decision:
        return Decision(Action.BUILD, f"a target of kind '{self.kind}' always runs", is_final=True)

    def build(self, runtime: Runtime, report: BuildReport) -> None:
        report.reason = self.decide(runtime).reason
        with runtime.execution() as execution:
            # Lists the inputs, so that a missing one costs no Spark.
            for read in self.reads():
                execution.inputs.snapshot(read)
            with runtime.phase(report, "start"):
                _ = execution.spark
            with runtime.phase(report, "evaluate"):
                text = self.evaluate(execution, report)
            report.measurements += execution.measurements()
        if text is not None:
            runtime.progress.show(text)
        report.status = Status.BUILT
