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
from flow_assets.engines.spark import F, using_connect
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

ALL_TYPES = "i int, l long, f float, d double, m decimal(5,2), b boolean, day date, t timestamp, w timestamp_ntz"
CELLS = """1,-9223372036854775808,1.1,1e-320,1.5,true,2020-02-29,2020-01-01 10:00:00.123456,2020-01-01T10:00:00
+007,9223372036854775807,16777217,-0.0,-999.99,FALSE,1582-10-10,1969-12-31T23:59:59.1234567-01:30,0001-01-01
,"",NaN,-Inf,1.005,,0001-01-01,2020-01-01,2020-01-01 10:00
"-0",5,+.5,1.,1E-2,True,9999-12-31,1000-01-01T00:00:00Z,
1,1,1.00000005960464477539062500001,Infinity,+.5,false,1900-03-01,2020-06-01 01:02:03+0200,
"""
MISFITS = """2147483648,1.0,x,n/a,999.995,yes,2021-02-29,2020-01-01 10:61:00,no
 1,1 ,1:2,-,abc,1,none,2020-13-01,2020-02-30 00:00:00
1,1,1,1,1,true,2020-01-01,2020-01-01,2020-01-01
"""
DAYS = [
    "20200229",
    "20210229",
    "2020-01-31",
    "2020131",
    "202001311",
    "2020-1-31",
    "x",
    "00010101",
    "20200101 ",
    "15821010",
]
TIMES = ["1.2.2020 3:04", "01.12.2020 23:59:59.5", "31.04.2020 1:00", "1.2.20 3:04", "1.2.2020", "001.2.2020 3:04"]
ZONED = [
    "2020-01-31",
    "2020-01-31T10:00Z",
    "2020-01-31 10:00:01.123+02:00",
    "31/JAN/2020",
    "31/Jan/20201",
    "2020-01-31t10:00",
]
WITH_ISO = "[yyyy-MM-dd[['T'][ ]HH:mm[:ss][.SSSSSS][XXX]]][dd/MMM/yyyy]"
BAD_TEXTS = {"mode": "PERMISSIVE", "columnNameOfCorruptRecord": "_unparsed_row"}
DOUBLED = '"a""b",""""\n"""a"," ,"\n#a,b"c\n "x" ,\\\n"a\\",""\n"a"""",""",""""""\n'
OBJECTS = """{"i":1,"l":-9223372036854775808,"f":1.1,"d":1e-320,"m":1.005,"b":true,"day":"1582-10-10","t":1600000000}

{"i":null,"I":5,"f":16777217,"d":"-Infinity","m":"12.5","t":"2020-01-01T10:00:00.5+01:00","w":"2020-01-01T10:00:00"}\r
[{"d":NaN,"f":"+INF","m":3},{"other":[1,{"i":2}],"d":-0.0,"t":-5}]
[]
 {} """
JSON_MISFITS = """{"i":2147483648,"l":1.0,"f":"1","d":true,"m":1000,"b":"true","day":"2021-02-29","t":1.5,"w":1}
{"i":"1","l":5,"f":"","m":"x","b":1,"day":"","t":"never"}\r
{"i":1}"""
NESTED = """{"s":"\\u00e4\\n\\ud83d\\ude00","a":[{"x":1,"y":["a",null]},null,{}],"p":{"":null,"k":1.5},"r":{"x":null}}
{"s":12,"a":[],"p":{},"r":{}}
{"s":true,"a":null}
{"s":-1.25}"""
NESTED_TYPES = "s string, a array<struct<x:int,y:array<string>>>, p map<string,double>, r struct<x:date>"
LAX_JSON = {name: "true" for name in reading.OF_TEXTS["json"] if name.startswith("allow")}
FORMATTED = {"dateFormat": "dd.MM.yyyy", "timestampFormat": "yyyyMMddHHmmss", "timestampNTZFormat": "yyyy/MM/dd HH"}
UNUSED = {"compression": "gzip", "decimalSeparator": ",", "encoding": "utf-8", "timeZone": "UTC"}


