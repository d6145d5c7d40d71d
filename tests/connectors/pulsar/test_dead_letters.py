"""Messages that cannot be parsed or keep failing, and the log topic."""

import pytest
from pyarrow import parquet

from flow_assets.common.errors import BuildError, ChecksFailed
from tests.connectors.pulsar.conftest import IN_OSLO, define, ids, people

UNFIT = {
    b"{": "it is not JSON",
    b"": "it is not JSON",
    b"[1]": "it is not a JSON object",
    b'{"city": "\xff"}': "it is not UTF-8",
    b'{"city": "Oslo"}': "it lacks 'id'",
    b'{"id": "two"}': "'id' is \"two\", which does not fit",
    b'{"id": 99999999999}': "'id' is 99999999999, which does not fit",
}


def raising(shop, condition):
    sql = f"SELECT id, if({condition}, raise_error('no such city'), city) AS city FROM arrived"
    shop.define(f'mappings: {{risky: {{kind: sql, sql: "{sql}"}}}}', "risky")
    shop.edit("mapping: arrived", "mapping: risky")


def failures(shop, builds):
    return [bool(shop.run()["store"].error) for _ in range(builds)]


def test_what_cannot_be_parsed_is_set_aside_at_once_as_it_came(shop, topics):
    define(shop, "deadLetterTopic: $topics/dead; logTopic: $topics/log")
    topics.send("people", *people(1), *UNFIT, *people(2), partition_key="k", properties={"from": "till"})
    assert (shop.build(), ids(shop), topics.unacknowledged("people", "shop.store")) == ({"store": "built"}, [1, 2], [])
    letters = topics.messages("dead")
    assert [letter.data() for letter in letters] == list(UNFIT)
    for letter in letters:
        properties = letter.properties()
        assert properties["reject_reason"].startswith(UNFIT[letter.data()])
        assert (letter.partition_key(), properties["from"]) == ("k", "till")
        assert (properties["reject_source"], properties["reject_subscription"]) == (topics.name("people"), "shop.store")
    (entry,) = topics.records("log")
    assert (entry["level"], entry["target"], "7 dead letters" in entry["message"]) == ("warning", "store", True)


def test_a_batch_of_nothing_but_dead_letters_overwrites_nothing(shop, topics):
    define(shop, mode="overwrite")
    topics.send("people", *people(1))
    shop.build()
    topics.send("people", b"{")
    report = shop.run()["store"]
    assert (report.status, ids(shop), len(topics.messages("people-DLQ"))) == ("skipped", [1], 1)
    assert [report.stages["people"][f"records.{name}"] for name in ("in", "out", "error")] == [1, 0, 1]
    assert topics.unacknowledged("people", "shop.store") == []


def test_a_value_that_spark_would_guess_at_is_a_dead_letter(shop, topics):
    define(shop)
    inner = "{kind: struct, fields: [{name: x, nullable: false}]}"
    types = {"at": "timestamp", "day": "date", "price": "'decimal(9,2)'", "tiny": "byte", "inner": inner}
    shop.edit("{name: city}", ", ".join(f"{{name: {name}, type: {kind}}}" for name, kind in types.items()))
    good = {"at": 1700000000, "day": "2013-01-23", "price": 1.5, "tiny": -128, "inner": {"x": "y"}}
    bad = {"at": 1700000000000, "day": "12", "price": "1,5", "tiny": 200, "inner": {}}
    topics.send("people", good | {"id": 1}, *(good | {"id": 2, name: value} for name, value in bad.items()))
    assert (shop.build(), ids(shop)) == ({"store": "built"}, [1])
    reasons = [letter.properties()["reject_reason"] for letter in topics.messages("people-DLQ")]
    assert [reason.split("'")[1] for reason in reasons] == ["at", "day", "price", "tiny", "inner.x"]


