def test_gives_only_the_listed_columns_in_order_and_each_sees_the_input(shop):
    shop.define("""
        mappings:
          m: {kind: select, input: people, columns: {id: age, age: id, e: upper(city), a.b: 1, c: 2}, filter: age > 1}
    """)
    columns, rows = shop.table("m")
    assert [name for name, _ in columns] == ["id", "age", "e", "a.b", "c"]
    assert rows == [(20, 4, None, 1, 2), (50, 3, "ROME", 1, 2), (None, 2, "OSLO", 1, 2)]


def test_empty_input_keeps_its_types(shop):
    shop.define("mappings: {m: {kind: select, input: nobody, columns: {half: id / 2}}}")
    assert shop.table("m") == ([("half", "double")], [])
