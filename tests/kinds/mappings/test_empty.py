import pytest


@pytest.mark.parametrize(
    "definition",
    [
        "kind: empty, columns: {id: int}",
        "kind: null, fields: {id: int}, filter: id > 0",
        "kind: empty, schema: {fields: [{name: id, type: int}]}",
    ],
)
def test_it_has_columns_and_no_rows(shop, definition):
    shop.define(f"mappings: {{m: {{{definition}}}}}")
    assert shop.table("m") == ([("id", "int")], [])


def test_a_mistake_is_refused_without_spark(early_refusal):
    assert "needs 'schema' or" in early_refusal("kind: empty")
    assert "has both" in early_refusal("kind: empty, columns: {a: int}, schema: {fields: [{name: a}]}")
