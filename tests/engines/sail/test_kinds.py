"""Our own checks, conversions and mappings run on Sail, and give what they give on Spark."""

# ruff: noqa: F811

import json
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from flow_assets.core.assertions.base import verdicts
from flow_assets.core.checks.row_counter import as_sample
from flow_assets.engines.spark import F
from loader.errors import FlowAssetsError
from tests.kinds.mappings.test_nearest import scattered
from tests.plugins import installed  # noqa: F401


@pytest.fixture
def only_sail(monkeypatch):
    monkeypatch.setenv("FLOW_ASSETS_ENGINE", "sail")


def executed(shop, work):
    project = shop.load()
    runtime = shop.runtime(project)

    def attempt():
        with runtime.execution() as execution:
            return work(project.scope(), execution)

    return runtime.computed(attempt)


MOMENTS = [
    datetime(1969, 12, 31, 23, 59, 59, 999999),
    datetime(2024, 2, 29, 1, 2, 3),
    datetime(1900, 1, 1, 0, 0, 0, 50),
]
VALUES = {
    'a "text" é': pa.array(['"\\/\n\r\t\b\f\x00\x7f{}$1', "", "é😀\u2028"]),
    "flag": pa.array([True, False, None]),
    "long": pa.array([-(2**63), 0, 7]),
    "double": pa.array([float("nan"), -0.0, 1234.5]),
    "float": pa.array([0.1, 100.0, -2.5], pa.float32()),
    "money": pa.array([Decimal("-0.50"), Decimal(0), Decimal("12345678.90")], pa.decimal128(10, 2)),
    "bytes": pa.array([b"", b"\xff" * 100, b"ab"]),
    "day": pa.array([date(1900, 3, 1), date(9999, 12, 31), None]),
    "moment": pa.array([each.replace(tzinfo=UTC) for each in MOMENTS], pa.timestamp("us", "UTC")),
    "local": pa.array(MOMENTS, pa.timestamp("us")),
    "lists": pa.array([[[1, None], None, []], [], None]),
    "parts": pa.array([[{"x": None, "y": "a"}, None], [{"x": 1.5, "y": None}], []]),
    "tags": pa.array([[("k\n", 1), ("", None)], [], None], pa.map_(pa.string(), pa.int32())),
    "inner": pa.array([{"n": None}, None, {"n": 1}]),
}


def test_json_is_spelled_alike(shop, on_both):
    table = pa.table({name: pa.concat_arrays([cells, pa.nulls(1, cells.type)]) for name, cells in VALUES.items()})
    pq.write_table(table, shop.data / "rows.parquet")
    exact = {"timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX", "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"}

    def spelled(scope, execution):
        rows, row = execution.spark.read.parquet(str(shop.data / "rows.parquet")), F.struct("*")
        return sorted(map(tuple, rows.select(as_sample(row), F.to_json(row), F.to_json(row, exact)).collect()))

    texts = on_both(lambda: executed(shop, spelled))
    assert [list(json.loads(sample)) for sample, _, _ in texts] == [list(VALUES)] * 4
    assert "{}" in [plain for _, plain, _ in texts]


DOUBLES = [1.5e21, -1e300, 5e-324, 2.0**-40, 9.1e15, 1.7976931348623157e308]
RARE = {
    "double": (pa.array(DOUBLES), DOUBLES),
    "float": (pa.array([2e7, 3e38, 1e-30], pa.float32()), [2e7, 3e38, 1e-30]),
    "nested": (pa.array([[{"x": 1e22}]]), [[{"x": 1e22}]]),
    "control\x1b": (pa.array(["\x1b[0m\x0b"]), ["\x1b[0m\x0b"]),
    "keys": (pa.array([[(1e22, 1)]], pa.map_(pa.float64(), pa.int32())), [{"1.0E22": 1}]),
    "days": (pa.array([[(0, 1)]], pa.map_(pa.date32(), pa.int32())), [{"1970-01-01": 1}]),
    "day": (pa.array([2932897, 2**31 - 1, 0], pa.date32()), ["+10000-01-01", "out of range", "1970-01-01"]),
    "moment": (
        pa.array([253402300800 * 10**6, 2**63 - 1], pa.timestamp("us", "UTC")),
        ["+10000-01-01 00:00:00", "out of range"],
    ),
    "local": (
        pa.array([253402300800 * 10**6, 2**63 - 1], pa.timestamp("us")),
        ["+10000-01-01 00:00:00", "out of range"],
    ),
}


