"""Builds of a database table that are killed, lose their connection, or meet another."""

import pytest

from tests.connectors.jdbc.servers import VENDORS
from tests.kills.killer import At, Build
from tests.kills.matrix import IS_COMPLETE, cases
from tests.kills.scenarios import Scenario, holding
from tests.kills.tables import WRITES, WRITTEN
from tests.support import wait_for


def on_both_servers(*names):
    return [Scenario(vendor, name) for vendor in VENDORS for name in names]


def the_commit(steps):
    """The one that changes the table. Its manifest has no other; an append's note has one on either side."""
    commits = [step for step in steps if step.action == "COMMIT" and not step.path.startswith("staging")]
    (commit,) = commits[1:-1] if any("open-batches" in step.path for step in steps) else commits
    assert (commit.phase, commit.path) == ("publish", "cities")
    return commit


def chosen(steps):
    """By default: with rows staged, half-way through the move, both sides of the commit, and the last step."""
    commit = the_commit(steps).number
    wanted = (At(phase="verify", action="begin"), At(commit), At(commit + 1), At(len(steps)))
    return [
        step
        for step in steps
        if IS_COMPLETE or any(at(step) for at in wanted) or (step.action, step.path) == ("INSERT", "cities")
    ]


@pytest.mark.parametrize(
    "scenario",
    cases([*on_both_servers("partition"), Scenario("postgresql", "merge")], on_both_servers(*WRITES)),
    ids=str,
)
def test_a_kill_before_any_step_leaves_the_old_rows_or_the_new(site, connect_url, dry_run, trial):
    site.prepare()
    steps = dry_run()
    site.assert_settled(site.new)
    for step in chosen(steps):
        with trial(step):
            with Build(site, connect_url, At(step.number)) as build:
                assert build.reach() == step
                build.kill()
            site.assert_recovers(site.new if step.number > the_commit(steps).number else site.old)
    assert not trial.failures, "\n".join(trial.failures)


@pytest.mark.parametrize(
    "scenario", cases([Scenario("postgresql", "append")], on_both_servers("partition", "append", "upsert")), ids=str
)
def test_a_kill_while_spark_fills_the_staging_table_loses_nothing(site, spark, connect_url, record_property):
    site.prepare(can_hold=True)
    with holding(spark), Build(site, connect_url) as build:
        assert wait_for(site.staged_rows, "Spark to write") < len(WRITTEN)
        build.kill()
        record_property("kill", "while Spark writes")
    wait_for(lambda: site.staged_rows() == len(WRITTEN), "the dead client's job to end")
    site.assert_recovers(site.old)


@pytest.mark.parametrize("scenario", cases(on_both_servers("append"), on_both_servers("partition")), ids=str)
def test_a_writer_that_loses_its_connection_in_a_transaction_publishes_nothing(site, connect_url, trial):
    site.prepare()
    for stop in cases([At(action="COMMIT", path="cities")], [At(action="CREATE"), At(action="INSERT", path="cities")]):
        with trial(stop, "connection"):
            with Build(site, connect_url, stop) as build:
                build.reach()
                site.end_sessions()
                build.resume()
                outcome = build.finish()
            assert "the connection to the database was lost" in str(outcome.error), outcome
            site.assert_recovers(site.old)
    assert not trial.failures, "\n".join(trial.failures)


@pytest.mark.parametrize("scenario", on_both_servers("partition"), ids=str)
def test_a_writer_that_stood_still_until_its_lease_ran_out_publishes_nothing(site, connect_url):
    site.prepare().shop.write("assets.yml", "storage: {lease: 2s}")
    with Build(site, connect_url, At(phase="publish", action="begin")) as first:
        first.reach()
        with first.paused():
            site.shop.build()
        site.database.run("UPDATE cities SET city = 'Later' WHERE id = 4")
        first.resume()
        assert "its lease has run out, so nothing was published" in first.finish().error
    assert ((4, "Later", 2013) in site.rows(), site.leftovers()) == (True, [])


@pytest.mark.parametrize(
    "scenario",
    cases(
        [Scenario("postgresql", "append"), Scenario("postgresql", "partition"), Scenario("mariadb", "repeated_append")],
        on_both_servers("partition", "append", "repeated_append"),
    ),
    ids=str,
)
def test_two_builds_take_turns(site, connect_url):
    def has_waited(step):
        assert step.phase == "lock", "the second build did not wait"
        return step.number > 3

    site.prepare()
    with Build(site, connect_url, At(phase="verify", action="begin")) as first:
        first.reach()
        with Build(site, connect_url) as second:
            second.reach(has_waited)
            first.resume()
            outcomes = [first.finish(), second.finish()]
    appends = site.scenario.name == "repeated_append"
    assert [(o.status, o.error) for o in outcomes] == [("built", None), ("built" if appends else "skipped", None)]
    site.assert_settled(sorted(site.new + WRITTEN * appends))
