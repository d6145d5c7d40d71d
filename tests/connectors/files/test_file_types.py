import io
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import duckdb
import fastavro
import numpy
import pyarrow as pa
import pytest
from pyarrow import orc, parquet

from flow_assets.common.errors import BuildError, LostValue
from flow_assets.connectors.files.reading import schema_groups
from flow_assets.connectors.files.reading.footers import FooterReader
from flow_assets.connectors.files.reading.schema_evolution import column_mismatches, merged
from flow_assets.storage.ranged_file import RangedFile
from flow_assets.storage.stores import Stores
from loader.errors import FlowAssetsError
from tests.connectors.files.feed import define, rejects
from tests.connectors.files.typed_files import FORMATS, encoded

KEY = UUID("01234567-89ab-4def-8123-456789abcdef")


def feed(shop, file_format, files, fields=None, more=""):
    for name, columns in files.items():
        shop.put(f"in/{name}", encoded(file_format, columns))
    define(shop, f"format: {file_format}, schema: {f'{{fields: [{fields}]}}' if fields else 'null'}, {more}")


def columns_in(**files):
    return {
        name: FooterReader("parquet").read(io.BytesIO(encoded("parquet", each))).columns for name, each in files.items()
    }


def test_what_other_tools_write_by_default_is_read_at_any_depth(shop):
    nanos = pa.array([-1000], pa.timestamp("ns"))
    columns = {
        "naive": nanos,
        "instant": nanos.cast(pa.timestamp("ns", "Europe/Oslo")),
        "small": pa.array([255], pa.uint8()),
        "large": pa.array([2**64 - 1], pa.uint64()),
        "key": pa.array([KEY.bytes], pa.uuid()),
        "halves": pa.array([numpy.array([-1.5, 65504, 2**-24, "inf"], "float16")]),
        "clock": pa.array([time(10, 0, 20, 5000)], pa.time32("ms")),
        "category": pa.array(["a"]).dictionary_encode(),
        "nested": pa.StructArray.from_arrays([pa.ListArray.from_arrays([0, 1], nanos), pa.nulls(1)], ["at", "none"]),
        "by_name": pa.array([[("a", 4_000_000_000)]], pa.map_(pa.string(), pa.uint32())),
    }
    feed(shop, "parquet", {"a": columns})
    before = datetime(1969, 12, 31, 23, 59, 59, 999999)
    types, [row] = shop.table("feed")
    assert [name for _, name in types] == [
        "timestamp_ntz", "timestamp", "smallint", "decimal(20,0)", "string", "array<float>", "string", "string",
        "struct<at:array<timestamp_ntz>,none:int>", "map<string,bigint>",
    ]  # fmt: skip
    assert row[1].astimezone(UTC) == before.replace(tzinfo=UTC)
    assert (row[0], *row[2:]) == (
        before, 255, 2**64 - 1, str(KEY), [-1.5, 65504, 2**-24, float("inf")], "10:00:20.005", "a", ([before], None),
        {"a": 4_000_000_000},
    )  # fmt: skip

    values = f"'{KEY}'::UUID AS key, INTERVAL '14 months 3 days 1.5 seconds' AS span, TIME '10:00' AS clock"
    duckdb.sql(f"COPY (SELECT {values} FROM range(99)) TO '{shop.data}/in/a' (FORMAT parquet)")
    assert set(shop.rows("feed")) == {(str(KEY), "P14M3DT1.5S", "10:00:00")}


@pytest.mark.parametrize("file_format", FORMATS)
def test_nanoseconds_are_refused_or_kept_as_text(shop, file_format):
    if file_format == "avro":
        fields = [{"name": "at", "type": {"type": "long", "logicalType": "timestamp-nanos"}}]
        fastavro.writer(file := io.BytesIO(), {"type": "record", "name": "row", "fields": fields}, [{"at": 1001}])
    content = (
        file.getvalue() if file_format == "avro" else encoded(file_format, {"at": pa.array([1001], "timestamp[ns]")})
    )
    shop.put("in/a", content)
    feed(shop, file_format, {})
    with pytest.raises(LostValue, match=r"of at did not fit .*'1970-01-01 00:00:00.000001001' in /.*/in/a"):
        shop.rows("feed")
    feed(shop, file_format, {}, "{name: at}")
    assert shop.rows("feed") == [("1970-01-01 00:00:00.000001001",)]


