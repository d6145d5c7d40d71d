"""The warm engine, from the command line. A build that has no Java can only have used it."""

import shutil
import stat
import subprocess
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from pyarrow import parquet

from flow_assets.engines.spark.warm import control
from flow_assets.engines.spark.warm.folder import EngineFolder
from tests.cli.scripts import answers
from tests.kills.faults import small_disk
from tests.kills.scenarios import HOLD, UNLESS_HELD
from tests.support import FLOW_ASSETS, Workshop, is_alive, processes_below, wait_for, without_java
from tests.trust.searching import leaks, texts_below

pytestmark = pytest.mark.on_spark
PASSWORD = "correct-horse-battery"
MODEL = f"""
    environment: [condition=true]
    config: [spark.hadoop.some.password={PASSWORD}]
    relations:
      given: {{kind: file, location: $data/in, schema: {{fields: [{{name: id, type: int}}]}}}}
      out: {{kind: file, format: parquet, location: $data/out}}
    mappings:
      given: {{kind: relation, relation: given, cache: MEMORY_ONLY}}
      kept: {{kind: filter, input: given, condition: $condition}}
      zone: {{kind: sql, sql: "SELECT current_timezone() AS zone"}}
      large: {{kind: sql, sql: "SELECT sha2(string(id), 512) AS text FROM range(400000)"}}
      shuffled: {{kind: sql, sql: "SELECT /*+ REPARTITION(3) */ * FROM large"}}
      loud: {{kind: sql, sql: "SELECT LOUD FROM VALUES (1) AS t(loud)"}}
      hold: {{kind: sql, sql: "SELECT reflect('java.lang.System', 'setProperty', '{HOLD}', 'yes') FROM VALUES (1)"}}
      views: {{kind: python, input: zone, function: "own.py:views"}}
      printed: {{kind: python, input: given, function: "own.py:printed"}}
    tests:
      one: &loud {{assertions: {{loud: {{kind: sql, query: SELECT count(*) FROM loud, expected: [[1]]}}}}}}
      two: *loud
    targets:
      out: {{kind: relation, mapping: kept, relation: out}}
      large: {{kind: relation, mapping: large, relation: {{kind: file, format: parquet, location: $data/disk/large}}}}
    jobs: {{main: {{targets: [out]}}, large: {{targets: [large]}}}}
"""
VIEWS = """
    def views(rows):
        spark = rows.sparkSession
        seen = spark.catalog.tableExists("mine"), spark.conf.get("spark.sql.shuffle.partitions")
        rows.createOrReplaceTempView("mine")
        spark.conf.set("spark.sql.shuffle.partitions", "7")
        return spark.sql(f"SELECT 'saw {seen[0]} {seen[1]}' AS seen")

    def printed(rows):
        def tell(batches):
            import sys
            print("a later run's secret", file=sys.stderr, flush=True)
            yield from batches
        return rows.mapInArrow(tell, rows.schema)
"""


class Engine:
    def __init__(self, shop):
        self.shop, self.folder = shop, EngineFolder(shop.folder / ".flow-assets")
        self.scratch = shop.folder.with_name("scratch")
        shop.define(MODEL)
        shop.write("own.py", VIEWS)
        shop.put("in/a.csv", "1\n2\n")

    def run(self, *words):
        done = self.shop.command(*words, env=without_java(self.shop.folder))
        assert done.returncode == 0, done.stderr
        return done

    @property
    def jvm(self):
        return next(each for each in processes_below(self.folder.supervisor_pid()) if each.name() == "java")

    def is_writing(self):
        return any(self.shop.data.glob("out/_staging/*/rows/_temporary"))

    def held_build(self):
        """One whose task stands still."""
        self.run("mapping", "show", "hold")
        words = [*FLOW_ASSETS, *self.shop.options(), "-D", f"condition={UNLESS_HELD}", "job", "build", "--force"]
        process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        wait_for(lambda: process.poll() is not None or self.sleeping_tasks(), "the task to start")
        assert process.poll() is None, process.stdout.read()
        return process

    def events(self, *texts):
        (log,) = (Path(file.path) for file in self.jvm.open_files() if "/events_" in file.path)
        lines = log.read_text(errors="replace").splitlines()
        return sum(all(text in line for text in texts) for line in lines)

    def sleeping_tasks(self):
        return self.is_writing() and self.events("SparkListenerJobStart") > self.events("SparkListenerJobEnd")

    def rows(self):
        return sorted(parquet.read_table(self.shop.data / "out")["id"].to_pylist())


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    """The tests share it, and those that end it come last."""
    engine = Engine(Workshop(tmp_path_factory.mktemp("engine"), None))
    words = ("--conf", "spark.sql.caseSensitive=true", "engine", "start")
    started = engine.shop.command(*words, env={"SPARK_LOCAL_DIRS": str(engine.scratch)})
    assert (started.returncode, started.stdout.splitlines()[0]) == (0, "The engine is running."), started.stderr
    yield engine
    control.stop(engine.folder)


