"""The choice of engine as the commands show it. Except for `engine compare`, they get no Java."""

import json
import re
import signal
import subprocess
from types import SimpleNamespace

import dagster as dg
import psutil
import pytest

from flow_assets import load_definitions
from flow_assets.cli.app import App
from flow_assets.cli.project import _will_start_spark
from loader.catalog import Catalog
from tests.cli.scripts import answers
from tests.support import FLOW_ASSETS, contents, wait_for, without_java

MODEL = """\
mappings:
  numbers: {kind: sql, sql: "SELECT n FROM VALUES (1), (2), (3) AS t(n)"}
  doubled: {kind: sql, sql: "SELECT n, n * 2 AS twice FROM numbers"}
  stored: {kind: relation, relation: first}
  hashed:
    kind: sql
    sql: |
      SELECT n, -- java_method(n) is unknown to Sail
        java_method('java.lang.Integer', 'toHexString', twice) AS code
      FROM stored
  misspelt: {kind: sql, sql: "SELECT twise FROM doubled"}
relations:
  first: {kind: file, format: parquet, location: $data/first}
targets:
  first: {kind: relation, mapping: doubled, relation: first}
  second: {kind: relation, mapping: hashed, relation: {kind: file, format: parquet, location: $data/second}}
jobs:
  main: {targets: [first, second]}
tests:
  one: {assertions: {twice: {kind: sql, query: SELECT n FROM doubled WHERE twice <> n + n}}}
  two: {assertions: {small: {kind: sql, query: SELECT n FROM doubled WHERE n > 3}}}
"""


@pytest.fixture
def shop(shop, monkeypatch):
    monkeypatch.delenv("FLOW_ASSETS_ENGINE", raising=False)
    shop.define(MODEL)
    shop.reason = f"`java_method` at {shop.folder}/model/main.yml:9"
    return shop


