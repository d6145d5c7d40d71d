import pytest

from loader.errors import FlowAssetsError
from tests.support import contents

TRUNCATE = """
    relations:
      visits: {kind: file, location: $data/visits, partitions: [{name: year, type: int}, {name: day, type: int}]}
    targets:
      old: {kind: truncate, relation: visits, partitions: {year: {start: 2019, end: 2021}}}
"""


@pytest.mark.parametrize(("phase", "status"), [("build", "built"), ("truncate", "truncated")])
def test_empties_the_selected_partitions(shop, phase, status):
    shop.start_spark = None
    shop.define(TRUNCATE)
    for folder in ("year=2019/day=1", "year=2020/day=02", "year=2021/day=1"):
        shop.put(f"visits/{folder}/a.csv", "1")
    assert "year=2019/day=1/a.csv" in str(shop.plan()["old"].refusal)
    with pytest.raises(FlowAssetsError, match="did not write"):
        shop.build(phase=phase)
    with pytest.raises(FlowAssetsError, match="still holds data"):
        shop.build(phase="verify")
    assert [shop.build(phase=phase, take_over=True)["old"] for _ in range(2)] == [status, "skipped"]
    assert list(contents(shop.data)) == ["visits/year=2021/day=1/a.csv"]
    assert shop.build(phase="verify") == {"old": "verified"}
