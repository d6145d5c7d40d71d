import pytest

from loader.errors import FlowAssetsError

VALUES = """
    relations:
      rates:
        kind: const
        columns: {code: string, rate: double}
        records: [[NO, 0.25], {code: PE}]
      none: {kind: values, schema: {fields: [{name: a}]}}
    mappings:
      m: {kind: relation, relation: rates, partitions: {year: 2020}}
    targets:
      out: {kind: relation, mapping: m, relation: {kind: file, format: json, location: $data/out}}
"""


def test_it_gives_its_records(shop):
    shop.define(VALUES)
    assert shop.table("m") == ([("code", "string"), ("rate", "double")], [("NO", 0.25), ("PE", None)])
    assert shop.stored("none") == []


def test_a_target_builds_again_only_when_a_record_changes(shop):
    shop.define(VALUES)
    assert [shop.build()["out"] for _ in range(2)] == ["built", "skipped"]
    shop.edit("0.25", "0.5")
    assert shop.plan()["out"].reason == "relation 'rates' changed"


def test_it_cannot_be_written(shop):
    shop.define(VALUES.replace("{kind: file, format: json, location: $data/out}", "none"))
    with pytest.raises(FlowAssetsError, match="cannot be written"):
        shop.build()


def test_a_bad_cell_shows_without_spark(shop):
    shop.define(VALUES.replace("0.25", "much"))
    with pytest.raises(FlowAssetsError, match=r"main.yml:6: relation 'rates': column 'rate': 'much'"):
        shop.load().scope().entity("relation", "rates")
