"""Keeps a build from replacing a partition by what is left of raw data that has expired or arrived empty."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, cast

from flow_assets.build.fingerprint import input_state, label_of
from flow_assets.build.staging import StagedRows
from flow_assets.common.errors import BuildError
from flow_assets.core.execution import Execution
from flow_assets.core.relations.base import Relation
from flow_assets.core.relations.destination import Destination, Mode
from flow_assets.core.relations.subscription import is_topic
from flow_assets.core.runtime import Runtime
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.types import column
from loader.errors import counted, some
from loader.partition_names import NULL_PARTITION, folder_name

if TYPE_CHECKING:
    from flow_assets.build.writing_target import WritingTarget


def refuse_to_shrink(
    target: WritingTarget, destination: Destination, rows: StagedRows, execution: Execution, runtime: Runtime
) -> None:
    """Raises if sources without a record would empty a partition, or if it would keep less than `minShare`."""
    if target.output_mode in (Mode.APPEND, Mode.UPDATE):
        return
    # One batch of messages says nothing about the size of the next.
    if any(map(is_topic, [target.output(), *target.reads()])):
        return
    share = runtime.min_share or 0
    is_unguarded = not (runtime.project.settings.min_share if runtime.min_share is None else share)
    may_empty = target.allow_empty or runtime.allow_empty or is_unguarded
    is_dynamic = target.sink.partition_keys() and not target.output().selection
    drops_partitions = is_dynamic and target.output_mode is not Mode.OVERWRITE_DYNAMIC
    if not share and (may_empty or (rows.count and not drops_partitions)):
        return
    empty_sources = cache(lambda: _empty_sources(target, destination, execution))
    for place, before, after in _counts(target, destination, rows, execution):
        if before and not after and empty_sources():
            if not may_empty:
                raise BuildError(
                    f"{place} would lose its {counted(before, 'row')}, since there is no record in "
                    f"{some(empty_sources())}, so nothing was published",
                    hint="If that is right, build with --allow-empty, or give the target 'allowEmpty: true'.",
                )
        elif after < before * share:
            raise BuildError(
                f"{place} would shrink from {counted(before, 'row')} to {after:,}, and an automatic build has to keep "
                f"{share * 100:g}% of them, so nothing was published",
                hint="If that is right, build it by hand: with Materialize, or with 'flow-assets job build'. "
                "'minShare' in assets.yml sets the limit.",
            )


def _empty_sources(target: WritingTarget, destination: Destination, execution: Execution) -> list[str]:
    """A source that is as it was when the partition got its rows is not to blame."""
    record = destination.published().record
    for read in target.reads():
        snapshot, now = execution.inputs.snapshot(read), input_state(execution.inputs.versions(read))
        before = record.fingerprint.inputs.get(label_of(read)) if record else None
        if before != now:
            old, new = (before and before.entries) or {}, now.entries or {}
            changed = [name for name in snapshot.files if name in old and old[name] != new.get(name)]
            if found := cast(Relation, read.relation).without_records(snapshot, changed, execution):
                return found
    return []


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
