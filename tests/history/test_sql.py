import os
import re
import signal
import subprocess
import threading
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from flow_assets.history.querying import QueryError, open_tables
from flow_assets.history.store import HistoryStore
from flow_assets.history.tables import TABLES
from tests.cli.scripts import answers
from tests.history.past import TODAY, outcome, past_run
from tests.support import FLOW_ASSETS, ROOT, contents, wait_for, without_java

LATE = datetime(2024, 3, 1, 23, 30, tzinfo=UTC)


@pytest.fixture
def store(tmp_path):
    """In a folder whose name DuckDB could take for a pattern, a column or the end of a string."""
    store = HistoryStore(tmp_path / "job=other" / "it's [a]*")
    store.add(past_run("one", LATE, [outcome("a")], [("a", None, "records.out", 5)], labels={"team": "x"}))
    store.add(past_run("two", LATE + timedelta(1), [outcome("a")], [("a", None, "records.out", 7)]))
    return store


def ask(store, query):
    with open_tables(store) as tables:
        result = tables.as_text(query)
        return [tuple(result.columns), *(row for batch in result.batches for row in batch)]


@pytest.mark.parametrize("table", TABLES)
def test_an_empty_history_has_the_columns_of_a_full_one_and_of_the_docs(store, tmp_path, table):
    empty = HistoryStore(tmp_path / "nothing")
    columns = ask(empty, f"DESCRIBE {table}")
    assert columns == ask(store, f"DESCRIBE {table}")
    assert ask(empty, f"FROM {table}") == [(*TABLES[table].names, "day")]
    section = (ROOT / "docs/metrics.md").read_text().split(f"### `{table}`")[1].split("\n#")[0]
    documented = re.findall(r"`(\w+)`", " ".join(re.findall(r"(?m)^\| (`.*?) \|", section)))
    assert documented == [column[0] for column in columns[1:]]


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("SELECT job, labels, day FROM runs WHERE run_id = 'one'", [("main", '{"team":"x"}', "2024-03-01")]),
        ("SELECT 'é;ü' AS a, NULL AS a; -- the end;", [("é;ü", None)]),
        ("SELECT value FROM run_metrics ORDER BY value DESC -- a comment", [("7.0",), ("5.0",)]),
        ("PIVOT (SELECT run_id, value FROM run_metrics) ON run_id USING sum(value);;", [("5.0", "7.0")]),
        ("SHOW TABLES", [("run_metrics",), ("runs",)]),
    ],
)
def test_queries(store, query, rows):
    assert ask(store, query)[1:] == rows


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELEC 1", "syntax error"),
        ("SELECT 1,\n  nope FROM runs", '(?s)column "nope" not found.*LINE 2: +nope'),
        ("FROM run", "(?s)run does not exist.*The tables are runs and run_metrics"),
        ("SELECT run_id::INT FROM runs", "Could not convert"),
        ("SELECT '\udcff'", "not valid UTF-8"),
        (" -- nothing", "the query is empty"),
        ("SELECT 1; SELECT 2", "more than one statement"),
        ("DELETE FROM runs", "can only read"),
        ("SET enable_external_access = true", "can only read"),
        ("FROM read_csv('project.yml')", "cannot use other files"),
    ],
)
def test_bad_queries(store, query, message):
    with pytest.raises(QueryError) as raised:
        ask(store, query)
    assert re.search(message, str(raised.value))


@pytest.mark.parametrize(
    "query",
    [
        "COPY (SELECT 1) TO {}",
        "EXPLAIN ANALYZE COPY (SELECT 1) TO {}",
        "COPY (PIVOT runs ON job USING count(*)) TO {}",
        "WITH written AS (COPY (SELECT 1) TO {}) SELECT 1",
        "FROM query($$WITH written AS (COPY (SELECT 1) TO {}) SELECT 1$$)",
    ],
)
def test_a_query_cannot_write_the_files_that_it_may_read(store, query):
    def overwrite():
        with open_tables(store) as tables:
            file = tables.rows("SELECT current_setting('allowed_paths')[1] AS file")[0]["file"].replace("'", "''")
            list(tables.as_text(query.format(f"'{file}' (USE_TMP_FILE false)")).batches)

    before = contents(store.folder)
    with pytest.raises(QueryError):
        overwrite()
    assert contents(store.folder) == before


def test_a_condition_on_the_day_skips_files_and_a_damaged_one_is_named(store):
    (file,) = store.folder.glob("run_metrics/day=2024-03-02/*.parquet")
    file.write_text("damaged")
    assert ask(store, "SELECT value FROM run_metrics WHERE day = '2024-03-01'")[1:] == [("5.0",)]
    with pytest.raises(QueryError, match=re.escape(str(file))):
        ask(store, "SELECT value FROM run_metrics")


