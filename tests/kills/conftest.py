from collections import Counter
from contextlib import contextmanager

import pytest

from flow_assets.storage import commit_protocols
from tests.connectors.jdbc.servers import VENDORS
from tests.kills.faults import small_disk
from tests.kills.killer import Build
from tests.kills.matrix import SEED
from tests.kills.places import S3, Disk, shared_loader
from tests.kills.scenarios import Site
from tests.kills.steps import refuse_exchange
from tests.kills.tables import TableSite
from tests.storage.faulty_proxy import faulty_proxy


def pytest_terminal_summary(terminalreporter):
    """Counts what was done, for the figures in the docs."""
    reports = (report for outcome in ("passed", "failed") for report in terminalreporter.stats.get(outcome, []))
    done = Counter(kind for report in reports if "tests/kills" in report.nodeid for kind, _ in report.user_properties)
    if done:
        terminalreporter.write_line(f"SEED={SEED}; " + ", ".join(f"{kind}: {n}" for kind, n in sorted(done.items())))


@pytest.fixture
def site(scenario, shop, request, monkeypatch):
    """For the test's `scenario`. It has yet to be prepared."""
    if scenario.store in VENDORS:
        return TableSite(scenario, shop, request.getfixturevalue("new_database")(scenario.store))
    monkeypatch.setattr("botocore.session.create_loader", shared_loader)
    if scenario.store == "nfs":
        monkeypatch.setattr(commit_protocols, "exchange", refuse_exchange)
    return Site(scenario, shop, S3(request.getfixturevalue("bucket")) if scenario.store == "s3" else Disk(shop.data))


@pytest.fixture
def disk(tmp_path):
    """A small one, which holds the project, its state and its data."""
    with small_disk(tmp_path):
        yield tmp_path


@pytest.fixture
def proxy(minio, bucket, monkeypatch):
    with faulty_proxy(minio.port) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        yield server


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
