"""Files as people save them, from YAML to rows."""

import bz2
import gzip
import json
import random
from datetime import date, datetime
from decimal import Decimal

import pytest

from flow_assets.common.errors import BuildError, MissingInput
from flow_assets.core.spark_files import SparkFiles
from tests.connectors.files import feed
from tests.core.parsing.packing import zipped
from tests.support import in_order

FIELDS = '[{name: id, type: int}, {name: city}, {name: price, type: "decimal(6,2)"}, {name: day, type: date}]'
CLEAN = "id,city,price,day\n1,Zürich,1234.50,2013-01-23\n2,Oslo,,2013-02-01\n"
ROWS = [(1, "Zürich", Decimal("1234.50"), date(2013, 1, 23)), (2, "Oslo", None, date(2013, 2, 1))]
OBJECTS = [
    {"id": 1, "city": "Zürich", "price": 1234.5, "day": "2013-01-23"},
    {"id": 2, "city": "Oslo", "day": "2013-02-01"},
]
LINES = "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in OBJECTS)


def define(shop, keys="options: {header: true}", fields=FIELDS, location="$data/in"):
    schema = f"{{fields: {fields}}}" if fields else "null"
    feed.define(shop, f"schema: {schema}, {keys}", location)


def read(shop):
    """The rows, and the names of the files that Spark opens by itself."""
    project = shop.load()
    with shop.runtime(project).execution() as execution:
        frame = execution.outputs(project.scope().entity("mapping", "feed"))["main"]
        return in_order(frame.collect()), {path.rpartition("/")[2] for path in frame.inputFiles()}


def put_all(shop, files):
    for name, content in files.items():
        shop.put(f"in/{name}", content)


def test_one_folder_of_csv_saved_in_every_way(shop, caplog):
    fast = {
        "breaks.csv": 'id,city,price,day,note\n1,Zürich,1234.5,2013-01-23,"one\ntwo"\n2,Oslo,,2013-02-01,\n',
        "clean.csv": CLEAN,
        "excel.csv": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        "packed.csv.gz": gzip.compress(CLEAN.encode()),
        "padded.csv": CLEAN.replace("id,city", "\n ID , City").replace("\n2", "\n\n2"),
        "reordered.csv": 'day,note,price,city,id\n2013-01-23,"a ""b"", c",1234.50,Zürich,1\n2013-02-01,,,Oslo,2\n',
        "tabs.csv": CLEAN.replace(",", "\t"),
    }
    german = "sep=;\nPreise;;;\n;;;\nid;city;price;day\n1;Zürich;1.234,50;23.01.2013\n;;;\n2;Oslo;;01.02.2013\n"
    careful = {
        "german.csv": german.encode("utf-16"),
        "late.csv": CLEAN.replace("day\n", "day\n" + "\n" * 300_000).replace("2013-02-01", "2013/02/01"),
        "misnamed.csv": bz2.compress(CLEAN.encode()),
        "unicode.txt": CLEAN.replace(",", "\t").encode("utf-16"),
        "us.csv": 'id,city,price,day\n1.0,Zürich,"1,234.50",1/23/2013\n2,Oslo, ,2/1/2013\n',
    }
    strays = dict.fromkeys([".DS_Store", "a.tmp", "b.csv.part", "~$clean.csv", "Thumbs.db"], b"\0\xff") | {"e.gz": ""}
    put_all(shop, fast | careful | strays)
    define(shop, "options: {header: true}, nameColumn: file")
    assert read(shop) == (in_order((*row, name) for row in ROWS for name in fast | careful), set(fast))

    caplog.clear()
    report = shop.run()["out"]
    assert [report.stages["feed"][f"records.{name}"] for name in ("in", "out", "error")] == [24, 24, 0]
    assert {
        "a byte-order mark (excel.csv)",
        "columns in another order (reordered.csv)",
        "files that are no data (Thumbs.db, a.tmp, b.csv.part and 1 more)",
        "other spellings of dates (german.csv, late.csv, us.csv)",
        "the encoding UTF-16 (german.csv, unicode.txt)",
        "the separator ';' (german.csv)",
    } < set(report.detected["feed"])
    assert caplog.messages == [f"relation 'feed': detected {'; '.join(report.detected['feed'])}"]
    shop.put("in/a.tmp", "grows")
    assert shop.build() == {"out": "skipped"}


