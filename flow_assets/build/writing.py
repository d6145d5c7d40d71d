"""Builds one partition of a relation: decide, lock, stage, verify, publish, acknowledge."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING

from flow_assets.build import verification
from flow_assets.build.candidate import verified_candidate
from flow_assets.build.decision import decide
from flow_assets.build.fingerprint import checks_digest, fingerprint, recorded_arguments
from flow_assets.build.incremental.append_ids import AppendAttempt, NoteWithData, OpenBatch, open_batch
from flow_assets.build.incremental.applied_inputs import accumulates
from flow_assets.build.incremental.double_counting import refuse_to_count_twice
from flow_assets.build.messages.message_batch import MessageBatch, open_intake
from flow_assets.build.messages.poison_messages import isolate, may_be_a_messages_fault
from flow_assets.build.messages.warning_log import keeping_logbook
from flow_assets.build.recording import is_remembered, record_of, with_history
from flow_assets.build.staging import rehearse
from flow_assets.common.errors import BuildError, ChecksFailed, Damaged, MissingInput, StorageError
from flow_assets.common.state_folder import state_folder
from flow_assets.core.decision import Action, Decision
from flow_assets.core.digests import digest
from flow_assets.core.execution import Inputs
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.core.relations.destination import Mode, Published
from flow_assets.core.relations.merge import TableChanged
from flow_assets.core.relations.subscription import Consumed, Message
from flow_assets.core.runtime import Progress, Runtime
from flow_assets.core.verification.check import Subject
from flow_assets.core.verification.rules import LOSSLESS
from flow_assets.engines.spark.errors import explain
from flow_assets.engines.spark.types import columns_of, empty_frame
from flow_assets.storage.build_record import BuildRecord, Finding, Severity
from loader.errors import FlowAssetsError
from loader.field_types import Column

if TYPE_CHECKING:
    from flow_assets.build.writing_target import WritingTarget

log = logging.getLogger(__name__)
_ATTEMPTS = 3


class _InputsChanged(BuildError):
    pass


def build(target: WritingTarget, runtime: Runtime, report: BuildReport) -> None:
    with keeping_logbook(target, report):
        job = _Build(target, runtime, report)
        decision = job.decide()
        if decision.action is Action.SKIP and not decision.needs_sweep:
            return job.conclude(Status.SKIPPED, decision.published)
        with job.open_batches, ExitStack() as held:
            with runtime.phase(report, "lock"):
                held.enter_context(job.destination.lock())
                runtime.stores.cache.sweep()
                job.intake = held.enter_context(open_intake(target, job.destination, runtime))
            try:
                return job.attempt_until_inputs_rest()
            except Exception as error:
                if not job.leaves_out_culprits(error):
                    raise
            return job.attempt_until_inputs_rest()


def verify_published(target: WritingTarget, runtime: Runtime, report: BuildReport) -> None:
    job = _Build(target, runtime, report)
    published = job.destination.published()
    if not job.destination.keeps_rows:
        return job.conclude(Status.VERIFIED, published)
    if not published.loaded:
        raise MissingInput(f"nothing is published at {job.destination.uri}")
    with job.execution:
        job.check_published(published, job.rehearsed() if published.record is None else [])
    return job.conclude(Status.VERIFIED, published, findings=report.findings)


class _Build:
    def __init__(self, target: WritingTarget, runtime: Runtime, report: BuildReport) -> None:
        self.target, self.runtime, self.report = target, runtime, report
        self.destination = target.destination(runtime.stores)
        self.execution, self.open_batches = runtime.execution(), ExitStack()
        self.intake = MessageBatch(Consumed(self.destination))
        self.note: NoteWithData | None = None
        self.open_batch: OpenBatch | None = None
        report.uri = self.destination.uri

    @property
    def inputs(self) -> Inputs:
        return self.execution.inputs

    def decide(self) -> Decision:
        with self.runtime.phase(self.report, "decide"):
            decision = decide(self.target, self.destination, self.runtime, self.inputs)
        self.report.reason = decision.reason
        return decision

    def inputs_changed(self) -> bool:
        try:
            return self.inputs.have_changed()
        except FlowAssetsError as error:
            if isinstance(error, StorageError) and not isinstance(error, Damaged):
                raise
            return True

    def is_explained_by_inputs(self, error: Exception) -> bool:
        """A file that is replaced under Spark gives any error, or wrong rows that fail a check."""
        with suppress(StorageError):
            return isinstance(error, _InputsChanged | TableChanged) or self.inputs_changed()
        return False

    def attempt_until_inputs_rest(self) -> None:
        for remaining in reversed(range(_ATTEMPTS)):
            try:
                return self._attempt()
            except Exception as error:
                if not remaining or not self.is_explained_by_inputs(error):
                    raise
                log.warning("%s: an input changed during the build; starting over", self.report.label)
        return None

    def leaves_out_culprits(self, error: Exception) -> bool:
        """Whether the error was the fault of some messages, which the next attempt makes dead letters."""
        if not self.intake.is_parsed or isinstance(error, _InputsChanged) or not may_be_a_messages_fault(error):
            return False
        stand_alone = not self.target.check_reads() and len(self.target.reads()) == len(self.intake.held)
        return isolate(self.intake, self._trial, state_folder(self.runtime.project), stand_alone)

    def _trial(self, messages: Sequence[Message]) -> Exception | None:
        unheard = replace(self.runtime, progress=Progress())
        try:
            with unheard.execution() as execution:
                self.intake.with_only(messages).offer(execution.inputs)
                with verified_candidate(self.target, self.destination, execution, unheard, deepcopy(self.report)):
                    return None
        except Exception as error:
            return error

    def _attempt(self) -> None:
        """Decides afresh, since another writer may have done the work while this one waited."""
        self.report.findings, self.report.stages = [], {}
        with self.runtime.execution() as self.execution:
            self.intake.offer(self.inputs)
            decision = self.decide()
            if decision.refusal:
                raise decision.refusal
            if decision.action is Action.SKIP:
                if decision.needs_upgrade and decision.published.record:
                    self.destination.amend(decision.published.record)
                return self.conclude(Status.SKIPPED, decision.published)
            if decision.action is not Action.BUILD and self._keeps_published(decision):
                return self.conclude(Status.VERIFIED, self.destination.published())
            if self.target.output_mode is Mode.ERROR and decision.published.loaded:
                raise BuildError(f"{self.destination.uri} holds data, and the mode is 'error' ({decision.reason})")
            return self._write_once(decision.published)

    def _keeps_published(self, decision: Decision) -> bool:
        """Verify the published rows and record that. False where they have to be built after all."""
        record, adopting = decision.published.record, decision.action is Action.ADOPT
        try:
            columns = self.check_published(decision.published)
            if adopting and verification.rejecting(self.report.findings):
                raise ChecksFailed("it holds rows to reject")
        except Exception as error:
            if not adopting:
                raise
            log.debug("not adopted", exc_info=error)
            self.report.reason, self.report.findings = "the output has no manifest, and failed its checks", []
            return False
        if record is None:
            adopted = self._record(columns, self.report.rows or 0)
            self.destination.amend(with_history(adopted, self.target, decision.published, self.inputs))
        else:
            checks = checks_digest(self.target, self.inputs, self.runtime.lenient)
            self.destination.amend(
                record.model_copy(update={"checks_digest": checks, "findings": self.report.findings})
            )
        return True

    def rehearsed(self) -> list[Finding]:
        """What a build would lose, for another tool's output, of which no record tells."""
        try:
            for read in self.target.reads():
                self.inputs.snapshot(read)
            self._start_spark()
            with self.runtime.phase(self.report, "verify"):
                return [rehearse(self.target.rows(self.execution), self.target.output(), self.execution)]
        except MissingInput as missing:
            log.warning("%s: values that a build would lose are not counted: %s", self.report.label, missing.message)
            return []
        except Exception as error:
            return [Finding(name=LOSSLESS, passed=False, message=f"a build would fail: {explain(error).message}")]

    def check_published(self, published: Published, losses: Sequence[Finding] = ()) -> list[Column]:
        record, sink = published.record, self.target.sink
        self._start_spark()
        with self.runtime.phase(self.report, "verify"):
            rows = self.destination.read(self.execution)
            if rows is None:
                stored = [Column(c.name, c.field_type()) for c in record.columns] if record else []
                declared = sink.verified_columns(self.execution)
                rows = empty_frame(self.execution.spark, stored if declared is None else sink.with_partitions(declared))
            self.report.rows = rows.count()
            findings = verification.check_rows(sink, Subject(rows, self.execution, sink))
            # What the cast lost, and what was rejected, can no longer be seen in the rows.
            earlier = [self._under_todays_rule(f) for f in record.findings if f.name == LOSSLESS] if record else []
            passed = {finding.name for finding in findings if finding.passed}
            earlier += [f for f in verification.rejecting(record.findings if record else []) if f.name in passed]
            mappings = verification.check_mappings(self.target, self.execution)
            findings = [Finding(name=LOSSLESS), *findings, *earlier, *losses, *mappings]
            self.report.findings = verification.as_declared(findings, self.target)
            verification.enforce(self.report.findings, sink, " on the published rows")
        return columns_of(rows.schema)

    def _under_todays_rule(self, finding: Finding) -> Finding:
        return finding.model_copy(update={"severity": Severity.built_in(self.runtime.lenient)})

    def _start_spark(self) -> None:
        self.report.sink = self.execution.meter.stage_name("sink", self.target.sink)
        with self.runtime.phase(self.report, "start"):
            _ = self.execution.spark

    def _write_once(self, published: Published) -> None:
        intake = self.intake
        # Lists the inputs, so that a missing one costs no Spark.
        fingerprint(self.target, self.inputs)
        if intake.messages:
            self._start_spark()
            intake.parse(self.execution)
        if intake.messages and not intake.living:
            intake.set_aside()
            # Reading no rows still counts the dead letters as the source's errors.
            for each in intake.held:
                self.execution.read(each.read)
            self.report.reason = "every message became a dead letter"
            self.conclude(Status.SKIPPED, published)
        elif (batch := self._batch(published)) and batch in published.batches:
            self.report.reason = "an interrupted run had already appended these rows"
            self.conclude(Status.SKIPPED, published)
        else:
            self._write(batch, published)
        if self.note:
            self.note.close()
        intake.acknowledge()

    def _batch(self, published: Published) -> str | None:
        """The id of an append, which its retries share."""
        if self.target.output_mode is not Mode.APPEND:
            return None
        if self.intake.messages:
            return self._messages_batch()
        name, has_rejects = self.target.name, self.target.rejects() is not None
        if self._goes_by_applications():
            return f"{self.runtime.batch}/{self._application(published)}"
        append = AppendAttempt(
            writer=digest([self.destination.uri, name]),
            work=self._work(),
            fresh_id=f"{self.runtime.batch}/{name}",
            may_have_landed=lambda batch: has_rejects or batch in published.batches,
        )
        if not self.runtime.keeps_state:
            return append.fresh_id
        self.note = NoteWithData(self.destination, append)
        append = replace(append, fresh_id=self.note.interrupted() or append.fresh_id)
        self.open_batch = self.open_batches.enter_context(open_batch(state_folder(self.runtime.project), append))
        return self.open_batch.id

    def _application(self, published: Published) -> str:
        """The same for every try at one append, in whichever run."""
        return f"{digest([self._work(), published.version, recorded_arguments(self.target)])}/{self.target.name}"

    def _goes_by_applications(self) -> bool:
        target = self.target
        return accumulates(target) and not (target.scope.force or target.policy) and is_remembered(target, self.inputs)

    def _messages_batch(self) -> str:
        """The same messages are never meant twice, while a run's retry may have other ones."""
        return f"{self._work()}/{self.target.name}"

    def _work(self) -> str:
        return digest([self.destination.uri, fingerprint(self.target, self.inputs).model_dump()])

    def _write(self, batch: str | None, published: Published) -> None:
        target, execution, report = self.target, self.execution, self.report
        consumed = self.intake.marks(published)
        self._start_spark()
        with (
            verified_candidate(target, self.destination, execution, self.runtime, report) as candidate,
            self.runtime.phase(report, "publish"),
        ):
            if self._goes_by_applications():
                refuse_to_count_twice(target, self.destination, published, candidate.rows.staged.read(), execution)
            if self.inputs_changed():
                raise _InputsChanged("the inputs kept changing during the build", hint="Build again once they rest.")
            execution.files.confirm()
            self._confirm_unchanged(published)
            if self.note and self.open_batch:
                self.open_batch.confirm()
                self.note.open(self.open_batch.id)
            rows = candidate.rows
            # No later build could make the rejects of messages again, so none may replace them.
            rejects_batch = self._messages_batch() if self.intake.messages else batch
            if batch and self._goes_by_applications():
                # The record keeps the rows from being added twice, but the rejects are published before it.
                rejects_batch = self._application(published)
            report.rejected = candidate.rejects.publish(rejects_batch, self._record)
            self.intake.set_aside()
            record = with_history(self._record(candidate.columns, rows.count), target, published, self.inputs)
            has_rejects = report.rejected is not None
            rows.staged.publish(record.model_copy(update={"has_rejects": has_rejects, "consumed": consumed}), batch)
            execution.meter.published(target.sink, rows.count, rows.staged.bytes)
        self.conclude(Status.BUILT, self.destination.published())
        report.files, report.bytes = rows.staged.files, rows.staged.bytes

    def _confirm_unchanged(self, before: Published) -> None:
        """Another tool takes no lock, and on some servers a lease comes back after another writer has had it."""
        now = self.destination.published()
        if now.record and now.record.created != (before.record.created if before.record else None):
            raise StorageError(
                f"another writer has taken the lock of {self.destination.uri} or its lease has run out, "
                "so nothing was published",
                hint="Build again.",
            )
        if not self.runtime.take_over:
            self.destination.refuse_foreign(self.target.scope.project.name, now)

    def _record(self, columns: list[Column], rows: int) -> BuildRecord:
        return record_of(self.target, self.execution, self.report.findings, columns, rows)

    def conclude(self, status: Status, published: Published, findings: list[Finding] | None = None) -> None:
        report = self.report
        report.status, report.version = status, published.version if published.loaded else None
        report.files, report.bytes = published.files, published.bytes
        if record := published.record:
            report.input_columns = record.input_columns
            report.rows = record.rows if report.rows is None else report.rows
            report.columns, report.findings = record.columns, record.findings if findings is None else findings
