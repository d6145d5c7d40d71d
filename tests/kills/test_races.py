"""Builds that meet another build, or whose input changes under them."""

import pytest

from tests.kills.checks import assert_settled, leftovers, our_rows, plain_rows
from tests.kills.killer import At, Build
from tests.kills.matrix import cases, chosen, on_both_stores
from tests.kills.scenarios import Scenario

VERIFYING, PUBLISHING = At(phase="verify", action="begin"), At(phase="publish", action="begin")
LATEST = [("Kyiv", 2013), ("Lima", 2013)]


class Retrying:
    """Recognises a build that has come round to the same lock more often than one that gets it does."""

    def __init__(self):
        self.tries = 0

    def __call__(self, step):
        assert step.phase == "lock", "the second build did not wait"
        self.tries += step.action in ("open", "PutObject") and step.path.endswith(".lock")
        return self.tries > 8


def race(site, connect_url, stop=VERIFYING, between=lambda: None):
    """The second build starts while the first stands at `stop`."""
    with Build(site, connect_url, stop) as first:
        first.reach()
        between()
        with Build(site, connect_url) as second:
            second.reach(Retrying())
            first.resume()
            outcomes = [first.finish(), second.finish()]
    assert [outcome.error for outcome in outcomes] == [None, None]
    return [outcome.status for outcome in outcomes]


@pytest.mark.parametrize("scenario", on_both_stores("partition", "append"), ids=str)
def test_of_two_builds_from_one_input_one_builds_and_one_skips(site, connect_url):
    site.prepare()
    assert race(site, connect_url) == ["built", "skipped"]
    assert_settled(site, site.new)


@pytest.mark.parametrize("scenario", on_both_stores("repeated_append"), ids=str)
def test_two_appends_under_a_policy_each_add_their_rows_once(site, connect_url):
    site.prepare()
    assert race(site, connect_url) == ["built", "built"]
    assert_settled(site, sorted(site.new + site.scenario.write.inputs[1]))


@pytest.mark.parametrize("scenario", [Scenario("disk", "location_append")], ids=str)
def test_the_lock_holds_after_the_whole_location_is_exchanged(site, connect_url, dry_run):
    site.prepare()
    exchange = next(step for step in dry_run() if (step.action, step.path) == ("exchange", "data/out"))
    site.reset()
    assert race(site, connect_url, At(exchange.number + 1)) == ["built", "skipped"]
    assert_settled(site, site.new)


@pytest.mark.parametrize("scenario", on_both_stores("dynamic"), ids=str)
@pytest.mark.parametrize("first", ["dynamic", "static"])
def test_a_dynamic_write_and_a_static_one_take_turns(site, connect_url, first):
    def swap():
        site.shop.edit(*ways)
        ways.reverse()

    site.prepare()
    ways = ["partition: {}", "partition: {year: 2013}"]
    site.shop.edit("SELECT *", "SELECT city, 2013 AS year")
    if first == "static":
        swap()
    assert race(site, connect_url, between=swap) == ["built", "built"]
    assert our_rows(site) == plain_rows(site) == [("Bern", 2012), ("Riga", 2013), ("Rome", 2013)]
    assert site.shop.plan()["out"].reason == "up to date"
    assert not [name for name in site.place.names() if "_staging" in name]


@pytest.mark.parametrize("stop", [At(phase="stage", action="begin"), PUBLISHING], ids=["listed", "verified"])
@pytest.mark.parametrize("scenario", cases(on_both_stores("append"), on_both_stores("partition", "dynamic")), ids=str)
def test_an_input_that_changes_during_a_build_is_read_again(site, connect_url, stop):
    site.prepare()
    with Build(site, connect_url, stop) as build:
        build.reach()
        site.feed(LATEST)
        build.resume()
        assert build.finish().error is None
    assert_settled(site, site.scenario.write.result(site.old, LATEST))


@pytest.mark.parametrize(
    "scenario",
    cases([Scenario("s3", "append")], [Scenario("s3", "partition", is_first=True), Scenario("s3", "dynamic_append")]),
    ids=str,
)
def test_a_writer_that_lost_its_lease_and_resumes_harms_nothing(site, connect_url, dry_run, trial):
    write = site.prepare().scenario.write
    steps = [step for step in chosen(dry_run()) if step.phase == "publish" and "s3-cache" not in step.path]
    assert steps
    for step in steps:
        with trial(step, "lease"), Build(site, connect_url, At(step.number)) as late:
            late.reach()
            site.end_leases()
            site.feed(LATEST)
            site.shop.build()
            published = our_rows(site)
            assert published in (write.result(site.old, LATEST), write.result(site.new, LATEST))
            site.feed(write.inputs[1])
            late.resume()
            outcome = late.finish()
            assert outcome.error is None or "another writer" in outcome.error, outcome.error
            assert our_rows(site) == plain_rows(site) == published
            assert not [name for name in leftovers(site) if "open-batches" not in name]
            if outcome.error or write.mode != "append":
                site.shop.build()
            assert_settled(site, write.result(write.result(site.old, LATEST), write.inputs[1]))
    assert not trial.failures, "\n".join(trial.failures)


@pytest.mark.parametrize("scenario", [Scenario("s3", "partition")], ids=str)
def test_the_lease_of_a_frozen_writer_runs_out(site, connect_url):
    site.prepare().shop.write("assets.yml", "storage: {lease: 2s}")
    with Build(site, connect_url, PUBLISHING) as frozen:
        frozen.reach()
        site.shop.write("assets.yml", "storage: {lease: 60s}")
        with frozen.paused():
            assert site.shop.build() == {"out": "built"}
        frozen.resume()
        assert "another writer has taken the lock" in frozen.finish().error
    assert_settled(site, site.new)
