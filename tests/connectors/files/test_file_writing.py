from datetime import date
from decimal import Decimal

import pytest
from pyarrow import parquet

from loader.errors import FlowAssetsError
from tests.support import contents

STATIC, DYNAMIC = "{year: 2013}", "{}"


def define(shop, partition=STATIC, mode="overwrite", relation="", keys="[{name: year, type: int}]"):
    shop.environment.setdefault("rows", "('Oslo', 2013), ('Bern', 2014)")
    shop.define(f"""
        relations:
          out:
            kind: file
            format: parquet
            location: $data/out
            partitions: {keys}
            schema: {{fields: [{{name: city}}]}}
            {relation}
        mappings:
          rows: {{kind: sql, sql: "SELECT * FROM VALUES $rows AS t(city, year) WHERE city IS NOT NULL"}}
        targets:
          out: {{kind: relation, mapping: rows, relation: out, mode: {mode}, partition: {partition}, parallelism: 1}}
    """)


def build(shop, rows, **options):
    shop.environment["rows"] = rows
    return shop.build(**options)["out"]


@pytest.mark.parametrize("file_format", ["csv", "json", "parquet", "orc", "avro"])
def test_each_format_gives_back_its_rows(shop, file_format):
    shop.define(f"""
        relations:
          out:
            kind: file
            format: {file_format}
            location: $data/out
            options: {"{header: true, multiLine: true, compression: gzip}" if file_format == "csv" else "{}"}
            schema:
              fields: [{{name: id, type: byte, nullable: false}}, {{name: note}}, {{name: day, type: date}},
                       {{name: price, type: "decimal(5,2)"}}]
        mappings:
          rows:
            kind: sql
            sql: SELECT * FROM VALUES (1, 'a,"é"\\nb', '2020-01-31', 1.5), (2, NULL, NULL, NULL)
              AS t(id, note, day, price)
        targets:
          out: {{kind: relation, mapping: rows, relation: out}}
    """)
    assert shop.run()["out"].rows == 2
    assert shop.stored("out") == [(1, 'a,"é"\nb', date(2020, 1, 31), Decimal("1.50")), (2, None, None, None)]
    assert shop.build(phase="verify") == {"out": "verified"}

    shop.edit("note, day, price)", "note, day, price) WHERE id > 2")
    assert shop.run()["out"].rows == 0
    assert shop.stored("out") == []


def test_csv_with_a_line_break_is_read_back_without_being_told(shop):
    define(shop, DYNAMIC, keys="[]")
    shop.edit("parquet", "csv")
    build(shop, "(concat('a', chr(10), 'b'), 0)")
    assert shop.stored("out") == [("a\nb",)]


@pytest.mark.parametrize("partitions", [[DYNAMIC], ["{year: 2013}", "{year: 2014}"]], ids=["dynamic", "static"])
def test_csv_whose_schema_lists_the_partition_column(shop, partitions):
    for partition in partitions:
        define(shop, partition)
        shop.edit("parquet", "csv")
        shop.edit("fields: [", "fields: [{name: year, type: int}, ")
        shop.edit("city IS NOT NULL", "true" if partition == DYNAMIC else f"year = {partition[-5:-1]}")
        shop.build()
    assert (shop.stored("out"), shop.stored("out", year=2013)) == ([("Bern", 2014), ("Oslo", 2013)], [("Oslo", 2013)])


def test_a_folder_that_holds_another_relation_is_never_replaced(shop):
    precious = shop.put("out/raw/a.csv", "Oslo")
    define(shop, DYNAMIC, keys="[]")
    shop.define("relations: {raw: {kind: file, location: $data/out/raw}}", "raw")
    with pytest.raises(FlowAssetsError, match="would delete relation 'raw'"):
        shop.build()
    assert precious.exists()
    shop.edit("out/raw", "out/*.parquet", "model/raw.yml")
    with pytest.raises(FlowAssetsError, match=r"did not write: raw/a.csv"):
        shop.build()
    precious.unlink()
    assert shop.build() == {"out": "built"}


def test_text_is_written_and_read_line_by_line(shop):
    define(shop, DYNAMIC, keys="[]")
    shop.edit("parquet", "text")
    shop.build()
    assert sorted(next((shop.data / "out").glob("part-*.txt")).read_text().splitlines()) == ["Bern", "Oslo"]
    assert shop.stored("out") == [("Bern",), ("Oslo",)]


