import pytest

from loader.errors import FlowAssetsError

MERGE = r'targets: {merge: {kind: mergeFiles, source: $data/in, target: $data/all.txt, delimiter: "\n"}}'


def test_joins_the_data_files_in_name_order_whenever_they_change(shop):
    shop.define(MERGE)
    (shop.data / "in").mkdir()
    shop.build()
    assert (shop.data / "all.txt").read_text() == ""
    for name in ("b", "a", "_SUCCESS", ".a.crc", "_staging/c", "sub/d"):
        shop.put(f"in/{name}", name)
    assert [shop.build()["merge"] for _ in range(2)] == ["built", "skipped"]
    assert (shop.data / "all.txt").read_text() == "a\nb\n"
    shop.edit(r'"\n"', "','")
    assert shop.run()["merge"].reason == "the definition changed"
    assert (shop.data / "all.txt").read_text() == "a,b,"
    shop.build(phase="destroy")
    assert [path.name for path in shop.data.iterdir()] == ["in"]


def test_partitions_need_a_glob(shop):
    shop.define(MERGE)
    shop.put("in/year=1/part", "1"), shop.put("in/year=2/part", "2")
    with pytest.raises(FlowAssetsError, match="holds only folders"):
        shop.build()
    shop.edit("$data/in", "$data/in/*")
    shop.build()
    assert (shop.data / "all.txt").read_text() == "1\n2\n"
