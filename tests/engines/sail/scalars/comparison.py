"""Computes expressions over the edge table on both engines, and lists where they differ."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.errors import PySparkException
from pyspark.sql.connect.session import SparkSession
from pyspark.sql.types import IntegerType, StringType, StructType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail.parsing.queries import parse_expression
from flow_assets.engines.sail.planning.plan import Column
from flow_assets.engines.sail.planning.resolver import Resolver
from flow_assets.engines.sail.server import running_server, temporary_folder
from flow_assets.engines.sail.session import sail_session
from flow_assets.engines.sail.values import UNPROVED_END, UNPROVED_START
from tests.engines.sail.scalars.edges import DOMAINS, ROWS, edge_table

_TYPES = {domain.column(at): domain.type for domain in DOMAINS.values() for at in range(3)}
_RESOLVER = Resolver([Column(name, kind, id=name) for name, kind in _TYPES.items()])
_HAND_OVER = re.compile(f"raise_error\\('{UNPROVED_START}.*?{UNPROVED_END}'\\)")
_STOP = "raise_error(CASE WHEN rand() < 2 THEN "
_noted = defaultdict(set)


@dataclass
class Outcome:
    """What Sail made of an expression."""

    sql: str
    rows: list
    """The rows that it is to answer."""
    left_out: dict = field(default_factory=dict)
    """For each other row, why Sail did not answer."""
    answer: tuple = None
    """The field and the values."""


@cache
def resolved(sql):
    with suppress(NeedsSpark):
        return _RESOLVER(parse_expression(sql))
    return None


def planned(sql):
    """The rewrite of an expression, or None if it is left to Spark."""
    return value if (value := resolved(sql)) and not value.unproved else None


def columns_in(*expressions):
    return sorted({name for sql in expressions for name in re.findall(r"[a-z]+_\d", sql) if name in _TYPES})


def frame_of(session, expressions, rows):
    names = columns_in(*expressions)
    schema = StructType().add("id", IntegerType())
    for name in names:
        schema.add(name, _TYPES[name])
    return session.createDataFrame(edge_table().select(["id", *names]).take(pa.array(rows, pa.int32())), schema)


def read_by(sail, expressions, rows):
    """Sail holds text from a file in another form, and uses the file's statistics in filters."""
    path = temporary_folder() / "edges.parquet"
    pq.write_table(edge_table().select(["id", *columns_in(*expressions)]).take(rows), path)
    return sail.read.parquet(str(path))


def answers(frame, expressions):
    """For each expression, its field and its values, in the order of the rows' ids."""
    result = frame.selectExpr(*(f"{sql} AS _{at}" for at, sql in enumerate(["id", *expressions])))
    table = result.toArrow().sort_by("_0")
    return [(each, table[each.name].combine_chunks()) for each in result.schema.fields[1:]]


def _note(key, row):
    _noted[key].add(row)


@cache
def _probe():
    """A Sail on which a hand-over notes its row instead of raising, so that one query finds all such rows."""
    from pysail.spark import SparkConnectServer

    # The first server of a process fixes the size of the stack for all others.
    running_server()
    server = SparkConnectServer("127.0.0.1", 0)
    server.start()
    session = SparkSession(f"sc://127.0.0.1:{server.listening_address[1]}")
    session.conf.set("spark.sql.ansi.enabled", "false")
    session.conf.set("spark.sql.session.timeZone", "UTC")
    session.udf.register("note", _note, StringType())
    for name, count in {"one_row": 1, "all_rows": ROWS}.items():
        frame_of(session, _TYPES if count > 1 else [], range(count)).createOrReplaceTempView(name)
    return server, session


def _leave_out_raising_rows(outcomes):
    items = [
        _HAND_OVER.sub(f"note('{at} hand-over', id)", planned(each.sql).sql).replace(
            _STOP, f"upper(CASE WHEN note('{at} stop', id) IS NOT NULL THEN "
        )
        for at, each in enumerate(outcomes)
    ]
    _noted.clear()
    try:
        table = _probe()[1].table("all_rows" if outcomes[0].rows[1:] else "one_row")
        table.selectExpr(*(f"{sql} AS r{at}" for at, sql in enumerate(items))).toArrow()
    except PySparkException:
        for each in outcomes if outcomes[1:] else ():
            _leave_out_raising_rows([each])
        return
    for key, rows in sorted(_noted.items(), reverse=True):
        at, why = key.split()
        outcomes[int(at)].left_out |= dict.fromkeys(rows, why)
    for each in outcomes:
        each.rows = [row for row in each.rows if row not in each.left_out]


