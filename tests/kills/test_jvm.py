"""SIGKILL where the build has a JVM of its own."""

import os
import subprocess

import pytest

from tests.kills.checks import assert_recovers, assert_settled
from tests.kills.killer import At, Build, jvms_among, wait_until_gone
from tests.kills.matrix import cases, on_both_stores
from tests.kills.scenarios import HOLD, Scenario
from tests.support import FLOW_ASSETS, processes_below, wait_for

HELD = {"JAVA_TOOL_OPTIONS": f"-D{HOLD}=yes"}
MOMENTS = {
    "writing": None,
    "staged": At(phase="verify", action="begin"),
    "verifying": At(phase="verify", action="query"),
    "publishing": At(phase="publish", action="begin"),
}
EVERY = [(scenario, moment) for scenario in on_both_stores("partition", "dynamic", "append") for moment in MOMENTS]


@pytest.fixture(autouse=True)
def _quick_start(monkeypatch, spark):
    monkeypatch.setenv("_JAVA_OPTIONS", "-XX:TieredStopAtLevel=1")


@pytest.mark.parametrize(("scenario", "moment"), cases([(Scenario("s3", "append"), "writing")], EVERY), ids=str)
def test_a_dead_jvm_loses_nothing_and_is_reported_in_one_line(site, moment, monkeypatch, record_property):
    stop = MOMENTS[moment]
    site.prepare(can_hold=stop is None)
    for name, value in ({} if stop else HELD).items():
        monkeypatch.setenv(name, value)
    with Build(site, None, stop) as build:
        if stop:
            build.reach()
        else:
            wait_for(lambda: site.spark_output("_temporary"), "Spark to write")
        build.kill_jvm()
        record_property("kill", moment)
        if stop:
            build.resume()
        outcome = build.finish()

    if moment == "publishing":
        # The rows have passed, and publishing them needs no Spark.
        assert (outcome.status, outcome.error) == ("built", None)
        assert_settled(site, site.new)
    else:
        line, hint = outcome.error.splitlines()
        assert line.endswith(": Spark stopped unexpectedly")
        assert "memory" in hint
        assert_recovers(site)


def start_command(site):
    """`flow-assets job build`, once its JVM is writing."""
    site.prepare(can_hold=True)
    with (site.shop.folder / "stderr").open("w") as stderr:
        process = subprocess.Popen(
            [*FLOW_ASSETS, *site.shop.options(), "job", "build"], env=os.environ | HELD, stdout=stderr, stderr=stderr
        )
    wait_for(lambda: process.poll() is not None or site.spark_output("_temporary"), "Spark to write")
    assert process.poll() is None, (site.shop.folder / "stderr").read_text()
    return process, processes_below(process.pid)


@pytest.mark.parametrize("scenario", cases([Scenario("disk", "append")], [Scenario("s3", "dynamic")]), ids=str)
def test_a_killed_command_leaves_no_process_and_the_next_one_succeeds(site, connect_url, record_property):
    process, below = start_command(site)
    jvms = jvms_among(below)
    process.kill()
    process.wait()
    record_property("kill", "the command")
    wait_until_gone(below)
    assert len(jvms) == 1

    again = site.shop.command("job", "build", env={"SPARK_REMOTE": connect_url})
    assert again.returncode == 0, again.stderr
    assert_settled(site, site.new)


@pytest.mark.parametrize("scenario", cases([Scenario("disk", "partition")], []), ids=str)
def test_the_command_reports_a_dead_jvm_without_a_trace(site, record_property):
    process, below = start_command(site)
    (jvm,) = jvms_among(below)
    jvm.kill()
    record_property("kill", "the command's JVM")
    assert process.wait() != 0
    wait_until_gone(below)

    printed = (site.shop.folder / "stderr").read_text()
    assert printed.count("Spark stopped unexpectedly") == 1, printed
    assert not [word for word in ("Traceback", "py4j", "Py4J") if word in printed], printed
    assert_recovers(site)
