from contextlib import contextmanager

import pytest

from flow_assets.storage import protocols
from tests.databases.servers import VENDORS
from tests.kills.killer import Build
from tests.kills.places import S3, Disk, shared_loader
from tests.kills.scenarios import Site
from tests.kills.steps import refuse_exchange
from tests.kills.tables import TableSite


@pytest.fixture
def site(scenario, shop, request, monkeypatch):
    """For the test's `scenario`. It has yet to be prepared."""
    if scenario.store in VENDORS:
        return TableSite(scenario, shop, request.getfixturevalue("new_database")(scenario.store))
    monkeypatch.setattr("botocore.session.create_loader", shared_loader)
    if scenario.store == "nfs":
        monkeypatch.setattr(protocols, "exchange", refuse_exchange)
    return Site(scenario, shop, S3(request.getfixturevalue("bucket")) if scenario.store == "s3" else Disk(shop.data))


@pytest.fixture
def dry_run(site, connect_url):
    """Lists the steps of a build that nothing disturbs."""

    def steps():
        with Build(site, connect_url) as build:
            assert build.finish().error is None
        return build.steps

    return steps


@pytest.fixture
def trial(site, record_property):
    """Runs one of a test's many kills from a fresh start, and names it if it fails."""

    @contextmanager
    def run(moment, kind="kill"):
        site.reset()
        record_property(kind, str(moment))
        try:
            yield
        except Exception as error:
            failures.append(f"{moment}: {type(error).__name__}: {error}")

    failures = run.failures = []
    return run
