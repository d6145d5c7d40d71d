"""Builds one partition of a relation: decide, lock, stage, verify, publish, report."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from flow_assets.build import verification
from flow_assets.build.decision import decide
from flow_assets.build.driver import Build
from flow_assets.build.fingerprint import fingerprint
from flow_assets.build.incremental.appending import AppendGuard
from flow_assets.build.published_rows import keeps_published_rows, start_spark
from flow_assets.build.recording import record_of, with_history
from flow_assets.build.rejects import Rejects
from flow_assets.build.row_count_guard import refuse_to_shrink
from flow_assets.build.staging import StagedRows, as_written, stage, staged_subject
from flow_assets.common.errors import BuildError, Damaged, StorageError
from flow_assets.core.decision import Action, Decision
from flow_assets.core.execution import Inputs
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.core.relations.destination import Destination, Mode, Published
from flow_assets.core.relations.merge import TableChanged
from flow_assets.core.runtime import Runtime
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.types import columns_of
from flow_assets.storage.build_record import BuildRecord
from loader.errors import FlowAssetsError
from loader.field_types import Column

if TYPE_CHECKING:
    from flow_assets.build.writing_target import WritingTarget

log = logging.getLogger(__name__)
_ATTEMPTS = 3


class InputsChanged(BuildError):
    """An input changed between the start of a build and its commit."""


@dataclass(frozen=True)
class VerifiedRows:
    rows: StagedRows
    columns: list[Column]
    rejects: Rejects


class RelationBuild(Build):
    def __init__(self, target: WritingTarget, destination: Destination, runtime: Runtime, report: BuildReport) -> None:
        super().__init__(runtime, report)
        self.target, self.destination, self.execution = target, destination, runtime.execution()
        self.append = AppendGuard(target, destination, runtime)
        report.uri = destination.uri

    @property
    def inputs(self) -> Inputs:
        return self.execution.inputs

    def decide(self) -> Decision:
        return decide(self.target, self.destination, self.runtime, self.inputs)

    @contextmanager
    def lock(self) -> Iterator[None]:
        with self.append.open_batches, self.destination.lock():
            self.runtime.stores.cache.sweep()
            yield

    def run_locked(self) -> None:
        """Starts over if an input changes meanwhile, since the rows that were read may then be inconsistent."""
        for remaining in reversed(range(_ATTEMPTS)):
            self.report.findings, self.report.stages = [], {}
            try:
                with self.runtime.execution(self.new_inputs()) as self.execution:
                    return super().run_locked()
            except Exception as error:
                if not remaining or not self._is_explained_by_inputs(error):
                    raise
                log.warning("%s: an input changed during the build; starting over", self.report.label)
        return None

    def new_inputs(self) -> Inputs:
        return Inputs(self.runtime.stores)

    def upgrade_record(self, decision: Decision) -> None:
        if decision.needs_upgrade and decision.published.record:
            self.destination.amend(decision.published.record)

    def write(self, decision: Decision) -> None:
        if decision.action is not Action.BUILD and keeps_published_rows(self, decision):
            return self.report_output(Status.VERIFIED, self.destination.published())
        if self.target.output_mode is Mode.ERROR and decision.published.loaded:
            raise BuildError(f"{self.destination.uri} holds data, and the mode is 'error' ({decision.reason})")
        # This lists the inputs, so that a missing one fails before Spark starts.
        fingerprint(self.target, self.inputs)
        return self.write_rows(decision.published)

    def write_rows(self, published: Published) -> None:
        if (batch := self.batch_id(published)) and batch in published.batches:
            self.report.reason = "an interrupted run had already appended these rows"
            self.report_output(Status.SKIPPED, published)
        else:
            start_spark(self)
            with self.stage_and_verify() as verified, self.runtime.phase(self.report, "publish"):
                self._publish(verified, batch, published)
            self.report_output(Status.BUILT, self.destination.published())
            self.report.files, self.report.bytes = verified.rows.staged.files, verified.rows.staged.bytes
        self.append.finish()

    @contextmanager
    def stage_and_verify(self) -> Iterator[VerifiedRows]:
        """Needs the lock. Rows that are not published by the end of the block are discarded."""
        target, destination, execution, report = self.target, self.destination, self.execution, self.report
        rows: StagedRows
        with ExitStack() as staging:

            def staged(frame: sql.DataFrame) -> StagedRows:
                frame = target.sized(frame, execution.inputs.size)
                rows = staging.enter_context(stage(frame, target.output(), destination, execution))
                report.rows, report.files, report.bytes = rows.count, rows.staged.files, rows.staged.bytes
                return rows

            def restage(kept: sql.DataFrame) -> sql.DataFrame:
                nonlocal rows
                rows = staged(as_written(kept, target, execution))
                return rows.staged.read()

            with self.runtime.phase(report, "stage"):
                rows = staged(target.rows(execution))
            with self.runtime.phase(report, "verify"):
                subject, lossless = staged_subject(rows, target, destination, execution), rows.lossless
                findings, rejected = verification.check_and_reject(target.sink, subject, restage)
                findings += [lossless, *verification.check_mappings(target, execution)]
                report.findings = verification.as_declared(findings, target)
                verification.enforce(report.findings, target.sink, verification.UNPUBLISHED)
                refuse_to_shrink(target, destination, rows, execution, self.runtime)
                report.measurements = execution.measurements()
                (rejects := Rejects(target, subject, rejected)).require_place()
            yield VerifiedRows(rows, columns_of(subject.frame.schema), rejects)

    def _publish(self, verified: VerifiedRows, batch: str | None, published: Published) -> None:
        rows = verified.rows
        self.append.refuse_to_count_twice(rows.staged, published, self.execution)
        if self._inputs_changed():
            raise InputsChanged("the inputs kept changing during the build", hint="Build again once they rest.")
        self.execution.files.confirm()
        self._confirm_output_unchanged(published)
        self.append.before_commit()
        self.report.rejected = verified.rejects.publish(self.rejects_batch_id(batch, published), self.record)
        record = with_history(self.record(verified.columns, rows.count), self.target, published, self.inputs)
        record = record.model_copy(update={"has_rejects": self.report.rejected is not None})
        rows.staged.publish(self.before_commit(record, published), batch)
        self.execution.meter.published(self.target.sink, rows.count, rows.staged.bytes)

    def batch_id(self, published: Published) -> str | None:
        """The id that an append shares with its retries. None for any other mode."""
        return self.append.batch_id(published, self.inputs) if self.target.output_mode is Mode.APPEND else None

    def rejects_batch_id(self, batch: str | None, published: Published) -> str | None:
        return batch and self.append.rejects_batch_id(batch, published, self.inputs)

    def before_commit(self, record: BuildRecord, published: Published) -> BuildRecord:
        """Gives the record to commit. It keeps the message offsets that earlier builds have recorded."""
        return record.model_copy(update={"consumed": published.record.consumed if published.record else {}})

    def record(self, columns: list[Column], rows: int) -> BuildRecord:
        return record_of(self.target, self.execution, self.report.findings, columns, rows)

    def _inputs_changed(self) -> bool:
        try:
            return self.inputs.have_changed()
        except FlowAssetsError as error:
            if isinstance(error, StorageError) and not isinstance(error, Damaged):
                raise
            return True

    def _is_explained_by_inputs(self, error: Exception) -> bool:
        """A file that is replaced while Spark reads it can cause any error, or wrong rows that fail a check."""
        with suppress(StorageError):
            return isinstance(error, InputsChanged | TableChanged) or self._inputs_changed()
        return False

    def _confirm_output_unchanged(self, before: Published) -> None:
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
