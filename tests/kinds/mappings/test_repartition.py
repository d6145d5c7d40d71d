def test_the_rows_stay_as_they_are(shop):
    shop.define("""
        mappings:
          m: &m {kind: repartition, columns: city, input: people}
          none: {<<: *m, input: nobody}
    """)
    assert shop.rows("m") == [(1, "Oslo", 30), (2, "Oslo", None), (3, "Rome", 50), (4, None, 20)]
    assert shop.rows("none") == []


def test_each_partition_can_be_sorted(shop, planned):
    shop.define("mappings: {m: {kind: repartition, input: people, columns: age, partitions: 1, sort: true}}")
    assert [row.id for row in planned("m").collect()] == [2, 4, 1, 3]


def test_a_mistake_is_refused_without_spark(early_refusal):
    assert "needs 'columns'" in early_refusal("kind: repartition, input: people")
