"""Seeded random CSV and JSON. Whatever our parsers for Sail accept, Spark has to read alike."""

import json
import random
from contextlib import suppress

import pyarrow as pa
import pytest
from pyarrow import compute as pc
from pyspark.sql.types import ArrayType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail.formats import csv as sail_csv
from flow_assets.engines.sail.formats import json as sail_json
from flow_assets.engines.sail.formats.functions import RECORDS, parse_column
from flow_assets.engines.sail.formats.records import data_fields
from flow_assets.engines.sail.parsing.queries import parse_type
from flow_assets.engines.spark import F
from flow_assets.engines.spark.session import build_settings, configured
from flow_assets.engines.spark.text_reader import read_texts
from tests.engines.sail.draws import seeds

SEEDS = seeds()
FORMATS = {"csv": (sail_csv, sail_csv.CsvParser), "json": (sail_json, sail_json.JsonParser)}
DECLINED = (NeedsSpark, UnicodeError, pa.ArrowException)
BAD_TEXTS = {"columnNameOfCorruptRecord": "_unparsed_row"}
NUMBERS = [
    "0", "-0", "1", "-12", "007", "127", "128", "-129", "255", "32768", "2147483647", "2147483648", "16777217",
    "9223372036854775807", "-9223372036854775809", "1.5", "-0.0", "1.005", "999.995", "1.50", ".5", "1.", "1e3",
    "1E-2", "1e39", "1e-46", "1e400", "0.0001", "12345678.9", "1.00000005960464477539062500001", "1" * 40,
    "0." + "0" * 39 + "5", "NaN", "Inf", "-Inf", "Infinity", "-Infinity", "+INF", "0x1F", "1d", "1,5", "true", "FALSE",
    "n/a", "", "1600000000",
]  # fmt: skip
MOMENTS = [
    "2020-02-29", "2021-02-28", "1582-10-10", "0001-01-01", "9999-12-31", "2020-01-31 10:00", "1969-12-31T23:59:59.9",
    "2020-01-31 23:59:59.123456", "2020-01-31T00:00:00.1234567Z", "2020-06-01T01:02:03+02:00",
    "2020-06-01 01:02:03-0130", "2020-01-31T10:00Z", "10:30", "2020", "2020-01-31 10:00:00 UTC",
]  # fmt: skip
PATTERNS = {
    "yyyyMMdd": ["20200229", "19001231"],
    "d.M.yyyy H:mm[:ss.SSS]": ["1.2.2020 3:04", "21.12.1969 23:59:59.5", "01.02.2020 13:04:05.678"],
    "[yyyy-MM-dd[['T'][ ]HH:mm[:ss][.SSSSSS][XXX]]][dd/MMM/yyyy]": [*MOMENTS, "31/Jan/2020", "29/FEB/2020"],
    "MM/dd/yyyy HH:mm:ssXXX": ["02/29/2020 10:00:00Z", "12/31/1969 23:59:59-11:30"],
}
TYPES = ["tinyint", "int", "bigint", "float", "double", "decimal(5,2)", "decimal(38,10)", "decimal(2,2)", "boolean"]
TIMES = {"date": "dateFormat", "timestamp": "timestampFormat", "timestamp_ntz": "timestampNTZFormat"}


def changed(rng, text, pieces, chance=0.5):
    """The text with a few characters added, dropped or replaced."""
    while rng.random() < chance:
        at = rng.randint(0, len(text))
        text = text[:at] + rng.choice(["", *pieces]) + text[at + rng.randint(0, 1) :]
    return text


def spelling(rng, samples):
    return changed(rng, rng.choice(samples), [*"00112359" * 2, *"-+.eE :TZ_x٣\t"])


def as_bytes(rng, text):
    text = changed(rng, text, ["\n", "\r", "\r\n", " ", "\ufeff", "\0", "\udcff", "\udcc3", '"', "\\", ",", "#"], 0.2)
    return (rng.choice(["\ufeff", *[""] * 15]) + text).encode(errors="surrogateescape")


def parsed(file_format, paths, schema, options):
    """Our rows, or None if the files are left to Spark."""
    parser = FORMATS[file_format][1](data_fields(schema, options), options)
    with suppress(*DECLINED):
        blocks = [block for path in paths for block in parser.blocks(str(path))]
        columns = parser.parsed(blocks).with_bad_texts(schema, options) if blocks else []
        return rows_of(without_bad_values(columns, options))
    return None


