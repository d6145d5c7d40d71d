def test_the_rows_are_spread(shop, planned):
    shop.define("""
        mappings:
          many: {kind: sql, sql: "SELECT * FROM range(0, 100, 1, 4)"}
          m: &m {kind: rebalance, partitions: 2, input: many}
          same: {<<: *m, input: people, filter: id > 1}
          none: {<<: *m, input: nobody}
    """)
    assert len(planned("m").selectExpr("spark_partition_id()").distinct().collect()) == 2
    assert shop.rows("same") == [(2, "Oslo", None), (3, "Rome", 50), (4, None, 20)]
    assert shop.rows("none") == []


def test_a_mistake_is_refused_without_spark(early_refusal):
    assert "greater than 0" in early_refusal("kind: rebalance, input: people, partitions: 0")
