"""Runs checks for the documentation, where a result never fails anything."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from flow_assets.core.checks.base import Subject
from flow_assets.core.checks.rules import BUILT_IN, LOSSLESS, Rule, uniquely_named
from flow_assets.core.execution import Execution
from flow_assets.core.relations.base import Relation
from flow_assets.core.target import Target
from flow_assets.documentation.pages import CheckOutcome, CheckResult
from flow_assets.engines.choice import failing_alone
from flow_assets.engines.spark.errors import explain
from flow_assets.storage.build_record import Finding
from loader.entities import Read
from loader.references import Ref


def not_run(rule: Rule) -> CheckResult:
    only = rule.check.filter.text if rule.check.filter else ""
    return CheckResult(rule.name, rule.description, rule.severity.value, ".".join(rule.path), only)


def built_in_checks(writers: Sequence[Target]) -> list[CheckResult]:
    """Lists the built-in checks of these targets that can run on stored rows."""
    names = {name for target in writers for name in target.check_names()} - {LOSSLESS}
    return [CheckResult(name, description) for name, description in BUILT_IN.items() if name in names]


def check_relation(results: list[CheckResult], read: Read, execution: Execution) -> None:
    from flow_assets.core.verification.backend import verify
    from flow_assets.core.verification.schema import relation_schema

    def findings() -> list[Finding | None]:
        relation = cast(Relation, read.relation)
        subject = Subject(execution.read(read), execution, relation)
        by_name = {finding.name: finding for finding in verify(relation_schema(relation, execution), subject)}
        return [by_name.get(result.name) for result in results]

    _record(results, findings)


def check_mapping(results: list[CheckResult], rules: list[Rule], ref: Ref[Any], execution: Execution) -> None:
    from flow_assets.core.verification.backend import verify_rules

    _record(results, lambda: verify_rules(uniquely_named(rules), Subject(execution.frame(ref), execution)))


def _record(results: list[CheckResult], find: Callable[[], Sequence[Finding | None]]) -> None:
    """Fills in the results, without sample rows: a reader of the pages may have no access to the data."""
    from flow_assets.core.verification.backend import could_not_run

    try:
        with failing_alone():
            findings = find()
    except Exception as error:
        for result in results:
            result.outcome, result.message = CheckOutcome.ERROR, explain(error).message
        return
    for result, finding in zip(results, findings, strict=True):
        if finding:
            failure = CheckOutcome.ERROR if could_not_run(finding) else CheckOutcome.FAILED
            result.outcome = CheckOutcome.SUCCESS if finding.passed else failure
            result.message = finding.message.removesuffix(f" (expected: {result.description})")
