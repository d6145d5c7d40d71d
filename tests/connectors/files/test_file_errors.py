"""Input that cannot be read: every bad file is named, or else set aside and counted."""

import gzip
import io

import pyarrow
import pytest
from pyarrow import parquet

from flow_assets.common.errors import BuildError
from tests.connectors.files.feed import define, rejects
from tests.core.parsing.packing import station, tarred
from tests.loader.mistakes import mistakes
from tests.support import contents

SCHEMA = "schema: {fields: [{name: id, type: int}, {name: day, type: date}]}"
CSV = f"options: {{header: true, dateFormat: yyyyMMdd}}, {SCHEMA}"


def cut(text):
    return gzip.compress(text.encode())[:-12]


def as_parquet(values):
    parquet.write_table(pyarrow.table({"id": values}), file := io.BytesIO())
    return file.getvalue()


def failures(shop):
    """What the build's error says of each file that it names."""
    error = shop.run()["out"].error
    assert not (shop.data / "out").exists()
    lines = (line.partition(f"{shop.data}/in/")[2].partition(": ") for line in error.message.splitlines())
    return {name: why for name, _, why in lines if name}


def figures(shop, **options):
    report = shop.run(**options)["out"]
    assert report.error is None
    return [report.stages["feed"][f"records.{name}"] for name in ("in", "out", "error")]


def test_csv_with_every_fault(shop):
    shop.put("in/good.csv", "id,day\n1,20130123\n2,\n")
    shop.put("in/cut.csv.gz", cut("id,day\n" + "3,20130123\n" * 500))
    shop.put("in/ragged.csv", "id,day\n4,20130123\n5\n6,20130123,x\n")
    shop.put("in/header.csv", "day,number\n20130123,7\n")
    # These two look clean, and it is Spark that fails on them.
    shop.put("in/day.csv", "id,day\n8,20130123\n9,20130230\n")
    shop.put("in/range.csv", "id,day\n12345678901,\n")
    define(shop, CSV)
    found = failures(shop)
    assert "neither by name nor by position" in found.pop("header.csv")
    assert found.pop("cut.csv.gz").startswith("it is cut short or corrupt")
    assert found == {
        "day.csv": "line 3: 'day' is '20130230', which is no date by the option 'dateFormat', yyyyMMdd",
        "ragged.csv": "line 3: it has 1 cell, not 2 (and 1 more record)",
        "range.csv": "line 2: 'id' is '12345678901', which is no int",
    }

    define(shop, f"{CSV}, onError: reject, maxErrors: 6")
    assert figures(shop) == [10, 4, 6]
    assert [row[0] for row in shop.stored("out")] == [1, 2, 4, 8]
    assert [(source, record, why[:6]) for source, record, why in rejects(shop)] == [
        ("cut.csv.gz", None, "it is "),
        ("day.csv", "9,20130230", "line 3"),
        ("header.csv", "20130123,7", "line 2"),
        ("ragged.csv", "5", "line 3"),
        ("ragged.csv", "6,20130123,x", "line 4"),
        ("range.csv", "12345678901,", "line 2"),
    ]

    published = contents(shop.data / "out"), contents(shop.data / "out_rejects")
    shop.edit("maxErrors: 6", "maxErrors: 5")
    with pytest.raises(BuildError, match=r"(?s)6 of 10 records cannot be read, and 'maxErrors' is 5: 5 files:"):
        shop.build()
    assert (contents(shop.data / "out"), contents(shop.data / "out_rejects")) == published


def test_files_that_spark_alone_fails_on_are_all_named(shop):
    for name in ("a", "b"):
        shop.put(f"in/{name}.csv", f"id,day\n1,2013013{name}\n")
    define(shop, f"{CSV}, detect: false")
    assert failures(shop) == {
        f"{name}.csv": f"line 2: 'day' is '2013013{name}', which is no date by the option 'dateFormat', yyyyMMdd"
        for name in ("a", "b")
    }


def test_cut_text_files_and_a_share_that_bounds_files_too(shop):
    shop.put("in/good.gz", gzip.compress(b"line\n" * 98))
    for name in ("a.gz", "b.gz"):
        shop.put(f"in/{name}", cut("lost\n" * 5000))
    define(shop, "format: text")
    assert set(failures(shop)) == {"a.gz", "b.gz"}
    define(shop, "format: text, onError: reject, maxErrors: 50%")
    with pytest.raises(BuildError, match="2 of 3 files cannot be read, and 'maxErrors' is 50%"):
        shop.build()
    shop.edit("50%", "70%")
    assert figures(shop) == [100, 98, 2]
    assert set(shop.stored("out")) == {("line",)}


