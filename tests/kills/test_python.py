"""SIGKILL to the process that builds."""

import pytest

from tests.kills.checks import assert_recovers, assert_settled
from tests.kills.killer import At, Build
from tests.kills.matrix import cases, chosen, on_both_stores
from tests.kills.scenarios import HOLD, Scenario
from tests.support import wait_for

MAIN = [*on_both_stores("partition", "location", "dynamic", "append"), Scenario("disk", "repeated_append")]
FURTHER = [
    Scenario("disk", "location", is_first=True),
    Scenario("s3", "partition", is_first=True),
    Scenario("disk", "location_append"),
    Scenario("disk", "all_partitions"),
    Scenario("s3", "all_partitions"),
    Scenario("s3", "dynamic_append"),
    Scenario("nfs", "append", is_first=True),
]


@pytest.mark.parametrize("scenario", cases(MAIN, FURTHER), ids=str)
def test_a_kill_before_any_step_loses_nothing(site, connect_url, dry_run, trial):
    site.prepare()
    steps = dry_run()
    assert_settled(site, site.new)
    assert {step.phase for step in steps} >= {"lock", "stage", "verify", "publish"}
    commit = {"disk": "exchange", "nfs": "rename", "s3": "PutObject"}[site.scenario.store]
    assert any(step.action == commit and step.phase == "publish" for step in chosen(steps))

    for step in chosen(steps):
        with trial(step):
            with Build(site, connect_url, At(step.number)) as build:
                assert build.reach().phase == step.phase
                build.kill()
            assert_recovers(site)
    assert not trial.failures, "\n".join(trial.failures)


@pytest.mark.parametrize("scenario", cases(on_both_stores("partition"), MAIN), ids=str)
def test_a_kill_while_spark_writes_loses_nothing(site, spark, connect_url, record_property):
    site.prepare(can_hold=True)
    system = spark._jvm.System
    system.setProperty(HOLD, "yes")
    try:
        with Build(site, connect_url) as build:
            wait_for(lambda: site.spark_output("_temporary"), "Spark to write")
            build.kill()
            record_property("kill", "while Spark writes")
    finally:
        system.clearProperty(HOLD)
    wait_for(lambda: site.spark_output("_SUCCESS"), "the dead client's job to end")
    assert_recovers(site)
