import pytest

from loader.errors import FlowAssetsError


def test_a_null_version_loses_and_the_filter_can_remove_a_key(shop):
    shop.define("""
        mappings:
          m: &m {kind: latest, keyColumns: city, versionColumns: [age, id], filter: id != 3, input: people}
          none: {<<: *m, input: nobody}
    """)
    assert shop.rows("m") == [(1, "Oslo", 30), (4, None, 20)]
    assert shop.rows("none") == []


@pytest.mark.parametrize(
    ("definition", "words"), [("{kind: latest, input: people, keyColumns: id, versionColumns: []}", "is empty")]
)
def test_a_mistake_is_refused_without_spark(shop, definition, words):
    shop.define(f"mappings:\n  m: {definition}")
    with pytest.raises(FlowAssetsError, match=f"main.yml:2: mapping 'm': .*{words}"):
        shop.load().scope().entity("mapping", "m").outputs()
