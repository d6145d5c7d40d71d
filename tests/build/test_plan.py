"""The plan foresees what earlier targets and earlier runs of a range do, and the command does what it says."""

import json
import re

import pytest

from loader.errors import ProjectError
from tests.build.commands import build_as_planned, due, plan, run

YEARS = ("year:start=2013", "year:end=2015")
SHARED = """
relations:
  years: {kind: file, format: json, location: $data/years, partitions: {name: year, type: int}}
  out: {kind: file, format: json, location: $data/out}
mappings:
  one: {kind: sql, sql: SELECT 1 AS n}
  year: {kind: sql, sql: SELECT $year AS n}
  years: {kind: relation, relation: years}
  out: {kind: relation, relation: out}
"""


def define(shop, **targets):
    shop.define(SHARED, "shared")
    job = f"{{parameters: {{name: year, type: int, default: 2013}}, targets: [{', '.join(targets)}]}}"
    shop.define("\n".join(["targets:", *(f"  {k}: {{{v}}}" for k, v in targets.items()), f"jobs: {{main: {job}}}"]))


def writes(mapping, relation="out", more=""):
    return f"kind: relation, mapping: {mapping}, relation: {relation}, {more}"


def elsewhere(name):
    return f"{{kind: file, format: json, location: $data/{name}}}"


LOAD = writes("year", "years", "partition: {year: $year}")


class TestARange:
    def test_removes_in_each_run_and_builds_again_what_was_removed(self, shop):
        shop.put("in", "1")
        define(
            shop,
            wipe="kind: deleteFile, location: $data/out",
            export="kind: copyFile, source: $data/in, target: $data/out/file",
            stage="kind: copyFile, source: $data/in, target: $data/tmp/$year",
            clean="kind: truncate, relation: {kind: file, location: $data/tmp}",
        )
        assert build_as_planned(shop, *YEARS) == [
            *("export", "stage 2013", "clean"),
            *("wipe", "export", "stage 2014", "clean"),
        ]
        assert ((shop.data / "out/file").read_text(), list((shop.data / "tmp").glob("2*"))) == ("1", [])

    def test_builds_again_what_each_create_phase_drops(self, shop):
        define(shop, drop="kind: drop, relation: out", out=writes("one"))
        assert build_as_planned(shop, *YEARS) == ["out", "out"]
        assert [decision.reason for _, decision in plan(shop)] == ["target 'drop' deletes its output"]

    def test_builds_again_what_picks_its_files_by_the_argument(self, shop):
        raw = "{kind: file, location: $data/raw, pattern: $year, partitions: {name: year}, schema: {fields: {name: n}}}"
        define(shop, out=writes(f"{{kind: relation, relation: {raw}, columns: {{n: int}}}}"))
        shop.put("raw/2013/a.csv", "13\n")
        shop.put("raw/2014/a.csv", "14\n")
        assert [build_as_planned(shop, f"year={year}") for year in (2013, 2014)] == [["out"], ["out"]]
        with pytest.raises(ProjectError, match="year=2014 erases that for year=2013"):
            plan(shop, *YEARS)
        assert shop.stored("out") == [(14,)]

    @pytest.mark.parametrize("rule", ["mode: ignore", "buildPolicy: if_empty"])
    def test_builds_once_what_any_output_satisfies(self, shop, rule):
        define(shop, out=writes("year", more=rule))
        assert build_as_planned(shop, *YEARS) == ["out"]

    def test_builds_in_each_run_what_reads_the_clock(self, shop):
        define(shop, out=writes("{kind: sql, sql: SELECT now() AS n}"))
        assert build_as_planned(shop, *YEARS) == ["out", "out"]

    def test_knows_when_two_partitions_are_one_place(self, shop):
        define(shop, out=writes("one", elsewhere("out/$String.concat($year, '').substring(0, 3)")))
        shop.edit("{kind: file, format: json, location: $data", '{kind: file, format: json, location: "$data')
        shop.edit("3)}", '3)"}')
        assert build_as_planned(shop, *YEARS) == ["out 2013"]
        shop.edit("mapping: one", "mapping: year")
        with pytest.raises(ProjectError, match="year=2014 erases that for year=2013"):
            plan(shop, *YEARS)


