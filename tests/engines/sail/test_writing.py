"""Writes the same rows on both engines, and compares the files."""

import gzip
import json
import re
from contextlib import contextmanager
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import product

import duckdb
import pytest
from pyarrow import parquet
from pyspark.sql.types import DoubleType, MapType, StringType, StructType

from flow_assets.connectors.files.formats import Format
from flow_assets.connectors.files.writing.text import for_writing
from flow_assets.core.parsing.formulas import escaped, escaped_name, unescaped, unescaped_name
from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail.parsing.queries import parse_type
from flow_assets.engines.sail.server import temporary_folder
from flow_assets.engines.sail.session import gateway_of, sail_session
from flow_assets.engines.sail.writing.operation import FORMATS
from flow_assets.engines.spark import F, using_connect
from flow_assets.engines.spark.session import build_settings, configured

TEXTS = [
    "plain", "", None, " ", " both ", "#first", "a#", 'say "hi"', '"', '""', "a,b", "a;b", "a|b", "a\tb", "a\nb",
    "a\rb", "a\r\nb", "\n", "back\\slash", '\\"', "/", "'", "\x00", "a\x00b", "\x01\x08\x0b\x0c\x1f\x7f",
    "größe 日本 😀", "\u2028\x85", "NA", "null", "\ufeffx",
]  # fmt: skip
FLAT = {
    "s string": TEXTS,
    "t string": TEXTS[::-1],
    "b boolean": [True, False, None],
    "y tinyint": [-128, 127, None],
    "h smallint": [-32768, None],
    "i int": [-(2**31), 0, None],
    "l bigint": [2**63 - 1, -(2**63), None],
    "f float": [1.5, -0.0, 0.1, float("nan"), None],
    "d double": [0.1, -0.0, 100.0, 1234567.125, float("nan"), None],
    "m decimal(9,2)": [Decimal("-0.05"), Decimal(0), Decimal(100), None],
    "k decimal(18,6)": [Decimal("0.000001"), Decimal(0), None],
    "w decimal(38,10)": [Decimal(0), Decimal("1E-10"), Decimal("-1.2E-7"), Decimal("1E27"), None],
    "z decimal(20,0)": [Decimal(0), Decimal("1E19"), None],
    "day date": [date(1, 1, 1), date(1582, 10, 10), date(1969, 12, 31), date(9999, 12, 31), None],
    "at timestamp": [datetime(1969, 12, 31, 23, 59, 59, 999999, UTC), datetime(1500, 3, 1, tzinfo=UTC), None],
    "wall timestamp_ntz": [datetime(2021, 3, 28, 2, 30, 0, 120000), datetime(1000, 1, 1), None],
}
NESTED = {
    "raw binary": [b"", b"\xff\x00", None],
    "list array<string>": [[], ["a", None], None],
    "pairs map": [{}, {"a": None, "b": 1.0}, None],
    "deep struct<a:array<struct<m:decimal(5,1),at:timestamp>>,b:int>": [
        ([(Decimal("1.5"), datetime(2020, 1, 1, tzinfo=UTC)), None], 1),
        (None, None),
        None,
    ],
}
READ_ONLY = {"mode": "FAILFAST", "multiLine": "true", "encoding": "utf-8", "dateFormat": "yyyy-MM-dd"}
TIME_FORMATS = [
    dict(zip(("dateFormat", "timestampFormat", "timestampNTZFormat"), patterns, strict=True))
    for patterns in [
        ("dd.MM.yyyy", "yyyy-MM-dd HH:mm:ss", "MM/dd/yyyy HH:mm"),
        ("yyyyMMdd", "yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "yyyyMMddHHmmssSSS"),
        ("MM/dd yyyy-MM", "ssSSSSSS:mm HH'T'ddXXXXX", "yyyy"),
    ]
]
CASES = [
    ("parquet", {}),
    ("parquet", {"compression": "none", "mergeSchema": "true"}),
    *(("parquet", {"compression": codec}) for codec in ("uncompressed", "GZIP", "zstd")),
    ("csv", {}),
    ("csv", {"header": "true", "compression": "gzip", "inferSchema": "true", "quoteAll": "false"} | READ_ONLY),
    ("csv", {"sep": ";", "delimiter": "|", "nullValue": "NA", "header": "true"}),
    ("csv", {"delimiter": "\t", "nullValue": "\\N", "quote": '"', "lineSep": "\n"}),
    ("csv", {"sep": "|", "nullValue": '""'}),
    ("csv", {"lineSep": "\r\n", "header": "true", "escapeFormulas": "true"}),
    ("csv", {"quoteAll": "true", "header": "true", "escapeFormulas": "false"}),
    ("csv", {"quoteAll": "TRUE", "lineSep": "\r\n", "nullValue": "\\N", "sep": ";"}),
    ("csv", {"quoteAll": "true", "nullValue": "NA"}),
    *((name, formats) for name in ("csv", "json") for formats in TIME_FORMATS),
    ("json", {}),
    ("json", {"ignoreNullFields": "false", "lineSep": "\r\n", "compression": "gzip"} | READ_ONLY),
    ("text", {}),
    ("text", {"lineSep": "<>", "compression": "gzip"}),
]


def frame_of(session, columns):
    rows = [[values[at % len(values)] for values in columns.values()] for at in range(len(TEXTS))]
    schema = StructType()
    for name, kind in map(str.split, columns):
        schema.add(name, MapType(StringType(), DoubleType()) if kind == "map" else parse_type(kind))
    return session.createDataFrame(rows, schema).coalesce(1)


@contextmanager
def on_sail():
    with sail_session() as session, using_connect(True):
        yield session


@pytest.fixture
def on_both(spark, tmp_path):
    def write(rows, name, options=(), keys=(), width=2):
        written = for_writing(Format(name, dict(options)), width)
        with configured(spark, build_settings({})):
            written.write(rows(spark), f"file://{tmp_path}/spark", keys)
        with on_sail() as sail:
            written.write(rows(sail), f"file://{tmp_path}/sail", keys)
        return tmp_path / "sail", tmp_path / "spark"

    return write


def files_in(folder):
    return sorted(folder.rglob("part-*"))


def contents(folder):
    """Each file's folder, suffixes and text."""
    return [
        (
            str(file.parent.relative_to(folder)),
            re.sub(r"^[^.]*(\.c\d+)?", "", file.name),
            (gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()).split(b"\n"),
        )
        for file in files_in(folder)
    ]


def as_read(folder, spark):
    [file] = files_in(folder)
    footer = parquet.read_metadata(file)
    with configured(spark, build_settings({})):
        frame = spark.read.parquet(str(folder))
        by_spark = frame.schema, frame.selectExpr("to_json(struct(*))").collect()
    return {
        "suffixes": file.suffixes,
        "columns": [(each.path, each.physical_type, str(each.logical_type)[:40]) for each in footer.schema],
        "codec": footer.num_rows and footer.row_group(0).column(0).compression,
        "note": json.loads(footer.metadata[b"org.apache.spark.sql.parquet.row.metadata"]),
        "spark": by_spark,
        "arrow": (
            parquet.read_schema(file).to_string(show_schema_metadata=False),
            repr(parquet.read_table(file).to_pylist()),
        ),
        "duckdb": duckdb.sql(f"SELECT typeof(rows), rows::text FROM '{file}' AS rows").fetchall(),
    }


def test_every_allowed_option_is_compared():
    compared = {(name, key.lower()) for name, options in CASES for key in for_writing(Format(name, options), 2).options}
    assert compared == {(name, key) for name, kind in FORMATS.items() for key in kind.allowed}


@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
def test_the_files_are_sparks(on_both, spark, name, options):
    columns = {"parquet": FLAT | NESTED, "text": {"s string": TEXTS}}.get(name, FLAT)
    ours, sparks = on_both(lambda session: frame_of(session, columns), name, options)
    if name == "parquet":
        assert as_read(ours, spark) == as_read(sparks, spark)
    else:
        assert contents(ours) == contents(sparks)


@pytest.mark.parametrize("options", [{}, {"ignoreNullFields": "FALSE"}], ids=str)
def test_arrays_and_structs_in_json_are_sparks(on_both, options):
    def rows(session):
        texts = [each for each in TEXTS if "\x0b" not in (each or "")]
        flat = frame_of(session, FLAT | NESTED | {"s string": texts, "t string": texts[::-1]}).drop("pairs")
        arrays = [f"array({name}, NULL) AS {name}_twice" for name in flat.columns]
        return flat.selectExpr("list", "deep", "struct(*) AS whole", *arrays)

    ours, sparks = on_both(rows, "json", options)
    assert contents(ours) == contents(sparks)


@pytest.mark.parametrize(
    ("value", "options"),
    [
        ("array(DATE '2020-01-02')", {"dateFormat": "dd.MM.yyyy"}),
        ("array(timestamp(id))", {"timestampFormat": "yyyy"}),
        ("array(NULL)", {}),
        ("id", {"dateFormat": "yyyy HH"}),
        ("id", {"dateFormat": "dd MMMM"}),
        ("id", {"timestampFormat": "ss.SS"}),
        ("id", {"timestampNTZFormat": "HHXXX"}),
    ],
    ids=str,
)
def test_other_values_and_formats_of_json_are_left_to_spark(tmp_path, value, options):
    written = for_writing(Format("json", options), 1)
    with on_sail() as sail, pytest.raises(NeedsSpark, match="writing"):
        written.write(sail.range(1).selectExpr(f"{value} AS a"), f"file://{tmp_path}/rows", [])


@pytest.mark.parametrize("name", ["csv", "json"])
def test_odd_names_and_a_single_column_are_spelled_as_by_spark(on_both, name):
    rows = lambda session: frame_of(session, {"s string": TEXTS}).toDF('#a,"b"\\ é')  # noqa: E731
    ours, sparks = on_both(rows, name, {"header": "true"} if name == "csv" else {}, width=1)
    assert contents(ours) == contents(sparks)


@pytest.mark.parametrize("options", [{"lineSep": "\r\n"}, {"quoteAll": "true"}], ids=str)
@pytest.mark.parametrize("name", ["a\nb\r\n", "a\r", "#", ""], ids=repr)
def test_a_single_column_of_csv_is_sparks_in_each_dialect(on_both, options, name):
    rows = lambda session: frame_of(session, {"s string": ["\r", "\r\n", "\n\r", *TEXTS]}).toDF(name)  # noqa: E731
    ours, sparks = on_both(rows, "csv", options | {"header": "true"}, width=1)
    assert contents(ours) == contents(sparks)


def test_formulas_are_escaped_alike_and_come_back(spark):
    starts = ["", "'", "''", " ", "' ", " '", "a", "\n", "\t", "\r", "a\n"]
    middles = ["", "=", "@é", "-", "+5", "-5.", "-1.5E-7", "-1e", "+Infinity", "-Infinity1", "5", "-٣", "=$1\\"]
    texts = list(map("".join, product(starts, middles, ["", "\n", "\r\n", "+1", "'"])))
    number = r"[-+](?:[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|Infinity)\Z"
    formula = rf"(?='*(?!{number})(?:[\t\r\n]| *[-+=@]))"
    expected = {(x, re.sub(rf"\A{formula}", "'", x), re.sub(rf"\A'{formula}", "", x), x) for x in texts}

    def found(session):
        rows, x = session.createDataFrame([(each,) for each in [*texts, None]], "x string"), F.col("x")
        return set(map(tuple, rows.select(x, escaped(x), unescaped(x), unescaped(escaped(x))).collect()))

    with on_sail() as sail:
        ours = found(sail)
    assert ours == found(spark) == expected | {(None,) * 4}
    assert {(x, escaped_name(x), unescaped_name(x), unescaped_name(escaped_name(x))) for x in texts} == expected


@pytest.mark.parametrize("name", FORMATS)
def test_no_rows_give_one_file(on_both, spark, name):
    options = {"header": "true"} if name == "csv" else {}
    ours, sparks = on_both(lambda s: frame_of(s, {"s string": TEXTS}).where("s = 'none'"), name, options, width=1)
    assert as_read(ours, spark) == as_read(sparks, spark) if name == "parquet" else contents(ours) == contents(sparks)


def test_parquet_keeps_comments_and_what_cannot_be_null(on_both, spark):
    schema = StructType().add("id", "integer", False, {"comment": "größe"}).add("a.b c", "string")
    schema.add("inner", StructType().add("needed", "integer", False))
    rows = [(1, "x", (1,)), (2, None, None)]
    ours, sparks = on_both(lambda session: session.createDataFrame(rows, schema).coalesce(1), "parquet")
    assert as_read(ours, spark) == as_read(sparks, spark)


def test_spark_finds_nan_among_the_greatest(on_both, spark):
    ours, _ = on_both(lambda session: frame_of(session, {"d double": [1.0, float("nan")]}), "parquet")
    assert spark.read.parquet(str(ours)).where("d > 5").count() == len(TEXTS) // 2


@pytest.mark.parametrize("keys", [["S"], ["day", "b"], ["y", "h", "l"]], ids=str)
def test_partition_folders_are_sparks(on_both, keys):
    texts = ["a", "", None, " ", "a/b=c%d:e", "A*?[]{}^#'\"\\", "tab\t\x7f", "+ ü"]
    columns = {key: FLAT[key] for key in ("i int", "day date", "b boolean", "y tinyint", "h smallint", "l bigint")}
    ours, sparks = on_both(lambda session: frame_of(session, columns | {"s string": texts}), "json", keys=keys)
    ours, sparks = ([(*file, sorted(lines)) for *file, lines in contents(each)] for each in (ours, sparks))
    assert ours == sparks


def test_no_rows_give_no_partition(on_both):
    ours, sparks = on_both(lambda session: frame_of(session, FLAT).where("s = 'none'"), "parquet", keys=["i"])
    assert files_in(ours) == files_in(sparks) == []


@pytest.mark.parametrize(
    ("divided", "sizes"),
    [
        (lambda rows: rows.coalesce(16), [10]),
        (lambda rows: rows.repartition(4), [3, 3, 2, 2]),
        (lambda rows: rows.repartition(4).coalesce(16), [3, 3, 2, 2]),
        (lambda rows: rows.repartition(4).coalesce(2), [5, 5]),
        (lambda rows: rows.repartition(12), [1] * 10),
    ],
)
def test_the_number_of_files_is_the_one_asked_for(tmp_path, divided, sizes):
    with on_sail() as sail:
        divided(sail.range(10)).write.parquet(f"file://{tmp_path}/rows")
        assert gateway_of(sail).rows_written == 10
    assert [parquet.read_metadata(file).num_rows for file in files_in(tmp_path)] == sizes
    assert sorted(parquet.read_table(tmp_path / "rows")["id"].to_pylist()) == list(range(10))


@pytest.mark.parametrize("keys", [[], ["odd"]])
def test_many_sorted_rows_stay_sorted(tmp_path, keys):
    with on_sail() as sail:
        rows = sail.sql(f"SELECT id, id % 2 AS odd FROM {_view(sail.range(600_000))} ORDER BY id DESC")
        Format("parquet", {}).write(rows.coalesce(16), f"file://{tmp_path}/rows", keys)
    found = [each for file in files_in(tmp_path) for each in parquet.read_table(file)["id"].to_pylist()]
    assert found == sorted(range(600_000), key=lambda each: (each % 2 if keys else 0, -each))


def _view(frame):
    frame.createOrReplaceTempView("numbers")
    return "numbers"


@pytest.mark.parametrize(
    ("write", "reason"),
    [
        (lambda rows, path: rows.write.orc(path), "writing orc"),
        (lambda rows, path: rows.write.option("maxRecordsPerFile", 1).parquet(path), "maxRecordsPerFile"),
        (lambda rows, path: rows.write.parquet(path, compression="lz4"), "compression"),
        (lambda rows, path: rows.write.parquet(path, mode="append"), "mode"),
        (lambda rows, path: rows.write.csv(path), "escape"),
        (
            lambda rows, path: for_writing(Format("csv", {"quoteAll": "true", "nullValue": '""'}), 2).write(
                rows, path, []
            ),
            "quoteAll",
        ),
        (lambda rows, path: rows.write.parquet(path.replace("file://", "hdfs://")), "new folder"),
        (lambda rows, path: rows.select("id", "id").write.parquet(path), "these columns"),
        (lambda rows, path: rows.selectExpr("NULL AS nothing").write.parquet(path), "void"),
        (lambda rows, path: rows.repartition(3, "id").write.parquet(path), "3 files"),
    ],
)
def test_anything_else_is_left_to_spark(tmp_path, write, reason):
    with on_sail() as sail, pytest.raises(NeedsSpark, match=reason):
        write(sail.range(3), f"file://{tmp_path}/rows")
    assert files_in(tmp_path) == []


def test_noop_computes_every_column():
    with on_sail() as sail:
        rows = sail.range(20_000).selectExpr("id", "if(id = 19999, raise_error('<lost>last<remedy></lost>'), 1)")
        with pytest.raises(Exception, match="<lost>last"):
            rows.write.format("noop").mode("append").save()


@pytest.mark.parametrize("condition", ["true", "d > 5", "s = 'none'"])
def test_a_checkpoint_keeps_rows_types_and_order_until_the_work_ends(condition):
    with on_sail() as sail:
        rows = frame_of(sail, FLAT | NESTED).selectExpr("*", "NULL AS nothing").where(condition).orderBy("s").drop("s")
        kept = rows.localCheckpoint()
        assert (kept.schema, repr(kept.collect())) == (rows.schema, repr(rows.collect()))
        assert kept.select().localCheckpoint().count() == rows.count()
        assert kept.join(kept, "i").count() == rows.join(rows, "i").count()
        assert list(temporary_folder().glob("*.arrow"))
    assert not list(temporary_folder().glob("*.arrow"))
