import re

import pytest

from flow_assets.cli.main import run
from flow_assets.cli.terminal import Terminal

SOUND = """
    relations:
      raw: {kind: file, location: $data/raw}
      out: {kind: file, location: $data/out, partitions: {name: year, type: int}}
    mappings:
      rows: {kind: relation, relation: raw}
    targets:
      out: {kind: relation, mapping: rows, relation: out, partition: {year: $year}}
    jobs:
      main: {targets: out, parameters: {name: year, type: int, default: 2013}}
      other: {extends: main}
"""
# Jobs other than `main` may leave a name to a parameter without a default.
WITHOUT_MAIN = {", default: 2013": "", "main": "first"}


def errors_of(shop):
    """`check` as a process of its own would take a second for each case."""
    errors = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Terminal, "__init__", lambda *_: None)
        patch.setattr(Terminal, "print", lambda *_: None)
        patch.setattr(Terminal, "error", lambda _, text: errors.append(text.replace(f"{shop.folder}/", "")))
        assert run([*shop.options(), "check"]) == (5 if errors else 0)
    return errors


def test_a_sound_project_passes_without_importing_spark_or_dagster(shop):
    shop.use_weather_project(shop.data)
    result = shop.command("check", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (result.returncode, result.stdout.split(" in ")[0]) == (0, "weather: no errors")
    imported = set(re.findall(r"\| +(\w+)", result.stderr))
    assert imported & {"loader", "pyspark", "dagster", "pandera"} == {"loader"}


def test_all_errors_come_at_once_in_the_order_of_their_lines(shop):
    shop.define("""\
        environment: [unused=$nope]
        config:
          - a=$nope
          - b=$nope
        relations:
          raw: {kind: file, location: /x, fromat: csv}
        mappings:
          rows: {kind: relation, relation: raw}
          both: {kind: sql, sql: SELECT * FROM rows JOIN rose}
        targets:
          out: {kind: relation, mapping: both, relation: absent}
        jobs:
          main: {targets: [out, uot]}
    """)
    result = shop.command("check")
    assert result.returncode == 5
    assert re.findall(r"main.yml:(\d+)", result.stderr) == ["1", "3", "4", "6", "9", "11", "13"]
    assert "7 errors" in result.stdout
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("kind: file, location: $data/raw", "kind: fiel", "main.yml:3: relation 'raw': the relation kind 'fiel'"),
        ("$data/raw", "$dat/raw", "Did you mean 'data'?"),
        ("$data/raw", "ftp://host/$year", "'ftp'"),
        ("$data/raw", "$data/$year.csv", "write ${variable}.csv"),
        ("$data/raw", "$data/$Integer.prase($year)", "Did you mean 'parse'?"),
        ("$data/raw", "$data/out", "targets form a cycle: out -> out"),
        ("{year: $year}", "{yeer: $year}", "no partition column 'yeer'"),
        ("mapping: rows", "mapping: 'rows:other'", "has no output 'other'"),
        ("default: 2013", "default: soon", "'soon' is not a valid int"),
        ("default: 2013", "granularity: P1D", "'P1D' is not a valid int"),
        ("{targets: out,", "{extends: other, targets: out,", "cycle"),
        ("relation, relation: raw}", "filter, input: b, condition: x}\n  b: {kind: sql, sql: FROM rows}", "cycle"),
        ("relations:", "environment: [a=$b, b=$c, c=$a]\nrelations:", "cycle"),
        ("relations:", "enviroment: []\nrelations:", "Did you mean 'environment'?"),
        ("relations:", "environment: [oops]\nrelations:", "not of the form key=value"),
    ],
)
def test_one_mistake_gives_one_error(shop, old, new, message):
    shop.define(SOUND)
    shop.edit(old, new)
    [error] = errors_of(shop)
    assert message in error


@pytest.mark.parametrize(
    ("module", "message"),
    [
        ("environment: [v=1, oops]\nmappings: {m: {kind: sql, sql: SELECT 1}}", "key=value"),
        ("environment: [v=1]\nmappings: {m: {kind: sql, sql: SELECT 1}", "not valid YAML"),
        ("environment: [v=1]\nmapping: {m: {kind: sql, sql: SELECT 1}}", "unknown key 'mapping'"),
    ],
)
def test_what_a_broken_module_defines_is_not_reported_as_missing(shop, module, message):
    shop.define("mappings:\n  a: {kind: sql, sql: SELECT $v}\n  b: {kind: sql, sql: FROM m}\n  c: {kind: nope}")
    shop.define(module, "other")
    first, second = errors_of(shop)
    assert ("kind 'nope'" in first, message in second) == (True, True)


def test_a_bad_top_level_key_hides_no_other_mistake_of_its_file(shop):
    shop.define("profile: {}\nmappings: {c: {kind: nope}}")
    assert [error.split(":")[1] for error in errors_of(shop)] == ["1", "2"]


def test_a_definition_is_judged_by_the_job_whose_variables_it_uses(shop):
    shop.define("""
        mappings: {m: {kind: sql, sql: SELECT $only_here FROM absent}}
        jobs: {main: {}, other: {environment: only_here=1}}
    """)
    [error] = errors_of(shop)
    assert "there is no mapping 'absent'" in error


def test_a_calendar_needs_a_parameter(shop):
    shop.define(SOUND)
    shop.write("assets.yml", "partitions:\n  yeer: {first: 2000}\n  day: {every: day}")
    assert [error.split(":")[:2] for error in errors_of(shop)] == [["assets.yml", "2"], ["assets.yml", "3"]]


@pytest.mark.parametrize(
    "edits",
    [
        {", default: 2013": ""},
        {"relations:": "environment: [folder=$data/$job.name/$year]\nrelations:", "$data/raw": "$folder"},
        {"relation: raw}": "relation: {kind: file, location: $data/in}}", "mapping: rows": "mapping: 'shop/rows:main'"},
        {"{extends: main}": "{extends: main, environment: year=2000}\n  empty:"},
        {"raw: {": "raw_2013: {", "relation: raw}": "relation: raw_$year}"},
        {"raw: {": "raw_2013: {", "relation: raw}": "relation: raw_$year}", **WITHOUT_MAIN},
        {"{kind: relation, relation: raw}": "{kind: sql, file: $year/query.sql}", **WITHOUT_MAIN},
        {"mapping: rows, ": ""},
        {"partition: {": "parallelism: $year, mode: '#if($year > 2000)append#{else}overwrite#end', partition: {"},
    ],
)
def test_unusual_but_legal_shapes_pass(shop, edits):
    shop.define(SOUND)
    for old, new in edits.items():
        shop.edit(old, new)
    assert errors_of(shop) == []
