import pytest

from loader.errors import FlowAssetsError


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


@pytest.mark.parametrize(
    ("definition", "words"),
    [
        ("{kind: empty}", "needs 'schema' or"),
        ("{kind: empty, columns: {a: int}, schema: {fields: [{name: a}]}}", "has both"),
    ],
)
def test_a_mistake_is_refused_without_spark(shop, definition, words):
    shop.define(f"mappings:\n  m: {definition}")
    with pytest.raises(FlowAssetsError, match=f"main.yml:2: mapping 'm': .*{words}"):
        shop.load().scope().entity("mapping", "m").outputs()