def one_csv(text, schema="a string, b string", **options):
    return Case("csv", {"a.csv": text}, schema, options)


def one_json(text, schema, **options):
    return Case("json", {"a.json": text}, schema, options)


EQUAL = {
    "csv of every type": one_csv(CELLS, ALL_TYPES, mode="FAILFAST"),
    "csv with misfits": one_csv(MISFITS, ALL_TYPES),
    "csv with the texts of bad rows": one_csv(
        MISFITS, f"{ALL_TYPES}, _unparsed_row string", header="true", **BAD_TEXTS
    ),
    "csv with a misfit that is not used": Case(
        "csv", {"a": "x,1"}, "a int, b int", {"mode": "FAILFAST"}, "SELECT b FROM files"
    ),
    "csv with days in a pattern": one_csv("\n".join(DAYS), "d date", dateFormat="[yyyy-MM-dd][yyyyMMdd]"),
    "csv with times in a pattern": one_csv("\n".join(TIMES), "t timestamp", timestampFormat="d.M.yyyy H:mm[:ss.SSS]"),
    "csv with zones in a pattern": one_csv("\n".join(ZONED), "t timestamp", timestampFormat=WITH_ISO),
    "csv with every pattern": one_csv(
        "31.01.2020,20200131235958,2020/01/31 07", "d date, t timestamp, w timestamp_ntz", **FORMATTED
    ),
    "csv with doubled quotes": one_csv(DOUBLED, escape='"', quote='"'),
    "csv with doubled quotes, as a whole": one_csv(DOUBLED, escape='"', multiLine="true", lineSep="\n", nullValue="\0"),
    "csv with escaped quotes": one_csv('"a\\"b","\\\\"\n"\\"","a\\\\\\"b"\n"\\\\\\\\x","\\",\\""'),
    "csv with backslashes outside quotes": one_csv('a\\b,\\\n\\"a,"b"'),
    "csv with a header, a mark and empty lines": one_csv("\ufeff\r\na;b\r\n\r\n1;2\na;b\n;\n", header="true", sep=";"),
    "csv with comments and blanks": one_csv(
        "#x\na,b\n 1\t, \n#,\n2 ,#",
        comment="#",
        header="true",
        ignoreLeadingWhiteSpace="true",
        ignoreTrailingWhiteSpace="true",
    ),
    "csv of only a header": one_csv("a,b", header="true"),
    "csv of one column": one_csv('a\n\n""\n b\n', "a string", multiLine="true", lineSep="\n", nullValue="-"),
    "csv with a word for NULL": one_csv('NA\t"NA"\n""\t\n NA\t1', "a string, b int", nullValue="NA", delimiter="\\t"),
    "csv with line breaks in cells": one_csv(
        'a,b\n"1\r\n\n2","\r"\n\n3,4', multiLine="true", lineSep="\n", header="true"
    ),
    "csv as a whole, with CRLF": one_csv('a,"b"\r\n\r\n3,\r\n', multiLine="true", lineSep="\r\n"),
    "csv as a whole, with any line end": Case(
        "csv", {"a": 'a,"b\nc"\n1,2', "b": "a,b\r\n1,2\r\n"}, "a string, b string", {"multiLine": "true"}
    ),
    "csv in windows-1252": one_csv("ä€,ß".encode("cp1252"), encoding="windows-1252"),
    "csv in Latin-1": one_csv(b"\xe4\x80,\x85\xa0", charset="ISO-8859-1"),
    "csv with options that change nothing": one_csv(
        "1,2",
        mode="DROPMALFORMED",
        inferSchema="true",
        enforceSchema="true",
        quoteAll="true",
        escapeFormulas="true",
        **UNUSED,
    ),
    "csv in partitions": Case(
        "csv",
        {"k=1/a.gz": gzip.compress(b"h\n1"), "k=2/b": "h\n2", "k=3/c": ""},
        "a int, k int",
        {"basePath": "<base>", "header": "true"},
        names_files=True,
    ),
    "json of every type": one_json(OBJECTS, ALL_TYPES, mode="FAILFAST"),
    "json with misfits": one_json(JSON_MISFITS, f"{ALL_TYPES}, _unparsed_row string", **BAD_TEXTS),
    "json that is nested": one_json("\ufeff" + NESTED, NESTED_TYPES, ignoreNullFields="false", **LAX_JSON, **UNUSED),
    "json as a whole": Case(
        "json", {"a": '[{"a":\n1},\n{}]\n', "b": '{\n"a":2}', "c": " "}, "a int", {"multiLine": "true"}
    ),
    "json with every pattern": one_json(
        '{"d":"31.01.2020","t":"20200131235958","w":"2020/01/31 07"}\n{"d":"18000","t":"2020-01-31"}',
        "d date, t timestamp, w timestamp_ntz",
        **FORMATTED,
    ),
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
    "rows without a schema": one_json('{"a":1}', None),
    "trimming only the end": one_csv(" ,a", ignoreTrailingWhiteSpace="true"),
    "JSON that is cut short": one_json('{"a":1,"b":[', "a int"),
    "a ragged row": one_csv("1,2\n3"),
    "a doubled quote under backslashes": one_csv('"a""b",c'),
    "a line of blanks": one_csv("a\n \n", "a string"),
    "a padded double": one_csv(" 1", "a double"),
    "a decimal with commas": one_csv('"1,5"', "a decimal(5,1)"),
    "a year alone as a date": one_csv("2020", "a date"),
    "a year of two digits": one_csv("200101", "a date", dateFormat="yyMMdd"),
    "a column for corrupt records": one_csv("1", "a int, _corrupt_record string"),
    "dropping bad rows": one_csv("x", "a int", mode="DROPMALFORMED"),
    "lax JSON": one_json("{'a':1}", "a int"),
    "two objects in a line": one_json('{"a":1}{"a":2}', "a int"),
    "a key twice": one_json('{"a":"x","a":2}', "a int"),
    "a number that Spark may respell": one_json('{"a":1.50}', "a string", multiLine="true"),
    "a nested misfit": one_json('{"a":[1,"x"]}', "a array<int>"),
    "a byte above 127": one_json('{"a":200}', "a tinyint"),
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


TEXTS = {
    "from_csv": ("from_csv", [*(CELLS + MISFITS).splitlines(), None], f"{ALL_TYPES}, _unparsed_row string", BAD_TEXTS),
    "from_csv of quotes": (
        "from_csv",
        [*DOUBLED.splitlines(), '"a\r\nb\n","\r"', ","],
        "a string, b string",
        {"escape": '"', "nullValue": "-"},
    ),
    "from_json": ("from_json", [None, *JSON_MISFITS.splitlines()], f"_unparsed_row string, {ALL_TYPES}", BAD_TEXTS),
    "from_json of nested values": ("from_json", NESTED.splitlines(), NESTED_TYPES, LAX_JSON),
    "from_json of arrays": ("from_json", ['[["a",null],[]]', "[]", None], "array<array<string>>", None),
}


@pytest.mark.parametrize("name", TEXTS)
def test_sail_parses_texts_as_spark_does(name, spark):
    function, texts, schema, options = TEXTS[name]

    def parsed(session):
        frame = session.createDataFrame(pa.table({"text": texts}))
        frame = frame.select("text", getattr(F, function)("text", schema, options).alias("row"))
        return frame.schema, sorted(map(repr, frame.collect()))

    with sail_session() as session, using_connect(True):
        on_sail = parsed(session)
    with configured(spark, build_settings({})):
        assert on_sail == parsed(spark)


def test_a_misfit_stops_a_strict_read_without_spark(tmp_path):
    case = one_csv("1\nx", "a int", mode="FAILFAST")
    case.write(tmp_path)
    with pytest.raises(Exception, match="a value of 'a' is no int"):
        case.on_sail(tmp_path)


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
    # The same parsers read texts, so their options are compared above.
    assert all(reading.FORMATS[name].keys() >= options.keys() for name, options in reading.OF_TEXTS.items())
