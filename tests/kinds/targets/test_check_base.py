"""The targets `validate`, `verify` and `measure`."""

import pytest

from flow_assets.build.lifecycle.phases import run_phase
from flow_assets.common.errors import ChecksFailed
from flow_assets.core.metrics.report import BuildReport, Measurement, Status
from loader.phases import Phase

PROJECT = """
relations:
  people:
    kind: file
    location: $data/people
    schema: {fields: [{name: id, type: int}, {name: city}]}
mappings:
  people: {kind: relation, relation: people}
targets:
  judge:
    kind: verify
    assertions:
      first: {kind: expression, mapping: people, expected: id > 0}
      second: {kind: expression, mapping: people, expected: id < 9}
"""


@pytest.fixture
def run(shop):
    def run_it(force=False, **arguments):
        project = shop.load()
        target = project.scope(None, arguments, force).entity("target", "judge")
        (phase,) = target.phases()
        run_phase(target, phase, shop.runtime(project), report := BuildReport("judge"))
        return report

    shop.define(PROJECT)
    shop.put("people/a.csv", "1,Oslo\n2,\n")
    return run_it


@pytest.mark.parametrize(
    ("header", "phase", "status", "findings"),
    [
        ("validate", Phase.VALIDATE, Status.FAILED, ["first"]),
        ("verify", Phase.VERIFY, Status.FAILED, ["first", "second"]),
        ("validate\n    mode: fail_at_end", Phase.VALIDATE, Status.FAILED, ["first", "second"]),
        ("verify\n    mode: failNever", Phase.VERIFY, Status.WITH_ERRORS, ["first", "second"]),
    ],
)
def test_the_mode_decides_what_a_failure_does_and_none_is_remembered(shop, run, header, phase, status, findings):
    shop.edit("kind: verify", f"kind: {header}")
    shop.put("people/a.csv", "0,Oslo\n9,\n")
    report = run()
    assert (report.phase, report.status, [f.name for f in report.findings]) == (phase, status, findings)
    if status is Status.FAILED:
        assert isinstance(report.error, ChecksFailed)
        assert "first:" in (shop.folder / "model/main.yml").read_text().splitlines()[report.error.location.line - 1]
    assert not list(shop.folder.glob(".flow-assets/passes/*"))


def test_fail_never_fails_if_an_assertion_cannot_run(shop, run):
    shop.edit("kind: verify", "kind: verify\n    mode: failNever")
    shop.edit("id > 0", "nothing > 0")
    report = run()
    assert (report.status, [finding.passed for finding in report.findings]) == (Status.FAILED, [False, True])
    assert "assertion 'first' could not run" in str(report.error)


def test_a_pass_holds_until_something_changes(shop, run):
    assert [run().status, run().status, run(force=True).status] == [Status.VERIFIED, Status.SKIPPED, Status.VERIFIED]
    shop.edit("second: {", "second: {description: Small., ")
    assert run().status is Status.SKIPPED
    for change in (
        lambda: shop.put("people/b.csv", "3,Bergen\n"),
        lambda: shop.edit("id < 9", "id < 8"),
        lambda: shop.config.update({"spark.sql.session.timeZone": "Europe/Oslo"}),
        lambda: [file.write_text('{"version": 2}') for file in shop.folder.glob(".flow-assets/passes/*")],
    ):
        change()
        assert [run().status, run().status] == [Status.VERIFIED, Status.SKIPPED]


def test_each_set_of_arguments_has_its_own_pass(shop, run):
    shop.edit("id < 9", "id < $limit")
    assert [run(limit=n).status for n in (5, 6, 5)] == [Status.VERIFIED, Status.VERIFIED, Status.SKIPPED]


def test_one_that_reads_the_clock_always_runs(shop, run):
    shop.edit("id < 9", "id < year(current_date)")
    assert [run().status, run().status] == [Status.VERIFIED] * 2


def test_it_names_what_it_reads(shop, run):
    assert [read.relation.name for read in shop.load().scope().entity("target", "judge").reads()] == ["people"]


def measuring(shop, query):
    head = PROJECT.partition("    kind: verify")[0] + "    kind: measure\n    metadata: {labels: {team: a}}\n"
    shop.define(f'{head}    measures:\n      census: {{kind: sql, query: "{query}"}}\n')


def test_numbers_are_metrics_and_text_labels_them(shop, run):
    measuring(shop, "SELECT city, id > 1 AS late, nullif(id, 2) AS id, 1.5 AS share FROM people ORDER BY late")
    fixed = {"name": "census", "category": "measure", "kind": "sql", "phase": "VERIFY", "team": "a"}
    fixed |= {"namespace": "default", "project": "shop", "version": ""}
    oslo, nowhere = {"city": "Oslo", "late": "false"}, {"city": "", "late": "true"}
    expected = [("id", 1, oslo), ("share", 1.5, oslo), ("id", 0, nowhere), ("share", 1.5, nowhere)]
    assert run().measurements == [Measurement(name, value, fixed | row, "census", row) for name, value, row in expected]
    assert run().status is Status.SKIPPED


@pytest.mark.parametrize(("rows", "metrics"), [(0, 0), (150, 100)])
def test_a_measure_takes_the_first_hundred_rows(shop, run, rows, metrics):
    measuring(shop, f"SELECT * FROM range({rows})")
    report = run()
    assert (report.status, len(report.measurements)) == (Status.VERIFIED, metrics)


def test_a_measure_refuses_other_types(shop, run):
    measuring(shop, "SELECT date'2020-01-01' AS day")
    assert "the column 'day' is of type date" in str(run().error)
