import logging
import os
import sys
from contextlib import ExitStack
from functools import cache

import pytest
from py4j.java_gateway import GatewayClient
from pyspark.errors.utils import is_debugging_enabled

from flow_assets.engines.choice import current_attempt
from tests.broker import Topics, running_broker
from tests.connectors.bigquery.emulator import running_emulator
from tests.connectors.jdbc.servers import VENDORS, Database, running
from tests.minio import Bucket, running_minio
from tests.sparks import embedded_spark, served_spark
from tests.support import Workshop, free_port, shared_data

os.environ.update(
    DAGSTER_DISABLE_TELEMETRY="1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    # Until a test names its own server, S3 is a closed port.
    AWS_ENDPOINT_URL=f"http://127.0.0.1:{free_port()}",
    # Google's client finds no credentials, and asks no metadata server for any.
    GOOGLE_APPLICATION_CREDENTIALS=os.devnull,
    NO_GCE_CHECK="true",
    FLOW_ASSETS_ENGINE=os.environ.get("FLOW_ASSETS_ENGINE", "auto"),
    SPARK_LOCAL_IP="127.0.0.1",
    PYSPARK_PYTHON=sys.executable,
)
for variable in (
    "DAGSTER_HOME",
    "FLOW_ASSETS_HOME",
    "FLOWMAN_CONF_DIR",
    "FLOWMAN_HOME",
    "SPARK_REMOTE",
    # Each of the many child processes would compile the product anew.
    "PYTHONDONTWRITEBYTECODE",
    "AWS_PROFILE",
    "AWS_ENDPOINT_URL_S3",
    "AWS_SESSION_TOKEN",
):
    os.environ.pop(variable, None)

SERVERS = {"minio", "new_database", "hive", "pulsar_url", "bigquery_emulator", "gateway", "connect_url", "page"}
SLOW_FOLDERS = {
    "bigquery", "cluster", "hive", "jdbc", "kills", "properties", "pulsar", "warm", "weather_project",
}  # fmt: skip
SLOW_CASES = {"s3", "hive", *VENDORS}


def pytest_addoption(parser):
    parser.addoption("--through-connect", action="store_true", help="reach the tests' Spark through Spark Connect")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        cases = set(map(str, item.callspec.params.values())) if hasattr(item, "callspec") else set()
        needs = (SERVERS | {"real_data"}).intersection(item.fixturenames)
        if needs or item.path.parent.name in SLOW_FOLDERS or cases & SLOW_CASES:
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI allows no skips: {report.longrepr}"
    return report


@pytest.fixture
def caplog(caplog, monkeypatch):
    """Once a query has failed, a logger of PySpark's gives pytest's handler a JSON formatter for good."""
    monkeypatch.setattr(caplog.handler, "format", logging.Formatter().format)
    return caplog


@pytest.fixture(scope="session")
def connect_port():
    return free_port()


@pytest.fixture(scope="session")
def spark(tmp_path_factory, connect_port, request):
    """The one Spark of a test process. It is a Spark Connect server too, for the tests' child processes."""
    running = served_spark if request.config.getoption("through_connect") else embedded_spark
    with running(tmp_path_factory.mktemp("spark"), connect_port) as session:
        # PySpark asks its session for this once, and that must not happen on Sail.
        is_debugging_enabled()
        yield session


@pytest.fixture(autouse=True)
def _one_spark(request, monkeypatch):
    """One that the product started in this process would take the place of the tests' own, for all later tests."""
    monkeypatch.setattr("flow_assets.engines.selection.launch", lambda *_: request.getfixturevalue("spark"))


@pytest.fixture(autouse=True)
def _no_java_on_sail(monkeypatch):
    """PySpark would quietly use the tests' Spark for what fails in a user's process, which has none."""
    send = GatewayClient.send_command

    def send_unless_on_sail(client, command, *arguments, **options):
        # The garbage collector releases Java's objects at any time.
        if current_attempt().on_sail and not command.startswith("m\n"):
            pytest.fail("an attempt on Sail has called Java")
        return send(client, command, *arguments, **options)

    monkeypatch.setattr(GatewayClient, "send_command", send_unless_on_sail)


@pytest.fixture(autouse=True)
def _engine(request, monkeypatch):
    if request.node.get_closest_marker("on_spark"):
        monkeypatch.setenv("FLOW_ASSETS_ENGINE", "spark")


@pytest.fixture(scope="session")
def connect_url(spark, connect_port):
    return f"sc://127.0.0.1:{connect_port}"


@pytest.fixture
def shop(tmp_path, request):
    """An empty project. Spark starts only if the test gets as far as needing it."""
    return Workshop(tmp_path, lambda: request.getfixturevalue("spark"))


@pytest.fixture(scope="session")
def real_data():
    return shared_data()


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with running_minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def bigquery_emulator(tmp_path_factory):
    with running_emulator(tmp_path_factory.mktemp("bigquery")) as url:
        yield url


@pytest.fixture(scope="session")
def pulsar_url(tmp_path_factory):
    with running_broker(tmp_path_factory.mktemp("pulsar")) as url:
        yield url


@pytest.fixture
def topics(pulsar_url, shop):
    """Topics of this test alone. YAML knows the broker as `$pulsar`, and their namespace as `$topics`."""
    with Topics.of(pulsar_url) as topics:
        shop.environment |= {"pulsar": pulsar_url, "topics": topics.namespace}
        yield topics


@pytest.fixture
def bucket(minio, monkeypatch):
    """An empty bucket, which this process and its children reach through the standard AWS variables."""
    for name, value in minio.environment.items():
        monkeypatch.setenv(name, value)
    return Bucket.create(minio)


@pytest.fixture(scope="session")
def new_database():
    """Makes an empty database of a vendor, whose server starts at first need."""
    with ExitStack() as servers:
        server_of = cache(lambda vendor: servers.enter_context(running(vendor)))
        yield lambda vendor: Database.create(server_of(vendor))


@pytest.fixture(params=VENDORS)
def database(request, new_database, shop):
    """An empty database, which the project knows as the connection `db`."""
    return new_database(request.param).connect(shop)
