"""Evaluates many checks in as few passes over the rows as they allow."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from flow_assets.core.checks.base import Subject
from flow_assets.core.checks.key_check import KeyCheck, repeats_by_column
from flow_assets.core.checks.row_counter import CheckVerdict, count_failures
from flow_assets.core.checks.rules import Rule
from flow_assets.core.engine_needs import require_engine_for
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.errors import explain, is_spark_error
from loader.errors import FlowAssetsError

Flags = dict[Hashable, sql.Column]
Verdicts = dict[Hashable, CheckVerdict]
_MANY_UNIQUE = 10


def evaluate(rules: Sequence[Rule], more: Flags, subject: Subject) -> Verdicts:
    """Returns a verdict for each rule, and for each key of `more`, whose flags are true for a failing row."""
    for rule in rules:
        require_engine_for(rule.check)
    verdicts, flags = _many_unique(rules, subject), dict(more)
    for rule in [rule for rule in rules if rule not in verdicts]:
        placed = replace(subject, path=rule.path)
        try:
            if rule.check.shares_pass:
                flags[rule] = rule.check.flag(placed)
            else:
                verdicts[rule] = rule.check.judge(placed)
        except Exception as error:
            verdicts[rule] = _could_not_run(error)
    return verdicts | _count(flags, subject.frame)


def _count(flags: Flags, frame: sql.DataFrame) -> Verdicts:
    def analyse(part: Flags) -> Verdicts:
        _ = part and frame.select(F.array(*part.values()).alias("flags")).schema
        return {}

    def count(part: Flags) -> Verdicts:
        return dict(zip(part, count_failures(frame, list(part.values())), strict=True)) if part else {}

    invalid = _bisect(analyse, flags)
    valid = {key: flag for key, flag in flags.items() if key not in invalid}
    try:
        return invalid | count(valid)
    except Exception as error:
        _could_not_run(error)
        # Unreadable rows are no check's fault, and raise here.
        count_failures(frame, [F.length(F.to_json(F.struct("*"))) == 0])
        return invalid | _bisect(count, valid)


def _bisect(attempt: Callable[[Flags], Verdicts], flags: Flags) -> Verdicts:
    """Halves the flags until each one on which `attempt` raises stands alone."""
    try:
        return attempt(flags)
    except Exception as error:
        verdict = _could_not_run(error)
    if not (half := len(entries := list(flags.items())) // 2):
        return dict.fromkeys(flags, verdict)
    return _bisect(attempt, dict(entries[:half])) | _bisect(attempt, dict(entries[half:]))


def _many_unique(rules: Sequence[Rule], subject: Subject) -> Verdicts:
    """Evaluates `unique` checks together if there are many: a pass for each would take hours on a wide table."""
    placed = {r: (r.check, replace(subject, path=r.path)) for r in rules if isinstance(r.check, KeyCheck) and r.path}
    if len(placed) < _MANY_UNIQUE:
        return {}
    try:
        return dict(zip(placed, repeats_by_column(list(placed.values())), strict=True))
    except Exception as error:
        _could_not_run(error)
        # The caller runs them one by one, which shows the check that raised.
        return {}


def _could_not_run(error: Exception) -> CheckVerdict:
    """Returns the verdict of a check that raised. Raises again on a cancellation or a bug."""
    if not (is_spark_error(error) or isinstance(error, FlowAssetsError)):
        raise error
    message = explain(error).message
    if "SPARK_JOB_CANCELLED" in message or "OPERATION_CANCELED" in message:
        raise error
    return CheckVerdict(False, detail=message, ran=False)
