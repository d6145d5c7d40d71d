"""Finds whether an upstream partition, which a requested one was built from, is out of date."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from flow_assets.build.fingerprint import deciding_reads, fingerprint, label_of, why_output_unknowable
from flow_assets.build.incremental.applied_inputs import accumulates
from flow_assets.build.messages.message_batch import topics_of
from flow_assets.build.record_migration import upgraded
from flow_assets.core.decision import Staleness
from flow_assets.core.execution import Inputs
from flow_assets.core.relations.destination import Mode, Published
from flow_assets.core.relations.subscription import is_topic
from flow_assets.core.runtime import Runtime
from flow_assets.storage.build_record import BuildRecord, InputState
from loader.entities import IfMissing

if TYPE_CHECKING:
    from flow_assets.build.writing_target import WritingTarget


def follows_inputs(target: WritingTarget, runtime: Runtime) -> bool:
    """Whether its rows are decided by its fingerprint. Any other target counts as its last commit."""
    if accumulates(target) or target.policy or target.output_mode in (Mode.IGNORE, Mode.ERROR):
        return False
    if not target.sink.has_known_state or is_topic(target.output()) or topics_of(target, runtime):
        return False
    return not why_output_unknowable(target, _what_is_left(target, runtime))


def staleness_of(
    target: WritingTarget, runtime: Runtime, snapshots: Container[str], earlier: BuildRecord | None = None
) -> Staleness:
    """Judges the published partition, or the partitions that an `earlier` dynamic overwrite has written."""
    inputs = _what_is_left(target, runtime)
    published = Published(record=earlier) if earlier else target.published(runtime.stores)
    if published.record is None:
        return Staleness.STALE
    record = upgraded(published.record, target, inputs, runtime.lenient)
    old, now = record.fingerprint, fingerprint(target, inputs)
    # Without a record of the arguments, another definition may be only that of other arguments.
    is_comparable = record.arguments is not None or _arguments_are_in_place(target)
    if old.definitions != now.definitions and not is_comparable:
        return Staleness.CURRENT
    has_changed = bool(published.damage) or (old.definitions, old.settings) != (now.definitions, now.settings)
    has_expired, built = False, datetime.fromisoformat(record.created).timestamp()
    for read in deciding_reads(target):
        before, after = old.inputs.get(label_of(read)), now.inputs[label_of(read)]
        has_expired |= before != after and read.relation.label in snapshots
        if before is None or before.entries is None or after.entries is None:
            differs, snapshot = before != after, inputs.snapshot(read)
            arrivals = (file.arrived or file.modified for file in snapshot.files.values())
            is_new = max(arrivals, default=snapshot.newest) > built
            is_empty = snapshot.versions == {} and bool(read.resources())
            has_expired |= differs and (is_empty or (before is not None and not is_new))
            has_changed |= differs and is_new
        else:
            has_expired |= _has_lost_files(before, after)
            has_changed |= not after.entries.items() <= before.entries.items()
    return Staleness.of(has_changed, has_expired)


def _what_is_left(target: WritingTarget, runtime: Runtime) -> Inputs:
    """Lists the inputs, and takes a missing one for empty."""
    inputs = Inputs(runtime.stores)
    for read in deciding_reads(target):
        inputs.pin(read, inputs.snapshot(replace(read, if_missing=IfMissing.EMPTY)))
    return inputs


def _arguments_are_in_place(target: WritingTarget) -> bool:
    return len(target.scope.run.arguments) <= len(target.output().selection)


def _has_lost_files(before: InputState, after: InputState) -> bool:
    """A file that another has replaced in its folder, under whatever name, has not expired."""
    old, new = (Counter(name.rpartition("/")[0] for name in state.entries or ()) for state in (before, after))
    return bool(old - new)
