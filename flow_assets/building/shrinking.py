"""Keeps an automatic run from replacing a partition by what is left of raw data that has partly expired."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from flow_assets.building.staging import StagedRows
from flow_assets.errors import BuildError
from flow_assets.execution import Execution
from flow_assets.relations.base import Relation
from flow_assets.relations.destination import Destination, Mode
from flow_assets.spark import sql
from flow_assets.spark.types import column
from loader.errors import counted
from loader.partition_names import NULL_PARTITION, folder_name

if TYPE_CHECKING:
    from flow_assets.targets.writing import WritingTarget


def refuse_to_shrink(
    target: WritingTarget, destination: Destination, rows: StagedRows, execution: Execution, share: float | None
) -> None:
    """Raises if publishing `rows` would leave a partition with less than `share` of the rows that it has."""
    if not share or target.output_mode in (Mode.APPEND, Mode.UPDATE):
        return
    # One batch of messages says nothing about the size of the next.
    if any(cast(Relation, read.relation).is_topic for read in [target.output(), *target.reads()]):
        return
    for place, before, after in _counts(target, destination, rows, execution):
        if after < before * share:
            raise BuildError(
                f"{place} would shrink from {counted(before, 'row')} to {after:,}, and an automatic run has to keep "
                f"{share * 100:g}% of them, so nothing was published",
                hint="If that is right, build it by hand: with Materialize, or with 'flow-assets job build'. "
                "'minShare' in assets.yml sets the limit.",
            )


def _counts(
    target: WritingTarget, destination: Destination, rows: StagedRows, execution: Execution
) -> Iterator[tuple[str, int, int]]:
    published = destination.published()
    keys = [] if target.output().selection else [key.name for key in target.sink.partition_keys()]
    only_those_written = bool(keys) and target.output_mode is Mode.OVERWRITE_DYNAMIC
    # The record of an append counts only the rows that it added.
    if published.record and (not (keys or published.batches) or published.damage):
        if not only_those_written:
            yield destination.uri, published.record.rows, rows.count
    elif not published.damage and (existing := destination.read(execution)) is not None:
        if not keys:
            yield destination.uri, existing.count(), rows.count
            return
        staged = _by_folder(rows.staged.read(), keys) if rows.count else {}
        for folder, count in sorted(_by_folder(existing, keys).items()):
            if folder in staged or not only_those_written:
                yield f"{destination.uri}/{folder}", count, staged.get(folder, 0)


def _by_folder(frame: sql.DataFrame, keys: list[str]) -> dict[str, int]:
    counts = {}
    for *values, count in frame.groupBy(*map(column, keys)).count().collect():
        named = zip(keys, (NULL_PARTITION if value is None else value for value in values), strict=True)
        counts["/".join(folder_name(key, value) for key, value in named)] = count
    return counts
