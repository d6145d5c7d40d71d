"""A writer on S3 that stands still just before a request, loses its lease to another, and then sends it."""

from urllib.parse import unquote, urlsplit

import pytest

from flow_assets.common.errors import MissingInput
from tests.kills.checks import plain_rows
from tests.kills.killer import At, Build
from tests.kills.matrix import IS_COMPLETE
from tests.kills.scenarios import Scenario
from tests.storage.faulty_proxy import Handler, delayed_renewal

LATEST = [("Kyiv", 2012), ("Lima", 2013)]
MANIFEST, MARKER = "out/year=2012/_manifest.json", "out/year=2012/_SUCCESS"


@pytest.fixture
def conditional_deletes(proxy, minio):
    """As AWS documents them. MinIO ignores the condition."""

    class Conditional(Handler):
        def do_DELETE(self):
            _, bucket, key = unquote(urlsplit(self.path).path).split("/", 2)
            listed = minio.client.list_objects_v2(Bucket=bucket, Prefix=key).get("Contents", [])
            if any(item["Key"] == key and self.headers["If-Match"] not in (None, item["ETag"]) for item in listed):
                self.close_connection, body = True, b"<Error><Code>PreconditionFailed</Code></Error>"
                return self.answer(412, [("Content-Length", len(body))], body)
            return self.relay()

    proxy.RequestHandlerClass = Conditional


def overtake(site, connect_url, stop, other, **options):
    """Gives the late writer's error."""
    with Build(site, connect_url, stop, **options) as late:
        late.reach()
        with late.paused():
            site.end_leases()
            other()
        late.resume()
        error = late.finish().error
    assert error is None or "another writer" in error, error
    return error


def build_latest(site):
    site.feed(LATEST)
    site.shop.build()


def assert_latest_survives(site, connect_url, stop, phase):
    error = overtake(site, connect_url, stop, lambda: build_latest(site), phase=phase)
    if phase == "truncate" and not error:
        # By this key a truncated location still exists.
        site.place.bucket.delete("out/")
    site.assert_settled(LATEST)


class Deleting:
    """The request that deletes a key, alone or among others."""

    def __init__(self, key):
        self.key = key

    def __call__(self, step):
        return step.action.startswith("DeleteObject") and self.key in step.path.split()

    def __str__(self):
        return f"deleting {self.key}"


@pytest.mark.usefixtures("conditional_deletes")
@pytest.mark.parametrize("phase", ["build", "truncate"])
@pytest.mark.parametrize("scenario", [Scenario("s3", "all_partitions")], ids=str)
def test_a_late_removal_takes_nothing_of_the_next_writers(site, connect_url, trial, phase):
    site.prepare()
    stops = [Deleting(MANIFEST), Deleting(MARKER)] if phase == "truncate" else [Deleting(MANIFEST)]
    if IS_COMPLETE:
        with Build(site, connect_url, phase=phase) as build:
            assert build.finish().error is None
        # Before its journal is written, a late writer rightly does its work after the other.
        journal = next(step for step in build.steps if step.path.endswith("journal.json"))
        stops += [At(step.number) for step in build.steps[journal.number :]]
    for stop in stops:
        with trial(stop, "pause"):
            assert_latest_survives(site, connect_url, stop, phase)
    assert not trial.failures, "\n".join(trial.failures)


@pytest.mark.usefixtures("conditional_deletes")
@pytest.mark.parametrize(
    "stop",
    [
        At(3),
        At(action="PutObject", path="out/_manifest.json"),
        *map(Deleting, ["out/_SUCCESS", "out/_manifest.out.json"]),
    ],
    ids=["renewal", "tombstone", "marker", "record"],
)
@pytest.mark.parametrize("scenario", [Scenario("s3", "all_partitions")], ids=str)
def test_a_late_truncate_leaves_the_top_of_the_location_alone(site, connect_url, stop):
    """Its third step renews the lease, which MinIO lets pass although the other writer has removed it."""
    assert_latest_survives(site.prepare(), connect_url, stop, "truncate")


@pytest.mark.parametrize("scenario", [Scenario("s3", "all_partitions")], ids=str)
def test_where_deletes_have_no_condition_a_late_one_costs_a_manifest_and_no_row(site, connect_url):
    overtake(site.prepare(), connect_url, Deleting(MANIFEST), lambda: build_latest(site), phase="truncate")
    assert site.rows() == plain_rows(site) == LATEST
    site.shop.build()
    assert site.rows() == plain_rows(site) == LATEST


@pytest.mark.parametrize("path", ["_manifest.json", "_SUCCESS"])
@pytest.mark.parametrize("scenario", [Scenario("s3", "partition")], ids=str)
def test_a_late_write_leaves_nothing_in_a_partition_that_has_been_truncated(site, connect_url, path):
    stop = At(action="PutObject", path=f"out/year=2013/{path}")
    error = overtake(site.prepare(), connect_url, stop, lambda: site.shop.build(phase="truncate"))
    assert bool(error) == (path == "_manifest.json")
    with pytest.raises(MissingInput):
        site.shop.stored("out", year=2013)
    # By this key a truncated location still exists.
    assert site.place.names() == ["out/", "raw/0.csv", "raw/1.csv"]
    site.place.bucket.delete("out/")
    assert site.shop.build() == {"out": "built"}
    site.assert_settled(site.new)


@pytest.mark.parametrize("scenario", [Scenario("s3", "partition")], ids=str)
def test_a_late_sweep_leaves_the_next_writers_attempt_alone(site, connect_url):
    committing = At(action="PutObject", path="out/year=2013/_manifest.json")
    with Build(site.prepare(), connect_url, At(action="PutObject", path="out/_staging/all.lock")) as late:
        late.reach()
        site.end_leases()
        with Build(site, connect_url, committing) as holder:
            holder.reach()
            late.resume()
            assert "another writer has taken the lock" in late.finish().error
            holder.resume()
            assert holder.finish().error is None
    site.assert_settled(site.new)


@pytest.mark.parametrize("scenario", [Scenario("s3", "partition")], ids=str)
def test_a_late_renewal_does_not_bring_back_a_lease_that_another_writer_has_had(site, connect_url, proxy):
    site.prepare().shop.write("assets.yml", "storage: {lease: 4s}")
    with Build(site, connect_url, At(phase="publish", action="begin")) as late:
        late.reach()
        site.shop.write("assets.yml", "storage: {lease: 60s}")
        with delayed_renewal(proxy):
            assert site.shop.build() == {"out": "built"}
        published = [name for name in site.place.names() if name.endswith(".parquet")]
        late.resume()
        assert "another writer has taken the lock" in late.finish().error
    assert published
    assert [name for name in site.place.names() if name.endswith(".parquet")] == published
    site.assert_settled(site.new)


@pytest.mark.parametrize("scenario", [Scenario("s3", "all_partitions")], ids=str)
def test_a_late_writer_that_starts_over_for_new_input_puts_no_more_files(site, connect_url):
    uploading = At(action="PutObject", path="out/year=2014/part-00000-#.snappy.parquet")
    with Build(site.prepare(), connect_url, uploading) as late:
        last = late.reach()
        site.end_leases()
        build_latest(site)
        late.resume()
        assert "another writer has taken the lock" in late.finish().error
    later = late.steps[last.number :]
    assert not [step for step in later if step.action == "PutObject" and step.path.endswith(".parquet")]
    site.assert_settled(LATEST)
