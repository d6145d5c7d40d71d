"""Verifies a target's rows, and stops those that must not be published."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from flow_assets.checks.base import Subject
from flow_assets.errors import ChecksFailed
from flow_assets.execution import Execution
from flow_assets.records import Finding, Severity
from flow_assets.spark import F, sql
from flow_assets.spark.errors import LENIENT_HINT
from flow_assets.verifying.rules import LOSSLESS, NOT_NULL, OWN_PANDERA, PRIMARY_KEY
from loader.errors import counted

if TYPE_CHECKING:
    from flow_assets.relations.base import Relation
    from flow_assets.targets.writing import WritingTarget

REJECT_REASON = "reject_reason"
_SAMPLES_SHOWN = 2


def check_rows(relation: Relation, subject: Subject) -> list[Finding]:
    from flow_assets.verifying.schema import relation_schema
    from flow_assets.verifying.verifier import verify

    return verify(relation_schema(relation, subject.execution), subject)


def check_mappings(target: WritingTarget, execution: Execution) -> list[Finding]:
    from flow_assets.verifying.verifier import judge_rules

    findings = []
    placed = target.mapping_rules()
    for mapping, output in {(id(m), output): (m, output) for m, output, _ in placed}.values():
        rules = [rule for m, o, rule in placed if m is mapping and o == output]
        findings += judge_rules(rules, Subject(execution.outputs(mapping)[output], execution))
    return findings


def as_declared(findings: Sequence[Finding], target: WritingTarget) -> list[Finding]:
    """One finding per check that the target declares. What a user's Python added counts under `pandera`."""
    by_name = {finding.name: finding for finding in findings}
    names = target.check_names()
    added = [f for f in findings if not f.passed and (f.name not in names or f.name == OWN_PANDERA)]
    if added and OWN_PANDERA in names:
        worst = max(added, key=lambda finding: finding.blocks)
        merged = {"name": OWN_PANDERA, "message": "; ".join(finding.message for finding in added)}
        by_name[OWN_PANDERA], added = worst.model_copy(update=merged), []
    return [by_name[name] for name in names if name in by_name] + added


def rejecting(findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity is Severity.REJECT and not finding.passed]


def split_rejects(
    relation: Relation, subject: Subject, failed: Sequence[Finding]
) -> tuple[sql.DataFrame, sql.DataFrame]:
    """The rows to keep, and the others with the names of the checks that they fail."""
    rules = [rule for rule in relation.rules() if rule.name in {finding.name for finding in failed}]
    names = [F.when(rule.check.flag(replace(subject, path=rule.path)), rule.name) for rule in rules]
    marked = subject.frame.withColumn(REJECT_REASON, F.concat_ws(", ", *names))
    return marked.where(F.col(REJECT_REASON) == "").drop(REJECT_REASON), marked.where(F.col(REJECT_REASON) != "")


def enforce(findings: Sequence[Finding], relation: Relation, consequence: str) -> None:
    if not (blocking := [finding for finding in findings if finding.blocks]):
        return
    lines = [f"{counted(len(blocking), 'check')} failed{consequence}"]
    for finding in blocking:
        lines += [f"  {finding.name}: {finding.message}"]
        lines += [f"    {sample[:300]}" for sample in finding.samples[:_SAMPLES_SHOWN] if finding.name != LOSSLESS]
    softenable = any(finding.name in (NOT_NULL, PRIMARY_KEY, LOSSLESS) for finding in blocking)
    raise ChecksFailed(
        "\n".join(lines),
        location=relation.origin.location,
        entity=relation.label,
        hint=LENIENT_HINT if softenable else None,
    )
