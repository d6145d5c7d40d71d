"""Runs a query on Spark and on Sail, over the same tables of edge values, and compares the answers."""

import math
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Context, Decimal
from itertools import zip_longest

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql.pandas.types import from_arrow_schema

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail.session import sail_session
from flow_assets.engines.spark import using_connect
from flow_assets.engines.spark.session import build_settings, temporary_settings

NAN, INF, _ = math.nan, math.inf, None
_QUICK = {
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.leafNodeDefaultParallelism": "1",
}
_STRUCT = pa.struct({"x": pa.int32(), "Y": pa.string()})


def _decimals(precision, scale, *values):
    return pa.array([each and Decimal(each) for each in values], pa.decimal128(precision, scale))


def _repeating(kind, *values):
    """Twelve rows, of which the last three, a group of their own, are NULL."""
    return pa.array([*(values * 9)[:9], _, _, _], kind)


_T = pa.table(
    {
        "id": pa.array(range(1, 10), pa.int32()),
        "k": pa.array([1, 1, 2, 2, 2, _, _, 3, -(2**31)], pa.int32()),
        "n": pa.array([10, 20, 20, _, 5, 7, _, 2**63 - 1, 0], pa.int64()),
        "s": ["a", "B", "a", "", _, "日本", "é", "😀", "\uffee"],
        "d": [0.0, -0.0, NAN, -NAN, 1.5, _, INF, -INF, 1.5],
        "m": _decimals(10, 2, "1.00", "2.00", "2.00", _, "-0.05", "99999999.99", "0.00", "3.10", _),
        "day": [date(2020, 2, 29), date(1969, 12, 31), _] * 3,
        "b": [True, False, _, True, True, False, _, False, True],
        "st": pa.array([{"x": 1, "Y": "p"}, _, {"x": _, "Y": "q"}] * 3, _STRUCT),
        "a": pa.array([[1, 2], [], _, [_], [3, 3, _], [4], [], _, [1, 2]], pa.list_(pa.int32())),
    },
)
_T = _T.cast(_T.schema.set(0, _T.schema.field(0).with_nullable(False)))
_U = pa.table(
    {
        "k": pa.array([1, 2, 2, _, 4, 5], pa.int64()),
        "s": ["a", "a", "b", _, "日本", "A"],
        "d": [-0.0, NAN, 1.5, _, 2.0, 0.0],
        "v": pa.array([100, 200, 300, 400, _, 1], pa.int32()),
    }
)
_MOMENTS = [datetime(1969, 12, 31, 23, 59, 59, 999999), datetime(2021, 3, 28, 2, 30), _, datetime(9999, 12, 31)]
TYPED = pa.table(
    {
        "id": pa.array(range(12), pa.int32()),
        "g": pa.array([1, 1, 1, 1, 2, 2, 2, _, 3, 4, 4, 4], pa.int32()),
        "c_byte": _repeating(pa.int8(), 127, 127, _, -128, 1),
        "c_short": _repeating(pa.int16(), 32767, 32767, _, -32768, 2),
        "c_int": _repeating(pa.int32(), 2**31 - 1, 2**31 - 1, _, -(2**31), 0),
        "c_long": _repeating(pa.int64(), 2**40, -3, _, 2**40, 0),
        "c_float": _repeating(pa.float32(), 0.1, -2.5, _, 0.1, 0.0, 1e6),
        "c_double": _repeating(pa.float64(), 0.1, 0.7, _, 0.1, -0.0, -1e9, 3.0),
        "c_money": _decimals(10, 2, "1.00", "2.00", _, "2.00", "-0.01", "0.00", "0.00", "99999999.99", "5", _, _, _),
        "c_wide": _decimals(38, 10, "1", "2", _, "2", "-1e-10", "0", "1e17", "-1e17", "0.5", _, _, _),
        "c_text": _repeating(pa.string(), "z" * 5000 + "a", "z" * 5000 + "b", _, "", "😀", "\uffee", "É"),
        "c_digits": _repeating(pa.string(), "1", " 2.5", _, "1.0", "x", "-7"),
        "c_boolean": _repeating(pa.bool_(), True, False, _, True, True, True, True),
        "c_binary": _repeating(pa.binary(), b"\xff", b"\x01", _, b"", b"\x80\x00"),
        "c_date": _repeating(pa.date32(), date(1969, 12, 31), date(9999, 12, 31), _, date(1600, 1, 1)),
        "c_timestamp": _repeating(pa.timestamp("us", "UTC"), *(m and m.replace(tzinfo=UTC) for m in _MOMENTS)),
        "c_local": _repeating(pa.timestamp("us"), *_MOMENTS),
        "c_array": _repeating(pa.list_(pa.int32()), [1], [], _, [1], [_]),
        "c_struct": _repeating(_STRUCT, {"x": 1, "Y": "p"}, {"x": _, "Y": _}, _, {"x": 1, "Y": "p"}),
        "limit_long": _repeating(pa.int64(), 2**63 - 1, 1, _, 2**63 - 2, -(2**63), -1),
        "limit_double": _repeating(pa.float64(), NAN, -NAN, _, 1.0, 0.0, -0.0, -0.0, INF, -INF),
        "limit_wide": _decimals(38, 0, "9" * 38, "9" * 38, _, "1", "-5", "0", "1", "1", "1", _, _, _),
    }
)
# In some of its files and row groups, a column has one value, one value and NULL, or only NULL.
_RUNS = pa.table(
    {
        "id": pa.array(range(16), pa.int32()),
        "k": pa.array([1, 1, 1, 1, 2, _, 2, 2, _, _, _, _, 3, 3, 5, 5], pa.int32()),
        "v": pa.array([_, _, _, _, 100, 100, 100, 100, 1, 2, 3, 20, _, 0, 0, _], pa.int64()),
        "s": ["a", "a", _, _, "b", "b", "b", "b", "", "B", "日本", "a", _, _, _, _],
        "d": [1.5, 1.5, 1.5, NAN, 0.0, 0.0, -0.0, -0.0, _, _, _, _, 2.0, _, 2.0, 2.0],
        "m": _decimals(10, 2, *["2.00"] * 5, _, _, _, "0.50", "0.50", "3.10", "-1", *["3.10"] * 4),
        "b": [True] * 4 + [False, _] * 2 + [_] * 4 + [True, True, False, False],
    }
)
TABLES = {"t": _T, "u": _U, "e": _U.slice(0, 0), "runs": _RUNS, "typed": TYPED}


