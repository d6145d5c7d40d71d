"""Hooks, boards and sinks, as the hook dispatcher notifies them."""

import pytest

from flow_assets.build.lifecycle.hook_dispatcher import HookDispatcher
from flow_assets.build.lifecycle.job_run import JobRun
from flow_assets.build.lifecycle.phases import run_phase
from flow_assets.common.errors import BuildError
from flow_assets.core.hook import call
from loader.catalog import Catalog
from loader.errors import ProjectError
from loader.phases import Phase


def run(shop, lines, *phases, year=2020):
    shop.define("jobs:\n  watched:\n    extends: main\n" + "".join(f"    {line}\n" for line in lines), module="job")
    project = shop.load()
    job_run, runtime = JobRun(Catalog(project), project.job("watched"), {"year": year}), shop.runtime(project)
    dispatcher = HookDispatcher(job_run.scope, runtime)
    for step in (step for phase in phases for step in job_run.steps(Phase(phase))):
        dispatcher.enter(step.phase)
        with dispatcher.target(step.target, report := step.report()):
            run_phase(step.target, step.phase, runtime, report)
    dispatcher.close()


def test_a_web_hook_calls_the_url_of_each_event(sales, listener):
    events = ["jobStart", "jobFinish", "jobSuccess", "jobSkip", "jobFailure", "targetSuccess", "targetFailure"]
    lines = ["hooks:", "  kind: web", *(f"  {event}: {listener.url}/{event}/$name?y=$year $status" for event in events)]
    run(sales, lines, "build")
    assert listener.paths == [
        "/jobStart/watched?y=2020%20RUNNING",
        "/targetSuccess/sales?y=2020%20SUCCESS",
        "/targetSuccess/shops?y=2020%20SUCCESS",
        "/jobFinish/watched?y=2020%20SUCCESS",
        "/jobSuccess/watched?y=2020%20SUCCESS",
    ]
    listener.paths.clear()
    run(sales, lines, "build")
    run(sales, lines, "build", year=1999)
    assert [path.split("/")[1] for path in listener.paths] == [
        *("jobStart", "jobFinish", "jobSkip"),
        *("jobStart", "targetFailure", "jobFinish", "jobFailure"),
    ]


def test_the_namespaces_hooks_go_first_and_a_failing_one_only_warns(sales, listener, monkeypatch, caplog):
    when = "when: {category: lifecycle, status: [SUCC.*, FAILED]}"
    sales.write("conf/default-namespace.yml", f"hooks: {{kind: rest, url: '{listener.url}/broken/s3cret', {when}}}")
    monkeypatch.setenv("FLOWMAN_CONF_DIR", str(sales.folder / "conf"))
    hooks = [f"{{kind: rest, url: '{url}', {when}}}" for url in (f"{listener.url}/$job", "$undefined", "file:///x")]
    run(sales, [f"hooks: [{', '.join(hooks)}]"], "create")
    assert listener.paths == ["/broken/s3cret", "/watched"]
    assert [len(caplog.messages), "s3cret" in caplog.text] == [3, False]
    assert "default-namespace.yml:1: hook: the call to 127.0.0.1 failed" in caplog.messages[0]


def test_a_url_that_cannot_be_called_does_not_show_its_password(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with pytest.raises(BuildError, match=r"^the call to 127.0.0.1 failed: its URL holds a login, or is not valid$"):
        call("http://me:s3cret@127.0.0.1/done")


def test_an_unknown_hook_is_refused_before_anything_runs(sales):
    with pytest.raises(ProjectError, match=r"job.yml:4: hook: the hook kind 'mail' is not supported"):
        run(sales, ["hooks: {kind: mail}"], "create")
    assert sales.command("check").returncode == 5
    assert [path.name for path in sales.data.iterdir()] == ["raw"]


def test_reports_list_the_steps_and_their_metrics(sales):
    sales.write("report.vtl", "$status\n$report")
    sales.put("kept.txt", "mine")
    lines = [
        "hooks:",
        "  - {kind: simpleReport, location: $data/logs/simple.txt, mode: append}",
        "  - {kind: simpleReport, location: $data/kept.txt, mode: ignore}",
        "  - kind: report",
        "    location: $data/full.txt",
        "    template: report.vtl",
        "    metrics: {metrics: {selector: {name: target_records}, labels: {of: $name}}}",
    ]
    run(sales, lines, "build")
    full = (sales.data / "full.txt").read_text().splitlines()
    assert [*full[:2], *full[-2:]] == [
        "SUCCESS",
        "shop watched year=2020: SUCCESS",
        "  target_records(of=sales) = 2",
        "  target_records(of=shops) = 1",
    ]
    run(sales, lines, "build", year=1999)
    simple = (sales.data / "logs/simple.txt").read_text()
    assert "  BUILD sales 2020: SUCCESS, rows: 2" in simple
    assert "  BUILD sales 1999: FAILED" in simple
    assert (sales.data / "kept.txt").read_text() == "mine"


def test_the_console_gets_what_the_board_picks_in_each_phase(sales, capsys):
    run(sales, [], "validate")
    assert capsys.readouterr().out == ""
    board = [
        "metrics:",
        "  labels: {year: $year, status: $status}",
        "  metrics:",
        "    - {name: rows, selector: {name: target_rec.*, labels: {name: sal.*}}, labels: {target: $name}}",
        "    - {selector: {labels: {category: measure}}, labels: {phase: $phase, of: $name}}",
        "    - {selector: {name: records.*}}",
        "    - {selector: {name: records.in, labels: {stage: .+, target: sales}}, labels: {stage: $stage}}",
    ]
    run(sales, board, "build", "verify")
    assert capsys.readouterr().out.splitlines() == [
        "records.in(year=2020,status=SUCCESS,stage=raw) = 2",
        "records.in(year=2020,status=SUCCESS,stage=sales) = 2",
        "rows(year=2020,status=SUCCESS,target=sales) = 2",
        "total(year=2020,status=SUCCESS,phase=VERIFY,of=sums) = 30.0",
    ]
