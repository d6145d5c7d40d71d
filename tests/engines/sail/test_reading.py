"""Each format, option and unusual file, read by both engines."""

import bz2
import datetime as dt
import gzip
import re
from dataclasses import dataclass, field
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import parquet

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import reading
from flow_assets.engines.sail.engine import SailEngine
from flow_assets.engines.sail.session import sail_session
from flow_assets.engines.spark import using_connect
from flow_assets.engines.spark.engine import SparkEngine
from flow_assets.engines.spark.session import build_settings, configured
from loader.resources import escape_glob

NAN = float("nan")


@dataclass
class Case:
    format: str
    files: dict
    schema: str | None = None
    options: dict = field(default_factory=dict)
    query: str | None = None
    names_files: bool = False

    def write(self, folder):
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, engine, folder):
        options = {key: value.replace("<base>", f"file://{folder}") for key, value in self.options.items()}
        reader = engine.spark.read.format(self.format).options(**options)
        reader = reader.schema(self.schema) if self.schema else reader
        paths = [escape_glob(f"file://{folder}/{name}") for name in self.files]
        frame = engine.load_files(reader, paths, *(("name", "url") if self.names_files else (None, None)))
        if self.query:
            frame.createOrReplaceTempView("files")
            frame = engine.spark.sql(self.query)
        rows = [re.sub("/+", "/", repr(row)) for row in frame.collect()]
        return frame.dtypes, [each.metadata for each in frame.schema], sorted(rows)

    def on_sail(self, folder):
        with sail_session() as session, using_connect(True):
            return self.read(SailEngine(session), folder)

    def on_spark(self, spark, folder):
        with configured(spark, build_settings({})):
            return self.read(SparkEngine(spark), folder)


def stored(columns, notes=None, **options):
    sink = pa.BufferOutputStream()
    parquet.write_table(pa.table(columns, metadata=notes), sink, **options)
    return sink.getvalue().to_pybytes()


def one_parquet(columns, schema=None, query=None, **options):
    return Case("parquet", {"a.parquet": stored(columns, **options)}, schema, query=query)


MOMENTS = [dt.datetime(9999, 1, 1, 1, 1, 1, 5000), dt.datetime(1000, 1, 1), dt.datetime(1969, 12, 31, 23, 59, 59), None]
PLAIN = {
    "b": [True, False, None, True],
    "i": pa.array([-128, 127, None, 0], pa.int8()),
    "l": [-(2**63), 2**63 - 1, None, 0],
    "f": pa.array([NAN, -0.0, None, 1e38], pa.float32()),
    "s": ["", "ä\x00", None, " "],
    "y": [b"", b"\xff", None, b"a"],
    "m": pa.array([Decimal("1.25"), Decimal("-999.99"), None, 0], pa.decimal128(5, 2)),
    "d": [each and each.date() for each in MOMENTS],
    "t": pa.array(MOMENTS, pa.timestamp("us", "Asia/Tokyo")),
    "w": pa.array(MOMENTS, pa.timestamp("us")),
    "a": [[1, None], [], None, [2]],
    "r": [{"x": 1, "Y": "a"}, {"x": None, "Y": None}, None, {"x": 2, "Y": ""}],
    "p": pa.array([[("k", 1)], [], None, [("k", None)]], pa.map_(pa.string(), pa.int32())),
}
ARROWS = {
    "u8": pa.array([255, None], pa.uint8()),
    "u32": pa.array([2**32 - 1, None], pa.uint32()),
    "u64": pa.array([2**64 - 1, None], pa.uint64()),
    "words": pa.array(["x", None]).dictionary_encode(),
    "large": pa.array([["x"], None], pa.large_list(pa.large_string())),
    "ms": pa.array([-1001, None], pa.timestamp("ms", "UTC")),
}
ONE = stored({"a": [1]})
ODD_NAMES = ["a b", "a%20b", "a*b", "a[1]", "a{b,c}", "a?b", "a#b", "ä+", "k=1/x", "_t/x", "é" * 120, "a\tb"]
NOTE = '{"type":"struct","fields":[{"name":"a","type":"long","nullable":false,"metadata":{"comment":"x"}}]}'
RAW = {"fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem", "fs.file.impl.disable.cache": "true"}
FOLDERS = ["k=1/s=a%2Fb/d=2020-01-31", "k=-02/s=__HIVE_DEFAULT_PARTITION__/d=1900-01-01", "k=1/s=007 ä+/d=2020-01-31"]
MANY_LINES = b"".join(b"%d%s\r\n" % (n, b"x" * (n % 500)) for n in range(60_000))

