"""Builds a target that reads topics: takes a batch of messages, and acknowledges it once the rows are published."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace

from flow_assets.build.messages.message_batch import MessageBatch, open_message_batch
from flow_assets.build.messages.poison_messages import isolate, may_be_a_messages_fault
from flow_assets.build.published_rows import start_spark
from flow_assets.build.writing import InputsChanged, RelationBuild
from flow_assets.common.state_folder import state_folder
from flow_assets.core.execution import Inputs
from flow_assets.core.metrics.report import Status
from flow_assets.core.relations.destination import Mode, Published
from flow_assets.core.relations.subscription import Message
from flow_assets.core.runtime import Progress
from flow_assets.storage.build_record import BuildRecord


class ConsumingBuild(RelationBuild):
    batch: MessageBatch

    @contextmanager
    def lock(self) -> Iterator[None]:
        with super().lock(), open_message_batch(self.target, self.destination, self.runtime) as self.batch:
            yield

    def new_inputs(self) -> Inputs:
        self.batch.offer(inputs := super().new_inputs())
        return inputs

    def run_locked(self) -> None:
        try:
            return super().run_locked()
        except Exception as error:
            if not self._isolates_poison_messages(error):
                raise
        return super().run_locked()

    def write_rows(self, published: Published) -> None:
        start_spark(self)
        self.batch.parse(self.execution)
        if self.batch.living:
            super().write_rows(published)
        else:
            self.batch.send_dead_letters()
            # Reading no rows still counts the dead letters as the source's errors.
            for each in self.batch.held:
                self.execution.read(each.read)
            self.report.reason = "every message became a dead letter"
            self.report_output(Status.SKIPPED, published)
        self.batch.acknowledge()

    def batch_id(self, published: Published) -> str | None:
        return self._id_of_messages() if self.target.output_mode is Mode.APPEND else None

    def rejects_batch_id(self, batch: str | None, published: Published) -> str:
        """Rejects are always appended, since no later build could make those of these messages again."""
        return self._id_of_messages()

    def _id_of_messages(self) -> str:
        """The run is no part of it: the same messages are never meant twice, and a retry may get other ones."""
        return f"{self.append.work_digest(self.inputs)}/{self.target.name}"

    def before_commit(self, record: BuildRecord, published: Published) -> BuildRecord:
        """Sends the dead letters first, since the commit marks them as consumed."""
        self.batch.send_dead_letters()
        return record.model_copy(update={"consumed": self.batch.offsets(published)})

    def _isolates_poison_messages(self, error: Exception) -> bool:
        """Whether some messages caused the error. The next attempt then makes dead letters of them."""
        if not self.batch.is_parsed or isinstance(error, InputsChanged) or not may_be_a_messages_fault(error):
            return False
        stand_alone = not self.target.check_reads() and len(self.target.reads()) == len(self.batch.held)
        return isolate(self.batch, self._trial, state_folder(self.runtime.project), stand_alone)

    def _trial(self, messages: Sequence[Message]) -> Exception | None:
        quiet = replace(self.runtime, progress=Progress())
        trial = RelationBuild(self.target, self.destination, quiet, deepcopy(self.report))
        self.batch.with_only(messages).offer(trial.inputs)
        try:
            with trial.execution, trial.stage_and_verify():
                return None
        except Exception as error:
            return error
