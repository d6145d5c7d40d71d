"""SIGKILL and SIGSTOP by the clock, so also inside a step: a system call, a request, a Spark job."""

import random
import time
from dataclasses import dataclass
from itertools import count, pairwise

import pytest

from flow_assets.storage.stores import Stores
from tests.kills.killer import At, Build
from tests.kills.matrix import IS_COMPLETE, RANDOM_KILLS, SEED, cases, on_both_stores
from tests.kills.scenarios import Scenario
from tests.kills.steps import Step
from tests.kills.tables import WRITES
from tests.support import wait_for

FEW = [Scenario("disk", "dynamic_append"), Scenario("s3", "all_partitions"), Scenario("postgresql", "append")]
EVERY = [
    *on_both_stores("partition", "append", "all_partitions", "dynamic_append"),
    *(Scenario("postgresql", name) for name in WRITES),
]


@dataclass(frozen=True)
class Moment:
    step: Step
    share: float
    """Of the time that the step took in an undisturbed build."""
    seconds: float

    def __str__(self):
        return f"SEED={SEED}, {self.share:.0%} into {self.step}"

    def wait(self, build):
        build.reach()
        build.resume()
        time.sleep(self.share * self.seconds)


def moments(steps, scenario):
    """In turn, all steps are equally likely, and all instants. Most instants are Spark's, and most steps are ours."""
    chance = random.Random(f"{SEED} {scenario}")
    lengths = [later.time - step.time for step, later in pairwise(steps)]
    for turn in count():
        (index,) = chance.choices(range(len(lengths)), lengths if turn % 2 else None)
        yield Moment(steps[index], chance.random(), lengths[index])


def is_sparks(name):
    return "/rows/" in name or "s3-cache" in name


def assert_next_run_succeeds(site):
    """It starts at once, while the Spark job of the dead client may still be writing."""
    site.assert_whole()
    before = site.leftovers() if site.scenario.store == "disk" else []
    # Removing its note is the last step of an append under a policy.
    is_made = site.rows() == site.new and not any(site.state.glob("open-batches/*"))
    site.shop.build()
    assert not [name for name in set(before) & set(site.leftovers()) if not name.endswith("/")], "not swept"
    wait_for(lambda: not sweep_late_output(site), "the dead client's job to end")
    site.assert_settled(site.twice if is_made else site.new)


def sweep_late_output(site):
    """What that job has written since the sweep is for the run after. True if there was any."""
    if is_late := any(map(is_sparks, site.leftovers())):
        stores = Stores(project := site.shop.load())
        with project.scope(None, {}).entity("target", "out").destination(stores).lock():
            stores.cache.sweep()
    return is_late


@pytest.mark.parametrize("scenario", EVERY if RANDOM_KILLS or IS_COMPLETE else FEW, ids=str)
def test_a_kill_at_a_random_moment_loses_nothing(site, connect_url, dry_run, trial, record_property):
    site.prepare()
    left, drawn = RANDOM_KILLS or 2, moments(dry_run(), site.scenario)
    while left and not trial.failures:
        with trial(moment := next(drawn), "moment"):
            with Build(site, connect_url, At(moment.step.number)) as build:
                moment.wait(build)
                if was_running := build.kill_at_once():
                    record_property(f"random kill on {site.scenario.store}", str(moment))
            left -= was_running
            assert_next_run_succeeds(site)
    assert not trial.failures, "\n".join(trial.failures)


@pytest.mark.parametrize("scenario", cases([Scenario("s3", "partition")], [Scenario("s3", "dynamic")]), ids=str)
def test_a_pause_past_the_lease_at_a_random_moment_loses_nothing(site, connect_url, dry_run, trial):
    site.prepare()
    drawn = moments(dry_run(), site.scenario)
    for _ in range(10 if IS_COMPLETE else 1):
        site.shop.write("assets.yml", "storage: {lease: 2s}")
        with trial(moment := next(drawn), "pause"), Build(site, connect_url, At(moment.step.number)) as late:
            moment.wait(late)
            with late.paused():
                site.shop.write("assets.yml", "storage: {lease: 60s}")
                site.shop.build()
                assert site.rows() == site.new
            error = late.finish().error
            assert error is None or "another writer" in error, error
            assert site.rows() == site.new
            assert_next_run_succeeds(site)
    assert not trial.failures, "\n".join(trial.failures)