EQUAL = {
    "parquet of plain types": one_parquet(PLAIN),
    "parquet of Arrow's own types": one_parquet(ARROWS),
    "parquet with INT96": one_parquet({"t": PLAIN["t"]}, use_deprecated_int96_timestamps=True),
    "parquet with nanoseconds": one_parquet({"n": pa.array([-1001, None], pa.timestamp("ns"))}, "n long"),
    "parquet with Spark's note": one_parquet({"a": [1]}, notes={"org.apache.spark.sql.parquet.row.metadata": NOTE}),
    "parquet with members in another order": one_parquet(PLAIN, "r struct<Y:string,x:long>, i tinyint"),
    "parquet without rows": one_parquet({"a": pa.array([], pa.int32())}),
    "parquet in other cases and with missing columns": Case(
        "parquet", {"a": ONE, "b": stored({"A": [2], "z": ["x"]}), "c": stored({"q": [1, 2]})}, "a long, z string"
    ),
    "parquet with NaN beside a constant": one_parquet({"d": [1.0, NAN, 1.0]}),
    "parquet with odd names": Case("parquet", dict.fromkeys(ODD_NAMES, ONE), "a long"),
    "parquet with odd names in a column": Case("parquet", dict.fromkeys(ODD_NAMES, ONE), "a long", names_files=True),
    "parquet with one name in a column": Case("parquet", {"10:00 +": ONE}, "a long", RAW, names_files=True),
    "parquet in folders of partitions": Case(
        "parquet", {f"{each}/x": ONE for each in FOLDERS}, "d date, a long, k int, s string", {"basePath": "<base>"}
    ),
    "parquet in folders that are no partitions": Case("parquet", {"k=1/x": ONE, "k=2/x": ONE}, "a long, k int"),
    "parquet with options that change nothing": Case(
        "parquet", {"k=1/a": ONE}, None, {"compression": "gzip", "mergeSchema": "false", "recursiveFileLookup": "true"}
    ),
    "text with every line end": Case("text", {"a": b"a\rb\r\nc\n\n\r\nd\r", "b": b"a\r\n\r\n\r", "c": b"\n", "d": b""}),
    "text with byte order marks": Case("text", {"a": "\ufeffa\n\ufeffb", "b.gz": gzip.compress("\ufeffc".encode())}),
    "text in mixed compression": Case(
        "text",
        {"a.gz": gzip.compress(b"a\nb") + gzip.compress(b"c\nd"), "b.bz2": bz2.compress(b"e\n"), "c": b' "\x00\t'},
        "line string",
        {"compression": "gzip", "wholetext": "false"},
        names_files=True,
    ),
    "text that is split in ranges": Case(
        "text", {"a": MANY_LINES}, query="SELECT count(*) n, count(DISTINCT value) d, sum(length(value)) s FROM files"
    ),
}
LEFT_TO_SPARK = {
    "ORC": Case("orc", {"a": b""}),
    "an unknown option": Case("parquet", {"a": ONE}, options={"datetimeRebaseMode": "LEGACY"}),
    "an unknown value of an option": Case("text", {"a": b"a"}, options={"wholetext": "true"}),
    "a hidden file": Case("parquet", {"_a": ONE}),
    "a damaged footer": Case("parquet", {"a": ONE[:-3]}),
    "another type than the stored": one_parquet({"a": [1]}, "a double"),
    "a member in another case": one_parquet(PLAIN, "r struct<x:long,y:string>"),
    "two columns in different cases": one_parquet({"a": [1], "A": [2]}, "a long"),
    "the Julian calendar": one_parquet({"d": PLAIN["d"]}, notes={"org.apache.spark.legacyDateTime": ""}),
    "dates of Spark 2": one_parquet({"d": PLAIN["d"]}, notes={"org.apache.spark.version": "2.4.8"}),
    "partitions without a type": Case("parquet", {"k=1/a": ONE}, "a long", {"basePath": "<base>"}),
    "a late CR alone": Case("text", {"a": b"a\n" * 9000 + b"b\rc"}, query="SELECT count(*) n FROM files"),
    "invalid UTF-8": Case("text", {"a": b"a\xff"}, query="SELECT count(*) n FROM files"),
    "truncated gzip": Case("text", {"a.gz": gzip.compress(b"a\nb" * 9000)[:-6]}),
    "compression that only Sail knows": Case("text", {"a.GZ": gzip.compress(b"a")}),
}


@pytest.mark.parametrize("name", EQUAL)
def test_sail_reads_what_spark_reads(name, spark, tmp_path):
    EQUAL[name].write(tmp_path)
    assert EQUAL[name].on_sail(tmp_path) == EQUAL[name].on_spark(spark, tmp_path)


@pytest.mark.parametrize("name", LEFT_TO_SPARK)
def test_what_is_not_proved_is_left_to_spark(name, tmp_path):
    LEFT_TO_SPARK[name].write(tmp_path)
    with pytest.raises(NeedsSpark):
        LEFT_TO_SPARK[name].on_sail(tmp_path)


def test_statistics_do_not_hide_nan_from_a_filter(tmp_path):
    case = one_parquet({"d": [1.0, NAN, 2.0]}, query="SELECT d FROM files WHERE d > 5")
    case.write(tmp_path)
    assert case.on_sail(tmp_path)[2] == ["Row(d=nan)"]


def test_a_missing_file_is_not_taken_for_empty(tmp_path):
    with pytest.raises(NeedsSpark, match="neither a file"):
        Case("text", {"a": b""}).on_sail(tmp_path)


def test_every_option_is_compared():
    for name, options in reading.FORMATS.items():
        assert {key for case in EQUAL.values() if case.format == name for key in case.options} >= set(options)
    assert {key for case in EQUAL.values() for key in case.options} >= set(reading.ANY_FORMAT)