def _answer_on_sail(outcomes):
    """The outcomes have the same rows."""
    try:
        with sail_session() as sail:
            expressions = [each.sql for each in outcomes]
            found = answers(read_by(sail, expressions, outcomes[0].rows), expressions)
    except (NeedsSpark, PySparkException) as error:
        if outcomes[1:]:
            _answer_on_sail(outcomes[: len(outcomes) // 2])
            _answer_on_sail(outcomes[len(outcomes) // 2 :])
        else:
            _leave_out(outcomes[0], str(error))
    else:
        for outcome, answer in zip(outcomes, found, strict=True):
            outcome.answer = answer


def _leave_out(outcome, why):
    """Sail raised an error of its own, which sends the work to Spark."""
    outcome.left_out |= dict.fromkeys(outcome.rows, why)
    outcome.rows = []


def _grouped(outcomes, key, size):
    groups = defaultdict(list)
    for each in outcomes:
        groups[key(each)].append(each)
    return [group[at : at + size] for group in groups.values() for at in range(0, len(group), size)]


def on_sail(expressions):
    """The outcome of each expression that is not left to Spark when it is planned."""
    # PyArrow breaks an array of untyped NULLs on the way to the client.
    usable = [
        sql for sql in dict.fromkeys(expressions) if planned(sql) and "void>" not in planned(sql).type.simpleString()
    ]
    outcomes = [Outcome(sql, list(range(ROWS if columns_in(sql) else 1))) for sql in usable]
    raising = [each for each in outcomes if "raise_error" in planned(each.sql).sql]
    for batch in _grouped(raising, lambda each: len(each.rows), 20):
        _leave_out_raising_rows(batch)
    for batch in _grouped([each for each in outcomes if each.rows], lambda each: tuple(each.rows), 20):
        _answer_on_sail(batch)
    return outcomes


@cache
def _edges_on_spark(spark):
    """Over local rows, Spark would neither optimize an expression nor compile it, as it does in a build."""
    return frame_of(spark, _TYPES, range(ROWS)).coalesce(1).localCheckpoint()


def on_spark(spark, outcomes):
    """Spark's answer or error for each outcome, in the rows that Sail answered."""
    rows = sorted({row for each in outcomes for row in each.rows})
    try:
        frame = _edges_on_spark(spark).where(f"id IN ({', '.join(map(str, rows))})" if len(rows) < ROWS else "TRUE")
        found = answers(frame, [each.sql for each in outcomes])
    except Exception as error:
        if not outcomes[1:]:
            return [" ".join(str(error).split())[:300]]
        return on_spark(spark, outcomes[: len(outcomes) // 2]) + on_spark(spark, outcomes[len(outcomes) // 2 :])
    place = {row: at for at, row in enumerate(rows)}
    return [(f, values.take([place[row] for row in o.rows])) for o, (f, values) in zip(outcomes, found, strict=True)]


def _printed(values):
    """Text tells -0.0 from 0.0 and shows a decimal's scale. Dates are counts, since Python has only 9999 years."""
    return list(map(repr, values.cast(_with_counts(values.type)).to_pylist()))


def _with_counts(kind):
    if pa.types.is_list(kind):
        return pa.list_(_with_counts(kind.value_type))
    if pa.types.is_map(kind):
        return pa.map_(_with_counts(kind.key_type), _with_counts(kind.item_type))
    if pa.types.is_struct(kind):
        return pa.struct({each.name: _with_counts(each.type) for each in kind})
    return pa.int32() if kind == pa.date32() else pa.int64() if pa.types.is_timestamp(kind) else kind


def inputs(sql, row):
    return ", ".join(_printed(edge_table()[name].slice(row, 1))[0] for name in columns_in(sql))


def _difference(outcome, expected):
    if isinstance(expected, str):
        return f"Spark raises {expected}"
    (have, got), (want, wanted) = outcome.answer, expected
    if have.dataType.simpleString() != want.dataType.simpleString():
        return f"{have.dataType.simpleString()} for Spark's {want.dataType.simpleString()}"
    if not (got.equals(wanted) and not re.search("float|double", str(got.type))):
        pairs = zip(outcome.rows, _printed(got), _printed(wanted), strict=True)
        if wrong := {f"({inputs(outcome.sql, row)}) gives {a} for Spark's {b}": 0 for row, a, b in pairs if a != b}:
            return "; ".join(list(wrong)[:3])
    if want.nullable and not have.nullable:
        return "never NULL, unlike on Spark"
    return None


def differences(spark, outcomes):
    found = []
    answered = [each for each in outcomes if each.answer]
    # An expression that stops in some rows would fail the query of all the others.
    for batch in _grouped(answered, lambda o: o.sql if "stop" in o.left_out.values() else o.rows == [0], 100):
        for outcome, expected in zip(batch, on_spark(spark, batch), strict=True):
            if difference := _difference(outcome, expected):
                found.append(f"{outcome.sql}: {difference}")
    return found


def differences_in_filters(outcomes):
    """Sail's optimizer treats a condition differently in a filter, where it has to keep the rows that gave TRUE."""
    found = []
    for each in outcomes:
        if each.answer and each.answer[1].type == pa.bool_() and each.rows[1:]:
            expected = [row for row, truth in zip(each.rows, each.answer[1].to_pylist(), strict=True) if truth]
            with sail_session() as sail, suppress(NeedsSpark):
                kept = read_by(sail, [each.sql], each.rows).where(each.sql).select("id").collect()
                if wrong := {row.id for row in kept} ^ set(expected):
                    found.append(f"WHERE {each.sql}: wrong for ({inputs(each.sql, min(wrong))})")
    return found
