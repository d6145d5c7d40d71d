"""The interfaces of a relation whose rows are consumed as messages."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property

from flow_assets.common.errors import StorageError
from flow_assets.core.execution import Execution
from flow_assets.core.relations.base import Relation, Snapshot
from flow_assets.core.relations.destination import Destination
from flow_assets.storage.build_record import MessageOffset
from loader.entities import Read
from loader.resources import Resource

Marks = dict[str, MessageOffset]
"""By the `mark_name` of the messages."""
_CHUNKED, _CHUNKED_KEPT = " chunked ", 1000


class SubscriptionBusy(StorageError):
    """Another reader holds the subscription."""


@dataclass(frozen=True, slots=True, eq=False)
class Message:
    stream: str
    """Names the subscription and the topic's partition, within which messages come in order."""
    position: tuple[int, ...]
    published: int
    """In milliseconds since the epoch."""
    id: str
    payload: bytes
    key: str | None
    properties: dict[str, str]
    flaw: str | None = None
    """Why it cannot be a row, where receiving it has shown that."""
    receipt: object = None
    """What acknowledging it takes."""
    is_chunked: bool = False

    @property
    def mark_name(self) -> str:
        """A chunked message has a mark of its own, since the client may skip it and deliver it after later ones."""
        return f"{self.stream}{_CHUNKED}{self.id}" if self.is_chunked else self.stream

    def is_within(self, marks: Mapping[str, MessageOffset]) -> bool:
        # A broker that was set up anew gives the same positions again, but to later messages.
        mark = marks.get(self.mark_name)
        return mark is not None and self.position <= mark.position and self.published <= mark.published


def marks_of(messages: Iterable[Message], before: Mapping[str, MessageOffset]) -> Marks:
    """`before`, moved on to the last of the messages, which are in order."""
    ends = {stream: (mark.position, mark.published) for stream, mark in before.items()}
    for message in messages:
        name = message.mark_name
        ends[name] = message.position, max(message.published, ends.get(name, ((), 0))[1])
    # These were acknowledged long ago, or as repeats by one of the builds since.
    for name in sorted((name for name in before if _CHUNKED in name), key=lambda name: ends[name][1])[:-_CHUNKED_KEPT]:
        del ends[name]
    return {name: MessageOffset(position=position, published=published) for name, (position, published) in ends.items()}


class Consumed:
    """What a destination's commits have taken from topics. Looked up at first need."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination

    @cached_property
    def here(self) -> Marks:
        record = self._destination.published().record
        return record.consumed if record else {}

    @cached_property
    def anywhere(self) -> Marks:
        """Also in the relation's other partitions: a message that comes again may find the target at another."""
        found = [self.here, *(record.consumed for record in self._destination.other_records())]
        pairs = (pair for marks in found for pair in marks.items())
        return dict(sorted(pairs, key=lambda pair: (pair[1].published, pair[1].position)))


@dataclass(frozen=True)
class MessageSnapshot(Snapshot):
    """The messages that one build makes rows of."""

    messages: Sequence[Message] = ()
    dead_letters: int = 0
    """How many more messages came with them, and are dead letters."""


@dataclass
class ReceivedMessages:
    messages: list[Message] = field(default_factory=list)
    repeats: int = 0
    """How many more came that had been published before."""


class Subscription(ABC):
    """One reader holds a subscription at a time. The next reader gets the messages that it did not acknowledge."""

    name: str
    """Includes the name of the topic."""
    max_retries: int
    """How many more builds a message may fail before it becomes a dead letter."""

    @abstractmethod
    def peek(self, consumed: Consumed) -> ReceivedMessages:
        """Reads up to the first new message, and acknowledges nothing."""

    @abstractmethod
    def receive(self, consumed: Consumed) -> ReceivedMessages:
        """A bounded batch, in the order of each stream. Acknowledges the repeats. Nothing is taken after it."""

    @abstractmethod
    def unfit(self, messages: Sequence[Message], execution: Execution) -> dict[Message, str]:
        """Gives the messages that cannot be parsed, each with the reason."""

    @abstractmethod
    def send_dead_letters(self, reasons: Mapping[Message, str]) -> None:
        """Returns once the broker has stored them."""

    @abstractmethod
    def confirm(self) -> None:
        """Raise if the subscription is no longer held."""

    @abstractmethod
    def acknowledge(self, messages: Sequence[Message]) -> None: ...


class Topic(Relation):
    """A relation from which a target takes only the rows that are new to it."""

    @abstractmethod
    def subscribe(self, reader: str, patient: bool) -> AbstractContextManager[Subscription]:
        """Where another reader holds the subscription, waits if `patient`, and raises `SubscriptionBusy`."""

    @abstractmethod
    def backlog(self, reader: str) -> str | None:
        """A text that changes with the messages that wait for the target named `reader`. None if there are none."""

    def subscription_of(self, reader: str) -> str:
        """The name under which the topic remembers what the target named `reader` has taken."""
        return reader

    @property
    def retries_of_a_message(self) -> int:
        """A sensor requests that many more builds after a failure, so that a poison message is found."""
        return 0

    def warning_log(self) -> Resource | None:
        """Where the warnings of the builds that use the topic are sent."""
        return None

    def log_warnings(self, build: str, entries: Sequence[tuple[str, str]]) -> None:
        """Each entry is a level and a text."""
        raise NotImplementedError

    def why_spark(self) -> str | None:
        return "a topic"


def is_topic(read: Read) -> bool:
    return isinstance(read.relation, Topic)
