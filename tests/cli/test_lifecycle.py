"""The command line, as a process of its own."""

import json
import os
import pty
import shutil
import signal
import subprocess
from contextlib import suppress

import dagster as dg
import pytest

from tests.history.recorded import stored
from tests.support import FLOW_ASSETS, command, contents, is_alive, processes_below, wait_for, without_java
from weather_project.generate import generate


@pytest.fixture
def weather(shop, connect_url):
    generate(shop.data / "isd", stations=3, rows=20)
    shop.use_weather_project(shop.data / "isd")
    shop.config["spark.remote"] = connect_url
    return shop


def table(result):
    """The closing table, without times and engines."""
    header, *lines = result.stdout.splitlines()
    return [" ".join(line[: header.index("rows") + len("rows")].split()) for line in lines]


def runs(shop):
    with dg.DagsterInstance.from_config(str(shop.folder / ".flow-assets" / "dagster")) as instance:
        return [(run.tags.get("dagster/partition"), run.status.value) for run in reversed(instance.get_runs())]


def test_a_range_builds_each_year_in_a_run_of_its_own_and_then_only_what_changes(weather):
    years = ["main", "year:start=2013", "year:end=2015"]
    first = weather.command("job", "build", *years)
    assert table(first) == [
        "measurements 2013 built 60",
        "stations - built 3",
        "aggregates 2013 built 3",
        "measurements 2014 built 60",
        "aggregates 2014 built 3",
    ]
    assert first.stderr.splitlines()[:2] == [
        "measurements 2013: started (not built yet)",
        "measurements 2013: built, 60 rows (not built yet)",
    ]
    assert weather.command("job", "build", *years).returncode == 0
    assert runs(weather) == [("2013", "SUCCESS"), ("2014", "SUCCESS")]

    next((weather.data / "isd" / "2014").iterdir()).unlink()
    plan = json.loads(weather.command("plan", *years, "--json").stdout)
    assert plan[1] == {"target": "stations", "partition": None, "action": "skip", "reason": "up to date"}
    due = [f"{step['target']} {step['partition']}" for step in plan if step["action"] == "build"]
    built = [line.partition(" built")[0] for line in table(weather.command("job", "build", *years)) if "built" in line]
    assert due == built == ["measurements 2014", "aggregates 2014"]

    # Losing the state rebuilds nothing; Dagster is told again what there is.
    shutil.rmtree(weather.folder / ".flow-assets")
    weather.config["spark.remote"] = "sc://127.0.0.1:not-a-port"
    assert [line.split()[2] for line in table(weather.command("job", "build", "main"))] == ["skipped"] * 3
    assert runs(weather) == [("2013", "SUCCESS")]


def test_single_targets_and_force(weather):
    assert table(weather.command("target", "build", "stations")) == ["stations - built 3"]
    assert table(weather.command("-D", "year=2014", "target", "build", "measurements")) == [
        "measurements 2014 built 60"
    ]
    forced = weather.command("job", "build", "main", "year=2014", "-t", "stat.*,aggregates", "--force")
    assert table(forced) == ["stations - built 3", "aggregates 2014 built 3"]
    assert table(weather.command("job", "verify", "-nl", "year=2014", "-t", "aggregates")) == [
        "aggregates 2014 verified 3"
    ]


def test_a_failure_stops_the_rest_or_with_keep_going_only_what_depends_on_it(weather):
    weather.edit("upper: 90", "upper: 0", "model/measurements.yml")
    stopped = weather.command("job", "build", "main", "-t", "measurements,aggregates")
    assert (stopped.returncode, table(stopped)) == (3, ["measurements 2013 failed -", "aggregates 2013 not run -"])
    assert "measurements.yml:2: relation 'measurements': 1 check failed, so nothing was published" in stopped.stderr
    assert "Traceback" not in stopped.stderr

    kept_going = weather.command("job", "build", "main", "-k")
    assert kept_going.returncode == 3
    assert sorted(table(kept_going)) == [
        "aggregates 2013 not run -",
        "measurements 2013 failed -",
        "stations - built 3",
    ]


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (["job", "build", "mian"], 3, "Did you mean 'main'?"),
        (["target", "build", "station"], 3, "Did you mean 'stations'?"),
        (["job", "build", "main", "--fast"], 4, "No such option"),
        (["-D", "novalue", "check"], 4, "key=value"),
        (["job", "build", "main", "yaer=1"], 5, "Did you mean 'year'?"),
        (["job", "build", "main", "year=soon"], 5, "'soon' is not a valid int"),
        (["job", "build", "main", "-t", "nothing"], 5, "no target of the job matches 'nothing'"),
        (["-P", "absent", "plan"], 5, "there is no profile 'absent'"),
        (["job", "build", "main", "year=1850", "-t", "measurements"], 3, "there is no data at"),
        (["job", "build", "main", "--engine", "spark"], 3, "Spark needs Java 17 or later"),
    ],
)
def test_mistakes_have_flowexecs_exit_codes(shop, words, code, message):
    generate(shop.data / "isd", stations=1, rows=1)
    shop.use_weather_project(shop.data / "isd")
    result = shop.command(*words, env=without_java(shop.folder))
    assert (result.returncode, message in result.stderr, "Traceback" in result.stderr) == (code, True, False), (
        result.stderr
    )