@pytest.mark.parametrize("name", RARE)
def test_a_sample_of_rare_values_needs_no_spark(shop, only_sail, name):
    cells, expected = RARE[name]

    def spelled(scope, execution):
        rows = execution.spark.createDataFrame(pa.table({name: pa.concat_arrays([cells, pa.nulls(1, cells.type)])}))
        return [json.loads(sample)[name] for (sample,) in rows.select(as_sample(F.struct("*"))).collect()]

    assert executed(shop, spelled) == [*expected, None]


CHECKED = """
mappings:
  cities: {kind: values, columns: {city: string, zip: string}, records: [[Oslo, "1"], [Oslo, "01"], [null, "3"]]}
  people:
    kind: values
    columns: {id: int, city: string, height: double, seen: timestamp}
    records: [[1, Oslo, 1.8, "2024-01-31T12:00:00.5"], [1, Lima, -0.5, null], [3, null, NaN, "1960-01-01"]]
relations:
  out:
    kind: file
    format: parquet
    location: $data/out
    columns:
      - {name: id, checks: [{kind: unique}, {kind: foreignKey, mapping: cities, column: zip}]}
      - name: city
        checks:
          - {kind: notNull}
          - {kind: values, values: [Oslo]}
          - {kind: length, length: 3}
          - {kind: foreignKey, mapping: cities}
      - {name: height, checks: [{kind: range, lower: 0, upper: 3}, {kind: expression, expression: height > 1}]}
    checks:
      - {kind: primaryKey, columns: id}
      - {kind: foreignKey, columns: [id, city], mapping: cities, references: [zip, city]}
      - {kind: sql, query: "SELECT count(*) > 5 AS success, count(*) AS n FROM __this__"}
targets:
  out: {kind: relation, mapping: people, relation: out}
"""


def test_failed_checks_have_the_same_counts_and_samples(shop, on_both):
    shop.define(CHECKED)

    def findings():
        report = shop.run()["out"]
        return str(report.error), report.findings

    message, found = on_both(findings)
    assert sum(not each.passed for each in found) == 10
    assert '{"id":1,"city":"Lima","height":-0.5,"seen":null}' in message


@pytest.mark.parametrize("lenient", [False, True])
@pytest.mark.parametrize(
    "lossy",
    [
        "kind: cast, input: texts, columns: {n: int}",
        "kind: schema, input: texts, columns: {n: varchar(3)}",
        "kind: select, input: texts, columns: {n: CAST(n AS int)}",
    ],
)
def test_a_lost_value_is_named_alike(shop, on_both, lossy, lenient):
    shop.define(f"""
        mappings:
          texts: {{kind: values, columns: {{n: string}}, records: [["1"], [many], [null]]}}
          m: {{{lossy}}}
        relations:
          out: {{kind: file, format: parquet, location: $data/out}}
        targets:
          out: {{kind: relation, mapping: m, relation: out}}
    """)

    def messages():
        report = shop.run(force=True, lenient=lenient)["out"]
        return [str(report.error), *(each.message for each in report.findings)]

    assert "'many'" in " ".join(on_both(messages))


RECORDS = """
mappings:
  numbers: {kind: values, columns: {n: int, at: timestamp}, records: [[1, null], [0, "2024-01-31"], [2, null]]}
  m: {kind: python, input: numbers, function: "own.py:invert", mode: records, arguments: {log: $data/calls}}
  twice: {kind: union, inputs: [m, m]}
relations:
  out: {kind: file, format: parquet, location: $data/out}
targets:
  out: {kind: relation, mapping: twice, relation: out}
"""
INVERT = """
def invert(record, log):
    with open(log, "a") as file:
        file.write(str(record["n"]))
    return {"n": 2 // record["n"]}
"""


def test_a_function_gets_each_record_once_and_its_errors_are_reported_alike(shop, on_both, caplog):
    shop.define(RECORDS)
    shop.write("own.py", INVERT)
    stdout = sys.stdout

    def build():
        caplog.clear()
        calls = shop.put("calls", "")
        shop.build(force=True)
        rejects = [pq.read_table(file).to_pylist() for file in shop.data.rglob("*.parquet") if "reject" in str(file)]
        return sorted(calls.read_text()), shop.stored("out"), [m for m in caplog.messages if "reject" in m], rejects

    calls, rows, warnings, _ = on_both(build)
    assert (calls, rows) == (["0", "1", "2"], [(1, None), (1, None), (2, None), (2, None)])
    assert "own.py:5: ZeroDivisionError" in warnings[0]
    assert sys.stdout is stdout


