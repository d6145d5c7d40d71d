import json

from tests.cli.scripts import answers

PROJECT = r"""
relations:
  sales:
    kind: file
    location: $data/sales
    partitions: [{name: year, type: int}]
    schema: {fields: [{name: id, type: int, nullable: false, description: The key}, {name: city}]}
  absent: {kind: file, location: $data/absent, schema: {fields: [{name: a, type: "decimal(5,2)"}]}}
mappings:
  sales: {kind: relation, relation: sales, partitions: {year: 2020}}
  absent: {kind: relation, relation: absent}
  odd: {kind: sql, sql: "SELECT 'a,\"b' AS t, '' AS e, NULL AS n, named_struct('x', array(1)) AS s"}
  broken: {kind: filter, input: sales, condition: nope > 1}
"""


def test_columns_and_rows_are_shown_exported_and_saved(shop, connect_url):
    shop.define(PROJECT)
    shop.put("sales/year=2020/a.csv", "1,Oslo\n22,\n")
    shop.put("sales/year=2021/a.csv", "3,Quito\n")
    kept = shop.put("taken/mine.txt", "mine")
    out = shop.data / "out"
    said = answers(
        [*shop.options(), "--spark-master", connect_url],
        f"""
        relation describe sales
        mapping describe absent
        mapping describe odd
        model show sales city,year -p year=2021 --csv
        mapping show sales
        mapping show sales id -n 1
        mapping show odd -c -nh
        mapping count sales:main
        mapping cache sales
        mapping explain sales
        mapping export-schema absent
        relation export-schema sales {out}/sales.avsc -f avro
        mapping save sales {out}/saved -o sep=| -o header=true
        mapping save sales {kept.parent}
        mapping save sales {out}/unsaved -f cvs
        mapping validate
        mapping show absent
        mapping describe absent --spark
        mapping show sales:other
        relation show sales -p yaer=1
        reference mapping
        """,
    )
    assert said["relation describe sales"].splitlines()[:3] == [
        "sales",
        "├─ id: int not null  # The key",
        "├─ city: string",
    ]
    assert said["mapping describe absent"] == "absent\n└─ a: decimal(5,2)\n"
    assert "└─ s: struct not null\n   └─ x: array" in said["mapping describe odd"]
    assert said["model show sales city,year -p year=2021 --csv"] == "city,year\nQuito,2021\n"
    assert said["mapping show sales"] == "id  city  year\n--  ----  ----\n 1  Oslo  2020\n22  NULL  2020\n"
    assert said["mapping show sales id -n 1"] == "id\n--\n 1\n(only the first 1 row)\n"
    assert said["mapping show odd -c -nh"] == '"a,""b","",,"{""x"":[1]}"\n'
    assert said["mapping count sales:main"] == "2\n"
    assert "InMemoryTableScan" in said["mapping explain sales"]
    assert json.loads(said["mapping export-schema absent"])["fields"][0]["type"] == "decimal(5,2)"
    assert [field["name"] for field in json.loads((out / "sales.avsc").read_text())["fields"]] == ["id", "city", "year"]
    assert [file.read_text() for file in out.glob("saved/*.csv")] == ["id|city|year\n1|Oslo|2020\n22||2020\n"]
    assert "already exists" in said[f"mapping save sales {kept.parent}"]
    assert list(kept.parent.iterdir()) == [kept]
    assert "Spark has no format 'cvs'" in said[f"mapping save sales {out}/unsaved -f cvs"]
    assert not (out / "unsaved").exists()
    assert "main.yml:13: mapping 'broken'" in said["mapping validate"]
    assert said["mapping validate"].endswith("3 of 4 mappings valid\n")
    assert f"there is no data at {shop.data}/absent" in said["mapping show absent"]
    assert said["mapping describe absent --spark"] == said["mapping show absent"]
    assert "has no output 'other'" in said["mapping show sales:other"]
    assert "Did you mean 'year'?" in said["relation show sales -p yaer=1"]
    assert "\nfilter: " in said["reference mapping"]


def test_standard_output_holds_the_rows_alone(shop, connect_url):
    shop.define("mappings: {m: {kind: sql, sql: SELECT 1 AS a}}")
    done = shop.command("-XX", "--spark-master", connect_url, "mapping", "show", "m", "-c")
    assert (done.returncode, done.stdout) == (0, "a\n1\n"), done.stderr