@pytest.fixture
def no_java(shop, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", without_java(shop.folder)["JAVA_HOME"])


def engines(printed):
    header, *lines = printed.splitlines()
    return [line[header.index("engine") :] for line in lines]


def observed(shop, target):
    with dg.DagsterInstance.from_config(str(shop.folder / ".flow-assets" / "dagster")) as instance:
        (record,) = instance.fetch_observations(dg.AssetKey(["shop", target]), limit=1).records
    return {name: value.value for name, value in record.asset_observation.metadata.items()}


def test_a_build_runs_on_sail_until_a_target_needs_spark_and_says_why_that_does(shop, no_java):
    done = shop.command("job", "build")
    assert (done.returncode, engines(done.stdout)) == (3, ["sail", "-"]), done.stderr
    assert f"Sail cannot run this, because of {shop.reason}. Spark needs Java 17" in done.stderr
    first = observed(shop, "first")
    assert (first["engine"], "spark_version" in first, "engine_reason" in first) == ("sail", False, False)

    # The other engine finds it up to date, and a plan with nothing due needs neither.
    again = shop.command("--engine", "spark", "job", "build", "-t", "first")
    assert (again.returncode, "first: skipped" in again.stderr) == (0, True)
    planned = shop.command("plan", "-t", "first", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (engines(planned.stdout), "pyspark" in planned.stderr) == (["-"], False)


def test_plan_gives_the_engines_before_any_input_is_built(shop, no_java):
    shown = answers(shop.options(), "plan --engine spark\nplan\nplan --json\nplan --engine sail")
    assert engines(shown["plan"]) == ["sail", f"spark ({shop.reason})"]
    assert engines(shown["plan --engine spark"]) == ["spark", "spark"]
    planned = [(entry["engine"], entry["engine_reason"]) for entry in json.loads(shown["plan --json"])]
    assert planned == [("sail", None), ("spark", shop.reason)]
    assert "warning: target 'second' would fail" in shown["plan --engine sail"]
    assert contents(shop.data) == {}


def test_plan_sees_a_check_that_needs_spark_and_computes_no_row(shop, no_java):
    shop.edit("n * 2 AS twice", "int(raise_error('computed')) AS twice")
    check = "{kind: expression, expression: \"java_method('java.lang.Math', 'abs', n) = '1'\"}"
    shop.edit("$data/first}", f"$data/first, documentation: {{checks: [{check}]}}}}")
    assert engines(shop.command("plan").stdout)[0] == f"spark (`java_method` at {shop.folder}/model/main.yml:13)"


def test_plan_sees_a_format_that_only_spark_writes(shop, no_java):
    shop.edit("format: parquet, location: $data/first", "format: orc, location: $data/first")
    assert engines(shop.command("plan", "-t", "first").stdout)[0].startswith("spark (")


def test_the_option_comes_before_the_variable_and_that_before_the_settings(shop, no_java):
    shop.write("assets.yml", "engine: spark")
    words, sail = ["mapping", "count", "doubled"], {"FLOW_ASSETS_ENGINE": "sail"}
    assert "Spark needs Java" in shop.command(*words).stderr
    assert shop.command(*words, env=sail).stdout == "3\n"
    assert "Spark needs Java" in shop.command("--engine", "spark", *words, env=sail).stderr


def test_the_commands_on_rows_need_no_java(shop, no_java):
    shop.build(only=["first"])
    script = f"""
        mapping show doubled --csv
        mapping count doubled
        mapping describe doubled
        mapping validate doubled,stored
        relation show first n --csv
        sql --csv SELECT max(twice) AS most FROM stored
        mapping save doubled {shop.data}/saved -f parquet
        test run -j 2
        mapping show misspelt
        mapping show hashed --engine sail
        mapping cache doubled
    """
    shown, counted, described, valid, stored, most, saved, tested, misspelt, refused, cached = answers(
        shop.options(), script
    ).values()
    assert (sorted(shown.split()), counted, most) == (["1,2", "2,4", "3,6", "n,twice"], "3\n", "most\n6\n")
    assert (sorted(stored.split()), valid) == (["1", "2", "3", "n"], "2 of 2 mappings valid\n")
    assert "twice" in described
    assert saved.startswith("Saved to")
    assert tested.endswith("Tests: 2 passed\n")
    assert "`twise`" in misspelt
    assert "main.yml:11" in misspelt
    assert f"Sail cannot run this, because of {shop.reason}\n  Use --engine auto" in refused
    assert "because of `mapping cache`. Spark needs Java" in cached


def test_documentation_needs_no_java(shop, no_java):
    shop.define("mappings: {answer: {kind: sql, sql: SELECT 42 AS found}}")
    shop.write("documentation.yml", "collectors: [{kind: mappings}]\ngenerators: [{kind: file, location: $data/site}]")
    done = shop.command("documentation", "generate")
    assert (done.returncode, done.stderr) == (0, "")
    assert any(b">found<" in page for page in contents(shop.data / "site").values())


def test_ctrl_c_stops_tests_that_run_side_by_side_on_sail(shop, no_java):
    digits = f"VALUES {', '.join(f'({n})' for n in range(100))}"
    joined = " CROSS JOIN ".join(f"(SELECT * FROM {digits} AS t({name}))" for name in "abcdefg")
    shop.edit("SELECT n FROM doubled WHERE n > 3", f'"SELECT max(a + b + c + d + e + f + g) AS most FROM {joined}"')
    words = [*FLOW_ASSETS, *shop.options(), "test", "run", "-j", "2"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline().startswith("one: passed")
            used = psutil.Process(process.pid).cpu_times
            before = used().user
            wait_for(lambda: process.poll() is not None or used().user > before + 3, "the query to run")
            process.send_signal(signal.SIGINT)
            _, said = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, said.strip()) == (130, "Interrupted. Nothing unfinished was published.")


def test_a_users_own_spark_resource_means_spark(shop, spark):
    own = dg.ResourceDefinition.hardcoded_resource(SimpleNamespace(spark_session=spark))
    job = load_definitions(shop.folder, environment=shop.environment, spark=own).resolve_job_def("shop_main")
    events = job.execute_in_process().get_asset_observation_events()
    noted = [event.asset_observation_data.asset_observation.metadata for event in events]
    reasons = [(each["engine"].value, each["engine_reason"].value) for each in noted]
    assert reasons == [("spark", "a Spark resource of your own")] * 2


def test_the_ui_starts_spark_only_where_it_is_needed_and_can_start(shop, monkeypatch):
    def starts():
        app = App()
        app.project = shop.load()
        return _will_start_spark(app, Catalog(app.project))

    assert not starts()
    shop.config["spark.sql.caseSensitive"] = "true"
    assert starts()
    monkeypatch.setenv("JAVA_HOME", without_java(shop.folder)["JAVA_HOME"])
    assert not starts()


@pytest.mark.slow
def test_compare_publishes_nothing_and_a_build_gives_the_reason_for_spark(shop):
    shop.edit("[first, second]", "[first, second, third]")
    shop.edit(
        "jobs:", "  third: {kind: relation, mapping: stored, relation: {kind: file, location: $data/third}}\njobs:"
    )
    before, built, after = answers(shop.options(), "engine compare\njob build\nengine compare main").values()
    assert before.startswith("first: same (3 rows)\n")
    assert "third: not compared (build its input first: there is no data at" in before
    assert "first: built, 3 rows (not built yet)" in built
    assert f"  spark ({shop.reason})\n" in built
    assert (observed(shop, "second")["engine"], observed(shop, "second")["engine_reason"]) == ("spark", shop.reason)
    assert f"second: not compared (it runs only on Spark, because of {shop.reason})\n" in after
    assert after.endswith("Targets: 2 same, 1 not compared\n")


@pytest.mark.parametrize("file_format", ["csv", "json"])
def test_published_text_is_read_by_its_recorded_types_on_sail(shop, no_java, file_format):
    shop.edit("n * 2 AS twice", "n * 2.5 AS twice")
    shop.edit("format: parquet, location: $data/first", f"format: {file_format}, location: $data/first")
    done = shop.command("job", "verify", "-t", "first")
    assert (done.returncode, engines(done.stdout)) == (0, ["sail", "sail"]), done.stderr


def test_without_java_only_the_pages_that_need_spark_are_incomplete(shop, no_java):
    shop.edit("FROM stored", "FROM doubled")
    done = shop.command("documentation", "generate")
    incomplete = set(re.findall(r"the page of mapping '(\w+)' is incomplete: Sail cannot run this", done.stderr))
    assert (done.returncode, incomplete) == (0, {"hashed", "misspelt"}), done.stderr
