import json
import os
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from loader.errors import FlowAssetsError
from tests.support import contents, without_java

PROJECT = """
relations:
  out: {kind: file, location: $data/out, format: parquet}
mappings:
  m: {kind: python, function: "own.py:f", KEYS}
targets:
  out: {kind: relation, mapping: m, relation: out}
"""
RECORDS = "input: people, mode: records"


def define(shop, code, keys=RECORDS):
    shop.write("own.py", code)
    shop.define(PROJECT.replace("KEYS", keys))


def rejects(shop):
    rows = pq.read_table(shop.data / "out_rejects").to_pylist()
    return {json.loads(row["reject_record"])["id"]: row for row in rows}


def test_a_record_gives_any_number_of_rows_or_is_rejected_whole_and_is_seen_once(shop, spark):
    shop.define("mappings: {ids: {kind: sql, sql: 'SELECT id, rand() AS dice FROM range(8) GROUP BY id'}}", "ids")
    shop.write("lib/parts.py", "def halves(n):\n    yield {'n': n}\n    yield {'n': n + 10 // (4 - n)}\n")
    code = """\
        import sys

        def f(record, calls, step: int, password):
            from lib import parts
            n = record.pop("id")
            with open(calls, "a") as file:
                file.write(str(n))
            if n == 7:
                sys.exit(f"no entry with {password}")
            return [None, {"n": step}, [], parts.halves(3), parts.halves(4), [{"n": 5}, {"n": "5"}], {"m": 6}][n]
    """
    arguments = "{calls: $data/calls, step: 100, password: hunter2hunter2}"
    define(shop, code, f"input: ids, mode: records, columns: {{n: int}}, arguments: {arguments}")
    assert shop.build() == {"out": "built"}
    assert shop.stored("out") == [(3,), (13,), (100,)]
    assert sorted((shop.data / "calls").read_text()) == list("01234567")
    assert {key: row["reject_reason"] for key, row in rejects(shop).items()} == {
        4: "lib/parts.py:3: ZeroDivisionError: integer division or modulo by zero",
        5: "own.py:3: the result does not fit: 'n' is the str '5', which is no int",
        6: "own.py:3: the result does not fit: the schema has no column 'm'",
        7: "own.py:9: SystemExit: no entry with ***",
    }
    assert {row["reject_source"] for row in rejects(shop).values()} == {"mapping 'm'"}
    assert len(list((shop.data / "out").glob("*.parquet"))) <= 2


def test_the_results_are_released(shop):
    define(shop, "def f(record): return record")
    project = shop.load()
    with shop.runtime(project).execution() as execution:
        execution.outputs(project.scope().entity("mapping", "m"))
        ((_, results),) = execution._views.values()
        assert results.storageLevel.useMemory
    assert not results.storageLevel.useMemory


def test_values_survive_the_round_trip_in_any_time_zone(shop):
    shop.config["spark.sql.session.timeZone"] = "Asia/Kolkata"
    shop.define(
        """
        mappings:
          all:
            kind: sql
            sql: |
              SELECT id, if(id = 1, NULL, v) AS v, if(id = 1, NULL, v.big) AS `a.b`, array(v) AS vs, NULL AS nothing
              FROM range(3), (SELECT struct(
                9007199254740993 AS big, timestamp'2021-03-28 02:30:00.123456Z' AS at, date'0001-01-01' AS day,
                timestamp'9999-12-30 00:00:00Z' AS late, timestamp_ntz'1500-01-01 01:02:03.000004' AS wall,
                1234567890123456789012345678.0123456789BD AS exact, float(0.1) AS single, x'00ff' AS bytes,
                map('k', array(1Y, NULL)) AS tags, interval '1 02:03:04' day to second AS span, 'é😀' AS text) AS v)
          given: {kind: sql, sql: "SELECT hex(string(struct(*))) FROM all WHERE id < 2"}
          returned: {kind: sql, sql: "SELECT hex(string(struct(*))) FROM m"}
        """,
        "all",
    )
    code = """
        def f(record):
            (v,) = record["vs"]
            assert (v["at"].isoformat(), v["tags"]) == ("2021-03-28T02:30:00.123456+00:00", {"k": [1, None]})
            assert record["id"] < 2
            return record
    """
    define(shop, code, "input: all, mode: records")
    assert shop.rows("returned") == shop.rows("given")
    project = shop.load()
    with shop.runtime(project).execution() as execution:
        given, returned = (execution.outputs(project.scope().entity("mapping", n))["main"] for n in ("all", "m"))
        assert returned.dtypes == given.dtypes
        assert '"big":9007199254740993,"at":"2021-03-28T02:30:00.123456Z"' in execution.rejected[0].first()[1]


