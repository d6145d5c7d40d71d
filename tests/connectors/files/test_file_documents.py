"""XML and JSON, from folders and archives to rows and rejects."""

import json
from datetime import date
from decimal import Decimal

import pytest

from flow_assets.common.errors import BuildError
from flow_assets.core.parsing import frames
from loader.errors import FlowAssetsError
from tests.connectors.files.feed import define, rejects
from tests.core.parsing.packing import station, tarred, zipped
from tests.loader.mistakes import mistakes
from tests.support import contents

XML = "format: xml, options: {rowTag: obs}"
IDS = "schema: {fields: [{name: id}]}"


def test_good_members_become_rows_and_the_others_rejects(shop, monkeypatch):
    monkeypatch.setattr(frames, "BATCH_SIZE", 600)
    full = "<obs v='1'><id>Añasco</id><day>23.01.2013</day><at><m>1.50</m></at><n>1</n><n>2</n></obs>"
    declared = f"<?xml version='1.0' encoding='ISO-8859-1'?>{full}".encode("latin-1")
    one = shop.put("in/one.zip", zipped({"x/a.xml": declared, "cut.xml": "<obs><id>", "index.xml": "<index/>"}))
    two = shop.put(
        "in/two.tgz", tarred({"b.xml": station("B"), "day.xml": "<obs><day>soon</day></obs>", "README": "?"})
    )
    shop.put("in/plain.xml", f"<all>{station('C')}</all>")
    shop.put("in/three.zip", zipped({"n.xml": "<all>\n<obs><n>1x</n></obs></all>"}))
    define(
        shop,
        """format: xml, members: "*.xml", nameColumn: member, options: {rowTag: obs, dateFormat: dd.MM.yyyy},
            schema: {fields: [{name: id}, {name: _v, type: int}, {name: day, type: date},
              {name: at, type: {kind: struct, fields: [{name: m, type: "decimal(4,2)"}]}},
              {name: n, type: {kind: array, elementType: int}}]}""",
    )
    figures = shop.run()["out"].stages["feed"]
    assert shop.stored("out") == [
        ("Añasco", 1, date(2013, 1, 23), (Decimal("1.50"),), [1, 2], "x/a.xml"),
        ("B", None, None, None, None, "b.xml"),
        ("C", None, None, None, None, "plain.xml"),
    ]
    pattern = "'dateFormat', dd.MM.yyyy"
    assert rejects(shop) == [
        ("cut.xml", "<obs><id>", f"it is not well-formed XML: no element found: line 1, column 9 (in {one})"),
        ("day.xml", '{"day":"soon"}', f"line 1: 'day' is 'soon', which is no date by the option {pattern} (in {two})"),
        ("n.xml", "<obs><n>1x</n></obs>", f"line 2: 'n' is '1x', which is no int (in {shop.data}/in/three.zip)"),
    ]
    assert [figures[f"records.{name}"] for name in ("in", "out", "error")] == [6, 3, 3]
    assert shop.build() == {"out": "skipped"}

    published = contents(shop.data / "out"), contents(shop.data / "out_rejects")
    (shop.data / "in/plain.xml").unlink()
    (shop.data / "in/three.zip").unlink()
    two.unlink()
    for archive, message in [
        (one.read_bytes()[:-30], "one.zip: it is cut short or corrupt"),
        (b"<html>Try again later</html>", "one.zip: it is no zip archive"),
        (zipped({"a.xml": "<obs>", "index.xml": "<index/>"}), "all records were rejected .*a.xml: it is not well"),
        (zipped({"a.txt": station("A")}), "no archive holds a member to read"),
    ]:
        one.write_bytes(archive)
        with pytest.raises(BuildError, match=message):
            shop.build()
    assert (contents(shop.data / "out"), contents(shop.data / "out_rejects")) == published