def test_keys_and_places_follow_the_rules_of_files(shop, topics):
    define(shop)
    shop.edit("{name: city}", "{name: city}, {name: price, type: decimal}")
    topics.send("people", {"ID": 1, "city_name": "Oslo"})
    with pytest.raises(BuildError, match=r"no record has the key 'city'\. Did you mean 'city_name'"):
        shop.build()
    topics.send("people", {"id": 2, "City": "Lima", "price": 20.0}, {"id": 3, "price": 19.99})
    assert (shop.build(), ids(shop)) == ({"store": "built"}, [1, 2])
    (letter,) = topics.messages("people-DLQ")
    assert letter.properties()["reject_reason"].startswith("'price' is 19.99")


def test_an_overwrite_keeps_the_rejects_of_earlier_batches(shop, topics):
    define(shop, sink=IN_OSLO.replace("{", "{severity: reject, "), mode="overwrite")
    for batch in (people(1) + people(2, city="Lima"), people(3), people(4) + people(5, city="Lima")):
        topics.send("people", *batch)
        shop.build()
    rejected = parquet.read_table(shop.data / "stored_rejects")["id"].to_pylist()
    assert (ids(shop), sorted(rejected)) == ([4], [2, 5])


def test_a_function_may_raise_on_a_whole_batch(shop, topics):
    define(shop)
    shop.write("own.py", "def f(person): raise ValueError('no')")
    shop.define("mappings: {called: {kind: python, input: arrived, function: 'own.py:f', mode: records}}", "own")
    shop.edit("mapping: arrived", "mapping: called")
    topics.send("people", *people(1))
    assert (shop.run()["store"].rejected, topics.unacknowledged("people", "shop.store")) == (1, [])


def test_a_message_is_retried_five_times_and_then_blocks_no_other(shop, topics):
    define(shop, sink=IN_OSLO)
    topics.send("people", *people(1), *people(2, city="Lima"))
    assert failures(shop, 5) == [True] * 5
    topics.send("people", *people(3))
    assert (failures(shop, 1), ids(shop)) == ([False], [1, 3])
    (letter,) = topics.messages("people-DLQ")
    assert (b"Lima" in letter.data(), "it kept failing" in letter.properties()["reject_reason"]) == (True, True)
    assert topics.unacknowledged("people", "shop.store") == []


def test_a_message_that_makes_spark_fail_is_blamed_once_another_passes(shop, topics):
    define(shop, "maxRetries: 0")
    raising(shop, "city = 'Atlantis'")
    topics.send("people", *people(1, city="Atlantis"))
    assert failures(shop, 1) == [True]
    topics.send("people", *people(2))
    assert (failures(shop, 1), ids(shop)) == ([False], [2])
    assert "no such city" in topics.messages("people-DLQ")[0].properties()["reject_reason"]


def test_of_two_messages_with_one_key_the_later_is_to_blame(shop, topics):
    define(shop, "maxRetries: 0", "schema: {fields: [{name: id, type: int}, {name: city}], primaryKey: id}")
    topics.send("people", *people(1), *people(1, city="Lima"))
    shop.build()
    assert (shop.stored("stored"), topics.records("people-DLQ")) == ([(1, "Oslo")], people(1, city="Lima"))


@pytest.mark.parametrize("condition", ["id > 0", "misspelled"], ids=["every row fails", "the query is wrong"])
def test_a_failure_that_is_no_messages_fault_drains_nothing(shop, topics, condition):
    define(shop, "maxRetries: 0")
    raising(shop, condition)
    topics.send("people", *people(1, 2))
    assert failures(shop, 1) == [True]
    assert (len(topics.unacknowledged("people", "shop.store")), topics.messages("people-DLQ")) == (2, [])


def test_the_log_topic_gets_warnings_of_checks_and_errors_but_not_again_from_a_skip(shop, topics):
    define(shop, "logTopic: $topics/log", IN_OSLO.replace("{", "{severity: warn, name: nordic, "))
    topics.send("people", *people(1, city="Lima"))
    assert (shop.build(), shop.build()) == ({"store": "built"}, {"store": "skipped"})
    shop.edit("severity: warn, ", "")
    topics.send("people", *people(2, city="Lima"))
    with pytest.raises(ChecksFailed):
        shop.build()
    entries = topics.records("log")
    assert [(entry["level"], "nordic" in entry["message"]) for entry in entries] == [("warning", True), ("error", True)]
