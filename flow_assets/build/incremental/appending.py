"""Keeps a build that adds to its output from adding the same rows twice, also when it is retried after a kill."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

from flow_assets.build.fingerprint import fingerprint, recorded_arguments
from flow_assets.build.incremental.append_ids import AppendAttempt, NoteWithData, OpenBatch, open_batch
from flow_assets.build.incremental.applied_inputs import accumulates
from flow_assets.build.incremental.double_counting import refuse_to_count_twice
from flow_assets.build.recording import is_remembered
from flow_assets.common.state_folder import state_folder
from flow_assets.core.digests import digest
from flow_assets.core.execution import Execution, Inputs
from flow_assets.core.relations.destination import Destination, Published, Staged
from flow_assets.core.runtime import Runtime

if TYPE_CHECKING:
    from flow_assets.build.writing_target import WritingTarget


class AppendGuard:
    """An append is recognized by the record of applied inputs or, where the input has no fingerprint, by a batch id."""

    def __init__(self, target: WritingTarget, destination: Destination, runtime: Runtime) -> None:
        self._target, self._destination, self._runtime = target, destination, runtime
        self.open_batches = ExitStack()
        self._opened: tuple[NoteWithData, OpenBatch] | None = None

    def work_digest(self, inputs: Inputs) -> str:
        return digest([self._destination.uri, fingerprint(self._target, inputs).model_dump()])

    def batch_id(self, published: Published, inputs: Inputs) -> str:
        name, has_rejects, runtime = self._target.name, self._target.rejects() is not None, self._runtime
        if self._records_inputs(inputs):
            return f"{runtime.batch}/{self._application_id(published, inputs)}"
        append = AppendAttempt(
            writer=digest([self._destination.uri, name]),
            work=self.work_digest(inputs),
            fresh_id=f"{runtime.batch}/{name}",
            may_have_landed=lambda batch: has_rejects or batch in published.batches,
        )
        if not runtime.keeps_state:
            return append.fresh_id
        note = NoteWithData(self._destination, append)
        append = replace(append, fresh_id=note.interrupted() or append.fresh_id)
        self._opened = note, self.open_batches.enter_context(open_batch(state_folder(runtime.project), append))
        return self._opened[1].id

    def rejects_batch_id(self, batch: str, published: Published, inputs: Inputs) -> str:
        """The record keeps the rows from being added twice, but the rejects are published before it."""
        return self._application_id(published, inputs) if self._records_inputs(inputs) else batch

    def refuse_to_count_twice(self, staged: Staged, published: Published, execution: Execution) -> None:
        if self._records_inputs(execution.inputs):
            refuse_to_count_twice(self._target, self._destination, published, staged.read(), execution)

    def before_commit(self) -> None:
        if self._opened:
            note, batch = self._opened
            batch.confirm()
            note.open(batch.id)

    def finish(self) -> None:
        if self._opened:
            self._opened[0].close()

    def _application_id(self, published: Published, inputs: Inputs) -> str:
        """Every try at one append has the same id, in whichever run."""
        parts = [self.work_digest(inputs), published.version, recorded_arguments(self._target)]
        return f"{digest(parts)}/{self._target.name}"

    def _records_inputs(self, inputs: Inputs) -> bool:
        target = self._target
        return accumulates(target) and not (target.scope.force or target.policy) and is_remembered(target, inputs)