def test_a_static_write_leaves_plain_hive_files_and_other_partitions_alone(shop):
    other = shop.put("out/year=1999/theirs.parquet", "not ours")
    define(shop)
    shop.build()
    build(shop, "('Rome', 0)")
    part, *rest = sorted(contents(shop.data / "out" / "year=2013"), reverse=True)
    assert rest == ["_manifest.json", "_SUCCESS"]
    assert parquet.ParquetFile(shop.data / "out" / "year=2013" / part).read().to_pylist() == [{"city": "Rome"}]
    assert other.read_text() == "not ours"
    assert sorted(path.name for path in (shop.data / "out").iterdir()) == ["year=1999", "year=2013"]


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("overwrite", [("Rome", 2014), ("Vaduz", 2015)]),
        ("dynamic_overwrite", [("Oslo", 2013), ("Rome", 2014), ("Vaduz", 2015)]),
        ("APPEND", [("Bern", 2014), ("Oslo", 2013), ("Rome", 2014), ("Vaduz", 2015)]),
        ("ignore", [("Bern", 2014), ("Oslo", 2013)]),
    ],
)
def test_modes_of_a_dynamic_write(shop, mode, expected):
    define(shop, DYNAMIC, mode)
    shop.build()
    build(shop, "('Rome', 2014), ('Vaduz', 2015)")
    assert shop.stored("out") == expected
    assert [path.name for path in sorted((shop.data / "out").glob("year=*"))] == sorted(
        {f"year={y}" for _, y in expected}
    )
    assert shop.plan()["out"].reason == {
        "APPEND": "this input has been appended",
        "ignore": "it holds data, and the mode is ignore",
    }.get(mode, "up to date")


@pytest.mark.parametrize(("mode", "left"), [("overwrite", 0), ("overwrite_dynamic", 2)])
def test_a_dynamic_write_of_no_rows(shop, mode, left):
    define(shop, DYNAMIC, mode)
    shop.build()
    assert build(shop, "(NULL, 1)") == "built"
    assert len(shop.stored("out")) == left
    assert shop.build() == {"out": "skipped"}


@pytest.mark.parametrize(("partition", "keys"), [(STATIC, "[{name: year, type: int}]"), (DYNAMIC, "[]")])
def test_an_append_keeps_all_that_is_there(shop, partition, keys):
    define(shop, partition, "append", keys=keys)
    build(shop, "('Oslo', 0)")
    (first,) = (shop.data / "out").rglob("part-*")
    first.with_name("from-another-tool.parquet").write_bytes(first.read_bytes())
    build(shop, "('Rome', 0)")
    assert [row[0] for row in shop.stored("out")] == ["Oslo", "Oslo", "Rome"]


def test_the_default_mode_and_the_number_of_files_come_from_the_config(shop):
    define(shop, mode="null")
    shop.edit(", parallelism: 1", "")
    shop.config = {
        f"flowman.default.target.{k}": v
        for k, v in [("outputMode", "append"), ("parallelism", "3"), ("rebalance", "true")]
    }
    shop.environment["rows"] = ", ".join(f"('c{n}', 0)" for n in range(30))
    assert [shop.run(force=True)["out"].files for _ in range(2)] == [3, 3]
    assert len(shop.stored("out")) == 60


@pytest.mark.parametrize(("megabytes", "files"), [(1, 16), (40 * 256, 40)])
def test_by_default_the_number_of_files_grows_with_the_input(shop, spark, megabytes, files):
    define(shop)
    shop.edit(", parallelism: 1", "")
    target = shop.load().scope().entity("target", "out")
    sized = target.sized(spark.range(1000, numPartitions=100), megabytes * 1000**2)
    assert sized.rdd.getNumPartitions() == files


def test_partition_values_are_escaped_and_stay_inside_the_location(shop):
    define(shop, "{year: ../x:y}", keys="[{name: year}]")
    shop.build()
    assert [path.name for path in shop.data.glob("out/*")] == ["year=..%2Fx%3Ay"]
    assert shop.stored("out", year="../x:y") == [("Bern", "../x:y"), ("Oslo", "../x:y")]


def test_a_pattern_places_the_partition(shop):
    define(shop, relation="pattern: archive/${year}_data")
    shop.build()
    assert (shop.data / "out/archive/2013_data/_SUCCESS").exists()
    assert shop.stored("out", year=2013) == [("Bern", 2013), ("Oslo", 2013)]


def test_a_null_partition_value_blocks_a_dynamic_write(shop):
    define(shop, DYNAMIC)
    with pytest.raises(FlowAssetsError, match=r"not_null: 1 failing row \(expected: no NULL in year"):
        build(shop, "('Oslo', 2013), ('Bern', NULL)")
    assert contents(shop.data) == {}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"partition": "{year: ../x}", "keys": "[{name: year}]", "relation": "pattern: $year"}, "does not lie inside"),
        ({"partition": DYNAMIC, "relation": "pattern: $year"}, "has to name the partition"),
        ({"keys": "[{name: year}, {name: month}]"}, "'partition' lacks month"),
        ({"partition": "{year: soon}"}, "'soon' is not a valid int"),
        ({"mode": "upsert"}, "cannot be written in the mode 'update'"),
        ({"partition": DYNAMIC, "keys": "[{name: month}]"}, "lack the partition column month"),
    ],
)
def test_writes_that_cannot_work_are_refused(shop, options, message):
    define(shop, **options)
    with pytest.raises(FlowAssetsError, match=message):
        shop.build()
    assert contents(shop.data) == {}


@pytest.mark.parametrize("location", ["$project.basedir", "${project.basedir}/.."])
def test_a_folder_that_holds_the_project_is_never_replaced(shop, location):
    define(shop, DYNAMIC, keys="[]")
    shop.edit("$data/out", location)
    with pytest.raises(FlowAssetsError, match="holds the project folder"):
        shop.build()
    assert (shop.folder / "project.yml").exists()
