"""What the service does under load, and its limits, which the emulator lacks."""

from datetime import date

import pytest
from google.cloud.bigquery import SchemaField, Table

from flow_assets.common.errors import BuildError, StorageError
from flow_assets.connectors.bigquery import table as calls
from flow_assets.connectors.bigquery.manifests import BigQueryManifest, BigQueryManifests
from flow_assets.connectors.bigquery.structure import ensure
from flow_assets.storage.manifest import Manifest
from flow_assets.storage.stores import Stores
from loader.field_types import STRING, Column
from tests.connectors.bigquery.emulator import PROJECT, failure
from tests.connectors.bigquery.test_bigquery import DAYS, PLACE


@pytest.fixture
def visits(shop, client, front, monkeypatch):
    monkeypatch.setattr(calls, "_ATTEMPTS", 3)
    monkeypatch.setattr(calls, "_FIRST_PAUSE", 0)
    table = calls.BigQueryTable(calls.connect(PROJECT, front.url, None), shop.environment["dataset"], "visits")
    table.create(Table(table.reference, [SchemaField("id", "INTEGER")]), None)
    return table


def load(table):
    """The job that records a build is a load like any other."""
    BigQueryManifests(table).put(BigQueryManifest(Manifest(commit="c", files={}), "loaded", None))
    return BigQueryManifests(table).find(table.require()).table_version


def in_turn(front, method, *replies):
    left = list(replies)
    front.intercept = lambda asked, *_: asked == method and left and left.pop(0)
    return left


def relation(shop, keys):
    shop.define(f"relations: {{visits: {{{PLACE}, {keys}}}}}")
    return shop.load().scope().entity("relation", "visits")


def test_a_job_that_hits_the_rate_limit_is_followed_by_another(visits, front):
    in_turn(front, "LOAD", {"reason": "jobRateLimitExceeded"})
    assert (load(visits), len(front.loads)) == ("loaded", 2)


def test_an_upload_that_is_refused_for_now_is_repeated(visits, front):
    busy = failure(403, "rateLimitExceeded")
    in_turn(front, "UPLOAD", busy, busy)
    assert (load(visits), len(front.loads)) == ("loaded", 1)
    for replies in ([busy] * 3, [failure(403, "accessDenied")]):
        left = in_turn(front, "UPLOAD", *replies, busy)
        with pytest.raises(StorageError, match=replies[0][1]["error"]["message"]):
            load(visits)
        assert left == [busy]


def test_a_job_that_cannot_be_seen_just_after_a_conflict_still_counts(visits, front):
    # The client repeats an upload whose reply is lost, and that meets its own job.
    front.loses_replies, unseen = True, [failure(404, "notFound")]
    front.intercept = lambda _, path, __: "/jobs/" in path and front.loads and unseen and unseen.pop()
    assert (load(visits), len(front.loads), unseen) == ("loaded", 1, [])


def test_a_truncation_that_hits_the_rate_limit_is_repeated(visits, client, front):
    client.insert_rows_json(visits.reference, [{"id": 1}])
    job = {"jobReference": {"projectId": PROJECT, "jobId": "j"}, "configuration": {"query": {"query": ""}}}
    in_turn(front, "POST", (200, job | {"status": {"state": "DONE", "errorResult": {"reason": "rateLimitExceeded"}}}))
    visits.clear()
    assert list(client.list_rows(visits.reference)) == []


def test_a_description_is_cut_to_what_a_table_takes(shop, client):
    live = ensure(relation(shop, f"description: {'x' * 20_000}"), [Column("city", STRING)])
    assert live.description == "x" * 16_384


@pytest.mark.parametrize("days", [[date(1959, 12, 31), date(1960, 1, 1)], [date(2160, 1, 1)]])
def test_a_day_that_has_no_partition_is_refused(shop, client, days):
    with pytest.raises(BuildError, match=f"BigQuery has no partition for {days[0]}"):
        relation(shop, DAYS).snapshot({"day": days}, Stores(shop.load()))
