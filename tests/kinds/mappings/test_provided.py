import pytest

from loader.errors import FlowAssetsError


def test_it_reads_a_view_and_always_builds(shop, spark):
    spark.sql("SELECT * FROM VALUES (1, 'a'), (2, NULL) t(id, tag)").createOrReplaceTempView("lent")
    shop.define("""
        mappings:
          m: {kind: provided, table: lent}
        targets:
          out: {kind: relation, mapping: m, relation: {kind: file, format: json, location: $data/out}}
    """)
    assert shop.rows("m") == [(1, "a"), (2, None)]
    shop.build()
    assert shop.plan()["out"].reason == "changes to the table of mapping 'm' cannot be seen"
    spark.catalog.dropTempView("lent")
    with pytest.raises(FlowAssetsError, match=r"mapping 'm': .*`lent` cannot be found"):
        shop.rows("m")