def without_bad_values(columns, options):
    """The search for bad records uses only their texts."""
    if options is not BAD_TEXTS or not columns:
        return columns
    *values, texts = columns
    return [*(pc.if_else(texts.is_null(), each, None) for each in values), texts]


def rows_of(columns):
    """Times are given as numbers, since Python has no year 0."""
    columns = [each.cast(pa.int32()) if each.type == pa.date32() else each for each in columns]
    columns = [each.cast(pa.int64()) if pa.types.is_timestamp(each.type) else each for each in columns]
    return [*map(repr, zip(*(each.to_pylist() for each in columns), strict=True))]


def by_spark(spark, file_format, path, schema, options, *more):
    with configured(spark, build_settings({})):
        frame = spark.read.format(file_format).options(**options).schema(schema).load(str(path))
        return frame.select("*", *more).coalesce(1).toArrow()


def assert_files_agree(spark, folder, file_format, contents, ddl, options):
    schema, ours = parse_type(ddl), {}
    for number, content in enumerate(contents):
        (path := folder / str(number)).write_bytes(content)
        if (rows := parsed(file_format, [path], schema, options)) is None:
            path.unlink()
        else:
            ours[path] = rows
    assert len(ours) > len(contents) / 20
    table = by_spark(spark, file_format, folder, schema, options, F.col("_metadata.file_name"))
    theirs = {path: [] for path in ours}
    for name, row in zip(
        table["file_name"].to_pylist(), rows_of(without_bad_values(table.columns[:-1], options)), strict=True
    ):
        theirs[folder / name].append(row)
    assert [(path.read_bytes(), rows, theirs[path]) for path, rows in ours.items() if rows != theirs[path]] == []
    for path, other in zip(ours, [*ours][1:], strict=False):
        assert parsed(file_format, [path, other], schema, options) in (None, ours[path] + ours[other])


def csv_file(rng, separator, width):
    def cell():
        inside = changed(rng, "", ["a", "ä", " ", "#", "NA", "\\", "1", "'", "\t"], 0.6)
        special = ['""', '\\"', "\\\\", separator, "\n", "\r\n", "\r"]
        return f'"{changed(rng, inside, special, 0.3)}"' if rng.random() < 0.4 else inside

    end = rng.choice(["\n", "\r\n"])
    widths = [rng.choice([*[width] * 20, 0, 0, width + 1, width - 1]) for _ in range(rng.randint(1, 3))]
    lines = [separator.join(cell() for _ in range(each)) for each in widths]
    return as_bytes(rng, end.join(lines) + rng.choice([end, ""]))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "lines", [{}, *({"multiLine": "true"} | each for each in ({}, {"lineSep": "\n"}, {"lineSep": "\r\n"}))], ids=str
)
@pytest.mark.parametrize("escape", ['"', "\\"])
def test_random_csv_is_split_as_by_spark(spark, tmp_path, seed, lines, escape):
    rng = random.Random(f"{seed}{lines}{escape}")
    options = lines | {"escape": escape, "sep": rng.choice(",,;\t |"), "header": rng.choice(["true", "false"])}
    options |= rng.choice([{}, {}, {"nullValue": "NA"}, {"nullValue": "\0"}, {"encoding": "ISO-8859-1"}])
    options |= dict.fromkeys(
        ["ignoreLeadingWhiteSpace", "ignoreTrailingWhiteSpace"][: rng.choice([0, 0, 1, 2])], "true"
    )
    options |= (
        {} if lines else rng.choice([{}, {"comment": "#"}, {"comment": "#"}, {"lineSep": "\n"}, {"lineSep": "\r\n"}])
    )
    width = rng.choice([1, 2, 2, 3])
    contents = [csv_file(rng, options["sep"], width) for _ in range(150)]
    assert_files_agree(spark, tmp_path, "csv", contents, ", ".join(f"c{at} string" for at in range(width)), options)