@pytest.mark.parametrize("detects", [True, False])
def test_a_value_that_spark_would_guess_at_is_rejected(shop, detects):
    schema = """schema: {fields: [{name: day, type: date}, {name: at, type: timestamp},
        {name: parts, type: {kind: map, keyType: string, valueType: {kind: array, elementType: "decimal(4,2)"}}}]}"""
    good = [{"day": "2013-1-23", "at": "2013-01-23 01:00:00+01:00"}, {"day": "2013-01-23T00:00:00", "at": 1358899200}]
    bad = [{"day": day} for day in ("5", "2013", "2013-01-23 or so", "2013-01-23T10:00:00")]
    bad += [] if detects else [{"day": "20130123"}, {"parts": {"a": [1, "1,5"]}}]
    bad += [{"at": "10:30"}, {"at": "2013"}, {"at": 1358899200000}, {"parts": {"a": [1, "1,5,0"]}}]
    good = [record | {"parts": {"a": [1.5, "2.5", None]}} for record in good]
    shop.put("in/a.json", json.dumps(good + bad))
    schema += f", detect: {detects}"
    define(shop, f"format: json, onError: reject, members: '*', {schema}")
    shop.define("mappings: {m: {kind: sql, sql: 'SELECT day, string(at), parts FROM feed'}}", "m")
    shop.build()
    assert shop.rows("m") == [(date(2013, 1, 23), "2013-01-23 00:00:00", {"a": [1.5, 2.5, None]})] * 2
    assert {record: why.partition(" is ")[0] for _, record, why in rejects(shop)} == {
        json.dumps(record): f"line 1: '{next(iter(record))}'" for record in bad
    }

    shop.put("in/a.json", "<obs><day>130123</day></obs>")
    define(shop, f"{XML}, {schema}")
    with pytest.raises(BuildError, match=r"'day' is '130123', .* set the option 'dateFormat'"):
        shop.rows("feed")
    shop.edit("rowTag:", "dateFormat: yyMMdd, rowTag:")
    assert shop.rows("feed") == [(date(2013, 1, 23), None, None)]


def test_json_members_on_s3(shop, bucket):
    planes = {"now": 1.5, "aircraft": [{"alt": 100, "lat": 33.5}, {"alt": "ground"}]}
    misfit = '{"now": 2, "aircraft": [{"lat": "north"}]}'
    members = {"a.json": json.dumps(planes, indent=2), "b.json": f'{{"now": 3}}\n{misfit}\n7', "c.json": "{"}
    bucket.put("in/planes.tar.gz", tarred(members))
    define(
        shop,
        """format: json, nameColumn: member, schema: {fields: [{name: now, type: double}, {name: aircraft, type:
            {kind: array, elementType: {kind: struct, fields: [{name: alt}, {name: lat, type: double}]}}}]}""",
        f"{bucket.url}/in/*.tar.gz",
    )
    shop.build()
    assert shop.stored("out") == [(1.5, [("100", 33.5), ("ground", None)], "a.json"), (3.0, None, "b.json")]
    assert [(name, record, why.partition(f" (in {bucket.url}/")[0][:44]) for name, record, why in rejects(shop)] == [
        ("b.json", "7", "line 3: the record is no JSON object"),
        ("b.json", misfit, "line 2: 'aircraft.lat' is 'north', which is "),
        ("c.json", "{", "it is not well-formed JSON: Expecting proper"),
    ]


@pytest.mark.parametrize(
    ("keys", "good", "hint"),
    [("format: json", '{"id": "A"}', "onError: reject"), (XML[:-1] + ", mode: FAILFAST}", station("A"), "FAILFAST")],
)
def test_where_rejects_are_not_wanted_or_not_foreseen_a_broken_member_fails(shop, keys, good, hint):
    shop.put("in/a.zip", zipped({"good": good, "bad": "?"}))
    define(shop, f"{keys}, {IDS}")
    with pytest.raises(BuildError, match=f"(?s)a.zip: bad: it is not well-formed.*{hint}"):
        shop.build()


def test_without_a_schema_the_columns_come_from_all_documents(shop):
    first = "<obs v='1'><zip>01234</zip><t>1</t><tag>a</tag><m>5</m></obs>"
    second = "<obs><t>1.5</t><tag>b</tag><tag>c</tag><m u='ft'>6</m><ok>true</ok></obs>"
    shop.put("in/year=2013/a.zip", zipped({"a": first}))
    shop.put("in/year=2014/b.xml", second)
    define(shop, f"{XML}, nameColumn: name, partitions: [{{name: year, type: int}}]")
    columns, rows = shop.table("feed")
    assert " ".join(map(":".join, columns)) == (
        "_v:bigint m:struct<_VALUE:bigint,_u:string> ok:boolean t:double tag:array<string> zip:string "
        "name:string year:int"
    )
    assert rows == [
        (1, (5, None), None, 1.0, ["a"], "01234", "a", 2013),
        (None, (6, "ft"), True, 1.5, ["b", "c"], None, "b.xml", 2014),
    ]
    shop.put("planes.zip", zipped({"a": '{"a.b": 1}', "b": '[{"c": "x"}]'}))
    define(shop, "format: json", "$data/planes.zip")
    assert shop.table("feed") == ([("a.b", "bigint"), ("c", "string")], [(1, None), (None, "x")])


