"""Our Pandera schema class, and the backend that validates it with one pass for all row checks."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Self

import pandera.pyspark as pa
from pandera.api.base.error_handler import get_error_category
from pandera.backends.pyspark.container import DataFrameSchemaBackend
from pandera.config import ValidationDepth, get_config_context
from pandera.errors import SchemaError, SchemaWarning

from flow_assets.core.checks.base import Subject
from flow_assets.core.checks.key_check import repeated_keys
from flow_assets.core.checks.row_counter import CheckVerdict
from flow_assets.core.checks.rules import BUILT_IN, NOT_NULL, OWN_PANDERA, PRIMARY_KEY, TYPES, Rule
from flow_assets.core.conversion.conformer import Policies
from flow_assets.core.verification.one_pass import Flags, Verdicts, evaluate
from flow_assets.core.verification.pandera_checks import OpenSubject, RequiredMembersCheck, RuleCheck, TypeCheck
from flow_assets.core.verification.stock import Failure, full_validation, stock_copy, stock_failures
from flow_assets.core.verification.user_checks import UserChecks, coerces, key_failure, null_failure
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import column, field_type_of
from flow_assets.storage.build_record import Finding, Severity
from loader.errors import some
from loader.secrets import redact

_NO_VERDICT = "the check at "
_MEMBERS = "members_not_nullable"


class OnePassSchema(pa.DataFrameSchema):
    """A schema whose `validate` counts failing rows, and also leaves each check's result in `pandera.findings`."""

    open_subject: OpenSubject
    """Wraps the rows in a `Subject`, through which checks can read mappings and other relations."""
    in_build: bool = False
    """Whether the rows are published as they are, so that nothing may be coerced, and findings replace warnings."""

    @classmethod
    def of(cls, schema: pa.DataFrameSchema, open_subject: OpenSubject, *, in_build: bool = False) -> Self:
        adopted = cls()
        vars(adopted).update(vars(schema), open_subject=open_subject, in_build=in_build)
        return adopted


class OnePassBackend(DataFrameSchemaBackend):
    def validate(self, check_obj: sql.DataFrame, schema: OnePassSchema, **options: Any) -> Any:
        if get_config_context().validation_depth is not ValidationDepth.SCHEMA_AND_DATA:
            return super().validate(check_obj, schema, **options)
        rows: Any = check_obj
        if not schema.in_build and (coerces(schema) or schema.strict == "filter"):
            rows = _only_types(schema).validate(rows)
        sampled = self.subsample(rows, sample=options.get("sample"), random_state=options.get("random_state"))
        with schema.open_subject(sampled) as subject:
            findings, failures = _validate(schema, subject)
        errors: Any = defaultdict(lambda: defaultdict(list))
        for f in failures:
            if not f.warns and not options.get("lazy"):
                details = {"check": f.check, "reason_code": f.reason, "column_name": f.column}
                raise SchemaError(schema, rows, f.message, failure_cases=f.verdict.samples, **details)  # type: ignore[no-untyped-call]
            if not f.warns:
                entry = {"schema": schema.name, "column": f.column, "check": f.check, "error": f.message}
                counts = {"failing": f.verdict.failing, "samples": f.verdict.samples}
                errors[get_error_category(f.reason).name][f.reason.name].append(entry | counts)
            elif not schema.in_build:
                warnings.warn(f.message, SchemaWarning, stacklevel=3)
        rows.pandera.add_schema(schema)
        rows.pandera.errors, rows.pandera.findings = errors or {}, findings
        return rows


# Pandera looks a backend up by the schema's exact class, so every other schema keeps the stock one.
OnePassSchema.register_backend(sql.DataFrame, OnePassBackend)


def verify(schema: pa.DataFrameSchema, subject: Subject) -> list[Finding]:
    """Validates the subject's rows for a build, whatever Pandera's environment variables say."""
    with full_validation():
        validated: Any = OnePassSchema.of(schema, _opener(subject), in_build=True).validate(subject.frame)
    return list(validated.pandera.findings)


def verify_rules(rules: Sequence[Rule], subject: Subject) -> list[Finding]:
    """Validates rows that have checks but no declared columns, as a mapping's do."""
    schema = pa.DataFrameSchema(checks=[RuleCheck(rule, _opener(subject)) for rule in rules])
    return [finding for finding in verify(schema, subject) if finding.name not in BUILT_IN]


def could_not_run(finding: Finding) -> bool:
    return finding.message.startswith(_NO_VERDICT)


def _opener(subject: Subject) -> OpenSubject:
    return lambda frame: nullcontext(replace(subject, frame=frame))