def test_a_build_uses_it_and_has_its_task_metrics(engine):
    assert "warning" not in engine.run("job", "build").stderr
    assert engine.rows() == [1, 2]
    query = "SELECT metric, value FROM run_metrics WHERE stage = 'given' ORDER BY metric"
    figures = dict(line.split(",") for line in engine.run("history", "sql", "--csv", query).stdout.splitlines()[1:])
    assert (float(figures["records.out"]), float(figures["process.time.total"]) > 0) == (2, True)


def test_it_listens_on_loopback_for_those_with_the_token(engine):
    from pyspark.sql.connect.client import SparkConnectClient

    listening = [each.laddr for each in engine.jvm.net_connections() if each.status == psutil.CONN_LISTEN]
    assert {address.ip.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}
    record = engine.folder.record()
    for login in ("", "/;token=wrong"):
        client = SparkConnectClient(f"sc://localhost:{record.port}{login}")
        with pytest.raises(Exception, match="UNAUTHENTICATED"):
            client.get_configs("spark.master")
        client.close()
    assert stat.S_IMODE((engine.folder.path / "engine.json").stat().st_mode) == 0o600
    shown = " ".join([*engine.jvm.cmdline(), engine.run("engine", "status").stdout, engine.folder.log.read_text()])
    assert (record.token in shown, PASSWORD in shown) == (False, False)
    assert leaks(texts_below(engine.folder.state), [PASSWORD]) == {}


def test_runs_see_neither_each_others_views_and_settings_nor_those_of_the_start(engine):
    for _ in range(2):
        said = answers(engine.shop.options(), "mapping show views\nmapping count loud\nengine status")
        assert "saw False 200" in said["mapping show views"]
        assert "error" not in said["mapping count loud"]
        assert "users   1" in said["engine status"]
    assert (
        "Asia/Tokyo" in engine.run("--conf", "spark.sql.session.timeZone=Asia/Tokyo", "mapping", "show", "zone").stdout
    )


def test_tests_that_run_side_by_side_have_none_of_the_starts_settings(engine):
    assert engine.run("test", "run", "-j", "2").stdout.count("ok    loud") == 2


def test_a_runs_python_leaves_no_worker_and_nothing_in_the_log_also_under_the_ui(engine):
    def workers():
        return [each for each in processes_below(engine.jvm.pid) if is_alive(each)]

    with control.temporary_engine(engine.shop.load(), print):
        engine.run("mapping", "show", "printed")
        wait_for(lambda: not workers(), "the run's Python workers to end", seconds=60)
    assert "secret" not in engine.folder.log.read_text()


