import os
import signal

import pexpect
import pytest

from tests.cli.scripts import answers, piped
from tests.support import FLOW_ASSETS, is_alive, processes_below, wait_for

PROJECT = """
environment: [factor=2]
relations:
  out: {kind: file, format: parquet, location: $data/out, partitions: [{name: year, type: int}]}
mappings:
  numbers: {kind: sql, sql: SELECT $year AS n}
  scaled: {kind: sql, sql: SELECT n * $factor AS n FROM numbers}
  endless:
    kind: sql
    sql: >
      SELECT java_method('java.io.File', 'createTempFile', 'begun', '.x') AS a,
      java_method('java.lang.Thread', 'sleep', id + 9999999) AS b FROM range(1)
targets:
  endless: {kind: relation, mapping: endless, relation: {kind: file, location: $data/endless}}
  out: {kind: relation, mapping: scaled, relation: out, partition: {year: $year}}
jobs:
  main: {parameters: [{name: year, type: int}, {name: token, default: none}], targets: out}
tests:
  small:
    environment: [year=0]
    overrideMappings: {numbers: {kind: mock, records: [21]}}
"""


class Session:
    """The shell in a pseudo-terminal."""

    def __init__(self, options):
        env = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "NO_COLOR": "1"}
        # PySpark sets it in a process that has used Spark Connect.
        env.pop("SPARK_CONNECT_MODE_ENABLED", None)
        arguments = [*FLOW_ASSETS[1:], *options, "shell"]
        self.child = pexpect.spawn(
            FLOW_ASSETS[0], arguments, env=env, encoding="utf-8", timeout=300, dimensions=(50, 300)
        )
        self.until_prompt()

    def until_prompt(self):
        # A prompt switches bracketed paste on, and is drawn once the terminal takes single keys.
        self.child.expect_exact("\x1b[?2004h")
        printed = self.child.before.rpartition("\x1b[?2004l")[2].replace("\r", "")
        self.child.expect(r"shop[^>\x1b]*>")
        self.prompt = self.child.after
        return printed

    def run(self, keys):
        self.child.send(f"{keys}\r")
        return self.until_prompt()

    def complete(self, start, rest):
        self.child.send(f"{start}\t")
        self.child.expect_exact(rest)

    def end(self, keys):
        self.child.send(keys)
        self.child.expect(pexpect.EOF)
        return self.child.wait()


@pytest.fixture
def start(shop):
    shop.define(PROJECT)
    sessions = []
    yield lambda *options: sessions.append(Session([*shop.options(), *options])) or sessions[-1]
    for session in sessions:
        session.child.close(force=True)


def test_a_terminal_has_completion_and_a_history_without_secrets(shop, start):
    shell = start()
    shell.complete("job en", "ter")
    shell.complete(" ma", "in")
    shell.complete(" y", "ear=")
    shell.run("7 token=hunter2hunter2")
    assert shell.prompt == "shop/main year=7 token=***>"
    shell.complete("eval $fa", "ctor")
    assert shell.run("") == "2\n"
    assert "No such command 'nonsense'" in shell.run("nonsense")
    shell.child.send("half a line\x03")
    shell.until_prompt()
    shell.complete("mapping deptree sc", "aled")
    assert "└─ mapping numbers" in shell.run("")
    shell.run("eval remembered-$factor")
    assert shell.end("\x04") == 0
    assert "hunter2" not in (shop.folder / ".flow-assets/shell-history").read_text()

    again = start()
    # The suggestion shows that the history has been loaded.
    again.child.send("eval rem")
    again.child.expect_exact("embered-$factor")
    assert again.run("\x15\x1b[A") == "remembered-2\n"
    assert again.end("quit\r") == 0


@pytest.mark.slow
def test_one_embedded_spark_outlives_builds_reloads_errors_and_ctrl_c(shop, start, tmp_path):
    (scratch := tmp_path / "java").mkdir()
    shell = start(
        "-B", "--spark-master", "local[1]", "--conf", f"spark.driver.extraJavaOptions=-Djava.io.tmpdir={scratch}"
    )

    def javas():
        return [process for process in processes_below(shell.child.pid) if process.name() == "java"]

    shell.run("job enter main year=2000")
    assert "built, 1 row" in shell.run("job build")
    (java,) = javas()
    shell.run("sql CREATE TEMPORARY FUNCTION nothing() RETURNS INT RETURN 0")
    assert "UNRESOLVED_COLUMN" in shell.run("sql SELECT nope FROM scaled")

    # It takes the only core, so nothing else could run unless Ctrl-C stopped it.
    for line in ["mapping show endless", "target build endless"] * 3:
        shell.child.send(f"{line}\r")
        (begun,) = wait_for(lambda: list(scratch.glob("begun*")), "the query to begin")
        shell.child.sendintr()
        assert "Interrupted" in shell.until_prompt()
        begun.unlink()

    shop.edit("factor=2", "factor=3")
    shell.run("project reload")
    assert "built, 1 row" in shell.run("job build")
    assert shell.run("relation show out -c -nh") == "6000,2000\n"
    assert shell.run("sql -c -nh SELECT nothing()") == "0\n"
    assert javas() == [java]
    shell.child.kill(signal.SIGTERM)
    assert shell.end("") == 130
    wait_for(lambda: not is_alive(java), "Spark to end")


def test_jobs_tests_and_projects_are_entered_and_left(shop, connect_url):
    shop.define(PROJECT)
    other = shop.write("other/project.yml", "name: other\n")
    said = answers(
        [*shop.options(), "--spark-master", connect_url],
        f"""
        job enter main year:start=1 year:end=3
        job enter shop/main year=4
        sql --csv SELECT n, '$x' AS t FROM scaled;
        sql INSERT INTO scaled VALUES (1)
        test enter small
        mapping show scaled -c
        job destroy main year=4
        test leave
        eval $year
        project load {other.parent}/nowhere
        eval $project
        project load {other}
        eval $project.name
        """,
    )
    assert "not with a range" in said["job enter main year:start=1 year:end=3"]
    assert said["sql --csv SELECT n, '$x' AS t FROM scaled;"] == "n,t\n8,$x\n"
    assert "sql only reads" in said["sql INSERT INTO scaled VALUES (1)"]
    assert said["mapping show scaled -c"] == "n\n42\n"
    assert "would work on the real data" in said["job destroy main year=4"]
    assert "'$year' is not defined" in said["eval $year"]
    assert (said["eval $project"], said["eval $project.name"]) == ("shop\n", "other\n")


def test_a_script_goes_on_after_a_failure_and_exits_with_the_worst_code(shop):
    shop.define(PROJECT)
    script = "# A comment\n\nmapping inspect nope\njob \\\n  list\neval it's $factor\nexit\neval unreached\n"
    done = piped(shop.options(), script, capture_output=True)
    assert (done.returncode, done.stdout) == (3, "main\nit's 2\n")
    assert done.stderr.startswith("error: there is no mapping 'nope'")
