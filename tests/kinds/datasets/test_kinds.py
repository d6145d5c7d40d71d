"""Each kind of dataset, as the source or the target of a `copy`."""

import json

import pytest

from loader.errors import FlowAssetsError
from tests.kinds.targets.people import ROWS, with_people

OUT = "{kind: relation, relation: out}"


def copying(shop, source, target=OUT, more=""):
    with_people(
        shop,
        f"""
        relations:
          out: {{kind: file, format: parquet, location: $data/out}}
          split:
            kind: file
            format: parquet
            location: $data/split
            partitions: [{{name: year, type: int}}, {{name: id, type: int}}]
        targets:
          copy: {{kind: copy, source: {source}, target: {target}, {more}}}
        """,
    )


@pytest.mark.parametrize(
    ("source", "rows"),
    [
        ("{kind: values, columns: {a: string, b: int}, records: [NO, [x, 1], {b: 2}]}",
         [("NO", None), ("x", 1), (None, 2)]),
        ("{kind: const, schema: {kind: mapping, mapping: people}, records: [[1, a]]}", [(1, "a")]),
        ("{kind: file, format: json, location: $data/peo*.json}", ROWS),
    ],
)  # fmt: skip
def test_reads_and_rests(shop, source, rows):
    copying(shop, source)
    assert [shop.build()["copy"] for _ in range(2)] == ["built", "skipped"]
    assert shop.stored("out") == rows


def test_changed_records_are_copied_again(shop):
    copying(shop, "{kind: values, columns: {a: int}, records: [1]}")
    shop.build()
    shop.edit("[1]", "[2]")
    shop.build()
    assert shop.stored("out") == [(2,)]


def test_a_file_is_read_and_written_with_its_schema_and_options(shop):
    schema = "schema: {fields: [{name: name, type: string}, {name: id, type: int, nullable: false}]}"
    source = f"{{kind: file, location: $data/in.csv, options: {{sep: ';'}}, {schema}}}"
    target = "{kind: file, format: json, location: $data/out, schema: {fields: [{name: ID, type: string}]}}"
    copying(shop, source, target, "schema: {file: $data/in.avsc}")
    shop.put("in.csv", "a;01\n")
    shop.build()
    assert [part.read_text() for part in (shop.data / "out").glob("*-*.json")] == ['{"ID":"1"}\n']
    fields = json.loads((shop.data / "in.avsc").read_text())["fields"]
    assert [field["type"] for field in fields] == [["string", "null"], "int"]


def test_a_relation_is_written_by_its_rows_and_read_by_partition(shop):
    source = "{kind: values, columns: {id: int, year: int, a: string}, records: [[1, 2020, x], [2, 2021, y]]}"
    copying(shop, source, "{kind: relation, relation: split}")
    shop.build()
    copying(shop, "{kind: relation, relation: split, partition: {YEAR: 2021}}")
    shop.build()
    assert shop.stored("out") == [("y", 2021, 2)]


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("{kind: values, records: [1]}", OUT, "needs 'schema' or 'columns'"),
        ("{kind: values, columns: {a: int}, records: [x]}", OUT, "column 'a'"),
        ("{kind: relation, relation: people}", "{kind: values, columns: {a: int}}", "'values' cannot be written"),
        ("{kind: relation, relation: people}", "{kind: relation, relation: split, partition: {id: 1}}", "lacks year"),
        ("{kind: relation, relation: people, partition: {id: 1}}", OUT, "no partition column 'id'"),
        ("{kind: file, location: 'ftp://localhost/a'}", OUT, "scheme 'ftp'"),
        (OUT, OUT, "cycle"),
    ],
)
def test_mistakes_name_their_line_without_spark(shop, source, target, message):
    shop.start_spark = None
    copying(shop, source, target)
    with pytest.raises(FlowAssetsError, match=rf"main.yml:10: .*{message}"):
        shop.plan()
