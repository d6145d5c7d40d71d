def test_columns_are_picked_renamed_and_cast_before_the_filter(result):
    columns = "[ID, buyer.home.city, {column: buyer.home.zip, name: code, type: string}]"
    assert result(f"kind: project, input: orders, columns: {columns}, filter: NOT code <=> '7'") == (
        "ID int, city string, code string",
        [(1, "Oslo", "150"), (3, None, None)],
    )


def test_an_unknown_column_is_refused(refusal):
    assert "'home' has no member 'cty'" in refusal("kind: project, input: orders, columns: buyer.home.cty")
