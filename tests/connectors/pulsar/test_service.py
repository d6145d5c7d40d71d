"""What Apache's client and broker do on a busy or distant cluster, which pulsar-lite on loopback does not show."""

from contextlib import closing
from types import SimpleNamespace

import asyncssh
import pulsar
import pytest

from flow_assets.common.errors import StorageError
from flow_assets.connectors.pulsar import receiving, renewing_consumer
from flow_assets.connectors.pulsar.broker import Outgoing
from flow_assets.core.relations.destination import Mode
from flow_assets.core.relations.manifest_store import ManifestEntry
from flow_assets.core.relations.subscription import Message, SubscriptionBusy, marks_of
from flow_assets.storage.manifest import Manifest
from flow_assets.storage.stores import Stores
from tests.connectors.pulsar.conftest import define, people, send_in_batches
from tests.connectors.pulsar.relay import MESSAGE, SUBSCRIBE, kind_of, relaying
from tests.records import build_record
from tests.support import wait_for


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


def renewed(subscription, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(renewing_consumer, "_SECONDS_OF_LIFE", 0)
        subscription.confirm()


def test_a_held_subscription_changes_its_consumer_and_acknowledges_only_its_batch(shop, topics, monkeypatch):
    topics.send("people", b"1", b"2", b"3")
    with topic(shop, "maxMessages: 2").subscribe("store", patient=False) as subscription:
        batch = subscription.receive(after()).messages
        with monkeypatch.context() as patch:
            patch.setattr(renewing_consumer, "_SECONDS_OF_LIFE", 0)
            wait_for(lambda: subscription.inbox.consumer.renewals, "a new consumer", seconds=60)
        subscription.acknowledge(batch)
    assert topics.unacknowledged("people", "shop.store") == [b"3"]


def test_a_subscription_that_cannot_be_taken_again_stops_the_build(shop, topics, relay, monkeypatch):
    topics.send("people", b"1")
    with topic(shop, "timeout: 1s").subscribe("store", patient=False) as subscription:
        subscription.receive(after())
        relay.to_broker = lambda frame: [] if kind_of(frame) == SUBSCRIBE else [frame]
        with pytest.raises(StorageError, match="the subscription was lost"):
            renewed(subscription, monkeypatch)
    assert topics.unacknowledged("people", "shop.store") == [b"1"]


def test_the_wait_for_a_subscription_ends_and_says_how_to_find_its_holder(shop, topics, monkeypatch):
    monkeypatch.setattr("flow_assets.connectors.pulsar.broker._TIMEOUTS_OF_PATIENCE", 1)
    relation, message = topic(shop, "timeout: 1s"), r"(?s)gave up after 1 s.*'shop.store'.*topics stats persistent://"
    with (
        relation.subscribe("store", patient=False),
        pytest.raises(SubscriptionBusy, match=message),
        relation.subscribe("store", patient=True),
    ):
        pass


def send_chunked(topics):
    """A message of two chunks, and then a small one."""
    with closing(topics.client.create_producer(topics.name("people"), chunking_enabled=True)) as producer:
        producer.send(b"x" * 5_400_000)
        producer.send(b"small")


def first_chunks_twice(frame):
    return [frame, frame] if len(frame) > 3_000_000 else [frame]


def test_a_chunked_message_that_comes_after_a_later_one_is_no_repeat(shop, topics):
    send_chunked(topics)
    relation = topic(shop)
    with relation.subscribe("store", patient=False) as subscription:
        large, small = subscription.receive(after()).messages
    for published, new in [([small], [large.id]), ([small, large], [])]:
        with relation.subscribe("store", patient=False) as subscription:
            assert [message.id for message in subscription.peek(after(*published)).messages] == new


def test_a_message_that_the_client_skips_is_refused_and_stays(shop, topics, relay):
    send_chunked(topics)
    topic(shop)
    relay.to_client = first_chunks_twice
    # In a process of its own, since the tests' client has taken the log of this one.
    done = shop.command("job", "build", "main")
    assert (done.returncode, "a chunk came twice at" in done.stderr) == (3, True), done.stderr
    assert list(map(len, topics.unacknowledged("people", "shop.store"))) == [5_400_000, 5]


def test_a_read_stops_at_an_encrypted_message(shop, topics, tmp_path):
    key, public, private = asyncssh.generate_private_key("ssh-rsa"), tmp_path / "public", tmp_path / "private"
    key.write_public_key(public, "pkcs8-pem")
    key.write_private_key(private, "pkcs1-pem")
    encrypting = {"encryption_key": "k", "crypto_key_reader": pulsar.CryptoKeyReader(str(public), str(private))}
    topics.send("people", b"1")
    with closing(topics.client.create_producer(topics.name("people"), **encrypting)) as producer:
        producer.send(b"2")
    topics.send("people", b"3")
    relation = topic(shop)
    with relation.subscribe("store", patient=False) as subscription:
        (first,) = subscription.receive(after()).messages
    with (
        relation.subscribe("store", patient=False) as subscription,
        pytest.raises(StorageError, match=r"the message \d+:1:-1:-1 of people is encrypted"),
    ):
        subscription.receive(after(first))
    assert (first.payload, topics.unacknowledged("people", "shop.store")) == (b"1", [b"3"])


def test_a_topics_record_can_be_amended_and_keeps_its_batches(shop, topics):
    relation = topic(shop)
    destination = relation.destination({}, Mode.APPEND, "send", Stores(shop.load()))
    with destination.lock():
        destination._manifests.put(ManifestEntry(Manifest.of_build("c", build_record("shop"), "one")))
    with destination.lock():
        destination.amend(build_record("shop", rows=7))
    published = destination.published()
    assert (published.version, published.record.rows, published.batches) == ("c", 7, ["one"])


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
            subscription.send_dead_letters({Message("", (0,), 0, "0", b"bad", None, {}): "it is bad"})


def test_properties_that_no_chunk_can_hold_are_named(shop, topics):
    relation = topic(shop)
    with relation.connect() as broker, pytest.raises(StorageError, match=r"(?s)MessageTooBig.*key and properties"):
        broker.send([Outgoing(relation.topic_name, b"{}", properties={"note": "x" * 6_000_000})])
