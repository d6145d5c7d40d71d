"""Verifies rows that are already published: in the verify phase, after a change of checks, and to adopt them."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from flow_assets.build import verification
from flow_assets.build.fingerprint import checks_digest
from flow_assets.build.recording import with_history
from flow_assets.build.staging import dry_run_losses
from flow_assets.common.errors import ChecksFailed, MissingInput
from flow_assets.core.checks.base import Subject
from flow_assets.core.checks.rules import LOSSLESS
from flow_assets.core.decision import Action, Decision
from flow_assets.core.metrics.report import Status
from flow_assets.core.relations.destination import Published
from flow_assets.engines.spark.errors import explain
from flow_assets.engines.spark.types import columns_of, empty_frame
from flow_assets.storage.build_record import Finding, Severity
from loader.field_types import Column

if TYPE_CHECKING:
    from flow_assets.build.writing import RelationBuild

log = logging.getLogger(__name__)


def start_spark(build: RelationBuild) -> None:
    build.report.sink = build.execution.meter.stage_name("sink", build.target.sink)
    with build.runtime.phase(build.report, "start"):
        _ = build.execution.spark


def verify_published(build: RelationBuild) -> None:
    published = build.destination.published()
    if not build.destination.keeps_rows:
        return build.report_output(Status.VERIFIED, published)
    if not published.loaded:
        raise MissingInput(f"nothing is published at {build.destination.uri}")
    with build.execution:
        _check(build, published, _losses_of_a_build(build) if published.record is None else [])
    findings = build.report.findings
    build.report_output(Status.VERIFIED, published)
    build.report.findings = findings
    return None


def keeps_published_rows(build: RelationBuild, decision: Decision) -> bool:
    """Verifies the published rows and records that. False where they have to be built after all."""
    record, adopting, report = decision.published.record, decision.action is Action.ADOPT, build.report
    try:
        columns = _check(build, decision.published)
        if adopting and verification.rejecting(report.findings):
            raise ChecksFailed("it holds rows to reject")
    except Exception as error:
        if not adopting:
            raise
        log.debug("not adopted", exc_info=error)
        report.reason, report.findings = "the output has no manifest, and failed its checks", []
        return False
    if record is None:
        record = with_history(build.record(columns, report.rows or 0), build.target, decision.published, build.inputs)
    else:
        checks = checks_digest(build.target, build.inputs, build.runtime.lenient)
        record = record.model_copy(update={"checks_digest": checks, "findings": report.findings})
    build.destination.amend(record)
    return True


def _losses_of_a_build(build: RelationBuild) -> list[Finding]:
    """Another tool's output has no record of lost values, so they are counted from the inputs."""
    try:
        for read in build.target.reads():
            build.inputs.snapshot(read)
        start_spark(build)
        with build.runtime.phase(build.report, "verify"):
            return [dry_run_losses(build.target.rows(build.execution), build.target.output(), build.execution)]
    except MissingInput as missing:
        log.warning("%s: values that a build would lose are not counted: %s", build.report.label, missing.message)
        return []
    except Exception as error:
        return [Finding(name=LOSSLESS, passed=False, message=f"a build would fail: {explain(error).message}")]


def _check(build: RelationBuild, published: Published, losses: Sequence[Finding] = ()) -> list[Column]:
    record, sink, execution, report = published.record, build.target.sink, build.execution, build.report
    start_spark(build)
    with build.runtime.phase(report, "verify"):
        rows = build.destination.read(execution)
        if rows is None:
            stored = [Column(c.name, c.field_type()) for c in record.columns] if record else []
            declared = sink.verified_columns(execution)
            rows = empty_frame(execution.spark, stored if declared is None else sink.with_partitions(declared))
        report.rows = rows.count()
        findings = verification.check_rows(sink, Subject(rows, execution, sink))
        # Lost values and rejected rows cannot be seen in the published rows, so their findings come from the record.
        recorded, severity = record.findings if record else [], Severity.built_in(build.runtime.lenient)
        earlier = [f.model_copy(update={"severity": severity}) for f in recorded if f.name == LOSSLESS]
        passed = {finding.name for finding in findings if finding.passed}
        earlier += [f for f in verification.rejecting(recorded) if f.name in passed]
        mappings = verification.check_mappings(build.target, execution)
        findings = [Finding(name=LOSSLESS), *findings, *earlier, *losses, *mappings]
        report.findings = verification.as_declared(findings, build.target)
        verification.enforce(report.findings, sink, " on the published rows")
    return columns_of(rows.schema)