def test_distances_agree_to_the_last_bit(shop, on_both):
    for name, rows in {"l": scattered(1, 200), "r": scattered(2, 4)}.items():
        columns = dict(zip(("id", "latitude", "longitude"), zip(*rows, strict=True), strict=True))
        pq.write_table(pa.table(columns), shop.data / f"{name}.parquet")
    shop.define("""
        mappings:
          l: {kind: relation, relation: {kind: file, format: parquet, location: $data/l.parquet}}
          r: {kind: relation, relation: {kind: file, format: parquet, location: $data/r.parquet}}
          m: {kind: nearest, left: l, right: r, prefix: to_, tieBreak: id, maxDistanceKm: 5000}
    """)
    _, rows = on_both(lambda: shop.table("m"))
    assert len({row[-1] for row in rows}) > 1000


def test_a_long_chain_of_mappings_runs_on_sail(shop, only_sail):
    steps = (f"  m{n + 1}: {{kind: select, input: m{n}, columns: {{x: x / 2}}}}\n" for n in range(60))
    shop.define("mappings:\n  m0: {kind: values, columns: {x: double}, records: [[1]]}\n" + "".join(steps))
    assert shop.rows("m60") == [(2.0**-60,)]


@pytest.mark.parametrize(
    "kind", ["latest, versionColumns: [day]", "earliest, versionColumns: [day]", "historize, timeColumn: day"]
)
def test_versions_that_tie_because_they_are_part_of_the_key_need_spark(shop, only_sail, kind):
    shop.define(f"""
        mappings:
          prices: {{kind: values, columns: {{day: int, price: int}}, records: [[1, 10], [1, 20]]}}
          picked: {{kind: {kind}, input: prices, keyColumns: [day]}}
    """)
    with pytest.raises(FlowAssetsError, match="rows that tie"):
        shop.rows("picked")


MORE_KINDS = """
from flow_assets.core.assertions.base import Assertion
from flow_assets.core.schemas.base import Schema
from flow_assets.kinds.measures.base import Measure
from loader.field_types import Column, FieldType


class TrustAssertion(Assertion):
    kind: Literal["trust"]

    def failure(self, execution):
        return None


class NothingMeasure(Measure):
    kind: Literal["nothing"]

    def take(self, execution):
        return []


class AgeSchema(Schema):
    kind: Literal["age"]

    def declared_columns(self):
        return [Column("age", FieldType("int"))]


class AnotherMask(MaskMapping):
    kind: Literal["anotherMask"]
"""
PLUGGED = """
mappings:
  people: {kind: values, columns: {city: string, age: int}, records: [[Oslo, 30]]}
  mask: {kind: mask, input: people, column: city}
  anotherMask: {kind: anotherMask, input: people, column: city}
  age: {kind: schema, input: people, schema: {kind: age}}
relations:
  out: {kind: file, format: parquet, location: $data/out, columns: [{name: age, checks: [{kind: positive}]}]}
targets:
  mask: {kind: count, mapping: mask}
  age: {kind: count, mapping: age}
  positive: {kind: relation, mapping: people, relation: out}
  nothing: {kind: measure, measures: {m: {kind: nothing}}}
  trust: {kind: verify, assertions: {a: {kind: trust}}}
"""


@pytest.fixture
def plugged(shop, installed, only_sail):
    installed.write_text(installed.read_text() + MORE_KINDS)
    shop.define(PLUGGED)

    def allow_sail(kind):
        line = f'    kind: Literal["{kind}"]\n'
        installed.write_text(installed.read_text().replace(line, line + "    def why_spark(self): return None\n"))

    return allow_sail


@pytest.mark.parametrize("allows", [False, True])
@pytest.mark.parametrize("kind", ["mask", "age", "positive", "nothing", "trust"])
def test_a_plug_in_needs_spark_unless_it_allows_sail(shop, plugged, kind, allows):
    if allows:
        plugged(kind)
    report = shop.run(only=[kind], phase="verify" if kind in ("nothing", "trust") else "build")[kind]
    assert report.error is None if allows else f"the plug-in kind `{kind}`" in str(report.error)


def test_outside_a_target_too_and_the_permission_is_not_inherited(shop, plugged):
    plugged("mask")
    assert shop.rows("mask") == [("***", 30)]
    for kind in ("anotherMask", "age"):
        with pytest.raises(FlowAssetsError, match=f"the plug-in kind `{kind}` at .*main.yml"):
            shop.rows(kind)
    with pytest.raises(FlowAssetsError, match="the plug-in kind `trust`"):
        executed(shop, lambda scope, run: list(verdicts(scope.entity("target", "trust").assertions, run, True)))
