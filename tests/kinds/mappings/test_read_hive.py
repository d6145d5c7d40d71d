def test_it_picks_columns_and_then_filters(shop, spark):
    spark.sql("SELECT * FROM VALUES (1, 'a'), (2, NULL) t(id, tag)").createOrReplaceGlobalTempView("tagged")
    shop.define("""
        mappings:
          m: &m {kind: readHive, database: global_temp, table: tagged}
          picked: {<<: *m, columns: {id: string, more: int}, filter: more IS NULL AND id = '2'}
          none: {<<: *m, filter: id < 0}
        targets:
          out: {kind: relation, mapping: m, relation: {kind: file, format: json, location: $data/out}}
    """)
    assert shop.rows("m") == [(1, "a"), (2, None)]
    assert shop.rows("picked") == [("2", None)]
    assert shop.rows("none") == []
    shop.build()
    assert "cannot be seen" in shop.plan()["out"].reason
    spark.catalog.dropGlobalTempView("tagged")


def test_with_columns_it_can_be_mocked_without_the_table(shop):
    shop.define("""
        mappings:
          original: {kind: readHive, table: absent, columns: {id: int}}
          m: {kind: mock, mapping: original, records: 1}
    """)
    assert shop.rows("m") == [(1,)]
