def test_each_stacked_column_gives_a_row_in_a_common_type(result):
    assert result("kind: stack, input: people, stackColumns: {CITY: home, age: years}, filter: id % 2 = 0") == (
        "id int, name string, value string",
        [(2, "home", "Oslo"), (2, "years", None), (4, "home", None), (4, "years", "20")],
    )


def test_the_filter_runs_before_columns_are_kept_and_dropped(result):
    options = "nameColumn: k, valueColumn: v, dropNulls: true, keepColumns: [city, id], dropColumns: id"
    assert result(f"kind: stack, input: people, stackColumns: {{age: years}}, {options}, filter: id != 3") == (
        "city string, k string, v int",
        [("Oslo", "years", 30), (None, "years", 20)],
    )


def test_an_unknown_column_is_refused(refusal):
    assert "there is no column 'agee'" in refusal("kind: stack, input: people, stackColumns: {agee: a}")
