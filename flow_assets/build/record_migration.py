"""Migrates a record of the first release, which knew source files by size and time, and no plug-in's code."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flow_assets.build.fingerprint import checks_digest, fingerprint, recorded_arguments
from flow_assets.build.incremental.applied_inputs import accumulates, application_of, sources_of
from flow_assets.core.digests import is_code
from flow_assets.core.execution import Inputs
from flow_assets.storage.build_record import BuildRecord, InputState
from loader.entities import Read

if TYPE_CHECKING:
    from flow_assets.build.writing_target import WritingTarget


class _ByTime(Inputs):
    """The same listings, with the versions that the first release gave them."""

    def __init__(self, inputs: Inputs) -> None:
        vars(self).update(vars(inputs))

    def versions(self, read: Read) -> dict[str, str] | None:
        return self.snapshot(read).former_versions


def upgraded(record: BuildRecord, target: WritingTarget, inputs: Inputs, lenient: bool) -> BuildRecord:
    """The record as it would be written today. What has changed since it was written stays different."""
    if record.project is not None or record.target != target.name:
        return record
    by_time, old = _ByTime(inputs), record.fingerprint
    then, now = fingerprint(target, by_time), fingerprint(target, inputs)
    states = {
        label: _translated(state, then.inputs[label], now.inputs[label])
        for label, state in old.inputs.items()
        if label in then.inputs and label in now.inputs
    }
    code = {label: value for label, value in now.definitions.items() if is_code(label)}
    new = old.model_copy(update={"definitions": old.definitions | code, "inputs": old.inputs | states})
    update: dict[str, object] = {"project": target.scope.project.name, "fingerprint": new}
    if record.checks_digest == checks_digest(target, by_time, lenient, with_code=False):
        update["checks_digest"] = checks_digest(target, inputs, lenient)
    if new.definitions == now.definitions:
        update |= recorded_arguments(target)
    if accumulates(target):
        kept = {name for label, state in states.items() for name in _unchanged(state, now.inputs[label])}
        sources = {key: name for key, name in sources_of(target, inputs).items() if new == now or name in kept}
        # Nothing tells for which arguments it was made, so it stands for any.
        update["applications"] = [application_of(target, new, sources).model_copy(update={"arguments": {}})]
    return record.model_copy(update=update)


def _translated(recorded: InputState, by_time: InputState, by_content: InputState) -> InputState:
    if recorded == by_time:
        return by_content
    if recorded.entries is None or by_time.entries is None or by_content.entries is None:
        return recorded
    names, same = dict(zip(by_time.entries, by_content.entries, strict=True)), set(_unchanged(recorded, by_time))
    entries = {
        names.get(name, name): by_content.entries[names[name]] if name in same else version
        for name, version in recorded.entries.items()
    }
    return recorded.model_copy(update={"entries": entries})


def _unchanged(old: InputState, new: InputState) -> list[str]:
    return [name for name, _ in (old.entries or {}).items() & (new.entries or {}).items()]
