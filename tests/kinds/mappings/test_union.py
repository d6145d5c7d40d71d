def test_columns_match_by_name_and_their_types_widen(shop, result):
    more = "{kind: values, columns: {ID: double, born: date, age: long}, records: [[0.5, null, 9], [0.5, null, 9]]}"
    shop.define(f"mappings: {{more: {more}}}", module="more")
    assert result("kind: union, inputs: [people, nobody, more], filter: id < 2") == (
        "ID double, city string, born date, age bigint",
        [(0.5, None, None, 9), (0.5, None, None, 9), (1.0, "Oslo", None, 30)],
    )


def test_each_input_is_fitted_to_the_schema_before_distinct(result):
    expected = ("city string, n int", [("Li", None), ("Os", None), ("Ro", None), (None, None)])
    union = "kind: union, inputs: [people, cities], distinct: true"
    assert result(f"{union}, columns: {{city: varchar(2), n: int}}", lenient=True) == expected
    assert (
        result(f"{union}, schema: {{fields: [{{name: city, type: varchar(2)}}, {{name: n, type: int}}]}}", lenient=True)
        == expected
    )


def test_structs_merge_also_inside_arrays(shop, result):
    shop.define(
        """
        mappings:
          a: {kind: sql, sql: "SELECT 1 AS id, array(named_struct('x', 1)) AS list, NULL AS s"}
          b: {kind: sql, sql: "SELECT 2 AS id, array(named_struct('y', 'b', 'x', 2L)) AS list, struct(1 AS z) AS s"}
        """,
        module="more",
    )
    assert result("kind: union, inputs: [a, b]") == (
        "id int, list array<struct<y:string,x:bigint>>, s struct<z:int>",
        [(1, [(None, 1)], None), (2, [("b", 2)], (1,))],
    )


def test_no_rows_stay_none(result):
    assert result("kind: union, inputs: nobody") == ("id int, city string, age int", [])


def test_types_that_nothing_holds_are_refused(shop, refusal):
    shop.define("mappings: {flat: {kind: sql, sql: SELECT 1 AS buyer}}", module="more")
    assert "the column 'buyer' is struct<" in refusal("kind: union, inputs: [orders, flat]")
