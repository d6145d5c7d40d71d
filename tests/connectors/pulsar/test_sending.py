"""Rows as messages."""

import json

import pulsar
import pytest

from flow_assets.common.errors import BuildError, ChecksFailed
from loader.errors import ProjectError
from tests.connectors.pulsar.conftest import IN_OSLO, people

SEND = """
relations:
  out:
    kind: pulsar
    url: $pulsar
    topic: $topics/out
mappings:
  given: {kind: values, columns: {id: int, city: string}, records: [[1, Oslo], [2, Lima], [3, null]]}
targets:
  send: {kind: relation, mapping: given, relation: out}
"""


def define(shop, *keys, topic="out"):
    shop.define(SEND.replace("$topics/out\n", "\n    ".join([f"$topics/{topic}", *keys]) + "\n"))


def test_a_row_chooses_its_topic_or_none(shop, topics):
    define(shop, "topicColumn: city", "schema: {fields: {name: id, type: int}}", topic="*")
    shop.build()
    assert (topics.records("Oslo"), topics.records("Lima")) == ([{"id": 1}], [{"id": 2}])


@pytest.mark.parametrize("city", ["Rome", "../Oslo"])
def test_a_topic_outside_the_pattern_stops_all_rows(shop, topics, city):
    define(shop, "topicColumn: city", topic="*Oslo")
    shop.edit("Lima", city)
    with pytest.raises(BuildError, match=f"a row names the topic '{city}'"):
        shop.build()
    assert topics.messages("Oslo") == []


def test_rows_that_fail_a_check_are_not_sent_and_neither_are_the_others(shop, topics):
    define(shop, IN_OSLO)
    with pytest.raises(ChecksFailed):
        shop.build()
    assert topics.messages("out") == []


def test_rejects_become_dead_letters(shop, topics):
    define(shop, "key: id", "checks: {kind: expression, name: low, expression: id < 2, severity: reject}")
    assert shop.run()["send"].rejected == 2
    assert topics.records("out") == people(1)
    letters = sorted((m.partition_key(), json.loads(m.data()), m.properties()) for m in topics.messages("out-DLQ"))
    assert [letter[:2] for letter in letters] == [("2", {"id": 2, "city": "Lima"}), ("3", {"id": 3, "city": None})]
    assert ("low" in letters[0][2]["reject_reason"], letters[0][2]["reject_source"]) == (True, "target 'send'")


def test_the_producer_declares_a_json_schema_that_fits_its_messages(shop, topics, monkeypatch):
    schemas, create = [], pulsar.Client.create_producer

    def spy(client, topic, schema, **options):
        schemas.extend([schema.schema_info()] if topic == topics.name("out") else [])
        return create(client, topic, schema=schema, **options)

    monkeypatch.setattr(pulsar.Client, "create_producer", spy)
    define(shop)
    row = "SELECT 1 AS id, timestamp'2024-01-02 03:04:05.000006' AS at, 1.50 AS price, array('a') AS tags"
    shop.define(f'mappings: {{typed: {{kind: sql, sql: "{row}"}}}}', "typed")
    shop.edit("mapping: given", "mapping: typed")
    shop.build()
    assert topics.records("out") == [{"id": 1, "at": "2024-01-02T03:04:05.000006Z", "price": 1.5, "tags": ["a"]}]
    (schema,) = schemas
    types = {field["name"]: field["type"] for field in json.loads(schema.schema())["fields"]}
    assert (schema.schema_type().name, types["id"], types["at"], types["price"]) == ("JSON", "int", "string", "double")


def test_a_row_beyond_the_brokers_largest_message_arrives_whole(shop, topics):
    define(shop)
    shop.define("""mappings: {large: {kind: sql, sql: "SELECT repeat('x', 6000000) AS text"}}""", "large")
    shop.edit("mapping: given", "mapping: large")
    shop.define(
        """
        mappings: {back: {kind: relation, relation: out}, size: {kind: sql, sql: SELECT length(value) AS n FROM back}}
        relations: {sizes: {kind: file, format: parquet, location: $data/sizes}}
        targets: {measure: {kind: relation, mapping: size, relation: sizes}}
        """,
        "back",
    )
    shop.build()
    assert (shop.stored("sizes"), topics.unacknowledged("out", "shop.measure")) == ([(6_000_011,)], [])


def test_what_was_sent_is_known_without_the_state_folder(shop, topics, monkeypatch, tmp_path):
    define(shop)
    shop.build()
    monkeypatch.setenv("FLOW_ASSETS_HOME", str(tmp_path / "elsewhere"))
    assert (shop.build(), len(topics.messages("out"))) == ({"send": "skipped"}, 3)
    assert (shop.build(force=True), len(topics.messages("out"))) == ({"send": "built"}, 6)
    assert shop.build() == {"send": "skipped"}


def test_a_key_stays_in_one_partition(shop, partitioned_topics):
    define(shop, "key: city")
    shop.edit("[3, null]", "[3, Oslo], [4, Oslo]")
    assert (shop.build(), shop.build()) == ({"send": "built"}, {"send": "skipped"})
    of_oslo = [message for message in partitioned_topics.messages("out") if message.partition_key() == "Oslo"]
    assert [json.loads(message.data())["id"] for message in of_oslo] == [1, 3, 4]
    assert len({message.topic_name() for message in of_oslo}) == 1


def test_a_missing_key_column_is_named(shop, topics):
    define(shop, "key: ciyt")
    with pytest.raises(ProjectError, match=r"(?s)no column 'ciyt'.*city"):
        shop.build()