@pytest.mark.parametrize("words", [["--help"], ["plan", "--engine", "spark"]])
def test_help_and_plan_import_neither_spark_nor_dagster(shop, words):
    shop.use_weather_project(shop.data)
    result = shop.command(*words, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert (result.returncode, "click" in imported, imported & {"dagster", "pyspark", "pandera"}) == (0, True, set())


def test_a_terminal_gets_a_moving_line(weather):
    ours, theirs = pty.openpty()
    words = [*FLOW_ASSETS, *weather.options(), "target", "build", "stations"]
    with subprocess.Popen(words, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert process.returncode == 0
    assert b"stations: writing" in shown
    assert b"\x1b[2K" in shown


@pytest.mark.slow
def test_ctrl_c_stops_spark_and_leaves_the_old_data(shop):
    shop.define("""
        mappings:
          rows: {kind: sql, sql: "SELECT id FROM range($count) WHERE id < 3 OR sha2(string(id), 256) = ''"}
        targets:
          out: {kind: relation, mapping: rows, relation: {kind: file, location: $data/out}}
        jobs:
          main: {targets: out}
    """)
    shop.environment["count"] = "3"
    shop.build()
    before = contents(shop.data)
    shop.environment["count"] = str(10**14)
    words = [*FLOW_ASSETS, *shop.options(), "job", "build", "main"]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            wait_for(lambda: list(shop.data.glob("out/_staging/*/rows/_temporary/*/*")), "Spark to be writing")
            children = processes_below(process.pid)
            os.killpg(process.pid, signal.SIGINT)
            out, err = process.communicate(timeout=300)
        finally:
            process.kill()
    assert (process.returncode, out.split()[6:9]) == (130, ["out", "-", "cancelled"]), err
    assert "Traceback" not in err
    assert children
    wait_for(lambda: not any(map(is_alive, children)), "the JVM to end")
    assert contents(shop.data) == before
    assert not (shop.data / "out" / "_staging").exists()
    assert [(run["status"], run["targets"][0]["status"]) for run in stored(shop)] == [("cancelled", "cancelled")]


def test_demo_refuses_a_folder_that_holds_something_else(shop):
    precious = shop.put("notes.txt", "mine")
    result = command("demo", shop.data)
    assert (result.returncode, "is not empty" in result.stderr) == (3, True)
    assert list(shop.data.iterdir()) == [precious]


def test_writers_of_one_place_keep_their_order_and_a_reader_of_all_years_waits_for_a_failed_one(shop, connect_url):
    shop.define("""
        relations:
          years: {kind: file, format: json, location: $data/years, partitions: {name: year, type: int}}
        mappings:
          rows: {kind: sql, sql: "SELECT if($year = 2013, raise_error('bad year'), 1) AS n"}
          years: {kind: relation, relation: years}
        targets:
          load: {kind: relation, mapping: rows, relation: years, partition: {year: $year}}
          add: {kind: relation, mapping: rows, relation: years, partition: {year: $year}, mode: append}
          total: {kind: relation, mapping: years, relation: {kind: file, location: $data/total}}
        jobs:
          main: {targets: [load, add, total], parameters: {name: year, type: int}}
    """)
    result = shop.command("job", "build", "-k", "year:start=2013", "year:end=2015", env={"SPARK_REMOTE": connect_url})
    assert [line for line in table(result) if "not run" not in line] == [
        "load 2013 failed -",
        "load 2014 built 1",
        "add 2014 built 1",
    ]
    assert (shop.stored("years"), (shop.data / "total").exists()) == ([(1, 2014)] * 2, False)


def test_sql_that_looks_wrong_is_a_warning_of_check_and_an_empty_partition_an_error_of_plan(shop):
    shop.define("""
        mappings:
          rows: {kind: sql, sql: "SELECT concat('a', "}
        targets:
          out: {kind: relation, mapping: rows, relation: {kind: file, location: $data/out_$side}}
        jobs:
          main: {targets: out, parameters: {name: side}}
    """)
    checked, planned = shop.command("check"), shop.command("plan", "side=")
    assert (checked.returncode, "main.yml:3: mapping 'rows': the SQL may have a mistake" in checked.stderr) == (0, True)
    assert (planned.returncode, "an empty value is no partition" in planned.stderr) == (5, True)


def test_plan_warns_of_a_first_builds_missing_files_unless_a_target_writes_them(shop):
    shop.define("""
        relations:
          raw: {kind: file, location: $data/raw}
          clean: {kind: file, location: $data/clean}
          final: {kind: file, location: $data/final}
        mappings: {raw: {kind: relation, relation: raw}, clean: {kind: relation, relation: clean}}
        targets:
          clean: {kind: relation, mapping: raw, relation: clean}
          final: {kind: relation, mapping: clean, relation: final}
        jobs: {main: {targets: [final, clean]}}
    """)
    done = shop.command("plan")
    warning = f"warning: target 'clean' lacks an input: there is no data at {shop.data}/raw\n"
    assert (done.returncode, done.stderr) == (0, warning)
    shop.put("raw/a.csv", "1\n")
    assert shop.command("plan").stderr == ""


def test_plan_does_not_miss_the_subfolders_that_a_target_copies(shop):
    shop.define("""
        targets: {copy: {kind: copyFile, source: $data/export, target: $data/copy}}
        jobs: {main: {targets: [copy]}}
    """)
    shop.put("export/year=2020/a.csv", "1\n")
    done = shop.command("plan")
    assert (done.returncode, done.stderr) == (0, "")