class TestAReaderOfAllYears:
    @pytest.fixture
    def shop(self, shop):
        define(shop, load=LOAD, total=writes("years"), copy=writes("out", elsewhere("copy")))
        return shop

    def test_waits_for_the_last_run_and_so_reads_nothing_that_is_about_to_be_replaced(self, shop, connect_url):
        shop.edit(", copy]", "]")
        assert build_as_planned(shop, *YEARS) == ["load 2013", "load 2014", "total"]
        shop.edit("years: {kind: file, format: json", "years: {kind: file, format: parquet", "model/shared.yml")
        shop.config["spark.remote"] = connect_url
        planned = json.loads(shop.command("plan", *YEARS, "--json").stdout)
        result = shop.command("job", "verify", *YEARS)
        assert result.returncode == 0, result.stderr
        assert [(entry["target"], entry["action"]) for entry in planned] == re.findall(
            r"(?m)^(\w+).*: (build)", result.stderr.replace(": built", ": build")
        )
        assert shop.stored("out") == [(2013, 2013), (2014, 2014)]

    def test_takes_along_what_reads_it(self, shop):
        assert due(plan(shop, *YEARS)) == ["load 2013", "load 2014", "total", "copy"]

    @pytest.mark.parametrize(
        ("old", "new"),
        [
            ("mapping: years,", "mapping: years, mode: append,"),
            ("mapping: out,", "mapping: out, mode: append,"),
            ("$data/copy", "$data/copy/$year"),
            ("copy]", "copy], executions: [{phase: build, targets: load}, {phase: build, cycle: first}]"),
        ],
    )
    def test_does_not_wait_where_the_last_run_would_not_make_up_for_it(self, shop, old, new):
        shop.edit(old, new)
        assert due(plan(shop, *YEARS))[:2] == ["load 2013", "total"]

    def test_does_not_wait_where_each_year_is_compared_with_it(self, shop):
        check = "{kind: verify, assertions: {has: {kind: expression, mapping: out, expected: n <= $year}}}"
        shop.edit("targets:\n", f"targets:\n  check: {check}\n")
        shop.edit("copy]", "copy, check]")
        assert due(plan(shop, *YEARS))[:2] == ["load 2013", "total"]


def test_a_deletion_makes_due_what_keeps_any_output_and_what_read_the_files(shop):
    for name in ("in/a", "in/b"):
        shop.put(name, "1")
    define(
        shop,
        wipe="kind: deleteFile, location: $data/kept",
        keep="kind: copyFile, source: $data/in/a, target: $data/kept, overwrite: false",
        thin="kind: deleteFile, location: $data/in/b",
        merge="kind: mergeFiles, source: $data/in, target: $data/merged",
    )
    shop.build(only=["keep", "merge"])
    assert build_as_planned(shop) == ["wipe", "keep", "thin", "merge"]


def test_adopting_an_output_makes_its_readers_due(shop):
    define(shop, out=writes("one"), copy=writes("out", elsewhere("copy")))
    shop.put("out/part-00000.json", '{"n": 7}\n')
    shop.put("out/_SUCCESS", "")
    shop.build(only=["copy"])
    assert build_as_planned(shop) == ["copy"]


@pytest.mark.slow
def test_a_rebuilt_other_side_of_a_foreign_key_is_foreseen(shop):
    checked = "{kind: file, format: json, location: $data/%s, checks: {kind: foreignKey, %s}}"
    key = "columns: n, relation: out, references: n, severity: "
    define(
        shop,
        out=writes("year"),
        warned=writes("one", checked % ("warned", key + "warn")),
        redacted_output=writes("one", checked % ("redacted_output", key + "reject")),
    )
    shop.build("year=1")
    planned = [(label, decision.action.name) for label, decision in plan(shop, "year=2")]
    assert planned == [("out", "BUILD"), ("warned", "RECHECK"), ("redacted_output", "BUILD")]
    assert [report.status for report in run(shop, "year=2")][-3:] == ["built", "verified", "built"]
