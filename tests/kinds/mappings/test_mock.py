from loader.yaml_reader import read_yaml

ABSENT = """
        relations:
          absent: {kind: file, location: $data/absent, schema: {fields: [{name: id, type: int}, {name: city}]}}
        mappings:
          original: {kind: relation, relation: absent}
          m: {kind: mock, mapping: original, records: [[1, Oslo], 2]}
          groups: {kind: groupedAggregate, input: original, aggregations: {n: count(*)}, groups: {a: {dimensions: id}}}
          mocked_groups: {kind: mock, mapping: groups}
        targets:
          out: {kind: relation, mapping: m, relation: {kind: file, format: json, location: $data/out}}
"""


def test_it_has_the_outputs_and_columns_of_an_original_without_data(shop):
    shop.define(ABSENT)
    assert shop.table("m") == ([("id", "int"), ("city", "string")], [(1, "Oslo"), (2, None)])
    assert shop.table("mocked_groups:a") == ([("id", "int"), ("n", "bigint")], [])


def test_a_record_may_leave_out_a_column_that_the_original_always_fills(shop):
    shop.define("mappings: {m: {kind: mock, mapping: people, records: {city: Lima}}}")
    assert shop.rows("m") == [(None, "Lima", None)]


def test_a_target_depends_on_the_definitions_of_the_original_and_not_on_its_data(shop):
    shop.define(ABSENT)
    assert shop.load().scope().entity("target", "out").reads() == []
    assert [shop.build()["out"] for _ in range(2)] == ["built", "skipped"]
    shop.edit("type: int", "type: long")
    assert shop.plan()["out"].reason == "mapping 'm' changed"


def test_an_override_mocks_what_it_overrides(shop, planned):
    shop.define("mappings: {m: {kind: filter, input: people, condition: id > 0}}")
    mock = read_yaml(shop.write("mock.yml", "{kind: mock, records: 9}"))
    assert list(map(tuple, planned("m", mapping={"people": mock}).collect())) == [(9, None, None)]


def test_a_mistake_is_refused_without_spark(early_refusal):
    assert "from itself" in early_refusal("kind: mock")
    assert "peeple" in early_refusal("kind: mock, mapping: peeple")
