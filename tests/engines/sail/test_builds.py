"""Whole builds on Sail: lost values, dropped attempts, metrics and interruptions."""

import gzip
import logging
import os
import signal
import subprocess

import psutil
import pytest

from flow_assets.engines.sail.server import Server
from flow_assets.engines.sail.writing import parquet
from tests.support import FLOW_ASSETS, contents, wait_for, without_java

PROJECT = """
    relations:
      lines: {kind: file, format: text, location: $data/in}
      out:
        kind: file
        format: parquet
        location: $data/out
        schema: {kind: inline, fields: [{name: id, type: int}, {name: word, type: string}]}
    mappings:
      lines: {kind: relation, relation: lines}
      rows: {kind: sql, sql: "SELECT substr(value, 1, 1) AS id, substr(value, 3) AS word FROM lines"}
    targets:
      out: {kind: relation, mapping: rows, relation: out}
"""


@pytest.fixture
def project(shop, monkeypatch):
    monkeypatch.setenv("FLOW_ASSETS_ENGINE", "auto")
    shop.put("in/a.txt.gz", gzip.compress(b"1 one\n2 two\n3 NA\n"))
    shop.define(PROJECT)
    return shop


def staging_files(shop):
    return [path for path in shop.data.rglob("*") if path.is_file() and "staging" in str(path.relative_to(shop.data))]


@pytest.mark.parametrize("lenient", [False, True])
@pytest.mark.parametrize("file_format", ["parquet", "csv\n    options: {nullValue: NA}"], ids=["parquet", "csv"])
def test_lost_values_are_reported_as_on_spark(project, monkeypatch, file_format, lenient):
    project.put("in/b.txt", "x ex\ny why\n")
    project.edit("format: parquet", f"format: {file_format}")
    found = {}
    for engine in ("sail", "spark"):
        monkeypatch.setenv("FLOW_ASSETS_ENGINE", engine)
        report = project.run(lenient=lenient, force=True)["out"]
        found[engine] = report.status, report.rows, str(report.error), report.findings
        assert staging_files(project) == []
    assert found["sail"] == found["spark"]
    assert bool(report.error) is not lenient


def test_a_dropped_attempt_appends_nothing_and_repeats_no_warning(project, caplog):
    project.edit("relation: out}", "relation: out, mode: append}")
    project.edit("type: string}]}", "type: string}, {name: absent, type: int}]}\n    rejects: bad")
    project.edit(
        "type: int}]}",
        "type: int}]}\n    columns: [{name: id, checks: [{kind: range, lower: 0, upper: 2, severity: reject}]}]",
    )
    project.define("relations: {bad: {kind: file, format: orc, location: $data/bad}}", "rejects")
    report = project.run()["out"]
    assert (report.error, report.engine.name) == (None, "spark")
    assert "orc" in report.engine.reason
    assert project.stored("out") == [(1, "one", None), (2, "two", None)]
    assert len(project.stored("bad")) == 1
    assert staging_files(project) == []
    with_spark = [each.getMessage() for each in caplog.records if each.levelno == logging.WARNING]
    caplog.clear()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FLOW_ASSETS_ENGINE", "spark")
        project.build(force=True)
    assert with_spark == [each.getMessage() for each in caplog.records if each.levelno == logging.WARNING] != []


def test_a_full_disk_hands_over_to_spark(project, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(parquet.parquet.ParquetWriter, "write_table", full)
        report = project.run()["out"]
    assert (report.status, report.engine.name) == ("built", "spark")
    assert "No space left" in report.engine.reason
    assert len(project.stored("out")) == 3


@pytest.mark.parametrize(("condition", "scans"), [("", 1), (" WHERE value < '3'", 2)])
def test_a_source_is_read_again_only_if_the_sink_does_not_tell_its_rows(project, monkeypatch, condition, scans):
    project.edit("FROM lines", f"FROM lines{condition}")
    plans, execute = [], Server.execute
    monkeypatch.setattr(Server, "execute", lambda server, plan: plans.append(str(plan)) or execute(server, plan))
    report = project.run()["out"]
    assert report.engine.name == "sail"
    assert report.stages["lines"].get("records.in") == report.stages["lines"].get("records.out") == 3
    assert report.stages["lines"]["bytes"] == (project.data / "in/a.txt.gz").stat().st_size
    assert report.stages["out"]["records.out"] == (2 if condition else 3)
    assert 0 < report.stages["out"]["process.time.total"] <= report.stages[None]["process.time.total"]
    assert sum('format: "text"' in plan for plan in plans) == scans


def test_a_long_guard_against_lost_values_causes_no_second_read(project, monkeypatch):
    names = [f"n{number}" for number in range(20)]
    project.edit("AS word", "AS word" + "".join(f", substr(value, 1, 1) AS {name}" for name in names))
    project.edit("type: string}", "type: string}" + "".join(f", {{name: {name}, type: float}}" for name in names))
    plans, execute = [], Server.execute
    monkeypatch.setattr(Server, "execute", lambda server, plan: plans.append(str(plan)) or execute(server, plan))
    report = project.run()["out"]
    assert (report.engine.reason, report.stages["lines"]["records.out"]) == (None, 3)
    assert sum('format: "text"' in plan for plan in plans) == 1


def test_rows_that_are_multiplied_are_not_taken_for_the_sources(project):
    project.edit("substr(value, 3)", "explode(split(value, ' '))")
    stages = project.run()["out"].stages
    assert (stages["lines"]["records.out"], stages["out"]["records.out"]) == (3, 6)


def test_s3_passes_through_the_cache_unless_direct_access_is_set(project, bucket, monkeypatch):
    monkeypatch.setenv("FLOW_ASSETS_ENGINE", "sail")
    project.edit("$data/out", f"s3://{bucket.name}/out")
    assert project.build() == {"out": "built"}
    assert project.stored("out") == [(1, "one"), (2, "two"), (3, "NA")]
    project.write("assets.yml", "storage: {s3Access: direct}")
    assert "direct access to S3" in str(project.run(force=True)["out"].error)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_a_signal_ends_a_long_build_with_nothing_published(project, tmp_path, number):
    project.put("in/many.txt", "".join(f"1 {each}\n" for each in range(20_000)))
    endless = "SELECT 1 AS id, max(a.value || b.value || c.value) AS word FROM lines a, lines b, lines c"
    project.edit("SELECT substr(value, 1, 1) AS id, substr(value, 3) AS word FROM lines", endless)
    before, temporary = contents(project.data), tmp_path / "temporary"
    temporary.mkdir()
    environment = os.environ | without_java(tmp_path) | {"TMPDIR": str(temporary)}
    words = [*FLOW_ASSETS, *project.options(), "target", "build", "out"]
    with subprocess.Popen(words, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as build:
        try:
            wait_for(lambda: build.poll() is not None or list(project.data.rglob("rows")), "the write to begin")
            used = (process := psutil.Process(build.pid)).cpu_times().user
            wait_for(lambda: process.cpu_times().user > used + 0.3, "the query to run")
            build.send_signal(number)
            said = build.communicate(timeout=120)[0]
        finally:
            build.kill()
    assert (build.returncode, "Traceback" in said) == (130, False), said
    assert contents(project.data) == before
    assert list(temporary.glob("flow-assets-sail-*")) == []
