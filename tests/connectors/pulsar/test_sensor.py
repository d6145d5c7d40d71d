"""A backlog starts a run."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from flow_assets.watching.run_queue import RunState
from tests.connectors.pulsar.conftest import IN_OSLO, PEOPLE, define, forbid_spark, ids, people
from tests.orchestration.test_sensors import Daemon, instance  # noqa: F401
from tests.support import free_port
from tests.watching.rig import Rig


@pytest.fixture
def rig(shop):
    forbid_spark(shop)
    return Rig(shop)


@pytest.fixture
def daemon(shop, instance, spark):  # noqa: F811
    def start():
        shop.write("assets.yml", "sensors: {main: {retries: 0, retryDelay: 0s}}")
        return Daemon(shop, instance, spark=SimpleNamespace(spark_session=spark))

    return start


def run_all(daemon):
    """Whether each run succeeded, until a tick asks for none."""
    outcomes = []
    while requests := daemon.tick():
        outcomes += [daemon.run(request).success for request in requests]
        assert len(outcomes) < 10
    return outcomes


def test_runs_follow_one_another_until_the_backlog_is_gone(shop, topics, daemon):
    define(shop, "maxMessages: 2")
    daemon = daemon()
    assert (daemon.tick(), daemon.said) == ([], "Nothing new")
    topics.send("people", *people(1))
    (request,) = daemon.tick()
    assert daemon.run(request).success
    # These come before the sensor has seen that run end.
    topics.send("people", *people(2, 3, 4))
    assert run_all(daemon) == [True, True]
    assert ids(shop) == [1, 2, 3, 4]


def test_the_sensor_tries_as_often_as_a_dead_letter_takes(shop, topics, daemon):
    define(shop, "maxRetries: 1", IN_OSLO)
    topics.send("people", *people(1, city="Lima"), *people(2))
    assert run_all(daemon()) == [False, True]
    assert (ids(shop), topics.records("people-DLQ")) == ([2], people(1, city="Lima"))


def test_a_run_that_finds_only_dead_letters_succeeds_before_anything_is_published(shop, topics, daemon):
    define(shop)
    topics.send("people", b"{")
    assert run_all(daemon()) == [True]


def test_a_failing_batch_is_tried_ever_more_rarely_whatever_else_arrives(rig, topics):
    topics.send("people", *people(1))
    assert rig.start(PEOPLE) == ["store"]
    for pause in [60] * 5 + [120, 240, 480, 960, 1920, 3600, 3600]:
        rig.finish(RunState.FAILED)
        topics.send("people", *people(2))
        assert (rig.tick(), rig.tick(after=pause - 1), rig.tick(after=1)) == ([], [], ["store"])
    assert rig.tick() == []


def test_after_a_cancelled_run_the_same_backlog_waits_for_an_hour_or_another_message(rig, topics):
    topics.send("people", *people(1))
    assert rig.start(PEOPLE) == ["store"]
    rig.finish(RunState.CANCELLED)
    assert (rig.tick(), rig.tick(after=3599), rig.tick(after=1)) == ([], [], ["store"])
    rig.finish(RunState.CANCELLED)
    topics.send("people", *people(2))
    assert rig.tick() == ["store"]
    assert len(topics.unacknowledged("people", "shop.store")) == 2


def test_a_topic_that_the_project_writes_is_watched_too_and_what_is_downstream_follows(rig, topics):
    more = """
        mappings: {given: {kind: values, columns: {id: int}, records: [[1]]}, kept: {kind: relation, relation: stored}}
        relations: {copy: {kind: file, location: $data/copy}}
        targets:
          send: {kind: relation, mapping: given, relation: people}
          copy: {kind: relation, mapping: kept, relation: copy}
    """
    rig.shop.define(more, "more")
    rig.partitions["send"].add("")
    topics.send("people", *people(1))
    assert rig.start(PEOPLE.replace("targets: store", "targets: [send, store, copy]")) == ["store copy"]


@pytest.mark.parametrize("kind", ["date", "string"])
def test_a_partitioned_target_takes_messages_into_the_current_window(rig, topics, kind):
    yaml = PEOPLE.replace("$data/stored", "$data/stored/$part")
    yaml = yaml.replace("targets: store", f"targets: store, parameters: {{name: part, type: {kind}}}")
    topics.send("people", *people(1))
    before, runs, after = datetime.now(UTC).date(), rig.start(yaml), datetime.now(UTC).date()
    if kind == "date":
        assert runs in ([f"{before}: store"], [f"{after}: store"])
    else:
        assert (runs, "only partitions in time" in rig.warnings[0]) == ([], True)


def test_a_broker_that_is_down_is_a_warning_of_the_tick(rig, topics, pulsar_url):
    topics.send("people", *people(1))
    rig.shop.environment["pulsar"] = f"pulsar://127.0.0.1:{free_port()}"
    assert (rig.start(PEOPLE), "Connection refused" in rig.warnings[0]) == ([], True)
    rig.shop.environment["pulsar"] = pulsar_url
    assert rig.tick() == ["store"]