def test_a_value_that_does_not_fit_fails_or_is_counted_or_rejected(shop):
    files = {"a b+c": {"qty": [1, 70000]}, "d": {"QTY": ["2"]}}
    feed(shop, "parquet", files, "{name: qty, type: smallint}")
    with pytest.raises(LostValue, match=r"1 value of qty did not fit smallint, such as '70000' in /.*/in/a b\+c"):
        shop.build()
    [lost] = [each for each in shop.run(lenient=True)["out"].findings if not each.passed]
    assert (lost.failing, shop.stored("out")) == (1, [(1,), (2,), (4464,)])
    feed(shop, "parquet", {}, "{name: qty, type: smallint}", "onError: reject")
    stages = shop.run()["out"].stages["feed"]
    assert ([stages[f"records.{name}"] for name in ("in", "out", "error")], shop.stored("out")) == (
        [3, 2, 1],
        [(1,), (2,)],
    )
    assert rejects(shop) == [("a b+c", '{"qty":70000}', "qty: '70000' does not fit smallint")]


@pytest.mark.parametrize("file_format", FORMATS)
def test_without_a_schema_columns_and_members_are_merged_by_name(shop, file_format):
    none = pa.nulls(1, pa.int32() if file_format == "orc" else None)
    files = {
        "a": {"n": pa.array([1], pa.int32()), "day": none, "s": [{"x": 1}]},
        "b": {"S": [{"y": "b", "x": 2}], "n": [2.5], "day": [date(1, 1, 1)], "added": [Decimal("1.5")]},
    }
    feed(shop, file_format, files)
    assert shop.table("feed") == (
        [("n", "double"), ("day", "date"), ("s", "struct<x:bigint,y:string>"), ("added", "decimal(2,1)")],
        [(1.0, None, (1, None), None), (2.5, date(1, 1, 1), (2, "b"), Decimal("1.5"))],
    )


@pytest.mark.parametrize(
    ("first", "second", "common"),
    [
        (pa.int8(), pa.uint32(), "bigint"),
        (pa.int64(), pa.decimal128(5, 2), "decimal(21,2)"),
        (pa.float16(), pa.decimal128(5, 2), "double"),
        (pa.date32(), pa.timestamp("ns", "UTC"), "timestamp"),
        (pa.float64(), pa.string(), "string"),
        (pa.list_(pa.null()), pa.list_(pa.bool_()), "array<boolean>"),
    ],
)
def test_types_that_differ_get_one_that_holds_both(first, second, common):
    [column] = merged(columns_in(a={"c": pa.nulls(1, first)}, b={"c": pa.nulls(1, second)}))
    assert str(column.type) == common


def test_durations_in_different_units_are_not_mixed():
    with pytest.raises(BuildError, match="'c' is a duration in ns in a and a duration in us in b"):
        merged(columns_in(a={"c": pa.array([1], "duration[ns]")}, b={"c": pa.array([1], "duration[us]")}))


def test_a_file_that_lacks_and_adds_may_hold_a_rename_unless_another_has_both():
    def found(files):
        return [doubt.message for doubt in column_mismatches(files, merged(files), is_declared=False)]

    old, new = {"id": [1], "s": [{"net": 1}]}, {"id": [1], "s": [{"gross": 1}]}
    assert found(columns_in(a=old, b=new)) == ["b lacks the column 's.net', which a has, and adds 's.gross'"]
    assert found(columns_in(a=old, b=new, c={"s": [{"net": 1, "gross": 1}]})) == []


def test_a_declared_column_has_to_be_in_some_file_unless_it_is_optional(shop):
    feed(shop, "parquet", {"a": {"id": [1], "Unit Price": [9.5]}}, "{name: id, type: int}, {name: unit_price}")
    with pytest.raises(BuildError, match=r"(?s)no file has the declared column 'unit_price'.*mean 'Unit Price'"):
        shop.rows("feed")
    assert shop.rows("feed", lenient=True) == [(1, None)]
    shop.put("in/b", encoded("parquet", {"id": [2], "unit_price": ["3"]}))
    with pytest.raises(BuildError, match="in/a lacks the column 'unit_price' and adds 'Unit Price'"):
        shop.rows("feed")
    shop.put("in/a", encoded("parquet", {"id": [1]}))
    shop.edit("{name: unit_price}", "{name: unit_price}, {name: note, optional: true}")
    assert shop.rows("feed") == [(1, None, None), (2, "3", None)]


