"""Whole reads of bad data, and of other tools' Parquet. Sail has to do them alone, with the outcome of Spark."""

import datetime as dt
import gzip
from decimal import Decimal
from itertools import product

import duckdb
import pyarrow as pa
import pytest

from flow_assets.engines.spark.version import pyspark_version
from tests.connectors.files.feed import define, rejects
from tests.engines.sail.test_reading import ARROWS, NAN, PLAIN, stored

SCHEMA = "schema: {fields: [{name: id, type: int}, {name: day, type: date}, {name: price, type: 'decimal(4,2)'}]}"
NESTED = """{name: tags, type: {kind: array, elementType: int}},
                {name: at, type: {kind: struct, fields: [{name: lat, type: double}, {name: seen, type: timestamp}]}}"""
BAD = {
    "csv that Python finds fault with": (
        f"format: csv, {SCHEMA}",
        {"a": "1,,1\nx,,\n2,01/02/2020,\n3,,1.005\n", "b": '1\n2,,,,5\n"3,,\n', "c": b"\xff\x81,,\n", "d": "4,,\n"},
    ),
    "csv that only the engine finds fault with": (
        f"format: csv, {SCHEMA}",
        {"a": "1,2021-02-30,\n2,,\n", "b": "3000000000,,\n3,,100\n", "c": "4,,\n"},
    ),
    "csv against a date format": (
        f"format: csv, options: {{dateFormat: dd.MM.yyyy, header: true}}, {SCHEMA}",
        {"a": "id,day,price\n1,31.01.2020,\n2,31.02.2020,\n3,2020-01-31,\n4,soon,\n"},
    ),
    "json": (
        f"format: json, {SCHEMA}",
        {"a": '{"id": 1}\n{"id": "x"}\n{"id\n{"id": {"n": 1}}\n5\n', "b": '{"id": true}\n{"day": "2021-02-30"}\n{}\n'},
    ),
    "malformed json": (f"format: json, {SCHEMA}", {"a": '{"id": 1}\n{"id": 2,}\n', "b": '{"price": NaN}\n'}),
    "nested json": (
        f"format: json, schema: {{fields: [{NESTED}]}}",
        {"a": '{"tags": [1, "x"]}\n{"tags": 5}\n{"at": {"lat": "north"}}\n{"tags": [], "at": {"lat": 1}}\n'},
    ),
    "json without a schema": ("format: json", {"a": '{"id": 1}\n{"id": \n{"id": 2, "s": "x"}\n'}),
    "xml": (
        f"format: xml, options: {{rowTag: r}}, {SCHEMA}",
        {"a": "<r><id>1</id></r>", "b": "<r><id>x</id></r>", "c": "<r>"},
    ),
    "damaged text": ("format: text", {"a.gz": gzip.compress(b"line\n" * 9000)[:-20], "b": "good\n"}),
    "parquet": (
        f"format: parquet, {SCHEMA}",
        {"a": stored({"id": [1, 2**40], "day": [None, "x"], "price": [1.0, 1.5]})},
    ),
}  # fmt: skip


def on_each_engine(monkeypatch, work, reads_texts=False):
    # PySpark 4.1 cannot hand a frame of texts to a reader, so that is left to Spark there.
    for engine in ("auto" if reads_texts and pyspark_version() < (4, 2) else "sail", "spark"):
        monkeypatch.setenv("FLOW_ASSETS_ENGINE", engine)
        yield work()


QUICK = [("csv that only the engine finds fault with", "fail"), ("malformed json", "fail")]
POLICIES = [
    pytest.param(*case, marks=[] if case in QUICK else [pytest.mark.slow])
    for case in product(BAD, ("fail", "lenient", "reject"))
]


@pytest.mark.parametrize(("name", "policy"), POLICIES)
def test_bad_records_are_reported_as_on_spark(shop, monkeypatch, name, policy):
    keys, files = BAD[name]
    for file, content in files.items():
        shop.put(f"in/{file}", content)
    define(shop, keys + ", onError: reject" * (policy == "reject"))

    def outcome():
        report = shop.run(force=True, lenient=policy == "lenient")["out"]
        if report.error:
            return str(report.error)
        assert policy != "fail"
        return report.findings, shop.stored("out"), policy == "reject" and rejects(shop)

    on_sail, on_spark = on_each_engine(monkeypatch, outcome, reads_texts="without a schema" in name)
    assert on_sail == on_spark


