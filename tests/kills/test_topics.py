"""Builds that take from a topic, killed before they publish and before they acknowledge."""

import json

import pytest

from tests.connectors.pulsar.conftest import define, ids, people
from tests.kills.killer import At, Build
from tests.kills.matrix import IS_COMPLETE, cases

BEFORE_PUBLISHING, BEFORE_ACKNOWLEDGING = At(phase="publish", action="begin"), At(action="acknowledge")


class Flow:
    """Of the harness's sites, it has only what a `Build` needs."""

    def __init__(self, shop, topics, connect_url):
        self.shop, self.topics, self.connect_url = shop, topics, connect_url
        self.scenario, self.store = self, "local"

    def kill(self, stop):
        with Build(self, self.connect_url, stop) as build:
            build.reach()
            build.kill()

    def waiting(self):
        return [json.loads(payload)["id"] for payload in self.topics.unacknowledged("people", "shop.store")]


@pytest.fixture
def flow(shop, topics, connect_url):
    return Flow(shop, topics, connect_url)


@pytest.mark.parametrize("mode", ["append", "overwrite"])
def test_files_get_each_message_once(flow, shop, topics, mode):
    define(shop, mode=mode)
    topics.send("people", *people(1, 2))
    flow.kill(BEFORE_PUBLISHING)
    assert (list(shop.data.glob("stored/*.parquet")), flow.waiting()) == ([], [1, 2])
    topics.send("people", *people(3))
    flow.kill(BEFORE_ACKNOWLEDGING)
    assert (ids(shop), flow.waiting()) == ([1, 2, 3], [1, 2, 3])
    topics.send("people", *people(4))
    assert shop.build() == {"store": "built"}
    assert (ids(shop), flow.waiting()) == ([1, 2, 3, 4] if mode == "append" else [4], [])


def test_a_build_with_only_repeats_acknowledges_them(flow, shop, topics):
    define(shop)
    topics.send("people", *people(1))
    flow.kill(BEFORE_ACKNOWLEDGING)
    assert (shop.build(), ids(shop), flow.waiting()) == ({"store": "skipped"}, [1], [])


@pytest.mark.parametrize("partition", ["", "partition: {city: $city}"], ids=["dynamic", "static"])
def test_a_repeat_is_known_in_another_partition(flow, shop, topics, partition):
    define(shop, sink="partitions: {name: city}")
    shop.edit("mode: append", f"mode: append, {partition}")
    shop.edit("relation: people}", "relation: people}\n  only_id: {kind: select, input: arrived, columns: {id: id}}")
    shop.edit("mapping: arrived", "mapping: only_id" if partition else "mapping: arrived")
    shop.environment["city"] = "Oslo"
    topics.send("people", *people(1))
    flow.kill(BEFORE_ACKNOWLEDGING)
    shop.environment["city"] = "Lima"
    topics.send("people", *people(2, city="Lima"))
    shop.build()
    assert shop.stored("stored") == [(1, "Oslo"), (2, "Lima")]


@pytest.mark.parametrize("database", cases(["postgresql"], ["mariadb"]), indirect=True)
def test_a_table_gets_each_message_once(flow, shop, topics, database):
    define(shop)
    table = "kind: jdbcTable, connection: db, table: stored, schema: {fields: [{name: id, type: int}, {name: city}]}"
    shop.edit("kind: file, format: parquet, location: $data/stored", table)
    database.run("CREATE TABLE stored (id int, city text)")
    topics.send("people", *people(1, 2))
    flow.kill(BEFORE_ACKNOWLEDGING)
    assert flow.waiting() == [1, 2]
    topics.send("people", *people(3))
    shop.build()
    assert (sorted(database.run("SELECT id FROM stored")), flow.waiting()) == ([(1,), (2,), (3,)], [])


@pytest.mark.parametrize(
    ("stop", "sent"),
    [(At(action="send", path="flow-assets-#"), [1, 1, 2]), (BEFORE_ACKNOWLEDGING, [1, 2])],
    ids=["before its manifest", "after it"],
)
def test_a_topic_gets_rows_again_only_if_their_manifest_was_not_stored(flow, shop, topics, stop, sent):
    define(shop)
    shop.edit("kind: file, format: parquet, location: $data/stored", "kind: pulsar, url: $pulsar, topic: $topics/out")
    topics.send("people", *people(1))
    flow.kill(stop)
    topics.send("people", *people(2))
    shop.build()
    assert ([record["id"] for record in topics.records("out")], flow.waiting()) == (sent, [])


if IS_COMPLETE:

    @pytest.mark.parametrize("sink", ["", "partitions: {name: city}"], ids=["plain", "dynamic"])
    def test_a_kill_before_any_step_of_publishing_neither_loses_nor_doubles_a_row(flow, shop, topics, sink):
        def send(number):
            topics.send("people", *people(2 * number), *people(2 * number + 1, city="Lima"))

        define(shop, sink=sink)
        send(0)
        shop.build()
        send(1)
        with Build(flow, flow.connect_url) as build:
            assert build.finish().error is None
        steps = [step for step in build.steps if step.phase == "publish"]
        for turn, step in enumerate(steps, 1):
            send(2 * turn)
            flow.kill(At(step.number))
            send(2 * turn + 1)
            shop.build()
            assert (ids(shop), flow.waiting()) == (list(range(4 * turn + 4)), []), step