def test_own_partitions_may_be_older_than_a_column_and_cost_one_footer_for_each_schema(shop, monkeypatch):
    shop.define("""
        relations:
          out:
            kind: file
            format: parquet
            location: $data/out
            partitions: [{name: day, type: int}]
            schema: {fields: [{name: id, type: int}]}
        mappings:
          rows: {kind: sql, sql: "SELECT 1 AS id, 'x' AS coupon"}
        targets:
          out: {kind: relation, mapping: rows, relation: out, partition: {day: $day}}
        jobs:
          main: {parameters: [{name: day, type: int, default: 1}], targets: out}
    """)
    shop.build("day:start=1", "day:end=3")
    shop.edit("{name: id, type: int}]", "{name: id, type: int}, {name: coupon}]")
    assert shop.stored("out", day=1) == [(1, None, 1)]
    shop.build("day=3")
    shop.edit("schema: {fields: [{name: id, type: int}, {name: coupon}]}", "")
    opened, footer_opener_of = [], schema_groups.footer_opener_of
    monkeypatch.setattr(
        schema_groups, "footer_opener_of", lambda files, *rest: opened.extend(files) or footer_opener_of(files, *rest)
    )
    assert (shop.stored("out"), len(opened)) == ([(1, "x", 3), (1, None, 1), (1, None, 2)], 2)


@pytest.mark.parametrize("file_format", ["parquet", "orc"])
def test_others_read_the_old_and_far_times_that_we_write(shop, file_format):
    columns = {"day": [date(1, 1, 1), date(1500, 3, 1)]}
    if file_format == "parquet":
        columns["at"] = [datetime(1, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, 23, 59, 59, 999999, UTC)]
    feed(shop, "avro", {"a": columns})
    shop.edit("format: parquet, location: $data/out}", f"format: {file_format}, location: $data/out}}")
    shop.build()
    [file] = (shop.data / "out").glob("part-*")
    assert {"parquet": parquet, "orc": orc}[file_format].read_table(file).to_pydict() == columns


@pytest.mark.parametrize(
    ("file_format", "content"),
    [
        ("parquet", encoded("parquet", {"id": ["a"]})),
        ("csv", "id\na\n"),
        ("json", '{"id": "a"}'),
        ("xml", "<r><id>a</id></r>"),
    ],
    ids=lambda value: value if value in ("parquet", "csv", "json", "xml") else "",
)
def test_an_undeclared_folder_keeps_its_spelling(shop, file_format, content):
    for folder in ("zip=01067/year=2013/rate=1.50", "zip=80331/year=2014/rate=2.5", "."):
        shop.put(f"in/{folder}/a.{file_format}", content)
    define(shop, f"format: {file_format}, options: {{header: true, rowTag: r}}")
    types, rows = shop.table("feed")
    assert types[1:] == [("zip", "string"), ("year", "int"), ("rate", "string")]
    assert rows == [("a", "01067", 2013, "1.50"), ("a", "80331", 2014, "2.5"), ("a", None, None, None)]


def test_a_folder_has_to_fit_its_declared_type(shop):
    feed(shop, "parquet", {"n=1.239/a": {"id": [1]}}, "{name: id}, {name: n, type: int}")
    with pytest.raises(LostValue, match=r"did not fit int.*'1.239' in the folder n=1.239 of"):
        shop.rows("feed")
    feed(shop, "parquet", {}, more="partitions: [{name: n, type: 'decimal(5,2)'}]")
    with pytest.raises(FlowAssetsError, match=r"n=1.239 is no partition: n: '1.239' does not fit decimal\(5,2\)"):
        shop.rows("feed")


def test_orc_files_without_names_go_by_position(shop):
    feed(shop, "orc", {"a": {"_col0": [1], "_col1": ["x"]}}, "{name: id, type: int}, {name: code}")
    assert shop.rows("feed") == [(1, "x")]


