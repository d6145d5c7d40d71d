"""Batches, subscriptions and acknowledgements."""

import json
import time
from contextlib import ExitStack
from datetime import datetime

import pytest

from flow_assets.common.errors import ChecksFailed
from flow_assets.connectors.pulsar import renewing_consumer
from flow_assets.core.decision import Action
from flow_assets.core.runtime import Progress
from tests.broker import Topics, running_broker
from tests.connectors.pulsar.conftest import IN_OSLO, define, forbid_spark, ids, people, send_in_batches
from tests.support import contents, free_port


@pytest.mark.parametrize("bound", ["maxMessages: 2", "maxSize: 60"])
def test_a_batch_is_bounded_and_the_rest_waits(shop, topics, bound):
    define(shop, bound, mode="overwrite")
    topics.send("people", *people(1, 2, 3))
    assert (shop.build(), ids(shop)) == ({"store": "built"}, [1, 2])
    assert list(map(json.loads, topics.unacknowledged("people", "shop.store"))) == people(3)
    assert (shop.build(), ids(shop)) == ({"store": "built"}, [3])


def test_a_bound_may_cut_through_a_producers_batch(shop, topics):
    define(shop, "maxMessages: 1250; receiverQueueSize: 10000")
    send_in_batches(topics, people(*range(3000)), size=100)
    assert [shop.run()["store"].rows for _ in range(3)] == [1250, 1250, 500]
    assert (ids(shop), topics.unacknowledged("people", "shop.store")) == (list(range(3000)), [])


def test_each_partition_of_a_topic_has_its_own_mark(shop, partitioned_topics):
    define(shop, "maxMessages: 20; messageColumns: {id: message}")
    partitioned_topics.send("people", *people(*range(30)))
    assert [shop.run()["store"].rows for _ in range(2)] == [20, 10]
    assert ids(shop) == list(range(30))
    assert {row[2].split(":")[2] for row in shop.stored("stored")} == {"0", "1", "2"}
    # pulsar-lite drops all acknowledgements to such a topic, so every message has come again.
    assert shop.build() == {"store": "skipped"}


def test_latest_begins_with_the_first_build(shop, topics):
    define(shop, "startAt: latest")
    topics.send("people", *people(1))
    assert shop.build() == {"store": "skipped"}
    topics.send("people", *people(2))
    assert (shop.build(), ids(shop)) == ({"store": "built"}, [2])


def test_without_messages_nothing_starts_and_nothing_is_overwritten(shop, topics):
    define(shop, mode="overwrite")
    topics.send("people", *people(1))
    shop.build()
    before = contents(shop.data)
    forbid_spark(shop)
    shop.edit("relation: people}", "relation: people, filter: id > 0}")
    assert (shop.build(force=True), contents(shop.data)) == ({"store": "skipped"}, before)


def test_each_target_gets_every_message(shop, topics):
    define(shop)
    shop.edit("targets: store", "targets: [store, other]")
    shop.define("targets: {other: {kind: relation, mapping: arrived, relation: {kind: file, location: $data/o}}}", "o")
    topics.send("people", *people(1, 2))
    assert {name: report.rows for name, report in shop.run().items()} == {"store": 2, "other": 2}


def test_a_failed_build_acknowledges_nothing(shop, topics):
    define(shop, "subscription: ours", IN_OSLO)
    topics.send("people", *people(1), *people(2, city="Lima"))
    with pytest.raises(ChecksFailed):
        shop.build()
    assert len(topics.unacknowledged("people", "ours")) == 2
    define(shop, "subscription: ours")
    assert (shop.build(), ids(shop), topics.unacknowledged("people", "ours")) == ({"store": "built"}, [1, 2], [])


def test_planning_showing_and_testing_acknowledge_nothing(shop, topics, connect_url):
    define(shop)
    test = """
        tests:
          unmocked: {assertions: {rows: {kind: sql, query: SELECT id FROM arrived, expected: [[1]]}}}
          mocked:
            targets: store
            overrideRelations: {people: {kind: mock, records: [[7, Rome]]}}
            assertions: {rows: {kind: sql, query: SELECT id FROM arrived, expected: [[7]]}}
    """
    shop.define(test, "tests")
    topics.send("people", *people(1), b"{")
    assert (shop.plan()["store"].action, shop.rows("arrived")) == (Action.BUILD, [(1, "Oslo")])
    done = shop.command("--spark-master", connect_url, "test", "run", "-k")
    assert "a test reads no topic" in done.stdout + done.stderr
    assert "1 passed" in done.stdout + done.stderr
    assert (len(topics.unacknowledged("people", "shop.store")), topics.messages("people-DLQ")) == (2, [])


def test_the_envelope_becomes_columns_and_without_a_schema_the_payload_is_text(shop, topics):
    define(shop, "messageColumns: {key: k, properties: p, publishTime: t}")
    shop.edit("schema:", "# schema:")
    topics.send("people", "grüß".encode(), partition_key="a", properties={"from": "till"})
    shop.build()
    ((*row, sent),) = shop.stored("stored")
    assert row == ["grüß", "a", {"from": "till"}]
    assert sent == datetime.fromtimestamp(topics.messages("people")[0].publish_timestamp() / 1000)


def test_a_broker_that_is_set_up_anew_may_repeat_positions(shop, tmp_path):
    define(shop)
    port = free_port()
    for number in (1, 2):
        (folder := tmp_path / str(number)).mkdir()
        with running_broker(folder, port) as url, Topics.of(url, "public/default") as topics:
            shop.environment |= {"pulsar": url, "topics": topics.namespace}
            topics.send("people", *people(number))
            assert shop.build() == {"store": "built"}
    assert ids(shop) == [1, 2]


def test_a_broker_that_dies_before_the_acknowledgement_costs_no_row(shop, tmp_path):
    class Outage(Progress):
        def phase(self, report, name):
            if name == "publish":
                broker.close()

    define(shop, "timeout: 1s")
    port = free_port()
    with ExitStack() as broker:
        url = broker.enter_context(running_broker(tmp_path, port))
        shop.environment |= {"pulsar": url, "topics": "public/default"}
        with Topics.of(url, "public/default") as topics:
            topics.send("people", *people(1))
        assert shop.build(progress=Outage()) == {"store": "built"}
    with running_broker(tmp_path, port), Topics.of(url, "public/default") as topics:
        assert len(topics.unacknowledged("people", "shop.store")) == 1
        topics.send("people", *people(2))
        shop.build()
    assert ids(shop) == [1, 2]


@pytest.mark.parametrize("broker", ["topics", "partitioned_topics"])
def test_a_build_that_outlasts_its_consumer_publishes_each_message_once(shop, request, broker, monkeypatch):
    class Slow(Progress):
        def phase(self, report, name):
            if name == "publish":
                monkeypatch.setattr(renewing_consumer, "_SECONDS_OF_LIFE", 1.0)
                time.sleep(1)

    define(shop, "timeout: 3s")
    request.getfixturevalue(broker).send("people", *people(1, 2, 3))
    assert shop.build(progress=Slow()) == {"store": "built"}
    monkeypatch.setattr(renewing_consumer, "_SECONDS_OF_LIFE", 30.0)
    assert (shop.build(), ids(shop)) == ({"store": "skipped"}, [1, 2, 3])
