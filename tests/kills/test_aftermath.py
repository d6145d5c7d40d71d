"""What may happen between a kill and the run that succeeds."""

import shutil

import pytest

from flow_assets.common.errors import MissingInput, StorageError
from tests.kills.checks import assert_recovers, assert_settled, assert_whole, leftovers, our_rows
from tests.kills.killer import At, Build
from tests.kills.matrix import cases, chosen, on_both_stores
from tests.kills.scenarios import Scenario

VERIFYING = At(phase="verify", action="begin")


def kill_at(site, connect_url, stop):
    with Build(site, connect_url, stop) as build:
        build.reach()
        build.kill()


def first_commit(steps):
    """The exchange, or the manifest put in place, that makes the first partition's new rows visible."""
    return next(step for step in steps if step.path in ("data/out/year=2013", "out/year=2013/_manifest.json"))


@pytest.mark.parametrize("scenario", cases([Scenario("disk", "dynamic_append")], [Scenario("s3", "dynamic")]), ids=str)
def test_a_kill_during_the_sweep_after_a_kill_loses_nothing(site, connect_url, dry_run, trial):
    site.prepare()
    commit = first_commit(dry_run())
    site.reset()
    kill_at(site, connect_url, At(commit.number + 1))
    assert our_rows(site) not in (site.old, site.new)
    site.save()
    steps = [step for step in chosen(dry_run()) if step.phase == "lock"]
    assert len(steps) > 2
    for step in steps:
        with trial(step):
            kill_at(site, connect_url, At(step.number))
            assert_recovers(site)
    assert not trial.failures, "\n".join(trial.failures)


@pytest.mark.parametrize("scenario", cases([Scenario("disk", "partition")], [Scenario("disk", "dynamic")]), ids=str)
def test_a_kill_while_changed_checks_are_recorded_leaves_no_draft(site, connect_url, dry_run):
    site.prepare().shop.build()
    site.shop.edit("{kind: notNull}", "{kind: length, length: 4}")
    site.save()
    rename = next(step for step in dry_run() if step.action == "rename" and "_manifest." in step.path)
    site.reset()
    kill_at(site, connect_url, At(rename.number))
    assert site.shop.build() == {"out": "verified"}
    assert_settled(site, site.new)


@pytest.mark.parametrize("scenario", [Scenario("disk", "dynamic")], ids=str)
def test_the_journal_brings_no_old_rows_back_to_a_partition_that_was_since_deleted(site, connect_url, dry_run):
    site.prepare()
    commit = first_commit(dry_run())
    site.reset()
    kill_at(site, connect_url, At(commit.number + 1))
    shutil.rmtree(site.shop.data / "out/year=2013")
    with Build(site, connect_url, At(phase="stage", action="begin")) as build:
        build.reach()
        assert our_rows(site) == [("Bern", 2012), ("Rome", 2014)]
        build.kill()
    site.shop.build()
    assert_settled(site, site.new)


@pytest.mark.parametrize(
    "scenario", [Scenario("disk", "location", is_first=True), Scenario("s3", "partition", is_first=True)], ids=str
)
def test_a_relation_whose_first_write_was_killed_is_missing_and_not_empty(site, connect_url):
    kill_at(site.prepare(), connect_url, VERIFYING)
    with pytest.raises(MissingInput):
        site.shop.stored("out")
    site.shop.edit("{kind: notNull}", "{kind: length, length: 1}")
    assert "city.length" in str(site.shop.run()["out"].error)
    assert not leftovers(site)


@pytest.mark.parametrize(
    "scenario", cases([Scenario("disk", "repeated_append")], on_both_stores("append", "repeated_append")), ids=str
)
def test_an_append_that_never_landed_is_forgotten_when_its_input_has_changed(site, connect_url):
    kill_at(site.prepare(), connect_url, VERIFYING)
    assert_whole(site)
    site.feed(rows := [("Kyiv", 2013), ("Lima", 2013)])
    site.shop.build()
    assert_settled(site, sorted(site.old + rows))


@pytest.mark.parametrize("scenario", [Scenario("disk", "partition")], ids=str)
def test_what_a_dead_clients_job_writes_after_the_sweep_is_swept_too(site, connect_url):
    kill_at(site.prepare(), connect_url, VERIFYING)
    late = {name: site.place.get(name) for name in site.place.names() if "/rows/" in name}
    assert late
    site.shop.build()
    for name, content in late.items():
        site.place.put(name, content)
    assert_recovers(site)


@pytest.mark.parametrize("scenario", [Scenario("disk", "location", is_first=True)], ids=str)
def test_a_lock_that_cannot_be_made_is_an_error_and_no_endless_wait(site):
    (site.prepare().shop.data / "out").symlink_to(site.shop.data / "unmounted" / "out")
    with pytest.raises(StorageError, match="cannot lock"):
        site.shop.build()
