def test_the_filter_sees_what_is_dropped_and_unknown_names_are_ignored(result):
    assert result("kind: drop, input: people, columns: [AGE, nope, no.pe], filter: age < 50") == (
        "id int, city string",
        [(1, "Oslo"), (4, None)],
    )


def test_a_struct_is_null_where_its_last_members_are(result):
    assert result("kind: drop, input: orders, columns: [buyer.fullName, buyer.home.zip, items, tags]") == (
        "id int, buyer struct<home:struct<city:string>>",
        [(1, (("Oslo",),)), (2, None), (3, None)],
    )


def test_a_struct_without_members_vanishes(result):
    assert result("kind: drop, input: orders, columns: [buyer.*, items, tags]") == ("id int", [(1,), (2,), (3,)])


def test_a_path_enters_neither_a_scalar_nor_an_array(refusal):
    assert "'id' is int, so a path cannot go on" in refusal("kind: drop, input: orders, columns: id.x")
    assert "Explode it first" in refusal("kind: drop, input: orders, columns: items.article")
