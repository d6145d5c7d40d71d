import pytest

from loader.errors import FlowAssetsError

MOCK = """
    relations:
      real:
        kind: file
        location: $data/real
        schema: {fields: [{name: id, type: int}, {name: city, default: Oslo}]}
        partitions: [{name: year, type: int}]
      fake: {kind: mock, relation: real, records: [[1, null, 2020], 2]}
    mappings:
      m: {kind: relation, relation: fake}
    targets:
      out: {kind: relation, mapping: m, relation: fake, partition: {year: 2021}}
"""


def test_a_read_gives_all_records_in_the_columns_of_the_original(shop):
    shop.define(MOCK)
    assert shop.stored("fake", year=1999) == [(1, None, 2020), (2, "Oslo", None)]


def test_a_write_is_evaluated_and_touches_no_data(shop):
    shop.define(MOCK)
    report = shop.run()["out"]
    assert (report.error, report.rows) == (None, 2)
    assert shop.build(phase="verify") == {"out": "verified"}
    assert list(shop.data.iterdir()) == []


def test_an_original_without_a_schema_lends_the_columns_of_its_data(shop):
    shop.put("real/a.json", '{"id": 1}')
    shop.define("""
        relations:
          real: {kind: file, format: json, location: $data/real}
          fake: {kind: mock, relation: real, records: 5}
          none: {kind: mock, relation: real}
    """)
    assert (shop.stored("fake"), shop.stored("none")) == ([(5,)], [])


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [("relation: real, ", "", "from itself"), ("2020], 2", "2020], x", "'x' is not a valid int")],
)
def test_a_mistake_shows_without_spark(shop, old, new, words):
    shop.define(MOCK.replace(old, new))
    with pytest.raises(FlowAssetsError, match=f"main.yml:8: relation 'fake': .*{words}"):
        shop.load().scope().entity("target", "out").requires()
