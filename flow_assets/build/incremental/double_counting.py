"""Keeps an edit of a target that reads its previous output from counting the last input a second time."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flow_assets.build.incremental.applied_inputs import has_same_input
from flow_assets.build.staging import as_staged
from flow_assets.common.errors import AlreadyAppended
from flow_assets.core.execution import Execution
from flow_assets.core.relations.destination import Destination, Mode, Published
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import column

if TYPE_CHECKING:
    from flow_assets.build.writing_target import WritingTarget


def refuse_to_count_twice(
    target: WritingTarget, destination: Destination, published: Published, rows: sql.DataFrame, execution: Execution
) -> None:
    """An upsert may meet its input again, and a running total may not. One more application tells them apart."""
    if target.is_merge or not target.reads_own_output or not has_same_input(target, published, execution.inputs):
        return
    appends = target.output_mode is Mode.APPEND
    earlier = destination.read(execution) if appends else None
    with Execution(execution.project, execution.inputs, lambda: execution.spark, execution.lenient) as again:
        again.replace_read(target.output(), rows if earlier is None else earlier.unionByName(rows))
        second = as_staged(target.rows(again), target.output(), again)
        shared = sorted(set(second.columns) & set(rows.columns))
        # As text, since Spark compares no maps.
        first, second = (frame.select(F.to_json(F.struct(*map(column, shared)))) for frame in (rows, second))
        if not (second if appends else second.exceptAll(first)).isEmpty():
            raise AlreadyAppended(
                "its previous output already holds this input, which would count twice, so nothing was published",
                hint="The next input is applied as usual. To apply this one again, build with --force.",
            )
