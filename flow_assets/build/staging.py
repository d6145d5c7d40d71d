"""Casts rows to their relation's schema and stages them, counting what the cast loses on the way."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from flow_assets.common.errors import BuildError
from flow_assets.core.checks.base import Subject
from flow_assets.core.checks.rules import LOSSLESS
from flow_assets.core.conversion.conformer import Conformer, Policies
from flow_assets.core.conversion.losses import filling_findings, loss_findings, loss_measures
from flow_assets.core.execution import Execution
from flow_assets.core.relations.base import Relation
from flow_assets.core.relations.destination import Destination, Mode, Staged
from flow_assets.core.relations.merge import is_merge_column
from flow_assets.engines.base import Losses
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.conditions import any_of
from flow_assets.engines.spark.types import column, columns_of
from flow_assets.storage.build_record import Finding, Severity
from loader.entities import Read
from loader.errors import counted, some

if TYPE_CHECKING:
    from flow_assets.build.writing_target import WritingTarget


@dataclass(frozen=True)
class StagedRows:
    staged: Staged
    count: int
    lossless: Finding


@contextmanager
def stage(frame: sql.DataFrame, output: Read, destination: Destination, execution: Execution) -> Iterator[StagedRows]:
    columns, conformer = _conformed(frame, output, execution)
    columns += [column(name) for name in frame.columns if destination.takes_merge_columns and is_merge_column(name)]
    happens = any_of(loss.happens for loss in conformer.losses) if conformer.losses else None
    noted = len(execution.parse_losses), len(execution.diagnoses)
    with ExitStack() as staging:

        def write(rows: sql.DataFrame) -> Staged:
            # A second call notes again what the format cannot hold.
            del execution.parse_losses[noted[0] :], execution.diagnoses[noted[1] :]
            with execution.meter.writing(output.relation):
                written = staging.enter_context(destination.stage(rows.select(*columns), execution))
            execution.files.confirm()
            return written

        staged, observed = execution.engine.write_counting(
            frame, Losses(happens, loss_measures(conformer.losses)), write
        )
        if execution.files.may_be_unshared and staged.files is not None:
            _require_all_rows(staged, observed.get("rows", 0) if staged.saw_rows else frame.count())
        execution.meter.staged(output.relation, observed.get("rows", 0))
        yield StagedRows(staged, observed.get("rows", 0), _lossless(conformer, observed, output, execution))


def _require_all_rows(staged: Staged, written: int) -> None:
    """A worker that writes to a disk of its own reports success, and Spark commits the files that it finds."""
    if (found := staged.read().count() if staged.saw_rows else 0) != written:
        raise BuildError(
            f"Spark wrote {counted(written, 'row')}, and {found:,} arrived, so nothing was published",
            hint="The workers do not share this machine's disk. Put the data on S3 or HDFS.",
        )


def dry_run_losses(frame: sql.DataFrame, output: Read, execution: Execution) -> Finding:
    """Counts the values that staging would lose, and writes nothing."""
    columns, conformer = _conformed(frame, output, execution)
    # Spark parses only the cells that a query needs.
    every_cell = F.max(F.length(F.struct(*columns).cast("string")))
    measured = frame.select(*loss_measures(conformer.losses), every_cell).collect()[0].asDict()
    return _lossless(conformer, measured, output, execution)


def as_staged(frame: sql.DataFrame, output: Read, execution: Execution) -> sql.DataFrame:
    return frame.select(*_conformed(frame, output, execution)[0])


def _conformed(frame: sql.DataFrame, output: Read, execution: Execution) -> tuple[list[Any], Conformer]:
    conformer = Conformer(Policies.for_output(execution.project.config), enters_arrays=True)
    relation, frame = cast(Relation, output.relation), frame.drop(*filter(is_merge_column, frame.columns))
    wanted = relation.written_columns(columns_of(frame.schema), execution)
    if relation.partition_keys() and not output.selection:
        present = {name.lower() for name in frame.columns}
        if missing := [key.name for key in relation.partition_keys() if key.name.lower() not in present]:
            raise BuildError(
                f"the rows lack the partition column {some(missing)}", hint="Add it, or give the target a 'partition'."
            )
        wanted = relation.with_partitions(columns_of(frame.schema) if wanted is None else wanted)
    return ["*"] if wanted is None else conformer.columns(frame, wanted), conformer


def _lossless(conformer: Conformer, observed: dict[str, Any], output: Read, execution: Execution) -> Finding:
    filled = filling_findings(conformer, output.relation.origin)
    problems = [*execution.parse_losses, *filled, *loss_findings(conformer.losses, observed)]
    return Finding(
        name=LOSSLESS,
        severity=Severity.built_in(execution.lenient),
        passed=not problems,
        failing=sum(problem.failing or 0 for problem in problems),
        message="; ".join(problem.message for problem in problems),
        samples=[sample for problem in problems for sample in problem.samples],
    )


def staged_subject(rows: StagedRows, target: WritingTarget, destination: Destination, execution: Execution) -> Subject:
    adds = target.output_mode in (Mode.APPEND, Mode.UPDATE)
    existing = destination.staying(rows.staged, execution) if adds and _has_keys(target.sink) else None
    whole = not (adds or target.output().selection or target.output_mode is Mode.OVERWRITE_DYNAMIC)
    return Subject(rows.staged.read(), execution, target.sink, existing, replaces_all=whole)


def _has_keys(sink: Relation) -> bool:
    return bool(sink.key_columns() or sink.pandera or any(rule.check.sees_existing for rule in sink.rules()))


def as_written(frame: sql.DataFrame, target: WritingTarget, execution: Execution) -> sql.DataFrame:
    """Drops the constant columns that reading a static partition has added."""
    declared = {column.name.lower() for column in target.sink.data_columns(execution) or ()}
    return frame.drop(*(key for key in target.output().selection if key.lower() not in declared))