@pytest.mark.parametrize("options", [{}, {"nullValue": "NA", "multiLine": "true", "ignoreLeadingWhiteSpace": "true"}])
def test_spark_and_this_process_read_the_same_cells(shop, options):
    """Whatever passes the screen, or else the way that a file takes would change its rows."""
    chance, letters = random.Random(8), ["a", " ", ",", '"', "\\", "é", "'", "NA", *(["\n"] if options else [])]
    numbers = ["", '""', "1", '"+01"', "-0", "NA", '"NA"'] if options else ["", '""', "1", '"+01"', "-0"]
    escapes = {"doubled": {ord('"'): '""'}, "spark": {ord('"'): '\\"', ord("\\"): "\\\\"}}
    for name, escaped in escapes.items():
        lines = []
        for number in range(150):
            text = "".join(chance.choices(letters, k=chance.randrange(5)))
            is_bare = not set(text) & set(",\n") and not text.lstrip().startswith('"') and chance.random() < 0.5
            cell = text if is_bare else f'"{text.translate(escaped)}"'
            lines.append(f"{number},{cell},{chance.choice(numbers[2:] if options else numbers)}\n")
        shop.put(f"in/{name}-fast", "".join(lines))
        shop.put(f"in/{name}-careful", "".join(lines).encode("utf-16"))
    define(
        shop,
        f"options: {json.dumps(options)}, nameColumn: f",
        "[{name: id, type: int}, {name: t}, {name: n, type: int}]",
    )
    rows, fast = read(shop)
    assert fast == {"doubled-fast", "spark-fast"}
    by_way = [in_order((*row[:3], row[3][0]) for row in rows if row[3].endswith(way)) for way in ("fast", "careful")]
    assert by_way[0] == by_way[1]
    assert len(rows) == 600


def test_one_folder_of_json_saved_in_every_way(shop):
    fast = {"clean.json": LINES, "windows.json": ("\n" + LINES).replace("\n", "\r\n").encode("utf-8-sig")}
    careful = {
        "array.json": json.dumps(OBJECTS),
        "case.json": LINES.replace('"city"', '"City"'),
        "indented.json": "".join(json.dumps(each, indent=2) for each in OBJECTS).encode("utf-16"),
        "joined.json": LINES.replace("\n", ""),
        "numbers.json": LINES.replace(": 1,", ': "1",').replace(": 2,", ": 2.0,").replace("1234.5", '"1.234,5"'),
        "days.json": LINES.replace('"2013-01-23"', "20130123").replace("2013-02-01", "1 Feb 2013"),
    }
    put_all(shop, fast | careful | {"empty.json": "", "x.json.part": "{"})
    define(shop, "format: json, nameColumn: file")
    assert read(shop) == (in_order((*row, name) for row in ROWS for name in fast | careful), set(fast))
    # Spark would take the first object of such a file, and say nothing.
    define(shop, "format: json, options: {multiLine: true}", location="$data/in/clean.json")
    assert read(shop) == (ROWS, set())


def test_one_folder_of_xml_saved_in_every_way(shop):
    rows = ["".join(f"<{key}>{value}</{key}>" for key, value in each.items()) for each in OBJECTS]
    clean = '<?xml version="1.0" encoding="UTF-8"?>\n<all>\n' + "".join(f"<r>{row}</r>\n" for row in rows) + "</all>"
    files = {
        "notepad.xml": clean.replace("\n", "\r\n").encode("utf-8-sig"),
        "unicode.xml": clean.encode("utf-16"),
        "spelled.xml": clean.replace("1234.5", " 1 234,5 ").replace("2013-01-23", "23.01.2013").replace("city", "CITY"),
    }
    put_all(shop, files | {"empty.xml": "", "a.xml.tmp": "<"})
    define(shop, "format: xml, options: {rowTag: r}")
    assert read(shop)[0] == in_order(ROWS * len(files))


