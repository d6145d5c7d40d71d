def test_columns_are_cast_in_place_and_no_text_is_cut(result):
    columns = "{AGE: double, city: char(2), nope: int}"
    assert result(f"kind: cast, input: people, columns: {columns}, filter: id != 3") == (
        "id int, city string, age double",
        [(1, "Oslo", 30.0), (2, "Oslo", None), (4, None, 20.0)],
    )


def test_names_may_hold_dots_and_keep_their_table(shop):
    shop.define("""
        mappings:
          dotted: {kind: sql, sql: SELECT 3 AS `a.b`}
          joined: {kind: join, inputs: [people, dotted], condition: people.id = `a.b`, mode: inner}
          m: {kind: cast, input: joined, columns: {a.b: string}, filter: people.age > 0}
    """)
    assert shop.rows("m") == [(3, "Rome", 50, "3")]


def test_text_that_does_not_parse_is_null_in_a_lenient_build(result):
    assert result("kind: cast, input: people, columns: {city: int}, filter: id = 1", lenient=True)[1] == [(1, None, 30)]
