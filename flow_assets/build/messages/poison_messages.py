"""Finds the messages that keep a build failing, by trying it on parts of the batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from flow_assets.build.messages.message_batch import MessageBatch
from flow_assets.common.errors import ChecksFailed, MissingInput, StorageError
from flow_assets.common.state_folder import keeping_state, prepare_state_folder
from flow_assets.core.digests import digest
from flow_assets.core.relations.subscription import Message, marks_of
from flow_assets.engines.spark.errors import explain
from flow_assets.storage.build_record import MessageOffset, Stored
from flow_assets.storage.local import LocalStore
from loader.errors import ProjectError

MOST_TRIALS = 64
MOST_WITHOUT_WITNESS = 10

Trial = Callable[[Sequence[Message]], Exception | None]
"""Stages and verifies the rows of some messages, and gives what that failed with."""


def may_be_a_messages_fault(error: Exception) -> bool:
    return not isinstance(error, StorageError | MissingInput | ProjectError)


class _Failures(Stored):
    """A stored format; see docs/storage.md. A broker counts no delivery to a consumer that has left."""

    version: Literal[1] = 1
    builds: list[dict[str, MessageOffset]] = []
    """How far the latest failed builds had read."""


def _overdue(batch: MessageBatch, state: Path) -> list[Message]:
    """Notes one more failure, and gives the messages that have used up their retries."""
    overdue = []
    for held in batch.held:
        path, before = state / "topic-failures" / f"{digest(held.subscription.name)}.json", _Failures()
        with suppress(OSError, ValidationError):
            before = _Failures.model_validate_json(path.read_bytes())
        allowed = held.subscription.max_retries
        builds = [*before.builds, marks_of(held.own(batch.messages), {})][-allowed - 1 :]
        with keeping_state(state):
            prepare_state_folder(state)
            LocalStore().write(str(path), _Failures(builds=builds).model_dump_json().encode())
        overdue += [m for m in held.own(batch.living) if sum(map(m.is_within, builds)) > allowed]
    return overdue


@dataclass
class _Search:
    trial: Trial
    passing: list[Message] = field(default_factory=list)
    """The messages that pass when they are built together."""
    poison: dict[Message, Exception] = field(default_factory=dict)

    def run(self, suspects: list[Message]) -> None:
        """Bisects the messages, from the first one on, until the trials are used up."""
        parts = [suspects]
        for _ in range(MOST_TRIALS):
            if not parts:
                return
            part = parts.pop()
            if (error := self.attempt(part)) is None:
                continue
            if len(part) > 1:
                parts += [part[len(part) // 2 :], part[: len(part) // 2]]
            elif isinstance(error, ChecksFailed):
                self.poison[part[0]] = error
            elif self.trial(self.passing):
                raise error
            # Any other error may have been an accident.
            elif again := self.attempt(part):
                self.poison[part[0]] = again

    def attempt(self, part: list[Message]) -> Exception | None:
        error = self.trial([*self.passing, *part])
        if error and not may_be_a_messages_fault(error):
            raise error
        self.passing += [] if error else part
        return error


def isolate(batch: MessageBatch, trial: Trial, state: Path, checks_stand_alone: bool) -> bool:
    """Call this after a failed build. True if it has changed the batch to one that should pass.

    A message is blamed only if the build passes without any message, and with some other one. A few that fail a check
    need no such witness if the checks look at no other data.
    """
    living = batch.living
    if not living or trial([]) or not (suspects := _overdue(batch, state)):
        return False
    (search := _Search(trial)).run(suspects)
    resolved = {*search.passing, *search.poison}
    rest = [message for message in living if message not in resolved]
    if rest and search.attempt(rest) is None:
        rest = []
    if not search.passing:
        are_plain = all(isinstance(error, ChecksFailed) for error in search.poison.values())
        need_none = are_plain and checks_stand_alone and len(living) <= MOST_WITHOUT_WITNESS
        if not (need_none or (rest and trial(rest[-1:]) is None)):
            return False
    batch.leave_out(rest, {message: _reason(error) for message, error in search.poison.items()})
    return True


def _reason(error: Exception) -> str:
    lines = explain(error).message.splitlines()
    return "it kept failing: " + " ".join(map(str.strip, lines[1:] if isinstance(error, ChecksFailed) else lines))
