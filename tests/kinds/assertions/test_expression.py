def test_null_and_no_rows_pass(judge):
    assert judge("{kind: expression, mapping: people, expected: [age > 0, id IS NOT NULL]}") is None
    assert judge("{kind: expression, mapping: nobody, expected: 'false'}") is None


def test_the_offending_rows_are_shown(judge):
    assert judge("{kind: expression, mapping: people, expected: [id > 0, age >= 18]}").splitlines() == [
        "age >= 18 is false for 1 row",
        "     id  city  age",
        "     3   NULL  17",
    ]