def _validate(schema: pa.DataFrameSchema, subject: Subject) -> tuple[list[Finding], list[Failure]]:
    """Returns the results twice: a finding for each named check, and the failures as Pandera lists them."""
    frame, strictness = subject.frame, Severity.built_in(subject.execution.lenient)
    owners = [*schema.columns.items(), (schema.name, schema)]
    rules = {check.rule: name for name, owner in owners for check in owner.checks if isinstance(check, RuleCheck)}
    nulls, users = _null_flags(schema, frame), UserChecks(schema, frame)
    groups = {
        NOT_NULL: list(nulls.values()),
        Severity.ERROR: [flag for failure, flag in users.flags.items() if not failure.warns],
        Severity.WARN: [flag for failure, flag in users.flags.items() if failure.warns],
    }
    # A finding that covers several checks counts each row once.
    flags: Flags = {key: F.greatest(F.lit(False), *group) for key, group in groups.items() if group}
    flags.update([*nulls.items(), *users.flags.items()])
    verdicts = evaluate(list(rules), flags, subject)

    failures = stock_failures(_only_types(schema), frame, by_column=True)
    types = _summary(TYPES, failures, {})
    if Policies.for_output(subject.execution.project.config).leave_mismatches:
        types = types.model_copy(update={"severity": Severity.WARN})
    failures += (with_nulls := _failed(nulls, verdicts))
    names = [f"the required members of {f.column}" if f.check == _MEMBERS else str(f.column) for f in with_nulls]
    expected = f"no NULL in {some(names, 10)}"
    findings = [types, _finding(NOT_NULL, strictness, verdicts.get(NOT_NULL, CheckVerdict(True, 0)), expected)]
    if (key := schema.unique) and set(key) <= set(frame.columns):
        verdict = repeated_keys(frame, subject.existing, [(name,) for name in key])
        findings.append(found := _finding(PRIMARY_KEY, strictness, verdict, f"the key ({', '.join(key)}) is unique"))
        failures += [] if found.passed else [key_failure(schema).with_verdict(verdict, found.message)]
    for rule, owner in rules.items():
        findings.append(found := _rule_finding(rule, verdicts[rule]))
        failure = Failure(owner, rule.name, warns=rule.severity is Severity.WARN)
        failures += [] if found.passed else [failure.with_verdict(verdicts[rule], found.message)]
    theirs = _failed(users.flags, verdicts) + users.run_the_rest()
    return [*findings, _summary(OWN_PANDERA, theirs, verdicts)], failures + theirs


def _only_types(schema: pa.DataFrameSchema) -> pa.DataFrameSchema:
    reduced = stock_copy(schema, lambda check: isinstance(check, TypeCheck))
    reduced.unique = None
    for c in reduced.columns.values():
        c.nullable = True
    return reduced


def _null_flags(schema: pa.DataFrameSchema, frame: sql.DataFrame) -> dict[Failure, sql.Column]:
    types = {field.name: field.dataType for field in frame.schema.fields}
    required = [name for name, c in schema.columns.items() if not (c.nullable or c.regex) and name in types]
    members = (check for c in schema.columns.values() for check in c.checks if isinstance(check, RequiredMembersCheck))
    return {null_failure(name): column(name).isNull() for name in required} | {
        replace(null_failure(name), check=_MEMBERS): check.failing()
        for check in members
        # A column of another type fails the check of the types, and may lack these members.
        if (name := check.declared.name) in types
        and field_type_of(types[name]).ddl().lower() == check.declared.type.ddl().lower()
    }


def _failed(flags: dict[Failure, sql.Column], verdicts: Verdicts) -> list[Failure]:
    return [failure.with_verdict(verdicts[failure]) for failure in flags if not verdicts[failure].passed]


def _finding(name: str, severity: Severity, verdict: CheckVerdict, expectation: str) -> Finding:
    if verdict.passed:
        return Finding(name=name, severity=severity, failing=verdict.failing)
    message = redact(f"{verdict.problem} (expected: {expectation})")
    return Finding(
        name=name, severity=severity, passed=False, failing=verdict.failing, message=message, samples=verdict.samples
    )


def _rule_finding(rule: Rule, verdict: CheckVerdict) -> Finding:
    if verdict.ran:
        return _finding(rule.name, rule.severity, verdict, rule.expectation)
    severity = Severity.WARN if rule.severity is Severity.WARN else Severity.ERROR
    message = f"{_NO_VERDICT}{rule.check.origin.location} {verdict.problem}"
    return Finding(name=rule.name, severity=severity, passed=False, message=message)


def _summary(name: str, failures: list[Failure], verdicts: Verdicts) -> Finding:
    """Sums failures up in one finding: those that block, or else the warnings."""
    if not failures:
        return Finding(name=name)
    blocking = [failure for failure in failures if not failure.warns]
    severity, shown = (Severity.ERROR, blocking) if blocking else (Severity.WARN, failures)
    counts = [verdicts.get(severity), *(failure.verdict for failure in shown)]
    rows = next((verdict for verdict in counts if verdict and verdict.failing), CheckVerdict(False))
    message = some([failure.message for failure in shown], 5)
    return Finding(
        name=name, severity=severity, passed=False, failing=rows.failing, message=message, samples=rows.samples
    )
