import json

import pytest

from loader.errors import FlowAssetsError
from tests.kinds.targets.people import ROWS, with_people
from tests.support import contents

COPIES = """
    relations:
      by_id: {kind: file, format: parquet, location: $data/by_id, partitions: [{name: id, type: int}]}
      again: {kind: file, format: parquet, location: $data/again}
    targets:
      second:
        kind: copy
        source: {kind: relation, relation: by_id}
        target: {kind: file, format: parquet, location: $data/again}
        schema: {file: $data/schema/again.json, format: spark}
      first:
        kind: copy
        source: {kind: mapping, mapping: people}
        target: {kind: relation, relation: by_id, partition: {id: 7}}
"""


def test_copies_in_the_order_of_the_resources_through_every_phase(shop):
    with_people(shop, COPIES)
    schema = shop.data / "schema/again.json"
    assert list(shop.build().items()) == [("first", "built"), ("second", "built")]
    assert shop.stored("again") == [(name, 7) for _, name in ROWS]
    assert [field["name"] for field in json.loads(schema.read_text())["fields"]] == ["name", "id"]
    assert set(shop.build().values()) == {"skipped"}

    rows = contents(shop.data / "again")
    assert shop.build(phase="destroy") == {"second": "destroyed"}
    assert contents(shop.data / "schema") == {}
    assert shop.plan()["second"].reason == "the schema file is out of date"
    assert shop.build() == {"first": "skipped", "second": "built"}
    assert contents(shop.data / "again") == rows
    assert set(shop.build(phase="verify").values()) == {"verified"}

    shop.build(phase="truncate")
    assert list(contents(shop.data)) == ["people.json"]


def test_copies_no_rows(shop):
    with_people(shop, COPIES.replace("mapping: people", "mapping: nobody"))
    assert [report.rows for report in shop.run().values()] == [0, 0]


def test_a_mapping_cannot_be_written(shop):
    dataset = "{kind: mapping, mapping: people}"
    with_people(shop, f"targets: {{copy: {{kind: copy, source: {dataset}, target: {dataset}}}}}")
    with pytest.raises(FlowAssetsError, match="a dataset of kind 'mapping' cannot be written"):
        shop.plan()


def test_columns_that_the_schema_file_cannot_hold_publish_no_rows(shop):
    source, target = "{kind: values, columns: {a b: int}, records: [1]}", "{kind: file, location: $data/out}"
    shop.define(f"targets: {{copy: {{kind: copy, source: {source}, target: {target}, schema: {{file: $data/s}}}}}}")
    with pytest.raises(FlowAssetsError, match=r"main.yml:1: target 'copy': Avro does not allow the column name 'a b'"):
        shop.build()
    assert contents(shop.data) == {}
