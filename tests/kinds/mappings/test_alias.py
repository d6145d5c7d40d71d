def test_the_input_is_passed_on(result):
    assert result("kind: alias, input: people") == (
        "id int, city string, age int",
        [(1, "Oslo", 30), (2, "Oslo", None), (3, "Rome", 50), (4, None, 20)],
    )
