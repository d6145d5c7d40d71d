from tests.kinds.targets.people import with_people


def failure(shop, actual, expected, fields=""):
    shop.define(f"""
        mappings:
          actual: {{kind: sql, sql: "{actual}"}}
          expected: {{kind: sql, sql: "{expected}"}}
        targets:
          same:
            kind: compare
            actual: {{kind: mapping, mapping: actual}}
            expected: {{kind: mapping, mapping: expected}}
            {fields}
    """)
    error = shop.run(phase="verify")["same"].error
    return error and error.message


def test_fits_the_actual_rows_and_rests_until_the_data_changes(shop):
    with_people(
        shop,
        """
        targets:
          same:
            kind: compare
            actual: {kind: relation, relation: people}
            expected: {kind: values, columns: {ID: string, other: int}, records: [[2], [1]]}
        """,
    )
    assert [shop.build(phase="verify")["same"] for _ in range(2)] == ["verified", "skipped"]
    shop.put("people.json", '{"id": 1}\n{"id": 3}\n')
    assert str(shop.run(phase="verify")["same"].error).splitlines()[-3:] == [
        '  -  "2"  NULL',
        '  +  "3"  NULL',
        "  differs in: ID",
    ]


def test_a_value_is_not_cut_to_the_expected_one(shop):
    assert "1 value of a did not fit int, such as '7.9'" in failure(shop, "SELECT 7.9 AS a", "SELECT 7 AS a")


def test_repeats_count_and_only_a_few_of_many_rows_are_shown(shop):
    many = "SELECT n % 2 AS a FROM (SELECT explode(sequence(1, 5000)) AS n)"
    message = failure(shop, many, "SELECT 0 AS a")
    assert "expected 1 row, found 5,000: 0 missing (-), 4,999 unexpected (+)" in message
    assert "and 4,989 more" in message


def test_compares_maps_nulls_and_nan(shop):
    row = "SELECT map({}) AS m, array(struct(map(1, 2) AS n)) AS a, double('NaN') AS `a.b`, int(NULL) AS actual"
    assert failure(shop, row.format("1, 2, 3, 4"), row.format("3, 4, 1, 2")) is None
    assert "differs in: m" in failure(shop, row.format("1, 2"), row.format("1, 3"))


def test_no_rows_equal_only_no_rows(shop):
    assert failure(shop, "SELECT 1 AS a LIMIT 0", "SELECT 2 AS a LIMIT 0") is None
    assert "1 missing" in failure(shop, "SELECT 1 AS a LIMIT 0", "SELECT 2 AS a")


def test_compares_schemas_on_request(shop):
    sides = "SELECT 1 AS a", "SELECT 1L AS a"
    assert "column 'a' is of type int, not bigint" in failure(shop, *sides, "compareSchema: true")
    assert failure(shop, *sides, "compareSchema: true\n            ignoreTypes: true") is None