def test_a_generic_relation_is_read_alike(shop):
    shop.put("in/a", encoded("parquet", {"qty": [70000]}))
    shop.define("""
        relations:
          feed:
            kind: generic
            format: parquet
            options: {path: $data/in}
            schema: {fields: [{name: qty, type: short}]}
    """)
    with pytest.raises(LostValue, match="70000"):
        shop.stored("feed")


@pytest.mark.parametrize("file_format", FORMATS)
def test_a_footer_on_s3_is_read_without_the_rest(shop, bucket, file_format):
    content = encoded(file_format, {"n": numpy.random.default_rng(1).random(100_000)})
    store = Stores(shop.load()).of(uri := f"s3://{bucket.name}/a")
    store.write(uri, content)
    sizes, span = [], store.span
    store.span = lambda file, start, size: sizes.append(size) or span(file, start, size)
    footer = FooterReader(file_format).read(io.BufferedReader(RangedFile(store, store.stat(uri))))
    assert [(each.name, str(each.type)) for each in footer.columns] == [("n", "double")]
    assert sum(sizes) < len(content) / 5


def test_orc_neither_cuts_a_zoned_time_nor_moves_a_day(shop, spark):
    shop.define("""
        relations:
          orc: {kind: file, format: orc, location: $data/orc, schema: {fields: [{name: t, type: timestamp}]}}
        mappings:
          days: {kind: sql, sql: "SELECT array(struct(DATE '1582-10-04', DATE '1582-10-15')) AS days"}
        targets:
          out: {kind: file, format: orc, mapping: days, location: $data/out}
    """)
    orc.write_table(pa.table({"t": pa.array([10**18 + 5], pa.timestamp("ns", "UTC"))}), shop.put("orc/a.orc", ""))
    error, message = LostValue, r"2001-09-09 01:46:40\.000000005"
    if spark.version.startswith("4.1."):
        error, message = BuildError, r"(?s)a\.orc: the column 't' .* Spark 4\.1 cannot read.*Use Spark 4\.2"
    with pytest.raises(error, match=message):
        shop.stored("orc")
    assert shop.build() == {"out": "built"}
    shop.edit("10-04", "10-05")
    with pytest.raises(LostValue, match=r"days did not fit ORC.*1582-10-05"):
        shop.build()


@pytest.mark.parametrize("keys", ["", ", partitions: [{name: k, type: int}]"])
def test_a_folder_does_not_override_another_value_in_the_file(shop, keys):
    define(shop, f"format: parquet{keys}")
    shop.put("in/k=01/a", encoded("parquet", {"v": [5], "k": [1]}))
    assert [(v, int(k)) for v, k in shop.rows("feed")] == [(5, 1)]
    shop.put("in/k=01/b", encoded("parquet", {"v": [5, 6], "k": [1, 7]}))
    with pytest.raises(BuildError, match=r"k=01/b has '7' in the column 'k', and its folder says '0?1'"):
        shop.rows("feed")


def test_a_folder_agrees_with_a_text_that_reads_like_not_a_number(shop):
    define(shop, "format: parquet")
    shop.put("in/province=Nan/a", encoded("parquet", {"v": [5], "province": ["Nan"]}))
    assert shop.rows("feed") == [(5, "Nan")]


@pytest.mark.parametrize(("format", "row"), [("csv", "{}\n"), ("json", '{{"t": "{}"}}\n')])
def test_a_time_without_a_zone_does_not_lose_its_nanoseconds_in_text(shop, format, row):
    spec = '{"type": "struct", "fields": [{"name": "t", "type": "timestamp_ntz"}]}'
    define(shop, f"format: {format}, schema: {{kind: spark, spec: '{spec}'}}")
    shop.put("in/a", row.format("2020-01-01T10:00:00.123456000"))
    assert [str(t) for (t,) in shop.rows("feed")] == ["2020-01-01 10:00:00.123456"]
    shop.put("in/a", row.format("2020-01-01T10:00:00.123456789"))
    with pytest.raises(BuildError, match=r"123456789', which timestamp_ntz would round"):
        shop.rows("feed")
