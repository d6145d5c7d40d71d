import pytest


@pytest.mark.parametrize(
    ("columns", "ids"),
    [
        ("age: asc", [2, 4, 1, 3]),
        ("age: DESC", [3, 1, 4, 2]),
        ("age: desc  NULLS first", [2, 3, 1, 4]),
        ("city: asc nulls last, id: desc", [2, 1, 3, 4]),
    ],
)
def test_rows_come_in_order(shop, planned, columns, ids):
    shop.define(f"mappings: {{m: {{kind: sort, input: people, columns: [{columns}]}}}}")
    assert [row.id for row in planned("m").collect()] == ids


def test_no_rows_stay_none(shop):
    shop.define("mappings: {m: {kind: sort, input: nobody, columns: [id: asc]}}")
    assert shop.rows("m") == []


def test_a_mistake_is_refused_without_spark(early_refusal):
    assert "'up' is not one of" in early_refusal("kind: sort, input: people, columns: [id: up]")
    assert "is empty" in early_refusal("kind: sort, input: people, columns: []")
