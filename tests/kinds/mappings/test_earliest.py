def test_a_null_version_wins(shop):
    shop.define("""
        mappings:
          m: &m {kind: earliest, keyColumns: city, versionColumns: age, input: people}
          none: {<<: *m, input: nobody}
    """)
    assert shop.rows("m") == [(2, "Oslo", None), (3, "Rome", 50), (4, None, 20)]
    assert shop.rows("none") == []
