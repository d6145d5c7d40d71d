"""Logins, TLS, and what works without a broker or its client."""

import socket
import ssl
import sys
from contextlib import contextmanager, suppress
from select import select
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread

import pytest

from flow_assets import load_definitions
from flow_assets.common.errors import StorageError
from loader.errors import ProjectError, Unconfigured
from tests.certificates import certify
from tests.connectors.pulsar.conftest import define, forbid_spark, people
from tests.support import contents, free_port

TOKEN = "eyJhbGciOi.c2hvcA.s3cr3t"


@contextmanager
def tls_in_front(shop, pulsar_url, host="localhost"):
    """pulsar-lite has neither TLS nor logins. This asks for a client certificate, and gives what clients have sent."""
    tls, heard = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), bytearray()
    tls.load_cert_chain(*certify(shop, "server", host))
    tls.load_verify_locations(certify(shop, "client")[0])
    tls.verify_mode, behind = ssl.CERT_REQUIRED, ("127.0.0.1", int(pulsar_url.rpartition(":")[2]))

    class Relay(BaseRequestHandler):
        def handle(self):
            with (
                suppress(OSError),
                tls.wrap_socket(self.request, True) as near,
                socket.create_connection(behind) as far,
            ):
                while data := (side := select([near, far], [], [])[0][0]).recv(1 << 16):
                    heard.extend(data if side is near else b"")
                    (far if side is near else near).sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        shop.environment["pulsar"] = f"pulsar+ssl://localhost:{server.server_address[1]}"
        yield heard
        server.shutdown()


def first_request(shop):
    """pulsar-lite answers a lookup with its own address, which has no TLS."""
    relation = shop.load().scope().entity("relation", "people")
    with relation.connect() as broker:
        broker.reach(relation.topic_name)


CERTIFIED = "certFile: client.pem; certKeyFile: client.key"


@pytest.mark.parametrize(("keys", "login"), [(f"; token: {TOKEN}", TOKEN), ("", "tls")], ids=["token", "certificate"])
def test_the_login_reaches_the_broker_through_tls(shop, topics, pulsar_url, keys, login):
    define(shop, f"{CERTIFIED}; caFile: server.pem{keys}")
    with tls_in_front(shop, pulsar_url) as heard:
        first_request(shop)
    assert login.encode() in heard


@pytest.mark.parametrize(("authority", "host"), [("client", "localhost"), ("server", "other.invalid")])
def test_a_broker_that_is_not_trusted_or_has_another_name_gets_no_token(shop, topics, pulsar_url, authority, host):
    define(shop, f"{CERTIFIED}; caFile: {authority}.pem; timeout: 1s; token: {TOKEN}")
    with tls_in_front(shop, pulsar_url, host) as heard, pytest.raises(StorageError, match="caFile"):
        first_request(shop)
    assert not heard


def test_the_token_is_in_no_output_and_no_state(shop, topics, connect_url):
    define(shop, f"token: {TOKEN}; logTopic: $topics/log")
    topics.send("people", *people(1), {"id": TOKEN})
    commands = [("-X", "--spark-master", connect_url, "job", "build", "main"), ("relation", "inspect", "people")]
    results = [shop.command(*words) for words in commands]
    assert [result.returncode for result in results] == [0, 0]
    kept = [*contents(shop.folder / ".flow-assets").values(), *contents(shop.data).values()]
    said = [*(result.stdout + result.stderr for result in results), *map(str, topics.records("log"))]
    assert len(said) == 3
    assert not any(TOKEN.encode() in content for content in [*kept, *map(str.encode, said)])


def test_a_closed_port_is_named_with_the_line(shop):
    define(shop, "timeout: 1h; logTopic: log")
    shop.environment |= {"pulsar": (url := f"pulsar://127.0.0.1:{free_port()}"), "topics": "public/default"}
    forbid_spark(shop)
    assert list(load_definitions(shop.folder, environment=shop.environment).assets)
    with pytest.raises(StorageError, match=rf"(?s)main.yml:\d+.*cannot reach a broker at {url}: Connection refused"):
        shop.build()


def test_a_silent_server_is_not_taken_for_an_empty_topic(shop):
    define(shop, "timeout: 1s")
    with socket.create_server(("127.0.0.1", 0)) as server:
        shop.environment |= {"pulsar": f"pulsar://127.0.0.1:{server.getsockname()[1]}", "topics": "public/default"}
        with pytest.raises(StorageError, match="cannot reach the topic people"):
            shop.build()


def test_without_the_extra_the_project_loads_and_a_build_gives_the_command(shop, topics, monkeypatch):
    define(shop)
    hidden = shop.write("hidden/pulsar.py", "raise ImportError").parent
    assert shop.command("check", env={"PYTHONPATH": str(hidden)}).returncode == 0
    monkeypatch.setitem(sys.modules, "pulsar", None)
    with pytest.raises(ProjectError, match=r"pip install 'flow-assets\[pulsar\]'"):
        shop.build()


def test_a_blank_url_leaves_its_targets_out(shop):
    define(shop, "logTopic: log")
    shop.edit("main: {targets: store}", "main: {targets: []}\n  live: {targets: store}")
    shop.environment |= {"pulsar": "", "topics": "public/default"}
    assert shop.command("check").returncode == 0
    assert not load_definitions(shop.folder, environment=shop.environment).assets
    with pytest.raises(Unconfigured, match="it has no 'url'"):
        shop.build(job="live")


@pytest.mark.parametrize(
    ("keys", "url", "problem"),
    [
        ("", "pulsar://me:s3cr3t@127.0.0.1", "'url' is not a broker's"),
        ("deadLetterTopic: people", "pulsar://127.0.0.1", "is the topic itself"),
        ("logTopic: a b", "pulsar://127.0.0.1", "not the name of a persistent topic"),
        ("receiverQueueSize: 0", "pulsar://127.0.0.1", "'receiverQueueSize' has to be from 1"),
        ("maxMessages: 0", "pulsar://127.0.0.1", "'maxMessages' has to be 1 or more"),
        ("messageColumns: {key: ID}", "pulsar://127.0.0.1", "there are two columns 'id'"),
        ("caFile: main.yml", "pulsar://127.0.0.1", "asks for no TLS"),
        ("certFile: main.yml", "pulsar+ssl://127.0.0.1", "go together"),
    ],
)
def test_a_mistake_is_found_on_loading(shop, keys, url, problem):
    define(shop, keys)
    shop.environment |= {"pulsar": url, "topics": "public/default"}
    with pytest.raises(ProjectError, match=rf"main.yml:\d+.*{problem}") as caught:
        shop.load().scope().entity("relation", "people")
    assert "s3cr3t" not in str(caught.value)
