import pytest

from loader.errors import FlowAssetsError

GROUPS = """
    mappings:
      m:
        kind: groupedAggregate
        input: people
        partitions: 2
        aggregations: {n: count(*), oldest: max(age)}
        groups:
          by_city: {dimensions: city}
          crowded: {dimensions: CITY, aggregations: oldest, having: n > 1}
          total: {filter: age >= 30}
"""


def test_each_group_is_an_output(shop):
    shop.define(GROUPS)
    assert shop.rows("m:by_city") == [("Oslo", 2, 30), ("Rome", 1, 50), (None, 1, 20)]
    assert shop.table("m:crowded") == ([("CITY", "string"), ("oldest", "int")], [("Oslo", 30)])
    assert shop.rows("m:total") == [(2, 50)]
    assert len(shop.rows("m:cache")) == 7
    with pytest.raises(FlowAssetsError, match="no output 'main'"):
        shop.rows("m")


def test_no_rows_give_no_groups(shop):
    shop.define(GROUPS.replace("people", "nobody"))
    assert shop.rows("m:cache") == []


def test_the_groups_come_from_the_cache(shop, planned, capsys):
    shop.define(GROUPS.replace("partitions: 2", "cache: MEMORY_ONLY"))
    planned("m:total").explain()
    assert "InMemoryRelation" in capsys.readouterr().out


def test_a_mistake_is_refused_without_spark(early_refusal):
    definition = "kind: groupedAggregate, input: people, aggregations: {n: count(*)}, groups: {a: {aggregations: x}}"
    assert "no aggregation 'x'" in early_refusal(definition)