def json_value(rng, kind):
    if rng.random() < 0.1:
        return rng.choice(["null", "null", "null", '""', "1", "1.5", "true", '"x"', "[]", "{}"])
    if isinstance(kind, dict):
        keys = [*rng.sample([*kind], rng.randint(0, len(kind))), *rng.choices([*kind, "z", "I"], k=rng.random() < 0.2)]
        pairs = [f'"{key}"{rng.choice([":", " : "])}{json_value(rng, kind.get(key, [NUMBERS[:4]]))}' for key in keys]
        return "{" + ",".join(pairs) + "}"
    if isinstance(kind[0], str):
        return rng.choice(kind)
    return "[" + ", ".join(json_value(rng, kind[0]) for _ in range(rng.randint(0, 2))) + "]"


TEXTS = [
    '"a"',
    '"ä\\n\\/"',
    '"\\u00e4\\ud83d\\ude00"',
    '"\\u0000"',
    '"\\ude00"',
    '"{\\"s\\":1}"',
    "1.50",
    "-3",
    "1e2",
    "2.5",
]
RECORD = {
    "i": ["1", "-7"],
    "s": TEXTS,
    "a": [{"x": ["1.5", "2", "1e2", "NaN", "-Infinity"], "s": TEXTS[:3]}],
    "r": {"m": ["1.25", "3"], "b": [["true"]]},
}
RECORD_TYPES = "i int, s string, a array<struct<x:double,s:string>>, r struct<m:decimal(5,2),b:array<boolean>>"


def json_text(rng):
    text = json_value(rng, rng.choice([*[RECORD] * 9, [RECORD]]))
    return text[: rng.randint(1, len(text))] if rng.random() < 0.15 else text


def json_file(rng, is_whole):
    count = 1 if is_whole else rng.randint(1, 2)
    lines = [json_text(rng) for _ in range(count)]
    end = rng.choice(["\n", "\r\n"])
    return as_bytes(rng, changed(rng, end.join(lines), "{}[],:'/0-", 0.2) + rng.choice([end, ""]))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("options", [BAD_TEXTS, {"encoding": "UTF-8"}, {"multiLine": "true"}], ids=str)
def test_random_json_is_read_as_by_spark(spark, tmp_path, seed, options):
    rng = random.Random(f"{seed}{options}")
    contents = [json_file(rng, "multiLine" in options) for _ in range(250)]
    ddl = RECORD_TYPES + ", _unparsed_row string" * (options is BAD_TEXTS)
    assert_files_agree(spark, tmp_path, "json", contents, ddl, options)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("ddl", [RECORD_TYPES, "i string, s string, a string, r string"])
@pytest.mark.parametrize("is_reader", [False, True])
def test_random_texts_of_json_are_parsed_as_by_spark(spark, seed, ddl, is_reader):
    rng, schema, ours = random.Random(seed), parse_type(f"{ddl}, _unparsed_row string"), {}
    for _ in range(300):
        text = changed(rng, json_text(rng), "{}[],: \n0", 0.1)
        with suppress(ValueError, *DECLINED):
            name, kind = (RECORDS, ArrayType(schema)) if is_reader else ("json", schema)
            found = parse_column(name, kind, BAD_TEXTS, pa.array([text]))
            ours[text] = found[0].as_py() if is_reader else found.to_pylist()
    assert len(ours) > 100
    with configured(spark, build_settings({})):
        texts = spark.createDataFrame(pa.table({"text": [*ours]})).coalesce(1)
        if is_reader:
            theirs = read_texts(texts, "json", BAD_TEXTS, schema).toArrow().to_pylist()
        else:
            theirs = texts.select(F.from_json("text", schema, BAD_TEXTS)).toArrow()[0].to_pylist()
    assert [*map(repr, theirs)] == [repr(row) for rows in ours.values() for row in rows]


