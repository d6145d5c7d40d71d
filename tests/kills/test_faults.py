"""Builds whose disk fills up, whose server goes away, or whose state folder is lost."""

import pytest

from tests.kills import faults
from tests.kills.faults import meet
from tests.kills.killer import After, At, Build
from tests.kills.matrix import IS_COMPLETE, cases, on_both_stores
from tests.kills.scenarios import Scenario, holding
from tests.kills.tables import WRITES
from tests.support import wait_for

STAGING, VERIFYING, PUBLISHING = (At(phase=phase, action="begin") for phase in ("stage", "verify", "publish"))
S3_COMMIT = At(action="PutObject", path="out/year=2013/_manifest.json")
TABLE_COMMIT = At(action="COMMIT", path="cities")


@pytest.fixture
def at_each(site, connect_url, dry_run, trial):
    """Has builds meet a fault at the `stops`, where they must fail. In the complete matrix, also at every step."""

    def run(kind, stops, fault, saying):
        for stop in [*stops, *(dry_run() if IS_COMPLETE else [])]:
            with trial(stop, kind):
                is_chosen = isinstance(stop, At)
                error = meet(site, connect_url, stop if is_chosen else At(stop.number), fault(), saying)
                assert error or not is_chosen, "the fault was not met"
        assert not trial.failures, "\n".join(trial.failures)

    return run


@pytest.mark.parametrize(
    ("scenario", "of"),
    cases(
        [(Scenario("disk", "dynamic_append"), "bytes")],
        [
            (Scenario("disk", "location"), "files"),
            (Scenario("nfs", "partition"), "bytes"),
            (Scenario("s3", "append"), "bytes"),
        ],
    ),
    ids=str,
)
def test_a_full_disk_loses_nothing(disk, site, of, at_each):
    site.prepare()
    stops = [At(1), *([PUBLISHING] if site.scenario.store != "s3" else [])]
    at_each("full disk", stops, lambda: faults.full(disk, of), ["No space left on device"])


@pytest.mark.parametrize(
    ("scenario", "first"),
    cases(
        [(Scenario("s3", "append"), "lose the reply")],
        [(Scenario("s3", "all_partitions"), "lose the reply"), (Scenario("s3", "partition", is_first=True), "hang up")],
    ),
    ids=str,
)
def test_s3_going_away_loses_nothing(site, proxy, first, at_each):
    site.prepare()
    at_each("S3 outage", [PUBLISHING, S3_COMMIT], lambda: faults.s3_gone(proxy, first), [f" {site.place.url}/"])


@pytest.mark.parametrize(
    "scenario", cases([Scenario("postgresql", "append")], [Scenario("postgresql", name) for name in WRITES]), ids=str
)
def test_a_crash_of_the_database_loses_nothing(site, at_each):
    server = site.prepare().database.server
    saying = ["the connection to the database was lost", "cannot connect to jdbc:"]
    at_each("database crash", [VERIFYING, TABLE_COMMIT], lambda: faults.crashed(server), saying)


@pytest.mark.parametrize("scenario", [Scenario("postgresql", "partition")], ids=str)
def test_a_crash_of_the_database_while_spark_fills_the_staging_table(site, spark, connect_url, record_property):
    server = site.prepare(can_hold=True).database.server
    with Build(site, connect_url, STAGING) as build:
        build.reach()
        try:
            with holding(spark):
                build.resume()
                wait_for(site.staged_rows, "Spark to write")
                server.crash()
            error = build.finish().error
        finally:
            server.start()
    record_property("database crash", "while Spark writes")
    faults.assert_clear(error)
    assert "the connection to the database was lost" in error
    site.assert_recovers(site.old)


@pytest.mark.parametrize(
    "scenario", cases([Scenario("s3", "partition")], [*on_both_stores("append"), Scenario("s3", "dynamic")]), ids=str
)
def test_a_state_folder_that_is_lost_during_a_build_loses_nothing(site, at_each):
    site.prepare()
    stops = [VERIFYING] if site.scenario.store == "s3" else []
    at_each("lost state", stops, lambda: faults.lost(site.state), ["was removed during the build"])


@pytest.mark.parametrize(
    ("scenario", "commit"),
    [
        (Scenario("disk", "location_append"), At(action="exchange", path="data/out")),
        (Scenario("s3", "append"), S3_COMMIT),
        (Scenario("s3", "repeated_append"), S3_COMMIT),
        (Scenario("postgresql", "append"), TABLE_COMMIT),
        (Scenario("postgresql", "repeated_append"), TABLE_COMMIT),
    ],
    ids=lambda value: str(value) if isinstance(value, Scenario) else "",
)
def test_an_append_that_was_killed_after_its_commit_is_known_without_the_state_folder(site, connect_url, commit):
    with Build(site.prepare(), connect_url, After(commit)) as build:
        build.reach()
        build.kill()
    assert site.rows() == site.new
    with faults.lost(site.state):
        assert site.shop.build() == {"out": "skipped"}
    site.assert_settled(site.new)
