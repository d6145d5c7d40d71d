def test_a_key_of_several_columns_and_no_rows_pass(judge):
    assert judge("{kind: uniqueKey, mapping: people, key: [city, age]}") is None
    assert judge("{kind: uniqueKey, mapping: nobody, key: city}") is None


def test_nulls_count_as_equal(judge):
    summary, _, *rows = judge("{kind: uniqueKey, mapping: people, key: CITY}").splitlines()
    assert summary == "found 2 repeated keys"
    assert sorted(row.split() for row in rows) == [['"Oslo"', "2"], ["NULL", "2"]]
