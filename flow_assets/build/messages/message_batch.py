"""The messages that one build takes from its topics: held while it runs, and acknowledged once it has published."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, cast

from flow_assets.common.errors import StorageError
from flow_assets.core.execution import Execution, Inputs
from flow_assets.core.relations.destination import Destination, Published
from flow_assets.core.relations.subscription import (
    Consumed,
    Marks,
    Message,
    MessageSnapshot,
    Subscription,
    SubscriptionBusy,
    Topic,
    is_topic,
    marks_of,
)
from loader.entities import Read
from loader.errors import counted
from loader.secrets import redact

if TYPE_CHECKING:
    from flow_assets.build.writing_target import WritingTarget
    from flow_assets.core.runtime import Runtime

log = logging.getLogger(__name__)


def topics_of(target: WritingTarget, runtime: Runtime) -> list[Read]:
    """Sorted, so that all builds subscribe in the same order and cannot deadlock. A test consumes no topic."""
    reads = [read for read in target.reads() if is_topic(read) and runtime.keeps_state]
    return sorted(reads, key=lambda read: str(read.resources()))


@dataclass(frozen=True)
class Backlog:
    reason: str | None
    """Why to build. None if no new message waits."""
    has_repeats: bool = False
    """Whether messages wait that were published, but not acknowledged."""


def backlog(target: WritingTarget, topics: Sequence[Read], destination: Destination, inputs: Inputs) -> Backlog:
    consumed, repeats = Consumed(destination), 0
    for read in topics:
        relation = cast(Topic, read.relation)
        if isinstance(batch := inputs.snapshot(read), MessageSnapshot):
            waits = bool(batch.messages or batch.dead_letters)
        else:
            try:
                with relation.subscribe(target.name, patient=False) as subscription:
                    receipt = subscription.peek(consumed)
            except SubscriptionBusy:
                return Backlog(f"another reader holds the subscription to {relation.label}")
            waits, repeats = bool(receipt.messages), repeats + receipt.repeats
        if waits:
            return Backlog(f"messages are waiting in {relation.label}")
    return Backlog(None, bool(repeats))


@dataclass(frozen=True)
class _Held:
    read: Read
    subscription: Subscription
    streams: set[str]

    def own(self, messages: Sequence[Message]) -> list[Message]:
        return [message for message in messages if message.stream in self.streams]


@dataclass
class MessageBatch:
    consumed: Consumed
    held: list[_Held] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    """The first new messages of each stream, so that one offset stands for them all."""
    dead: dict[Message, str] = field(default_factory=dict)
    """The messages that become dead letters, each with the reason."""
    is_parsed: bool = False

    @property
    def living(self) -> list[Message]:
        return [message for message in self.messages if message not in self.dead]

    def with_only(self, messages: Sequence[Message]) -> MessageBatch:
        return replace(self, messages=list(messages), dead={})

    def offer(self, inputs: Inputs) -> None:
        """Makes the messages what an execution reads from the topics."""
        for each in self.held:
            taken, living = each.own(self.messages), each.own(self.living)
            ends = marks_of(taken, {})
            versions = {stream: f"{len(living)} up to {end.position} {end.published}" for stream, end in ends.items()}
            inputs.pin(each.read, MessageSnapshot(versions, messages=living, dead_letters=len(taken) - len(living)))

    def parse(self, execution: Execution) -> None:
        if not self.is_parsed:
            for each in self.held:
                self.dead |= each.subscription.unfit(each.own(self.messages), execution)
            self.is_parsed = True
            self.offer(execution.inputs)

    def offsets(self, published: Published) -> Marks:
        """The offsets to commit. Those of earlier commits are kept, whichever target made them."""
        streams = {message.stream for message in self.messages}
        before = {stream: self.consumed.anywhere[stream] for stream in streams if stream in self.consumed.anywhere}
        return marks_of(self.messages, (published.record.consumed if published.record else {}) | before)

    def leave_out(self, unresolved: Sequence[Message], poison: Mapping[Message, str]) -> None:
        """What follows an unresolved message in its stream waits with it for the next build."""
        firsts = {message.stream: message.position for message in reversed(unresolved)}
        self.messages = [m for m in self.messages if m.stream not in firsts or m.position < firsts[m.stream]]
        reasons = self.dead | dict(poison)
        self.dead = {message: reasons[message] for message in self.messages if message in reasons}

    def send_dead_letters(self) -> None:
        """Send the dead letters, if the subscriptions are still held. The commit then marks them as consumed."""
        for each in self.held:
            each.subscription.confirm()
            if reasons := {message: redact(self.dead[message]) for message in each.own(list(self.dead))}:
                each.subscription.send_dead_letters(reasons)
                (first, reason), letters = next(iter(reasons.items())), counted(len(reasons), "dead letter")
                log.warning("%s gave %s, such as %s: %s", each.read.relation.label, letters, first.id, reason)

    def acknowledge(self) -> None:
        for each in self.held:
            try:
                each.subscription.acknowledge(each.own(self.messages))
            except StorageError as error:
                log.warning("the rows are published, and the next build acknowledges them: %s", error.message)


@contextmanager
def open_message_batch(target: WritingTarget, destination: Destination, runtime: Runtime) -> Iterator[MessageBatch]:
    """Call this under the destination's lock."""
    batch, topics = MessageBatch(Consumed(destination)), topics_of(target, runtime)
    relations = [cast(Topic, read.relation) for read in topics]
    names = [(*relation.resources({}), relation.subscription_of(target.name)) for relation in relations]
    for index, name in enumerate(names):
        if name in names[:index]:
            raise target.error(f"it reads {name[0]} twice", "Read one relation, or give one a 'subscription'.")
    with ExitStack() as holding:
        # All subscriptions are taken first, since until then a build of another partition may still commit.
        subscriptions = [holding.enter_context(each.subscribe(target.name, patient=True)) for each in relations]
        for read, subscription in zip(topics, subscriptions, strict=True):
            messages = subscription.receive(batch.consumed).messages
            batch.held.append(_Held(read, subscription, {message.stream for message in messages}))
            batch.messages += messages
        yield batch
