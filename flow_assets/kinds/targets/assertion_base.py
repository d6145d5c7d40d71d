"""The base class of the targets that run assertions."""

from __future__ import annotations

from flow_assets.common.errors import ChecksFailed
from flow_assets.core.assertions.base import Assertion, verdicts
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.kinds.targets.check_base import CheckTarget
from flow_assets.storage.build_record import Finding, Severity
from loader.models import Choice


class ErrorMode(Choice):
    FAIL_FAST = "failFast"
    FAIL_AT_END = "failAtEnd"
    FAIL_NEVER = "failNever"


class AssertingTarget(CheckTarget):
    assertions: dict[str, Assertion] = {}
    """By name. They run in this order."""
    mode: ErrorMode

    def judge(self, execution: Execution, report: BuildReport) -> None:
        errors = []
        for verdict in verdicts(self.assertions, execution, keep_going=self.mode is not ErrorMode.FAIL_FAST):
            tolerated = self.mode is ErrorMode.FAIL_NEVER and verdict.raised is None
            severity = Severity.WARN if tolerated else Severity.ERROR
            finding = Finding(name=verdict.name, severity=severity, passed=verdict.passed, message=verdict.message)
            report.findings.append(finding)
            if finding.blocks:
                errors.append(verdict.error())
            elif not finding.passed:
                report.status = Status.WITH_ERRORS
        if len(errors) > 1:
            first, *others = errors
            lines = [first.message, *([f"  {first.hint}"] if first.hint else []), *map(str, others)]
            raise ChecksFailed("\n".join(lines), location=first.location, entity=first.entity)
        if errors:
            raise errors[0]