@dataclass
class Answer:
    fields: list
    rows: list


def _fields(frame):
    return [(each.name, each.dataType.simpleString(), each.nullable) for each in frame.schema]


def _cell(value, digits):
    """As text, -0.0 differs from 0.0, and NaN equals itself. Spark adds zeros to a tiny decimal that it sends."""
    if isinstance(value, list):
        return str([_cell(each, digits) for each in value])
    if isinstance(value, Decimal):
        return str(value.normalize(Context(prec=38)))
    return f"{value:.{digits}g}" if isinstance(value, float) else repr(value)


def _differences(found, expected):
    """The row, the column and both values of each cell that differs."""
    return [
        (row, column, *cells)
        for row, both in enumerate(zip_longest(found, expected, fillvalue=()))
        for column, cells in enumerate(zip_longest(*both))
        if cells[0] != cells[1]
    ]


class Engines:
    """A query is SQL, or a function of a session. Each table is there twice: in memory, and in Parquet files."""

    def __init__(self, spark, sail, folder, tables):
        self.spark, self.sail, self._tables = spark, sail, tables
        self._frames = {}
        for name, table in tables.items():
            (folder / name).mkdir()
            rows = max(4, len(table) // 4)
            for start in range(0, max(len(table), 1), rows):
                pq.write_table(table.slice(start, rows), folder / name / f"{start}.parquet", row_group_size=rows // 2)
            schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
            for session in (spark, sail):
                self._frames[session, "memory", name] = session.createDataFrame(table, schema)
                self._frames[session, "parquet", name] = session.read.parquet(str(folder / name))
        self._in_use = {}

    def _frame(self, session, storage, query):
        if self._in_use.get(session) != storage:
            for name in self._tables:
                self._frames[session, storage, name].createOrReplaceTempView(name)
            self._in_use[session] = storage
        with using_connect(session is self.sail or not hasattr(session, "_jvm")):
            return session.sql(query) if isinstance(query, str) else query(session)

    def _answer(self, session, storage, query):
        frame = self._frame(session, storage, query)
        return Answer(_fields(frame), list(map(tuple, frame.collect())))

    def on_spark(self, query):
        return self._answer(self.spark, "memory", query)

    def on_sail(self, query, storage="memory"):
        return self._answer(self.sail, storage, query)

    def assert_same(self, query, in_order=False, digits=17):
        """Sail answers, and as Spark does. `digits` are those of a floating-point number that have to agree."""

        def printed(answer):
            rows = [[_cell(value, digits) for value in row] for row in answer.rows]
            return rows if in_order else sorted(rows)

        answers = {storage: self.on_sail(query, storage) for storage in ("memory", "parquet")}
        expected = self.on_spark(query)
        for storage, found in answers.items():
            # Any column of a file may hold NULL.
            fields = ([each[: 3 if storage == "memory" else 2] for each in side.fields] for side in (found, expected))
            differences = _differences(*fields) or _differences(printed(found), printed(expected))
            assert not differences, f"Sail and Spark differ in {differences[:4]} from {storage}: {query}"

    def is_same_or_left_to_spark(self, query, **options):
        """Returns whether Sail has answered."""
        try:
            self.assert_same(query, **options)
        except NeedsSpark:
            return False
        return True

    def assert_answered(self, query, **options):
        try:
            self.assert_same(query, **options)
        except NeedsSpark as reason:
            pytest.fail(f"left to Spark for {reason}: {query}", pytrace=False)

    def assert_left_to_spark(self, query):
        for storage in ("memory", "parquet"):
            with pytest.raises(NeedsSpark):
                self.on_sail(query, storage)

    def assert_refused(self, query):
        with pytest.raises((PySparkException, Py4JJavaError)):
            self.on_spark(query)
        self.assert_left_to_spark(query)


@contextmanager
def both_engines(spark, folder, tables=TABLES):
    with ExitStack() as stack:
        stack.enter_context(temporary_settings(spark, build_settings({}) | _QUICK))
        for name in tables:
            stack.callback(spark.catalog.dropTempView, name)
        yield Engines(spark, stack.enter_context(sail_session()), folder, tables)


def cases(text):
    """A query starts at the left margin, and goes on in indented lines."""
    return [" ".join(each.split()) for each in text.strip().replace("\n ", " ").splitlines() if each]
