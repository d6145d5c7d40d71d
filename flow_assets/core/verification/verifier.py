"""Runs a Pandera schema on rows: our checks and nullability fused into one pass, all else by stock Pandera."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import pandera.pyspark as pa
from pandera.errors import SchemaWarning

from flow_assets.core.conversion.conformer import Policies
from flow_assets.core.verification.check import Subject
from flow_assets.core.verification.key_check import KeyCheck, judge_together, repeated_keys
from flow_assets.core.verification.row_counter import CheckVerdict, count_failures
from flow_assets.core.verification.rules import NOT_NULL, OWN_PANDERA, PRIMARY_KEY, TYPES, Rule
from flow_assets.core.verification.schema import (
    NestedSchemaCheck,
    RequiredMembersCheck,
    RuleCheck,
    TypeCheck,
    stock_errors,
)
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.errors import explain, is_spark_error
from flow_assets.engines.spark.types import column, columns_of
from flow_assets.storage.build_record import Finding, Severity
from loader.errors import FlowAssetsError, counted, some
from loader.secrets import redact

_NO_VERDICT = "the check at "
_COLUMNS_AT_A_TIME = 100
_MANY_UNIQUE = 10


def rules_of(schema: pa.DataFrameSchema) -> list[Rule]:
    checks = [*(check for c in schema.columns.values() for check in c.checks), *schema.checks]
    return [check.rule for check in checks if isinstance(check, RuleCheck)]


def verify(schema: pa.DataFrameSchema, subject: Subject) -> list[Finding]:
    frame = subject.frame
    strictness = Severity.built_in(subject.execution.lenient)
    present = set(frame.columns)
    required = [name for name, c in schema.columns.items() if not (c.nullable or c.regex) and name in present]
    nulls = {name: column(name).isNull() for name in required} | _member_nulls(schema, frame)
    flags = [F.greatest(F.lit(False), *nulls.values()), *nulls.values()] if nulls else []
    findings, verdicts = _judge(rules_of(schema), subject, flags)
    holed = [name for name, verdict in zip(nulls, verdicts[1:], strict=True) if not verdict.passed]
    types = _stock_finding(TYPES, _only_types(schema), frame)
    if Policies.for_output(subject.execution.project.config).leave_mismatches:
        types = types.model_copy(update={"severity": Severity.WARN})
    not_null = verdicts[0] if nulls else CheckVerdict(True, 0)
    built_in = [types, finding(NOT_NULL, strictness, not_null, f"no NULL in {some(holed, 10)}")]
    key = [schema.unique] if isinstance(schema.unique, str) else list(schema.unique or [])
    if key and set(key) <= present:
        verdict = repeated_keys(frame, subject.existing, [(name,) for name in key])
        built_in.append(finding(PRIMARY_KEY, strictness, verdict, f"the key ({', '.join(key)}) is unique"))
        key = []
    return [*built_in, *findings, _stock_finding(OWN_PANDERA, _the_rest(schema, required, key), frame)]


def _member_nulls(schema: pa.DataFrameSchema, frame: sql.DataFrame) -> dict[str, sql.Column]:
    checks = (check for c in schema.columns.values() for check in c.checks if isinstance(check, RequiredMembersCheck))
    # A column of another type fails the check of the types, and may lack these members.
    found = {(c.name, c.type.ddl().lower()) for c in columns_of(frame.schema)}
    return {
        f"the required members of {check.declared.name}": check.failing()
        for check in checks
        if (check.declared.name, check.declared.type.ddl().lower()) in found
    }


def judge_rules(rules: Sequence[Rule], subject: Subject) -> list[Finding]:
    return _judge(rules, subject, [])[0]


def _judge(rules: Sequence[Rule], subject: Subject, more: list[sql.Column]) -> tuple[list[Finding], list[CheckVerdict]]:
    """Also counts the rows for `more` flags in the same pass."""
    findings = _of_many_unique(rules, subject)
    flags: dict[Rule, sql.Column] = {}
    for rule in [rule for rule in rules if rule.name not in findings]:
        placed = replace(subject, path=rule.path)
        try:
            if rule.check.shares_pass:
                flags[rule] = rule.check.flag(placed)
            else:
                findings[rule.name] = finding(rule.name, rule.severity, rule.check.judge(placed), rule.expectation)
        except Exception as error:
            findings[rule.name] = _could_not_run(rule, error)
    findings |= _unresolved(flags, subject.frame)
    flags = {rule: flag for rule, flag in flags.items() if rule.name not in findings}
    try:
        verdicts = count_failures(subject.frame, [*flags.values(), *more]) if flags or more else []
    except Exception as error:
        if not (flags and is_spark_error(error)) or _was_cancelled(error):
            raise
        # Only one by one shows which check raised. Unreadable rows are no check's fault, and raise here.
        verdicts = count_failures(subject.frame, [*more, F.length(F.to_json(F.struct("*"))) == 0])[:-1]
        findings |= {rule.name: _judge_alone(rule, flag, subject.frame) for rule, flag in flags.items()}
        flags = {}
    for rule, verdict in zip(flags, verdicts, strict=False):
        findings[rule.name] = finding(rule.name, rule.severity, verdict, rule.expectation)
    return [findings[rule.name] for rule in rules], verdicts[len(flags) :]


def _of_many_unique(rules: Sequence[Rule], subject: Subject) -> dict[str, Finding]:
    """A pass for each would take hours on a wide table."""
    placed = {r: (r.check, replace(subject, path=r.path)) for r in rules if isinstance(r.check, KeyCheck) and r.path}
    try:
        verdicts = judge_together(list(placed.values())) if len(placed) >= _MANY_UNIQUE else []
    except Exception as error:
        if not is_spark_error(error) or _was_cancelled(error):
            raise
        # Only one by one shows which check raised.
        return {}
    return {r.name: finding(r.name, r.severity, v, r.expectation) for r, v in zip(placed, verdicts, strict=False)}


def _unresolved(flags: dict[Rule, sql.Column], frame: sql.DataFrame) -> dict[str, Finding]:
    """The checks that Spark cannot analyse. Each analysis costs as much as the frame is wide, so they are halved."""
    try:
        _ = flags and frame.select(*flags.values()).schema
    except Exception as error:
        if not (half := len(entries := list(flags.items())) // 2):
            return {rule.name: _could_not_run(rule, error) for rule in flags}
        return _unresolved(dict(entries[:half]), frame) | _unresolved(dict(entries[half:]), frame)
    return {}


def _judge_alone(rule: Rule, flag: sql.Column, frame: sql.DataFrame) -> Finding:
    try:
        return finding(rule.name, rule.severity, count_failures(frame, [flag])[0], rule.expectation)
    except Exception as error:
        return _could_not_run(rule, error)


def _was_cancelled(error: Exception) -> bool:
    return any(code in explain(error).message for code in ("SPARK_JOB_CANCELLED", "OPERATION_CANCELED"))


def _could_not_run(rule: Rule, error: Exception) -> Finding:
    if not (is_spark_error(error) or isinstance(error, FlowAssetsError)) or _was_cancelled(error):
        raise error
    severity = Severity.WARN if rule.severity is Severity.WARN else Severity.ERROR
    message = f"{_NO_VERDICT}{rule.check.origin.location} could not run: {explain(error).message}"
    return Finding(name=rule.name, severity=severity, passed=False, message=message)


def has_no_verdict(found: Finding) -> bool:
    """Whether the check could not run."""
    return found.message.startswith(_NO_VERDICT)


def finding(name: str, severity: Severity, verdict: CheckVerdict, expectation: str) -> Finding:
    if verdict.passed:
        return Finding(name=name, severity=severity, failing=verdict.failing)
    problem = verdict.detail if verdict.failing is None else counted(verdict.failing, verdict.unit)
    message = redact(f"{problem or 'failed'} (expected: {expectation})")
    return Finding(
        name=name, severity=severity, passed=False, failing=verdict.failing, message=message, samples=verdict.samples
    )


def _with_checks(schema: pa.DataFrameSchema, keep: Callable[[Any], bool]) -> pa.DataFrameSchema:
    reduced = copy.copy(schema)
    reduced.checks = list(filter(keep, schema.checks))
    reduced.columns = {name: copy.copy(c) for name, c in schema.columns.items()}
    for c in reduced.columns.values():
        c.checks = list(filter(keep, c.checks))
    return reduced


def _only_types(schema: pa.DataFrameSchema) -> list[pa.DataFrameSchema]:
    reduced = _with_checks(schema, lambda check: isinstance(check, TypeCheck))
    reduced.unique = None
    for c in reduced.columns.values():
        c.nullable = True
    return [reduced]


def _the_rest(schema: pa.DataFrameSchema, not_null: list[str], key: list[str]) -> list[pa.DataFrameSchema]:
    """What the user has added."""
    ours = RuleCheck | TypeCheck | RequiredMembersCheck | NestedSchemaCheck
    rest = _with_checks(schema, lambda check: not isinstance(check, ours))
    rest.unique, rest.strict, rest.ordered = key or None, False, False
    rest.columns = {n: c for n, c in rest.columns.items() if c.checks or (c.regex and not c.nullable)}
    for name in rest.columns.keys() & not_null:
        rest.columns[name].nullable = True
    nested = [check.schema for check in schema.checks if isinstance(check, NestedSchemaCheck)]
    return [rest, *nested] if rest.columns or rest.checks or rest.unique else nested


def _stock_finding(name: str, schemas: list[pa.DataFrameSchema], frame: sql.DataFrame) -> Finding:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SchemaWarning)
        parts = (part for schema in schemas for part in _narrow_parts(schema, frame))
        errors = [error for part in parts for error in stock_errors(*part)]
    problems = [_describe(error) for error in errors]
    warned = [" ".join(str(w.message).split()) for w in caught if issubclass(w.category, SchemaWarning)]
    severity = Severity.WARN if warned and not problems else Severity.ERROR
    message = redact(some(problems or warned, 5))
    return Finding(name=name, severity=severity, passed=not message, message=message)


def _narrow_parts(schema: pa.DataFrameSchema, frame: sql.DataFrame) -> list[tuple[pa.DataFrameSchema, sql.DataFrame]]:
    """Pandera fetches all of a frame's schema several times for each column, so it is shown few at a time."""
    columns = list(schema.columns.items())
    spans_columns = schema.strict or schema.ordered or schema.unique or schema.checks
    # A check of the user's may look at any column.
    are_apart = all(not c.regex and all(isinstance(check, TypeCheck) for check in c.checks) for _, c in columns)
    if len(columns) <= _COLUMNS_AT_A_TIME or spans_columns or not are_apart:
        return [(schema, frame)]
    parts, present = [], set(frame.columns)
    for start in range(0, len(columns), _COLUMNS_AT_A_TIME):
        part = copy.copy(schema)
        part.columns = dict(columns[start : start + _COLUMNS_AT_A_TIME])
        parts.append((part, frame.select(*(column(name) for name in part.columns if name in present))))
    return parts


def _describe(error: dict[str, Any]) -> str:
    text = " ".join(str(error["error"]).partition("Traceback")[0].split())
    if "failed validation" in text:
        return f"{error['column'] or 'the data'} fails {error['check']}"
    # For a missing column, Pandera prints the first row.
    return text.partition(" Row(")[0][:300]
