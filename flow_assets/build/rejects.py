"""Keeps the rows that a check rejected, and the records that a source or a mapping could not make rows of."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from flow_assets.build import verification
from flow_assets.build.staging import stage
from flow_assets.common.errors import BuildError
from flow_assets.core.checks.base import Subject
from flow_assets.core.checks.rules import NOT_NULL
from flow_assets.core.relations.base import Relation
from flow_assets.core.relations.destination import Mode
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import columns_of
from flow_assets.storage.build_record import REJECT_REASON, REJECT_RECORD, REJECT_SOURCE, BuildRecord
from loader.field_types import Column

if TYPE_CHECKING:
    from flow_assets.build.writing_target import WritingTarget


@dataclass(frozen=True)
class Rejects:
    target: WritingTarget
    subject: Subject
    """The rows that were checked."""
    by_checks: sql.DataFrame | None

    def require_place(self) -> None:
        if self.subject.execution.rejected and not self.target.rejects():
            hint = f"Name a relation for them under 'rejects' of {self.target.sink.label}."
            raise BuildError(f"rejected records cannot be kept{verification.UNPUBLISHED}", hint=hint)

    def publish(self, batch: str | None, record_of: Callable[[list[Column], int], BuildRecord]) -> int | None:
        """Before the rows themselves, so that no kill can lose them. Counts them, if the target can have any.

        With a `batch` they are added to the earlier ones.
        """
        target, execution = self.target, self.subject.execution
        if not (rejects := target.rejects()):
            return None
        relation, mode = cast(Relation, rejects.relation), Mode.APPEND if batch else Mode.OVERWRITE
        dynamic = not batch and target.output_mode is Mode.OVERWRITE_DYNAMIC and relation.partition_keys()
        destination = relation.destination(rejects.selection, mode, target.name, execution.stores)
        frame, carried = self._frame().drop(*rejects.selection), 0
        with destination.lock(), ExitStack() as staging:
            # A dynamic overwrite would leave the old rejects of a partition that now has none.
            if dynamic and not rejects.selection and (earlier := destination.read(execution)) is not None:
                others = self.subject.in_other_partitions(earlier, relation)
                others = others.where(F.col(REJECT_SOURCE).isNull()) if REJECT_SOURCE in others.columns else others
                frame, carried = frame.unionByName(others, allowMissingColumns=True), others.count()
            rows = staging.enter_context(stage(frame.coalesce(1), rejects, destination, execution))
            stored = rows.staged.read()
            findings = verification.check_rows(relation, Subject(stored, execution, relation))
            # A record that never became a row has no value in any of its columns.
            findings = [finding for finding in findings if not (execution.rejected and finding.name == NOT_NULL)]
            verification.enforce([*findings, rows.lossless], relation, verification.UNPUBLISHED)
            if not execution.stores.take_over:
                destination.refuse_foreign(target.scope.project.name, destination.published())
            if batch is None or (rows.count and batch not in destination.published().batches):
                record = record_of(columns_of(stored.schema), rows.count)
                rows.staged.publish(record.model_copy(update={"findings": []}), batch)
            execution.meter.published(relation, rows.count, rows.staged.bytes)
        return rows.count - carried

    def _frame(self) -> sql.DataFrame:
        none = self.subject.frame.limit(0).withColumn(REJECT_REASON, F.lit(""))
        frame = none if self.by_checks is None else self.by_checks
        if self.target.may_lose_records:
            # The same columns whether or not there are any, since appends have to agree.
            frame = frame.withColumns(dict.fromkeys((REJECT_SOURCE, REJECT_RECORD), F.lit(None).cast("string")))
        for records in self.subject.execution.rejected:
            frame = frame.unionByName(records, allowMissingColumns=True)
        return frame
