"""Stages a target's rows and verifies them, which leaves only publishing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from flow_assets.build import verification
from flow_assets.build.rejects import Rejects
from flow_assets.build.row_count_guard import refuse_to_shrink
from flow_assets.build.staging import StagedRows, stage
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.report import BuildReport
from flow_assets.core.relations.base import Relation
from flow_assets.core.relations.destination import Destination, Mode
from flow_assets.core.runtime import Runtime
from flow_assets.core.verification.check import Subject
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.types import columns_of
from loader.field_types import Column

if TYPE_CHECKING:
    from flow_assets.build.writing_target import WritingTarget


@dataclass(frozen=True)
class VerifiedRows:
    rows: StagedRows
    columns: list[Column]
    rejects: Rejects


@contextmanager
def verified_candidate(
    target: WritingTarget, destination: Destination, execution: Execution, runtime: Runtime, report: BuildReport
) -> Iterator[VerifiedRows]:
    """Is entered under the destination's lock. What is not published by the end of the block is discarded."""
    rows: StagedRows
    with ExitStack() as staging:

        def staged(frame: sql.DataFrame) -> StagedRows:
            frame = target.sized(frame, execution.inputs.size)
            rows = staging.enter_context(stage(frame, target.output(), destination, execution))
            report.rows, report.files, report.bytes = rows.count, rows.staged.files, rows.staged.bytes
            return rows

        def restage(kept: sql.DataFrame) -> sql.DataFrame:
            nonlocal rows
            rows = staged(_as_written(kept, target, execution))
            return rows.staged.read()

        with runtime.phase(report, "stage"):
            rows = staged(target.rows(execution))
        with runtime.phase(report, "verify"):
            subject, lossless = _subject(rows, target, destination, execution), rows.lossless
            findings, rejected = verification.sift(target.sink, subject, restage)
            report.findings = verification.as_declared(
                [*findings, lossless, *verification.check_mappings(target, execution)], target
            )
            verification.enforce(report.findings, target.sink, verification.UNPUBLISHED)
            refuse_to_shrink(target, destination, rows, execution, runtime)
            report.measurements = execution.measurements()
            (rejects := Rejects(target, subject, rejected)).require_place()
        yield VerifiedRows(rows, columns_of(subject.frame.schema), rejects)


def _subject(rows: StagedRows, target: WritingTarget, destination: Destination, execution: Execution) -> Subject:
    adds = target.output_mode in (Mode.APPEND, Mode.UPDATE)
    existing = destination.staying(rows.staged, execution) if adds and _has_keys(target.sink) else None
    whole = not (adds or target.output().selection or target.output_mode is Mode.OVERWRITE_DYNAMIC)
    return Subject(rows.staged.read(), execution, target.sink, existing, replaces_all=whole)


def _has_keys(sink: Relation) -> bool:
    return bool(sink.key_columns() or sink.pandera or any(rule.check.sees_existing for rule in sink.rules()))


def _as_written(frame: sql.DataFrame, target: WritingTarget, execution: Execution) -> sql.DataFrame:
    """Without the constants that reading a static partition adds."""
    declared = {column.name.lower() for column in target.sink.data_columns(execution) or ()}
    return frame.drop(*(key for key in target.output().selection if key.lower() not in declared))
