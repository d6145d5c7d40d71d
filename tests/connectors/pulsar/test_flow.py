"""From rows to a topic, and from there to files."""

FLOW = """
relations:
  people:
    kind: pulsar
    url: $pulsar
    topic: $topics/people
    key: id
    properties: {origin: shop}
    propertyColumns: [city]
    schema: {fields: [{name: id, type: int}, {name: city}]}
  stored: {kind: file, format: parquet, location: $data/stored}
mappings:
  given: {kind: values, columns: {id: int, city: string}, records: [[1, Oslo], [2, null]]}
  arrived: {kind: relation, relation: people}
targets:
  store: {kind: relation, mapping: arrived, relation: stored, mode: append}
  send: {kind: relation, mapping: given, relation: people}
"""


def test_rows_go_through_a_topic_once(shop, topics):
    shop.define(FLOW)
    assert list(shop.build().items()) == [("send", "built"), ("store", "built")]
    assert shop.stored("stored") == [(1, "Oslo"), (2, None)]
    assert [(m.partition_key(), m.properties(), m.data()) for m in topics.messages("people")] == [
        ("1", {"origin": "shop", "city": "Oslo"}, b'{"id":1,"city":"Oslo"}'),
        ("2", {"origin": "shop"}, b'{"id":2,"city":null}'),
    ]
    assert topics.unacknowledged("people", "shop.store") == []
    assert shop.build() == {"send": "skipped", "store": "skipped"}
    shop.edit("[[1, Oslo], [2, null]]", "[[3, Lima]]")
    assert shop.build() == {"send": "built", "store": "built"}
    assert shop.stored("stored") == [(1, "Oslo"), (2, None), (3, "Lima")]