def test_too_many_rejects_leave_the_old_data(shop, caplog):
    define(shop, "def f(record):\n    return record | {'age': record['age'] + 1}", f"{RECORDS}, filter: id > 1")
    shop.build()
    assert (shop.stored("out"), list(rejects(shop))) == ([(3, "Rome", 51), (4, None, 21)], [2])
    assert "mapping 'm' rejected 1 record, such as at own.py:2: TypeError" in caplog.text
    before = contents(shop.data / "out")
    shop.edit("record['age']", "record['aeg']", "own.py")
    with pytest.raises(FlowAssetsError, match=r"mapping 'm': 4 of 4 records .* own.py:2: KeyError: 'aeg'"):
        shop.build()
    assert contents(shop.data / "out") == before
    shop.edit("filter:", "maxRejectedPercent: 100, filter:")
    assert shop.rows("m") == []
    shop.edit("record['aeg']", "record['age']", "own.py")
    shop.edit("100", "24")
    with pytest.raises(FlowAssetsError, match="1 of 4 records would be rejected"):
        shop.rows("m")


def test_no_records_are_no_failure(shop):
    define(shop, "def f(record): raise ValueError", "input: nobody, mode: records")
    assert shop.table("m") == ([("id", "int"), ("city", "string"), ("age", "int")], [])


@pytest.mark.on_spark
def test_executors_need_neither_the_project_nor_flow_assets(shop):
    shop.write("helper.py", "ANSWER = 42")
    code = f"""
        import os, sys
        if os.getpid() == {os.getpid()}:
            os.remove(__file__)
            os.remove(__file__.replace("own.py", "helper.py"))

        def f(record):
            import helper
            return {{"answer": helper.ANSWER, "ours": "flow_assets.core.user_code" in sys.modules}}
    """
    define(shop, code, f"{RECORDS}, columns: {{answer: int, ours: boolean}}")
    assert shop.rows("m") == [(42, False)] * 4


@pytest.mark.on_spark
def test_a_package_that_executors_lack_is_no_reject(shop):
    code = f"import os\nif os.getpid() != {os.getpid()}: import not_there\ndef f(record): pass"
    define(shop, code, f"{RECORDS}, maxRejectedPercent: 100")
    with pytest.raises(FlowAssetsError, match=r"an executor cannot import own.py: own.py:2: ModuleNotFoundError"):
        shop.rows("m")


def test_a_function_on_dataframes_takes_several_and_may_make_udfs(shop):
    shop.write("words.py", "def shout(text):\n    return text.upper()")
    code = """
        from pyspark.sql import functions as F
        import words

        def f(people, cities, mark, oldest=0):
            loud = F.udf(lambda city: words.shout(city) + mark)
            chosen = people.join(cities, "city", "left").where(F.col("age") <= oldest)
            return chosen.select(loud("city").alias("city"), "country")
    """
    define(shop, code, "inputs: [people, cities], arguments: {mark: '01', oldest: 50}")
    with pytest.raises(
        FlowAssetsError, match=r"words.py:2: AttributeError: 'NoneType' object has no attribute 'upper'$"
    ):
        shop.build()
    shop.edit("<= oldest", "== oldest", "own.py")
    assert shop.rows("m") == [("ROME01", None)]