def test_a_row_tag_that_occurs_nowhere_is_named(shop, caplog):
    shop.put("in/a.xml", "<all/>")
    define(shop, f"{XML}, {IDS}")
    assert shop.rows("feed") == []
    assert "no element 'obs' in 1 document" in caplog.text
    define(shop, XML)
    with pytest.raises(BuildError, match=r"(?s)no records to take the columns from.*'rowTag'"):
        shop.rows("feed")
    define(shop, "format: xml")
    assert mistakes(shop) == ["main.yml:3: relation 'feed': XML needs the option 'rowTag'"]


def test_spark_needs_no_access_to_the_files(shop):
    archive = shop.put("in/a.zip", zipped({"a.xml": station("A")}))
    define(shop, f"{XML}, {IDS}")
    project = shop.load()
    with shop.runtime(project).execution() as execution:
        frame = execution.outputs(project.scope().entity("mapping", "feed"))["main"]
        archive.unlink()
        assert (frame.inputFiles(), frame.collect()) == ([], [("A",)])


@pytest.mark.parametrize(("format", "content"), [("csv", "A"), ("json", '{"id": "A"}')])
def test_the_name_column_of_plain_files_comes_before_the_partitions(shop, format, content):
    names = {2013: "a b+c%20é.txt", 2014: "d.txt"}
    for year, name in names.items():
        shop.put(f"in/year={year}/{name}", content)
    define(shop, f"format: {format}, nameColumn: file, {IDS}, partitions: [{{name: year, type: int}}]")
    assert shop.rows("feed") == [("A", name, year) for year, name in names.items()]
    assert shop.stored("feed", year=2014) == [("A", "d.txt", 2014)]


def test_xml_is_written_and_read_back(shop):
    shop.put("in/a.xml", f"<all>{station('a &lt; é')}<obs/></all>")
    define(shop, f"{XML}, {IDS}")
    shop.edit("format: parquet, location: $data/out}", f"location: $data/out, {XML}, {IDS}}}")
    shop.build()
    assert shop.stored("out") == [("a < é",), (None,)]


def test_csv_is_read_from_archives(shop):
    members = {
        "README.txt": "Read me",
        "a.csv": "id,city\n1,Łódź\n",
        "more/b.csv": "city;id\nOslo;2\n".encode("utf-16"),
    }
    shop.put("in/a.zip", zipped(members))
    shop.put("in/c.csv", "id,city\n3,Bern\n")
    define(shop, "members: '*.csv', nameColumn: f, options: {header: true}")
    assert shop.rows("feed") == [("1", "Łódź", "a.csv"), ("2", "Oslo", "more/b.csv"), ("3", "Bern", "c.csv")]
    shop.put("in/a.zip", zipped({"a.csv": "id,city\n1,Oslo\n2\n"}))
    shop.edit("members:", "detect: false, members:")
    with pytest.raises(BuildError, match=r"a.zip: a.csv: line 3: it has 1 cell, not 2"):
        shop.rows("feed")


def test_an_archive_of_another_format_is_refused(shop):
    shop.put("in/a.zip", zipped({"a.txt": "A"}))
    define(shop, "format: text")
    with pytest.raises(BuildError, match=r"a.zip is an archive, which cannot be read as text"):
        shop.rows("feed")
    define(shop, "format: text, members: '*'")
    with pytest.raises(FlowAssetsError, match="text is not read from archives"):
        shop.rows("feed")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("location: $data/out.zip", "out.zip: an archive is only read"),
        ("location: 'http://127.0.0.1:1/out?token=hush-hush'", "1/out: a URL is only read"),
        ("location: $data/out, nameColumn: file", "'nameColumn' is only read"),
    ],
)
def test_what_is_only_read_is_not_written(shop, keys, message):
    define(shop, f"{XML}, {IDS}")
    shop.edit("location: $data/out}", f"{keys}}}")
    shop.run(phase="create")
    with pytest.raises(FlowAssetsError, match=message):
        shop.build()
    assert not (shop.data / "out.zip").exists()


def test_the_real_feed(shop, real_data):
    fields = "[{name: station_id}, {name: latitude, type: double}]"
    keys = f"format: xml, nameColumn: member, options: {{rowTag: current_observation}}, schema: {{fields: {fields}}}"
    define(shop, keys, real_data / "current_obs")
    rows = shop.rows("feed")
    assert (len(rows), sum(latitude is None for _, latitude, _ in rows)) == (4113, 1416)
    assert ("KLAX", 33.94, "KLAX.xml") in rows
