"""Reports a fault of a whole input, rather than of its rows."""

from flow_assets.common.errors import BuildError
from flow_assets.core.checks.rules import LOSSLESS
from flow_assets.core.execution import Execution
from flow_assets.engines.spark.errors import LENIENT_HINT
from flow_assets.storage.build_record import Finding, Severity
from loader.secrets import redact


def refuse_unless_lenient(problem: str, remedy: str, execution: Execution) -> None:
    """Raise for the problem. A lenient build counts it instead, and goes on as Flowman would."""
    if not execution.lenient:
        raise BuildError(problem, hint=f"{remedy} {LENIENT_HINT}")
    finding = Finding(name=LOSSLESS, severity=Severity.WARN, passed=False, failing=1, message=redact(problem))
    execution.parse_losses += [] if finding in execution.parse_losses else [finding]