def assert_values_agree(spark, folder, file_format, rng, kinds, samples, options):
    """Each line has one value, in one of the columns. It is parsed alone, and among others."""
    ddl = ", ".join(f"c{at} {kind}" for at, kind in enumerate(kinds))
    schema, options, ours = parse_type(f"{ddl}, _unparsed_row string"), options | BAD_TEXTS, {}
    parser, groups = FORMATS[file_format][1](data_fields(schema, options), options), [[] for _ in kinds]

    def rows(lines):
        return rows_of(parser.parsed(lines).with_bad_texts(schema, options))

    for at in [*range(len(kinds))] * 80:
        text = spelling(rng, samples)
        if file_format == "csv":
            line = "," * at + f'"{text}"' + "," * (len(kinds) - at - 1)
        else:
            line = f'{{"c{at}":{json.dumps(text) if rng.random() < (0.2 if samples is NUMBERS else 0.9) else text}}}'
        with suppress(*DECLINED):
            (ours[line],) = rows([line := f"{line}\n".encode()])
            groups[at].append(line)
    assert min(map(len, groups)) > 5
    (path := folder / "values").write_bytes(b"".join(ours))
    theirs = dict(zip(ours, rows_of(by_spark(spark, file_format, path, schema, options).columns), strict=True))
    assert [(line, row, theirs[line]) for line, row in ours.items() if row != theirs[line]] == []
    for lines in (rng.sample(group, size) for group in groups for size in (2, 3, 5, len(group))):
        assert rows(lines) == [theirs[line] for line in lines]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("file_format", FORMATS)
def test_random_numbers_are_read_as_by_spark(spark, tmp_path, seed, file_format):
    assert_values_agree(spark, tmp_path, file_format, random.Random(seed), [*TYPES, "string"], NUMBERS, {})


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize("pattern", [None, *PATTERNS])
def test_random_times_are_read_as_by_spark(spark, tmp_path, seed, file_format, pattern):
    kinds = ["timestamp"] if pattern and pattern.endswith("XXX") else [*TIMES]
    options = {TIMES[kind]: pattern for kind in kinds if pattern}
    assert_values_agree(
        spark, tmp_path, file_format, random.Random(seed), kinds, PATTERNS.get(pattern, MOMENTS), options
    )


def assert_types_agree(spark, folder, file_format, columns, spelled, options):
    """Each column is inferred alone. Spark then gets those that we did not leave to it, in one file."""
    path, ours = folder / "values", {}
    for name, values in columns.items():
        path.write_text(spelled({name: values}))
        with suppress(*DECLINED):
            ours[name] = [each.dataType for each in FORMATS[file_format][0].inferred([str(path)], options)]
    assert len(ours) > len(columns) / 5
    path.write_text(spelled({name: columns[name] for name in ours}))
    with configured(spark, build_settings({})):
        schema = spark.read.format(file_format).options(**options).load(str(path)).schema
    theirs = {name: [each.dataType for each in schema if each.name == name] for name in ours}
    assert [(columns[name], kind, theirs[name]) for name, kind in ours.items() if kind != theirs[name]] == []
    assert FORMATS[file_format][0].inferred([str(path)], options) == schema


@pytest.mark.parametrize("seed", SEEDS)
def test_the_types_of_random_csv_are_inferred_as_by_spark(spark, tmp_path, seed):
    rng, sorts = (
        random.Random(seed),
        [NUMBERS, MOMENTS, ["1", "-20", "3000000000", "0.5"], ["T1", "e", "a-1", "1 a", "-"]],
    )
    samples = (
        [rng.choice(rng.choice(sorts)), *rng.choices(rng.choice(sorts), k=rng.randint(0, 1))] for _ in range(500)
    )
    columns = {f"c{at}": [spelling(rng, each), *rng.choices([*each, ""], k=2)] for at, each in enumerate(samples)}

    def spelled(columns):
        rows = [[*columns], *zip(*columns.values(), strict=True)]
        return "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in rows)

    assert_types_agree(spark, tmp_path, "csv", columns, spelled, {"header": "true", "inferSchema": "true"})


@pytest.mark.parametrize("seed", SEEDS)
def test_the_types_of_random_json_are_inferred_as_by_spark(spark, tmp_path, seed):
    rng, numbers = random.Random(seed), ["1", "-0", "2.5", "1e3", "9223372036854775807", "9223372036854775808", "NaN"]
    kinds = [
        numbers,
        [numbers],
        [[numbers]],
        {"b": numbers, "a": {"c": {}}},
        [{"a": [{}]}],
        ['"2020-01-31"', '""'],
        ["null"],
    ]
    columns = {f"c{at}": [json_value(rng, kind) for _ in range(3)] for at, kind in enumerate(rng.choices(kinds, k=300))}

    def spelled(columns):
        rows = zip(*([f'"{name}":{value}' for value in values] for name, values in columns.items()), strict=True)
        return "".join("{" + ",".join(row) + "}\n" for row in rows)

    assert_types_agree(spark, tmp_path, "json", columns, spelled, {})