@pytest.mark.parametrize(
    ("query", "fails"), [("SELECT day FROM feed WHERE id = 2", True), ("SELECT id FROM feed", False)]
)
def test_a_bad_value_counts_if_its_column_is_used_in_any_row(shop, monkeypatch, query, fails):
    shop.put("in/a.csv", "1,2021-02-30,\n2,2021-02-28,\n")
    define(shop, f"format: csv, {SCHEMA}")
    shop.edit("mapping: feed,", f"mapping: {{kind: sql, sql: {query}}},")
    on_sail, on_spark = on_each_engine(monkeypatch, lambda: str(shop.run(force=True)["out"].error))
    assert on_sail == on_spark
    assert ("2021-02-30" in on_sail) is fails


@pytest.mark.parametrize("keys", ["", ", schema: {fields: [{name: id, type: int}]}"])
def test_a_column_of_json_is_extracted_as_on_spark(shop, monkeypatch, keys):
    shop.put("in/a", '{"id": 1, "at": {"lat": 1.5}}\n\n[{"id": 2}, {}]\n')
    define(shop, "format: text")
    shop.define(f"mappings: {{parsed: {{kind: extractJson, input: feed, column: value{keys}}}}}", "parsed")
    on_sail, on_spark = on_each_engine(monkeypatch, lambda: shop.table("parsed"), reads_texts=True)
    assert on_sail == on_spark
    assert len(on_sail[1]) == 3


def by_duckdb(shop, spark):
    query = """
        SELECT n::UTINYINT u8, (n * 4000000000)::UINTEGER u32, (n * 18446744073709551615)::UBIGINT u64, uuid,
            (n / 4)::DECIMAL(4, 2) small, (n / 4)::DECIMAL(30, 2) large, 'a'::ENUM('a', 'b') word, '{"a": 1}'::JSON j,
            TIMESTAMP '1500-01-01 01:02:03.5' wall, TIMESTAMPTZ '1969-12-31 23:00:00+02' instant,
            TIMESTAMP_MS '1969-01-01 00:00:00.5' ms, DATE '1582-10-10' AS day, if(n = 0, 'NaN', '1')::DOUBLE d,
            [{'x': n, 'y': [n, NULL]}, NULL] structs, MAP {'k': n} pairs, if(n = 0, NULL, {'x': n}) maybe
        FROM (VALUES (0, NULL), (1, '00000000-0000-0000-0000-000000000001'::UUID), (NULL, NULL)) t(n, uuid)"""
    duckdb.sql(f"COPY ({query}) TO '{shop.put('in/a.parquet', '')}'")


def by_spark(shop, spark):
    columns = ["timestamp'1969-12-31 23:59:59.5' t", "date'1000-01-01' d", "array(named_struct('x', id)) a", "1.5 m"]
    rows = spark.range(3).selectExpr(*columns, "if(id = 1, double('NaN'), 1) f", "if(id = 1, NULL, struct(id)) s")
    rows.coalesce(1).write.parquet(str(shop.data / "in"))


def by_arrow(*tables, **options):
    return lambda shop, spark: [shop.put(f"in/{at}.parquet", stored(each, **options)) for at, each in enumerate(tables)]


NANOSECONDS = {
    zone or "wall": pa.array([-1000, 1_600_000_000 * 10**9, None], pa.timestamp("ns", zone)) for zone in (None, "UTC")
}
WRITERS = {
    "DuckDB": by_duckdb,
    "Spark": by_spark,
    "Arrow's own types": by_arrow(ARROWS),
    "Arrow with INT96": by_arrow(PLAIN, use_deprecated_int96_timestamps=True, use_compliant_nested_type=False),
    "Arrow with nanoseconds": by_arrow(NANOSECONDS),
    "Arrow with NaN in small groups": by_arrow(
        {"d": [1.0, NAN, NAN, NAN, -0.0, 0.0], "r": [{"d": 1.0}, {"d": NAN}] * 3}, row_group_size=2
    ),
    "files that differ": by_arrow(
        {"id": pa.array([1], pa.int32()), "m": [Decimal("1.5")], "r": [{"x": 1}], "day": [dt.date(2020, 1, 1)]},
        {"r": [{"X": 2}], "ID": [2**40], "m": [Decimal("10.25")], "day": [None]},
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_the_parquet_of_other_tools_is_read_as_on_spark(shop, spark, monkeypatch, name):
    WRITERS[name](shop, spark)
    define(shop, "format: parquet")

    def table():
        types, rows = shop.table("feed")
        return types, sorted(map(repr, rows))

    on_sail, on_spark = on_each_engine(monkeypatch, table)
    assert on_sail == on_spark
