"""Makes the record that a build publishes with its rows."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from flow_assets.build.fingerprint import checks_digest, fingerprint, recorded_arguments, why_output_unknowable
from flow_assets.build.incremental.applied_inputs import accumulates, applied, origins_of, with_this_build
from flow_assets.core.execution import Execution, Inputs
from flow_assets.core.relations.destination import Mode, Published
from flow_assets.storage.build_record import BuildRecord, Finding, StoredColumn
from loader.field_types import Column

if TYPE_CHECKING:
    from flow_assets.build.writing_target import WritingTarget


def record_of(
    target: WritingTarget, execution: Execution, findings: list[Finding], columns: list[Column], rows: int
) -> BuildRecord:
    declared = {column.name: column for column in target.sink.all_columns(execution) or ()}
    return BuildRecord(
        project=target.scope.project.name,
        target=target.name,
        **recorded_arguments(target),
        created=datetime.now(UTC).isoformat(timespec="milliseconds"),
        rows=rows,
        columns=[StoredColumn.of(declared.get(column.name, column)) for column in columns],
        fingerprint=fingerprint(target, execution.inputs),
        checks_digest=checks_digest(target, execution.inputs, execution.lenient),
        findings=findings,
        input_columns=execution.found_columns,
    )


def is_remembered(target: WritingTarget, inputs: Inputs) -> bool:
    """Whether a later build can tell that it has the same input. Messages, which are pinned, come only once."""
    return not inputs.pinned and not why_output_unknowable(target, inputs)


def with_history(record: BuildRecord, target: WritingTarget, published: Published, inputs: Inputs) -> BuildRecord:
    """Adds to the record what later builds, here and downstream, need to know of this one and the earlier ones."""
    history: dict[str, object]
    if not is_remembered(target, inputs):
        history = {"applications": applied(target, published)}
    elif accumulates(target):
        history = {"applications": with_this_build(target, published, inputs, record.rows)}
    else:
        history = {"origins": origins_of(target, inputs), "earlier": _earlier(record, target, published)}
    return record.model_copy(update=history)


def _earlier(record: BuildRecord, target: WritingTarget, published: Published) -> dict[str, BuildRecord]:
    last = published.record
    if last is None or target.output_mode is not Mode.OVERWRITE_DYNAMIC or target.output().selection:
        return {}
    builds = last.earlier | {published.version or "": last.without_details()}
    return {commit: each for commit, each in builds.items() if each.arguments not in (None, record.arguments)}
