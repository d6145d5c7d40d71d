import pytest

from loader.errors import FlowAssetsError
from tests.support import contents


@pytest.mark.parametrize("phase", ["create", "destroy"])
def test_destroys_what_is_the_relations_own(shop, phase):
    shop.define("""
        targets:
          whole: {kind: drop, relation: {kind: file, location: $data/old}}
          some:
            kind: drop
            relation: {kind: file, location: $data/mixed, pattern: '${year}.csv', partitions: {name: year, type: int}}
    """)
    for name in ("old/a.csv", "older/a.csv", "mixed/2020.csv", "mixed/notes.csv"):
        shop.put(name, "1")
    with pytest.raises(FlowAssetsError, match="still exists"):
        shop.build(phase="verify")
    with pytest.raises(FlowAssetsError, match="did not write"):
        shop.build(phase=phase)
    assert [set(shop.build(phase=phase, take_over=True).values()) for _ in range(2)] == [{"destroyed"}, {"skipped"}]
    assert sorted(contents(shop.data)) == ["mixed/notes.csv", "older/a.csv"]
    assert set(shop.build(phase="verify").values()) == {"verified"}
