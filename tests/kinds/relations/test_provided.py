def test_it_reads_a_view_as_it_is_and_always_builds(shop, spark):
    spark.sql("SELECT * FROM VALUES (1, 'a'), (2, NULL) t(id, tag)").createOrReplaceTempView("handed")
    shop.define("""
        relations:
          view: {kind: provided, table: handed, schema: {fields: [{name: id}]}}
        mappings:
          m: {kind: relation, relation: view}
        targets:
          out: {kind: relation, mapping: m, relation: {kind: file, format: json, location: $data/out}}
    """)
    assert shop.rows("m") == [(1, "a"), (2, None)]
    shop.build()
    assert shop.plan()["out"].reason == "changes to relation 'view' cannot be seen"
    spark.catalog.dropTempView("handed")