def test_the_queries_of_the_docs(tmp_path):
    store, stage, old = HistoryStore(tmp_path), ("measurements", "measurements"), TODAY - timedelta(40)
    store.add(past_run("a", old, [outcome("m", "failed", error="no")], [(*stage, "process.time.total", 1)]))
    store.add(past_run("b", TODAY, [], [(*stage, "process.time.total", 2)]))
    metrics = [(*stage, "process.time.total", 5), (*stage, "records.error", 3)]
    store.add(past_run("c", TODAY, [], metrics, parameters={"year": "2013"}, labels={"team": "x"}))
    queries = re.findall(r"(?s)```sql\n(.*?)```", (ROOT / "docs/guides/query-history.md").read_text())
    assert [ask(store, query)[1:] for query in queries] == [
        [(str(old.date()), "1.0", "1.0", "1.0"), (str(TODAY.date()), "3.5", "2.0", "5.0")],
        [(*stage, "3.5", "1.0")],
        [(f"{TODAY.date()} 00:00:00+00", "2013", "x", "measurements", "3")],
        [("m", "1", "no")],
    ]


def test_the_command_needs_no_java_dagster_or_sound_mappings_and_keeps_to_utc(shop, tmp_path):
    HistoryStore.of(shop.load()).add(past_run("one", LATE, error='a,"b"\n\x1b[2J', user=""))
    shop.define("mappings: {broken: {kind: nope}}")
    shop.define("mappings: [", "worse")
    environment = without_java(tmp_path) | {"TZ": "Asia/Tokyo", "PYTHONPROFILEIMPORTTIME": "1"}
    query = "SELECT started_at, started_at::DATE = day AS same, error, runs.user, trigger FROM runs"
    done = shop.command("history", "sql", query, "--csv", env=environment)
    assert done.stdout == 'started_at,same,error,user,trigger\n2024-03-01 23:30:00+00,true,"a,""b""\n\x1b[2J","",\n'
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert "duckdb" in imported
    assert not imported & {"dagster", "pyspark"}


def test_tables_in_the_shell(shop):
    HistoryStore.of(shop.load()).add(past_run("one", LATE, error="a\n\x1b[2J"))
    script = """
        history sql SELECT error, 12 AS number, trigger FROM runs WHERE run_id = 'one'
        history sql "SELECT run_id FROM runs" --csv -nh
        history sql -c SELECT run_id FROM runs WHERE false
        history sql SELECT run_id FROM runs WHERE false
        history sql -nh FROM range(5000)
        history sql -n 25000 FROM range(25000)
        history sql -c SELECT error('no') FROM runs
    """
    table, quoted, no_csv, no_rows, cut, long, failed = answers(shop.options(), script).values()
    assert table.splitlines() == [
        "error         number  trigger",
        "------------  ------  -------",
        r"a\n\u001b[2J      12  NULL",
    ]
    assert (quoted, no_csv, no_rows) == ("one\n", "run_id\n", "run_id\n------\n")
    assert cut.splitlines()[999:] == ["999", "Only the first 1,000 rows. For more, use --limit or --csv."]
    assert long.split()[2:] == [str(number) for number in range(25000)]
    assert failed == "error: Invalid Input Error: no\n"


def test_an_endless_result_streams_until_its_reader_leaves(shop):
    words = [*FLOW_ASSETS, *shop.options(), "history", "sql", "--csv", "FROM range(1000000000000)"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert [process.stdout.readline() for _ in range(3)] == ["range\n", "0\n", "1\n"]
        process.stdout.close()
        assert process.stderr.read() == ""


def test_ctrl_c_just_as_a_query_starts_stops_it(store, monkeypatch):
    start, threads = threading.Thread.start, []

    def interrupted(thread):
        watched = psutil.Process()
        before = watched.cpu_times().user
        start(thread), threads.append(thread)
        wait_for(lambda: watched.cpu_times().user > before + 0.2, "the query")
        raise KeyboardInterrupt

    monkeypatch.setattr(threading.Thread, "start", interrupted)
    with pytest.raises(KeyboardInterrupt), open_tables(store) as tables:
        tables.rows("SELECT sum(hash(range)) FROM range(1000000000000)")
    wait_for(lambda: not threads[0].is_alive(), "the query to stop")


def test_a_slow_query_can_be_stopped_and_leaves_nothing(shop, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    words = [*FLOW_ASSETS, *shop.options(), "history", "sql", "SELECT sum(hash(range)) FROM range(1000000000000)"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, env=os.environ | {"TMPDIR": str(temporary)}) as process:
        try:
            wait_for(lambda: list(temporary.glob("*/run_metrics")), "the tables")
            watched = psutil.Process(process.pid)
            before = watched.cpu_times().user
            wait_for(lambda: watched.cpu_times().user > before + 1, "the query")
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 130
        finally:
            process.kill()
    assert list(temporary.iterdir()) == []
