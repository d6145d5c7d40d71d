"""A target's subscription to a topic."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from flow_assets.connectors.pulsar import rows
from flow_assets.connectors.pulsar.broker import Outgoing
from flow_assets.connectors.pulsar.dead_letters import MESSAGE_ID, SUBSCRIPTION, send_dead_letters
from flow_assets.connectors.pulsar.receiving import Inbox, Unreceivable, bounded
from flow_assets.connectors.pulsar.renewing_consumer import RenewingConsumer
from flow_assets.core.execution import Execution
from flow_assets.core.relations.subscription import Consumed, Marks, Message, ReceivedMessages, Subscription
from flow_assets.storage.build_record import REJECT_REASON, REJECT_SOURCE

if TYPE_CHECKING:
    from flow_assets.connectors.pulsar.kinds.pulsar import PulsarRelation

log = logging.getLogger(__name__)


class PulsarSubscription(Subscription):
    def __init__(self, relation: PulsarRelation, short_name: str, inbox: Inbox) -> None:
        self.relation, self.short_name, self.inbox = relation, short_name, inbox
        self.name, self.max_retries = inbox.name, relation.max_retries
        self._consumer: RenewingConsumer = inbox.consumer
        self._read_after = 0
        """How many renewals came before the latest read."""

    def peek(self, consumed: Consumed) -> ReceivedMessages:
        return self._take(consumed, 1, acknowledges=False)

    def receive(self, consumed: Consumed) -> ReceivedMessages:
        return self._take(consumed, self.relation.max_messages, acknowledges=True)

    def _read(self, marks: Marks) -> Iterator[Message]:
        """Ends with the consumer that gave the first message, since the next one starts over."""
        for index, message in enumerate(self.inbox.messages(marks)):
            if not index:
                self._read_after = self._consumer.renewals
            elif self._read_after != self._consumer.renewals:
                return
            yield message

    def _take(self, consumed: Consumed, most: int, acknowledges: bool) -> ReceivedMessages:
        receipt = ReceivedMessages()

        def new() -> Iterator[Message]:
            has_new = False
            try:
                for message in self._read(consumed.here):
                    if not message.is_within(consumed.anywhere):
                        has_new = True
                        yield message
                        continue
                    receipt.repeats += 1
                    if acknowledges:
                        self.inbox.acknowledge([message])
            except Unreceivable as error:
                if not has_new:
                    raise
                log.warning("the batch ends early, since %s", error.message)

        receipt.messages = bounded(new(), most, self.relation.max_size)
        return receipt

    def unfit(self, messages: Sequence[Message], execution: Execution) -> dict[Message, str]:
        return rows.unfit(self.relation, messages, execution)

    def send_dead_letters(self, reasons: Mapping[Message, str]) -> None:
        relation, topic = self.relation, self.relation.dead_letters
        origin = {REJECT_SOURCE: str(relation.topic_name), SUBSCRIPTION: self.short_name}
        letters = (
            Outgoing(topic, m.payload, m.key, m.properties | origin | {REJECT_REASON: reason, MESSAGE_ID: m.id})
            for m, reason in reasons.items()
        )
        send_dead_letters(relation, letters)

    def confirm(self) -> None:
        self._consumer.confirm()

    def acknowledge(self, messages: Sequence[Message]) -> None:
        if self._read_after == self._consumer.renewals:
            self.inbox.acknowledge(messages)
            return
        # pulsar-lite takes an acknowledgement only from the consumer that it gave the message to.
        left = {(message.id, message.published) for message in messages}
        again = self._read({})
        while left and (message := next(again, None)):
            if (message.id, message.published) in left:
                left.remove((message.id, message.published))
                self.inbox.acknowledge([message])


@contextmanager
def subscribed(relation: PulsarRelation, name: str, patient: bool) -> Iterator[PulsarSubscription]:
    """Subscribes on a connection of its own, so that nothing else can make the broker drop the subscription."""
    with relation.connect() as broker, ExitStack() as held:
        topic = relation.topic_name
        subscribe = partial(broker.subscribe, topic, name, relation.starts_at_earliest)

        def hold() -> RenewingConsumer:
            return held.enter_context(closing(RenewingConsumer(subscribe(patient), subscribe)))

        yield PulsarSubscription(relation, name, Inbox(broker, topic, f"{relation.place(topic)} {name}", hold))