def test_without_a_schema_the_first_header_names_the_columns(shop):
    put_all(shop, {"a.csv": "Prices\n\n id ;city;at\n1;Oslo;2013-01-23 10:00:00\n".encode("utf-16")})
    put_all(shop, {"b.csv": "at,CITY,id\n2013-01-24 10:00:00,Bern,2\n"})
    define(shop, fields=None)
    assert shop.table("feed") == (
        [("id", "string"), ("city", "string"), ("at", "string")],
        [("1", "Oslo", "2013-01-23 10:00:00"), ("2", "Bern", "2013-01-24 10:00:00")],
    )
    shop.edit("header: true", "header: true, inferSchema: true")
    columns, rows = shop.table("feed")
    assert (columns, [row[:2] for row in rows]) == (
        [("id", "int"), ("city", "string"), ("at", "timestamp")],
        [(1, "Oslo"), (2, "Bern")],
    )
    assert isinstance(rows[0][2], datetime)
    define(shop, "options: {header: true, inferSchema: true}", None, "$data/in/b.csv")
    assert shop.table("feed")[0] == [("at", "timestamp"), ("CITY", "string"), ("id", "int")]


def test_partition_columns_come_from_the_folders_either_way(shop):
    put_all(shop, {"year=2013/month=1/a.csv": "id;city\n1;Oslo\n", "year=2014/month=2/a.csv": "T\ncity,id\nBern,2\n"})
    fields = "[{name: year, type: int}, {name: id, type: int}, {name: city}]"
    define(shop, "options: {header: true}, partitions: [{name: year, type: int}]", fields)
    assert shop.table("feed") == (
        [("id", "int"), ("city", "string"), ("month", "int"), ("year", "int")],
        [(1, "Oslo", 1, 2013), (2, "Bern", 2, 2014)],
    )


def test_detection_can_be_turned_off(shop, caplog):
    shop.put("in/a.csv", "b,a\nx,y\n,\n")
    define(shop, "options: {header: true}, detect: false", "[{name: a}, {name: b}]")
    assert read(shop) == ([("x", "y"), (None, None)], {"a.csv"})
    assert caplog.messages == []


def test_what_we_wrote_is_read_as_it_is(shop):
    shop.define("""
        relations:
          one: {kind: local, location: $data/one.csv, schema: {fields: [{name: a}, {name: b}]}}
        mappings:
          rows: {kind: values, columns: {a: string, b: string}, records: [[a, b], [null, null], ["x\\ny", "z;"]]}
        targets:
          one: {kind: relation, mapping: rows, relation: one}
        """)
    shop.build()
    assert shop.stored("one") == [("a", "b"), ("x\ny", "z;"), (None, None)]


def test_debris_is_no_data_unless_it_is_asked_for(shop):
    shop.put("in/a.part", CLEAN)
    define(shop)
    with pytest.raises(MissingInput):
        read(shop)
    define(shop, location="$data/in/*.part")
    assert read(shop)[0] == ROWS


def test_much_data_in_a_far_store_is_screened_by_spark(shop, monkeypatch):
    monkeypatch.setattr("flow_assets.connectors.files.reading.input_files.MOST_BYTES_FETCHED", 0)
    monkeypatch.setattr(SparkFiles, "is_remote", lambda *_: True)
    blank = "\n" * 20_000
    late = CLEAN.replace("\n1", blank + "1")
    put_all(shop, {"spelling.csv": late.replace("2013-02-01", "2013/02/01"), "clean.csv": CLEAN})
    define(shop)
    assert read(shop) == (in_order(ROWS * 2), {"clean.csv"})
    put_all(shop, {"encoding.csv": late.encode("cp1252")})
    with pytest.raises(BuildError, match=r"encoding.csv: line 20001 is not in the encoding UTF-8"):
        read(shop)


def test_the_real_station_list_goes_by_position_on_the_fast_path(shop, real_data, caplog):
    shop.use_weather_project(real_data / "isd")
    project = shop.load()
    with shop.runtime(project).execution() as execution:
        frame = execution.outputs(project.scope().entity("mapping", "stations_raw"))["main"]
        assert (frame.count(), len(frame.inputFiles()), caplog.messages) == (29_660, 1, [])


def test_a_spreadsheet_is_no_csv(shop):
    shop.put("in/a.xlsx", zipped({"xl/workbook.xml": "<workbook/>"}))
    define(shop)
    with pytest.raises(BuildError, match=r"a.xlsx: it is a workbook; read it with 'format: excel'"):
        read(shop)
