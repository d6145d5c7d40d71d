def test_a_row_ends_at_the_next_one_even_if_that_is_filtered_out(shop):
    shop.define("""
        mappings:
          m: &m {kind: historize, keyColumns: city, timeColumn: id, filter: id != 2, input: people}
          none: {<<: *m, input: nobody}
    """)
    assert shop.rows("m") == [(1, "Oslo", 30, 1, 2), (3, "Rome", 50, 3, None), (4, None, 20, 4, None)]
    assert shop.rows("none") == []


def test_the_order_the_names_and_the_position_can_be_chosen(shop):
    shop.define("""
        mappings:
          m:
            kind: historize
            input: people
            keyColumns: city
            timeColumn: id
            versionColumns: age
            validFromColumn: since
            validToColumn: until
            columnInsertPosition: beginning
    """)
    columns, rows = shop.table("m")
    assert [name for name, _ in columns] == ["since", "until", "id", "city", "age"]
    assert rows[:2] == [(1, None, 1, "Oslo", 30), (2, 1, 2, "Oslo", None)]
