import json
from contextlib import closing

import pytest

from tests.broker import Topics, running_broker

PEOPLE = """
relations:
  people:
    kind: pulsar
    url: $pulsar
    topic: $topics/people
    schema: {fields: [{name: id, type: int, nullable: false}, {name: city}]}
  stored: {kind: file, format: parquet, location: $data/stored}
mappings:
  arrived: {kind: relation, relation: people}
targets:
  store: {kind: relation, mapping: arrived, relation: stored, mode: append}
jobs:
  main: {targets: store}
"""
IN_OSLO = "checks: {kind: expression, expression: \"city = 'Oslo'\"}"


def define(shop, topic="", sink="", mode="append"):
    """The topic `people`, which the target `store` takes from. `topic` and `sink` are more keys of the relations."""
    shop.define(PEOPLE)
    shop.edit("    kind: pulsar\n", "".join(f"    {line}\n" for line in ["kind: pulsar", *topic.split("; ")]))
    shop.edit("$data/stored}", f"$data/stored, {sink}}}")
    shop.edit("mode: append", f"mode: {mode}")


def people(*ids, city="Oslo"):
    return [{"id": each, "city": city} for each in ids]


def send_in_batches(topics, records, size):
    """As most producers do: several messages share one entry of the topic."""
    options = {"batching_enabled": True, "batching_max_messages": size, "batching_max_publish_delay_ms": 60_000}
    with closing(topics.client.create_producer(topics.name("people"), block_if_queue_full=True, **options)) as producer:
        for record in records:
            producer.send_async(json.dumps(record).encode(), lambda *_: None)
        producer.flush()


def ids(shop):
    return [row[0] for row in shop.stored("stored")]


def forbid_spark(shop):
    shop.start_spark = lambda: pytest.fail("Spark was started")


@pytest.fixture
def partitioned_topics(shop, tmp_path):
    """As `topics`, on a broker that gives each topic three partitions."""
    with running_broker(tmp_path, partitions=3) as url, Topics.of(url) as topics:
        shop.environment |= {"pulsar": url, "topics": topics.namespace}
        yield topics
