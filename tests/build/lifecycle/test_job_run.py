"""Which targets take part in a phase, and in which order."""

import pytest

from flow_assets.build.lifecycle.job_run import JobRun, RunOptions
from loader.catalog import Catalog, JobRuns
from loader.errors import ProjectError
from loader.jobs import turns_of
from loader.phases import Phase

CHAIN = """
relations:
  a: {kind: file, location: $data/a}
  b: {kind: file, location: $data/b}
  c: {kind: file, location: $data/c}
mappings:
  one: {kind: sql, sql: SELECT 1 AS n}
  a: {kind: relation, relation: a}
targets:
  a: {kind: relation, relation: a, mapping: one}
  b: {kind: relation, relation: b, mapping: a}
  c: {kind: relation, relation: c, mapping: one}
"""


def order(shop, phase, *words):
    project = shop.load()
    wanted = JobRuns(job := project.job("main"), job.expand(words))
    catalog = Catalog(project, wanted)
    runs = (JobRun(catalog, job, run, turns=turns_of(i, len(wanted.runs))) for i, run in enumerate(wanted.runs))
    return ["".join(step.target.name for step in run.steps(Phase(phase))) for run in runs]


def test_removal_goes_backwards(shop):
    shop.define(CHAIN + "jobs: {main: {targets: [b, c, a]}}")
    assert [order(shop, phase) for phase in ("build", "truncate", "destroy", "validate")] == [
        ["cab"],
        ["bac"],
        ["bac"],
        [""],
    ]


def test_before_and_after_hold_through_a_target_that_sits_the_phase_out(shop):
    shop.define(CHAIN + "  x: {kind: empty, after: c, before: [a, elsewhere]}\njobs: {main: {targets: [a, x, c]}}")
    assert order(shop, "build") == ["ca"]
    assert list(Catalog(shop.load()).assets["a"].upstream) == ["c"]


def test_the_manual_scheduler_keeps_the_list(shop):
    shop.define(CHAIN + "jobs: {main: {targets: [b, c, a]}}")
    shop.config["flowman.execution.scheduler.class"] = "com.dimajix.flowman.execution.ManualScheduler"
    assert order(shop, "build") == ["bca"]


def test_executions_limit_a_phase_by_target_and_by_place_in_the_range(shop):
    shop.define(
        CHAIN
        + """
jobs:
  base:
    parameters: {name: n, type: int}
    targets: [a, b, c]
    executions: [{phase: BUILD, cycle: first, targets: a}, {phase: create, cycle: never}]
  main:
    extends: base
    executions: [{phase: build, targets: b}, {phase: build, cycle: last, targets: [c.*]}]
"""
    )
    assert order(shop, "build", "n:start=0", "n:end=3") == ["ab", "b", "bc"]
    assert order(shop, "build", "n=0") == ["abc"]
    assert (order(shop, "create", "n=0"), order(shop, "verify", "n=0")) == ([""], ["abc"])


def test_a_bad_pattern_is_named_with_its_line(shop):
    shop.define("jobs:\n  main:\n    executions:\n      - {phase: build, targets: '('}\n")
    with pytest.raises(ProjectError, match=r"main.yml:4: job 'main': '\(' is no regular expression"):
        shop.load().job("main")


def test_the_setting_force_dirty_forces_every_build(sales):
    sales.build(only=["shops"])
    sales.config["flowman.execution.target.forceDirty"] = "true"
    assert sales.plan()["shops"].reason == "forced"


def test_a_run_of_one_target_renders_no_other(shop):
    copies = ", ".join(f"t{n}: {{kind: copyFile, source: $data/{n}, target: $data/{n + 1}}}" for n in range(3))
    shop.define(f"{{targets: {{{copies}}}, jobs: {{main: {{targets: [t2, t1, t0]}}}}}}")
    catalog = Catalog(shop.load())
    one, two = (JobRun(catalog, catalog.jobs["main"], {}, RunOptions(only=[only])) for only in ("t1", "t0|t2"))
    assert [[step.target.name for step in run.steps(Phase.BUILD)] for run in (one, two)] == [["t1"], ["t0", "t2"]]
    assert [name for _, name, _ in one.scope.run.entities] == ["t1"]