def test_what_another_run_has_cached_is_not_taken_for_changed_input(engine):
    words = [*FLOW_ASSETS, *engine.shop.options(), "shell"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as shell:
        print("mapping cache given", file=shell.stdin, flush=True)
        assert "Cached 2 rows" in shell.stderr.readline()
        engine.shop.put("in/a.csv", "3\n4\n")
        engine.run("job", "build")
    assert engine.rows() == [3, 4]


def test_a_project_that_it_does_not_fit_says_so_and_starts_its_own(engine):
    done = engine.shop.command("--conf", "spark.driver.memory=900m", "mapping", "count", "given")
    assert (done.returncode, done.stdout.strip()) == (0, "2")
    assert "a Spark of its own, without the warm engine: it was started with another spark.driver.memory" in done.stderr


def test_it_gives_back_the_disk_that_a_failed_write_has_filled_while_another_client_stays(engine):
    (disk := engine.shop.data / "disk").mkdir()
    jvm = engine.jvm
    with small_disk(disk), closing(engine.folder.take_lease()):
        failed = engine.shop.command("job", "build", "large")
        assert "No space left on device" in failed.stderr
        wait_for(lambda: shutil.disk_usage(disk).used == 0, "the space to come back", seconds=30)
    assert engine.jvm == jvm


def test_it_deletes_the_shuffle_files_once_the_last_client_has_left(engine):
    engine.run("mapping", "show", "shuffled")
    assert any(engine.scratch.glob("blockmgr-*/*"))
    wait_for(lambda: not any(engine.scratch.glob("blockmgr-*/*/shuffle_*")), "the shuffle files to go", seconds=30)


def test_the_job_of_a_killed_run_is_interrupted(engine):
    before, build = engine.rows(), engine.held_build()
    build.kill()
    build.communicate()
    wait_for(lambda: engine.events("SparkListenerJobEnd", "JobFailed"), "the job to be cancelled", seconds=120)
    wait_for(lambda: not engine.folder.leases(taken=False), "the lease to be cleared")
    assert engine.rows() == before


def test_a_build_fails_clearly_when_it_dies_and_the_next_one_replaces_it(engine):
    before, build = engine.rows(), engine.held_build()
    engine.jvm.kill()
    printed, _ = build.communicate()
    assert (build.returncode, "Spark stopped unexpectedly" in printed, "Traceback" in printed) == (3, True, False)
    assert engine.rows() == before
    status = engine.shop.command("engine", "status")
    assert (status.returncode, "has died" in status.stdout) == (3, True)

    engine.shop.put("in/a.csv", "5\n")
    again = engine.shop.command("job", "build")
    assert (again.returncode, "the warm engine has died, and is replaced" in again.stderr) == (0, True), again.stderr
    assert engine.rows() == [5]
    assert "running" in engine.run("engine", "status").stdout


def test_it_stops_when_idle_and_leaves_no_process(engine):
    processes = [psutil.Process(engine.folder.supervisor_pid()), engine.jvm]
    with control.temporary_engine(engine.shop.load(), print):
        assert "running already" in engine.run("engine", "start", "--idle", "1s").stderr
        assert "after 0:00:01 without a user" in engine.run("engine", "status").stdout
    wait_for(lambda: not any(map(is_alive, processes)), "the engine to end")
    assert engine.shop.command("engine", "status").stdout == "No engine is running.\n"


def test_stop_needs_no_sound_project(shop):
    engine = Engine(shop)
    try:
        assert shop.command("engine", "start").returncode == 0
        processes = [psutil.Process(engine.folder.supervisor_pid()), engine.jvm]
        shop.define("relations: [")
        assert engine.run("engine", "stop").stdout == "The engine is stopped.\n"
        assert not is_alive(processes[1])
        assert engine.run("engine", "stop").stdout == "No engine was running.\n"
    finally:
        control.stop(engine.folder)


@pytest.mark.parametrize(
    ("model", "settings", "reason"),
    [
        ("", "engine: {warm: false}", "assets.yml sets 'warm: false'"),
        ("", "engine: {master: yarn}", "the project runs on yarn"),
        ("relations: {t: {kind: hiveTable, table: t}}", "", "Derby metastore"),
        ("connections: {db: {kind: jdbc, url: 'jdbc:sqlserver://127.0.0.1'}}", "", "cannot fetch the JDBC driver"),
        ("config: [spark.driver.memory=lots]", "", "the engine did not start"),
    ],
)
def test_start_says_why_it_cannot(shop, model, settings, reason):
    shop.define(model or "mappings: {}")
    shop.write("assets.yml", settings)
    done = shop.command("engine", "start")
    assert (done.returncode, reason in done.stderr) == (3, True), done.stderr
