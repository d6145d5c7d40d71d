"""A long range without -j."""

import pytest

from flow_assets.build.lifecycle.job_run import RunOptions
from flow_assets.cli.app import App
from flow_assets.cli.job_runner import JobRunner
from flow_assets.cli.parallel_choice import FEWEST_RUNS, order_is_free
from flow_assets.cli.run_requests import job_runs

MODEL = """
relations:
  out:
    kind: file
    format: parquet
    location: $data/out
    partitions: [{name: n, type: int}]
    schema: {fields: [{name: v, type: int}]}
    checks: [{kind: expression, expression: v <> 20}]
mappings:
  m: {kind: sql, sql: "SELECT $n AS v"}
  earlier: {kind: relation, relation: out, partitions: {n: 1}}
targets:
  out: {kind: relation, mapping: m, relation: out, partition: {n: $n}}
  note: {kind: validate, assertions: {a: {kind: sql, query: SELECT 1 WHERE false}}}
jobs:
  main: {parameters: [{name: n, type: int}], targets: [out]}
"""
LAST = FEWEST_RUNS + 10
RANGE = ["main", "n:start=1", f"n:end={LAST + 1}"]


@pytest.mark.parametrize(
    ("old", "new", "is_free"),
    [
        ("AS v", "AS v", True),
        ("$n AS v", "max(v) AS v FROM earlier", False),
        ("partition: {n: $n}", "partition: {n: 1}", False),
        ("partition: {n: $n}", 'mode: append, partition: {n: "#set($half = $n / 2)$half"}', False),
        ("targets: [out]", "targets: [out, note]", False),
        ("targets: [out]", "targets: [out], hooks: [{kind: web, jobStart: 'http://127.0.0.1:1'}]", False),
    ],
)
def test_only_independent_runs_may_go_side_by_side(shop, old, new, is_free):
    shop.define(MODEL.replace(old, new))
    app = App(str(shop.folder), shop.environment)
    assert order_is_free(JobRunner(app, job_runs(app, RANGE), RunOptions())) == is_free


@pytest.mark.slow
def test_workers_take_over_and_a_failure_stops_them(shop, monkeypatch):
    monkeypatch.setenv("FLOW_ASSETS_ENGINE", "auto")
    shop.define(MODEL)

    def built(*options):
        done = shop.command("job", "build", *RANGE, *options)
        rows = [line.split()[1:3] for line in done.stdout.splitlines()[1:]]
        assert (done.returncode, [int(n) for n, _ in rows]) == (3, list(range(1, LAST + 1))), done.stderr
        assert "out 19: " in done.stderr
        assert "v <> 20" in done.stderr
        return [status for _, status in rows]

    def processes():
        logs = list((shop.folder / ".flow-assets" / "logs").iterdir())
        return len([each.unlink() for each in logs])

    statuses = built()
    assert (statuses[:20], set(statuses[-10:])) == (["built"] * 19 + ["failed"], {"not"})
    assert processes() > 1
    assert built("-k", "-j", "1", "--force") == ["built"] * 19 + ["failed"] + ["built"] * (LAST - 20)
    assert processes() == 1
    assert sorted(shop.stored("out")) == [(n, n) for n in range(1, LAST + 1) if n != 20]
