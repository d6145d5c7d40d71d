"""A fault of a whole input, rather than of its rows."""

from flow_assets.errors import BuildError
from flow_assets.execution import Execution
from flow_assets.records import Finding, Severity
from flow_assets.spark.errors import LENIENT_HINT
from flow_assets.verifying.rules import LOSSLESS
from loader.secrets import redact


def refuse_unless_lenient(problem: str, remedy: str, execution: Execution) -> None:
    """A lenient build counts it, and goes on as Flowman would."""
    if not execution.lenient:
        raise BuildError(problem, hint=f"{remedy} {LENIENT_HINT}")
    finding = Finding(name=LOSSLESS, severity=Severity.WARN, passed=False, failing=1, message=redact(problem))
    execution.parse_losses += [] if finding in execution.parse_losses else [finding]
