"""Verifies a target's rows, and stops those that must not be published."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from flow_assets.common.errors import BuildError, ChecksFailed
from flow_assets.core.checks.base import Subject
from flow_assets.core.checks.rules import LOSSLESS, NOT_NULL, OWN_PANDERA, PRIMARY_KEY
from flow_assets.core.conversion.losses import REMEDY
from flow_assets.core.execution import Execution
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.errors import LENIENT_HINT
from flow_assets.storage.build_record import REJECT_REASON, Finding, Severity
from loader.errors import counted

if TYPE_CHECKING:
    from flow_assets.build.writing_target import WritingTarget
    from flow_assets.core.relations.base import Relation

UNPUBLISHED = ", so nothing was published"
_SAMPLES_SHOWN = 2


def check_rows(relation: Relation, subject: Subject) -> list[Finding]:
    from flow_assets.core.verification.backend import verify
    from flow_assets.core.verification.schema import relation_schema

    return verify(relation_schema(relation, subject.execution), subject)


def check_mappings(target: WritingTarget, execution: Execution) -> list[Finding]:
    from flow_assets.core.verification.backend import verify_rules

    findings = []
    placed = target.mapping_rules()
    for mapping, output in {(id(m), output): (m, output) for m, output, _ in placed}.values():
        rules = [rule for m, o, rule in placed if m is mapping and o == output]
        findings += verify_rules(rules, Subject(execution.outputs(mapping)[output], execution))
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


def check_and_reject(
    relation: Relation, subject: Subject, restage: Callable[[sql.DataFrame], sql.DataFrame]
) -> tuple[list[Finding], sql.DataFrame | None]:
    """Checks the rows, and stages them again without those to reject. Gives the findings and the rejected rows."""
    findings, rejected = check_rows(relation, subject), None
    earlier: dict[str, Finding] = {}
    # More than once where rows refer to a rejected one.
    while failed := rejecting(findings):
        kept, newly = _split_rejects(relation, subject, failed)
        if earlier and newly.isEmpty():
            raise relation.error(f"the check '{failed[0].name}' fails, but names no row to reject")
        rejected = newly if rejected is None else rejected.union(newly)
        earlier |= {finding.name: _added_up(earlier.get(finding.name), finding) for finding in failed}
        subject = replace(subject, frame=restage(kept))
        findings = check_rows(relation, subject)
    return [earlier.get(finding.name, finding) if finding.passed else finding for finding in findings], rejected


def _added_up(first: Finding | None, later: Finding) -> Finding:
    if first is None:
        return later
    message = f"{first.message.partition('; and ')[0]}; and others that refer to rejected rows"
    return first.model_copy(update={"failing": (first.failing or 0) + (later.failing or 0), "message": message})


def _split_rejects(
    relation: Relation, subject: Subject, failed: Sequence[Finding]
) -> tuple[sql.DataFrame, sql.DataFrame]:
    """The rows to keep, and the others with the names of the checks that they fail."""
    if REJECT_REASON in map(str.lower, subject.frame.columns):
        raise BuildError(f"the rows have a column '{REJECT_REASON}', which rejected rows get", hint="Rename it.")
    failed_names = {finding.name for finding in failed}
    rules = [rule for rule in relation.rules() if rule.name in failed_names]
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
    remedy = f"{REMEDY} " if any(finding.name == LOSSLESS and finding.samples for finding in blocking) else ""
    raise ChecksFailed(
        "\n".join(lines),
        location=relation.origin.location,
        entity=relation.label,
        hint=remedy + LENIENT_HINT if softenable else None,
    )
