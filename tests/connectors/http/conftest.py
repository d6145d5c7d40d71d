import textwrap

import pytest

from flow_assets.common.http import auth, client
from tests.connectors.http.server import running_server


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that the client would have slept."""
    monkeypatch.setattr(client, "sleep", (slept := []).append)
    monkeypatch.setattr(auth, "_sessions", {})
    monkeypatch.setenv("no_proxy", "*")
    return slept


@pytest.fixture
def api(shop):
    """A server, which YAML knows as `$api`."""
    with running_server() as server:
        shop.environment["api"] = server.url
        yield server


@pytest.fixture
def other():
    with running_server() as server:
        yield server


@pytest.fixture
def relation(shop, api):
    """Defines the relation `r` by its keys, and renders it with job arguments."""

    def define(keys="", url="$api/r", **arguments):
        keys = textwrap.indent(textwrap.dedent(keys), "    ")
        shop.define(f"relations:\n  r:\n    kind: http\n    url: {url}\n{keys}\n")
        return shop.load().scope(None, arguments).entity("relation", "r")

    return define


@pytest.fixture
def fetch(relation):
    """The records of such a relation, without Spark."""

    def records(*keys, **arguments):
        source = relation(*keys, **arguments)
        return [record for page in source.pages() for record in page.records(source.records)]

    return records
