"""What Apache's client and broker do on a busy or distant cluster, which pulsar-lite on loopback does not show."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from flow_assets.errors import StorageError
from flow_assets.relations.subscription import Message, marks_of
from flow_assets.topics import receiving
from flow_assets.topics.broker import Outgoing
from tests.support import wait_for
from tests.topics.conftest import define, people, send_in_batches
from tests.topics.relay import MESSAGE, SUBSCRIBE, kind_of, relaying


@pytest.fixture
def relay(shop, topics, pulsar_url):
    with relaying(pulsar_url) as relay:
        shop.environment["pulsar"] = relay.url
        yield relay


def topic(shop, keys=""):
    define(shop, keys)
    return shop.load().scope().entity("relation", "people")


def after(*messages):
    marks = marks_of(messages, {})
    return SimpleNamespace(here=marks, anywhere=marks)


def test_the_chunks_of_many_producers_may_be_interleaved(shop, topics, relay, monkeypatch):
    monkeypatch.setattr(receiving, "_MAKING_SURE", 20_000)
    count, size, heads, tails = 11, 5_400_000, {}, {}

    def is_whole():
        return len(heads) == len(tails) == count

    def first_chunks_first(frame):
        if kind_of(frame) != MESSAGE:
            return [frame]
        if frame.endswith(b"nudge"):
            return []
        # By their content, since pulsar-lite may repeat some.
        (heads if len(frame) > size / 2 else tails)[frame[-1]] = frame
        return [chunks[number] for chunks in (heads, tails) for number in range(count)] if is_whole() else []

    relay.to_client = first_chunks_first
    with topic(shop, f"maxSize: 100MB; maxMessages: {count}").subscribe("store", patient=False) as subscription:
        with closing(topics.client.create_producer(topics.name("people"), chunking_enabled=True)) as producer:
            for number in range(count):
                producer.send(bytes([number]) * size)
            # pulsar-lite may hold the last chunk back until another message arrives.
            wait_for(lambda: producer.send(b"nudge") and is_whole(), "the broker to deliver every chunk", seconds=60)
        assert [message.payload[0] for message in subscription.receive(after()).messages] == list(range(count))


def test_a_held_subscription_keeps_flowing_and_acknowledges_only_its_batch(shop, topics, relay, monkeypatch):
    monkeypatch.setattr(receiving, "_SECONDS_BETWEEN_DRAINS", 0.01)
    count, delivered = 1600, set()
    topics.send("people", *people(*range(count)))

    def noting(frame):
        delivered.add(frame.rpartition(b'"id": ')[2] if kind_of(frame) == MESSAGE else None)
        return [frame]

    relay.to_client = noting
    with topic(shop, "maxMessages: 1").subscribe("store", patient=False) as subscription:
        batch = subscription.receive(after()).messages
        wait_for(lambda: len(delivered - {None}) == count, "the messages beyond the client's queue", seconds=60)
        subscription.acknowledge(batch)
    assert len(topics.unacknowledged("people", "shop.store")) == count - 1


def test_the_rest_of_a_producers_last_batch_is_waited_for(shop, topics):
    send_in_batches(topics, people(1, 2), size=2)
    relation, waits = topic(shop, "maxMessages: 1"), []
    with relation.subscribe("store", patient=False) as subscription:
        (first,) = subscription.receive(after()).messages
    with relation.subscribe("store", patient=False) as subscription:
        inbox, receive = subscription.inbox, subscription.inbox.consumer.receive
        # Apache's broker names the last message of the batch.
        inbox.last, inbox._next = (*first.position[:2], 1), lambda limit: waits.append(limit) or receive(60_000)
        assert [message.position[2] for message in subscription.peek(after(first)).messages] == [1]
    assert waits[0] == receiving._EXPECTING


def test_no_dead_letter_is_sent_while_nothing_may_be_there_to_keep_it(shop, topics, relay):
    relation = topic(shop, "timeout: 1s")
    with relation.subscribe("store", patient=False) as subscription:
        relay.to_broker = lambda frame: [] if kind_of(frame) == SUBSCRIBE else [frame]
        with pytest.raises(StorageError, match=r"the topic people-DLQ .*: no answer within 1 s"):
            subscription.set_aside({Message("", (0,), 0, "0", b"bad", None, {}): "it is bad"})


def test_properties_that_no_chunk_can_hold_are_named(shop, topics):
    relation = topic(shop)
    with relation.connect() as broker, pytest.raises(StorageError, match=r"(?s)MessageTooBig.*key and properties"):
        broker.send([Outgoing(relation.topic_name, b"{}", properties={"note": "x" * 6_000_000})])