@pytest.mark.parametrize("schema", ["schema: {fields: [{name: id, type: long}]}", "schema: null"])
def test_parquet_with_bad_footers(shop, schema):
    shop.put("in/good.parquet", as_parquet([1, 2]))
    bad = {"a.parquet": as_parquet([3])[:-20], "b.parquet": b"<html>"}
    for name, content in (bad | {"empty.parquet": b""}).items():
        shop.put(f"in/{name}", content)
    define(shop, f"format: parquet, {schema}")
    assert set(failures(shop)) == set(bad)
    define(shop, f"format: parquet, {schema}, onError: reject")
    assert (figures(shop), shop.stored("out")) == ([4, 2, 2], [(1,), (2,)])
    assert [source for source, _, _ in rejects(shop)] == list(bad)


def test_a_broken_line_of_json_costs_no_other(shop):
    shop.put("in/year=2013/a.json", '{"id": 1}\n{"id": 2, "day": "01/02/2013"}\n{"id": 3, "da\n{"id": 4}\n')
    shop.put("in/year=2014/a.json", '{"id": 5}\n{"id": {"n": 6}}\n')
    keys = f"format: json, {SCHEMA}, partitions: [{{name: year, type: int}}]"
    define(shop, keys)
    assert failures(shop) == {
        "year=2013/a.json": "line 2: 'day' is '01/02/2013', which may start with the day or the month; "
        "set the option 'dateFormat' (and 1 more record)",
        "year=2014/a.json": """line 2: 'id' is '{"n":6}', which is no int""",
    }
    assert figures(shop, lenient=True) == [6, 6, 0]
    define(shop, f"{keys}, onError: reject")
    assert figures(shop) == [6, 3, 3]
    assert [row[:2] for row in rejects(shop)] == [
        ("year=2013/a.json", '{"id": 2, "day": "01/02/2013"}'),
        ("year=2013/a.json", '{"id": 3, "da'),
        ("year=2014/a.json", '{"id": {"n": 6}}'),
    ]


def test_a_cut_archive_gives_none_of_its_members(shop):
    shop.put("in/cut.tgz", tarred({f"{n}.xml": station(n) + " " * 5000 * n for n in range(20)})[:-40])
    shop.put("in/plain.xml", "<obs>")
    shop.put("in/good.xml", station(99))
    keys = "format: xml, options: {rowTag: obs}, schema: {fields: [{name: id, type: int}]}"
    define(shop, keys)
    assert set(failures(shop)) == {"cut.tgz", "plain.xml"}
    define(shop, f"{keys}, onError: reject")
    assert (figures(shop), shop.stored("out")) == ([3, 1, 2], [(99,)])


def test_a_changed_limit_builds_again(shop):
    shop.put("in/a.csv", "1,\n")
    define(shop, f"{SCHEMA}, limits: {{unpackedSize: 1MB}}")
    assert [shop.build(), shop.build()] == [{"out": "built"}, {"out": "skipped"}]
    shop.edit("1MB", "2MB")
    assert shop.build() == {"out": "built"}


@pytest.mark.parametrize(("mode", "rows"), [("PERMISSIVE", [(1, None), (None, None)]), ("DROPMALFORMED", [(1, None)])])
def test_sparks_own_mode_takes_the_matter_over(shop, mode, rows):
    shop.put("in/a.csv", "1,\nx,\n")
    define(shop, f"options: {{mode: {mode}}}, {SCHEMA}")
    assert shop.rows("feed") == rows


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("maxErrors: 5", "'maxErrors' is given, but nothing is rejected"),
        ("onError: reject, maxErrors: 0.5", "'0.5' is neither a count nor a share"),
        ("onError: reject, options: {mode: FAILFAST}", "the option 'mode' is FAILFAST, and 'onError' is reject"),
        ("onError: skip", "'skip' is not one of fail, reject"),
    ],
)
def test_mistakes(shop, keys, message):
    define(shop, keys)
    [mistake] = mistakes(shop)
    assert message in mistake
