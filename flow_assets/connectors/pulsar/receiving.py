"""Takes messages from a consumer or a reader until there are no more. A broker does not say when that is."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import pulsar

from flow_assets.common.errors import StorageError
from flow_assets.connectors.pulsar.broker import Broker
from flow_assets.connectors.pulsar.client_log import SkippedChunks
from flow_assets.connectors.pulsar.names import TopicName
from flow_assets.core.relations.subscription import Message
from flow_assets.storage.build_record import MessageOffset

_EXPECTING, _MAKING_SURE = 2000, 200
"""Milliseconds of silence that end a read, while a message may be on its way and when none should be."""
_EMPTY = (-1, -1, -1)


class Unreceivable(StorageError):
    """A read has come to a message that can be neither a row nor a dead letter. It stays unacknowledged."""


def _position(identity: Any) -> tuple[int, int, int]:
    """The messages of a producer's batch share ledger and entry."""
    return identity.ledger_id(), identity.entry_id(), identity.batch_index()


class Inbox:
    def __init__(self, broker: Broker, topic: TopicName, name: str, subscribe: Callable[[], Any] | None = None) -> None:
        """Without a way to subscribe, it reads what the topic still holds."""
        self._skipped = SkippedChunks()
        consumer: Any = subscribe() if subscribe else None
        self.broker, self.topic, self.consumer, self.name = broker, topic, consumer, name
        self._next: Callable[[int], Any] = consumer.receive if consumer else broker.reader(topic).read_next
        self.last = self._last() if consumer else None

    def _last(self) -> tuple[int, int, int] | None:
        """The position of the topic's latest message. The client cannot ask that of a partitioned topic."""
        with self.broker.explained(f"read the topic {self.topic.name}"), suppress(pulsar.OperationNotSupported):
            # pulsar-lite's answer for an empty topic.
            with suppress(pulsar.UnknownError):
                position = _position(self.consumer.get_last_message_id())
                return _EMPTY if position[1] < 0 else position
            return _EMPTY
        return None

    def _stream(self, partition: int) -> str:
        return self.name if partition < 0 else f"{self.name} {partition}"

    def messages(self, marks: Mapping[str, MessageOffset], last_is_due: bool = False) -> Iterator[Message]:
        """Up to the last one that was there at the start. Some may come twice. `marks` only save waiting.

        `last_is_due` says that the latest message is never acknowledged, so that silence is a slow broker's.
        """
        last, mark = self.last, marks.get(self._stream(-1))
        is_at_end = mark and last and mark.position[:2] == last[:2] and mark.position >= last
        expects = not (last == _EMPTY or is_at_end)
        patience = max(self.broker.seconds * 1000, _EXPECTING) if last_is_due and last else _EXPECTING
        # Where the end is unknown, a steady trickle must not keep the read going.
        deadline = time.monotonic() + self.broker.seconds
        while last is not None or time.monotonic() < deadline:
            with self.broker.explained(f"read the topic {self.topic.name}"):
                try:
                    received = self._next(patience if expects else _MAKING_SURE)
                except pulsar.Timeout:
                    self._refuse_skipped()
                    return
            message = self._message(received)
            if last not in (None, _EMPTY) and last and message.position[:2] > last[:2]:
                return
            self._refuse_skipped(before=message.receipt)
            if received.encryption_context() is not None:
                # A dead letter would lack the keys that are needed to decrypt it.
                raise Unreceivable(
                    f"the message {message.id} of {self.topic.name} is encrypted",
                    hint="Take it from the subscription with a consumer that has the key, "
                    "or pass over it with 'pulsar-admin topics skip'.",
                )
            yield message
            if message.position == last:
                return
            expects = last is None or message.position[:2] < last[:2]

    def _refuse_skipped(self, before: Any = None) -> None:
        """Raises if the client has skipped a message. With an id, only for one that precedes it in its partition."""
        for partition, (ledger, entry) in self._skipped.first().items():
            if before is None or (before.partition() == partition and _position(before)[:2] >= (ledger, entry)):
                raise Unreceivable(
                    f"a chunk came twice at {ledger}:{entry}:{partition} of {self.topic.name}, "
                    "and the client cannot put its message together",
                    hint="Build again. If its producer has sent the chunk twice, send the message again, "
                    "and pass over the old one with 'pulsar-admin topics skip'.",
                )

    def _message(self, received: Any) -> Message:
        identity, flaw = received.message_id(), None
        try:
            key = received.partition_key() or None
        except UnicodeDecodeError as error:
            key, flaw = error.object.decode(errors="backslashreplace"), "its key is not UTF-8"
        try:
            properties = received.properties()
        except UnicodeDecodeError:
            properties, flaw = {}, "its properties are not UTF-8"
        ledger, entry, index = position = _position(identity)
        text = f"{ledger}:{entry}:{identity.partition()}:{index}"
        stream, published = self._stream(identity.partition()), received.publish_timestamp()
        # The id of a chunked message is those of its first and its last chunk.
        is_chunked = str(identity).count("(") > 1
        return Message(stream, position, published, text, received.data(), key, properties, flaw, identity, is_chunked)

    def acknowledge(self, messages: Iterable[Message]) -> None:
        """One by one, since a partitioned topic has no other way. Closing the consumer sends what is still queued."""
        with self.broker.explained(f"acknowledge messages of {self.topic.name}"):
            for message in messages:
                self.consumer.acknowledge(message.receipt)


def bounded(messages: Iterable[Message], most: int, most_bytes: int) -> list[Message]:
    """Takes the first messages up to the limits, without repeats, and at least one."""
    taken: dict[tuple[str, tuple[int, ...]], Message] = {}
    size = 0
    for message in messages:
        if (identity := (message.stream, message.position)) not in taken:
            size += len(message.payload)
            if taken and size > most_bytes:
                break
            taken[identity] = message
            if len(taken) >= most:
                break
    return [taken[identity] for identity in sorted(taken)]
