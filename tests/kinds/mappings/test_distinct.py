def test_equal_rows_become_one_and_nulls_are_equal(shop):
    shop.define("""
        mappings:
          twice: {kind: sql, sql: SELECT city FROM people UNION ALL SELECT city FROM people}
          m: {kind: distinct, input: twice, filter: city IS DISTINCT FROM 'Rome'}
          none: {kind: distinct, input: nobody}
    """)
    assert shop.rows("m") == [("Oslo",), (None,)]
    assert shop.rows("none") == []
