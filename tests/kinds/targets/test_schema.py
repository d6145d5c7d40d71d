import json

import pytest

from loader.errors import FlowAssetsError
from tests.kinds.targets.people import with_people

INLINE = "targets: {s: {kind: schema, file: $data/s.json, schema: {fields: [{name: a, type: int, description: Old}]}}}"


def fields(shop):
    return json.loads((shop.data / "s.json").read_text())["fields"]


def test_writes_avro_without_spark_and_follows_a_description(shop):
    shop.start_spark = None
    shop.define(INLINE)
    assert [shop.build()["s"] for _ in range(2)] == ["built", "skipped"]
    shop.edit("Old", "New")
    shop.build()
    assert [(field["name"], field["doc"]) for field in fields(shop)] == [("a", "New")]
    shop.build(phase="destroy")
    assert list(shop.data.iterdir()) == []


def test_follows_the_data_only_where_that_decides_the_columns(shop):
    with_people(
        shop,
        """
        mappings:
          inferred: {kind: relation, relation: {kind: file, format: json, location: $data/people.json}}
        targets:
          s: {kind: schema, file: $data/s.json, format: spark, schema: {kind: mapping, mapping: inferred}}
          declared: {kind: schema, file: $data/declared.json, schema: {kind: mapping, mapping: people}}
        """,
    )
    shop.build()
    shop.put("people.json", '{"other": 1}')
    assert shop.build() == {"s": "built", "declared": "skipped"}
    assert [(field["name"], field["type"]) for field in fields(shop)] == [("other", "long")]


def test_an_unknown_format_is_refused(shop):
    shop.define(INLINE.replace("file:", "format: xsd, file:"))
    with pytest.raises(FlowAssetsError, match="'xsd' is not a schema format"):
        shop.plan()


def test_waits_for_a_relation_without_a_schema_and_follows_the_documentation(shop):
    with_people(
        shop,
        """
        relations:
          out: {kind: file, format: parquet, location: $data/out}
          noted:
            kind: empty
            schema: {fields: [{name: a, type: int}]}
            documentation: {columns: [{name: a, description: Old}]}
        targets:
          stored: {kind: schema, file: $data/stored.json, schema: {kind: relation, relation: out}}
          s: {kind: schema, file: $data/s.json, schema: {kind: relation, relation: noted}}
          out: {kind: relation, relation: out, mapping: people}
        """,
    )
    assert list(shop.build()) == ["s", "out", "stored"]
    shop.edit("Old", "New")
    assert shop.build() == {"s": "built", "out": "skipped", "stored": "skipped"}
    assert fields(shop)[0]["doc"] == "New"