@pytest.mark.parametrize(
    ("code", "keys", "words"),
    [
        ("def f(a):\n    return 1 / 0", "input: people", "own.py:2: ZeroDivisionError: division by zero"),
        ("def f(a): return a.select('nope')", "input: people", "own.py:1: [UNRESOLVED_COLUMN"),
        ("def f(a): pass", "input: people", "own.py:1: 'f' returned NoneType, not a DataFrame"),
        ("def f(a): return a.toPandas()", "input: people", "'f' returned a DataFrame of pandas, not"),
        ("def f(a): pass", "inputs: [people, cities]", "own.py:1: 'f' cannot take 2 inputs and 0 arguments"),
        ("def f(a, n: int): pass", "input: people, arguments: {n: x}", "the argument 'n' is 'x', which is no int"),
        ("f = 1", RECORDS, "'f' is not a function"),
        ("\nimport not_there\nf = 1", RECORDS, "cannot import own.py: own.py:2: ModuleNotFoundError"),
        ("def f(a): pass", "input: people, columns: {n: int}", "a function on DataFrames has no 'schema'"),
        ("def f(a): pass", "inputs: [people, cities], mode: records", "exactly one on records; it has 2"),
        ("def f(a): pass", "input: {kind: sql, sql: 'SELECT 1 a, 2 a'}, mode: records", "two columns 'a'"),
    ],
)
def test_refuses(shop, refusal, code, keys, words):
    shop.write("own.py", code)
    assert words in refusal(f"kind: python, function: 'own.py:f', {keys}")


def test_check_and_plan_run_neither_the_code_nor_spark(shop, tmp_path):
    define(shop, "raise SystemExit(9)\ndef f(record): pass")
    shop.define("jobs: {main: {targets: out}}", "job")
    planned = shop.command("plan", "--json", env=without_java(tmp_path))
    assert [each["action"] for each in json.loads(planned.stdout)] == ["build"], planned.stderr
    shop.write("broken.py", "\ndef f(:")
    names = ["gone.py:f", "own.py:ff", "broken.py:f", "no.such:f"]
    lines = [f"  m{i}: {{kind: python, input: people, function: '{name}'}}" for i, name in enumerate(names)]
    shop.define("\n".join(["mappings:", *lines]), "bad")
    done = shop.command("check", env=without_java(tmp_path))
    assert done.returncode != 0
    for words in [
        "bad.yml:2: mapping 'm0': cannot read 'gone.py'",
        "bad.yml:3: mapping 'm1': own.py has no 'ff'",
        "bad.yml:4: mapping 'm2': broken.py:2: SyntaxError",
        "bad.yml:5: mapping 'm3': there is no Python module 'no.such'",
    ]:
        assert words in done.stdout + done.stderr


@pytest.mark.slow
def test_a_test_runs_it_without_the_venv_on_the_path_and_prints_stay_out_of_the_results(shop, monkeypatch):
    for variable in ("PYSPARK_PYTHON", "SPARK_CONNECT_MODE_ENABLED"):
        monkeypatch.delenv(variable, raising=False)
    shop.write("own.py", "import os\nprint('noise')\ndef f(r): print('noise'); os.system('echo noise'); return r")
    shop.define("""
        relations:
          feed: {kind: file, location: $data/absent, schema: {fields: [{name: id, type: int}]}}
        mappings:
          feed: {kind: relation, relation: feed}
          m: {kind: python, function: "own:f", input: feed, mode: records}
          later: {kind: alias, input: m}
        tests:
          mocked:
            overrideMappings: {feed: {kind: mock, records: [1, 2]}}
            assertions: {sum: {kind: sql, query: SELECT sum(id) FROM m, expected: 3}}
          replaced:
            overrideMappings: {m: {kind: mock, records: [7]}}
            assertions: {sum: {kind: sql, query: SELECT sum(id) FROM later, expected: 7}}
    """)
    folders = [each for each in os.environ["PATH"].split(os.pathsep) if Path(each) != Path(sys.executable).parent]
    done = shop.command("test", "run", env={"PATH": os.pathsep.join(folders)})
    assert done.stdout.endswith("Tests: 2 passed\n"), done.stdout + done.stderr
    assert "noise" not in done.stdout
