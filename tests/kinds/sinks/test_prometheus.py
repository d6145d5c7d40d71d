import socket
import subprocess
from contextlib import suppress

import pytest
import requests

from flow_assets.core.metrics.report import Measurement
from flow_assets.kinds.sinks import prometheus
from loader.errors import ProjectError
from loader.secrets import remember
from tests.support import free_port, killed_at_end, program


@pytest.fixture
def gateway():
    address = f"127.0.0.1:{free_port()}"
    words = [program("prometheus-pushgateway", "sudo apt install prometheus-pushgateway"), "--persistence.file="]
    process = subprocess.Popen([*words, f"--web.listen-address={address}"], stderr=subprocess.DEVNULL)

    def is_ready():
        with suppress(requests.ConnectionError):
            return requests.get(f"http://{address}/-/ready").ok

    with killed_at_end(process, is_ready, "the Pushgateway"):
        yield f"http://{address}"


def held(gateway):
    """The labels of the only group, and the value of each of its gauges by name and tag."""
    (group,) = requests.get(f"{gateway}/api/v1/metrics").json()["data"]
    families = {name: family for name, family in group.items() if "push_" not in name and name != "labels"}
    assert {family["type"] for family in families.values()} == {"GAUGE"}
    series = [(name, each) for name, family in families.items() for each in family["metrics"]]
    assert all(each["labels"].get("tag") == each["labels"].get("odd_name") for _, each in series)
    return group["labels"], {(name, each["labels"].get("tag")): each["value"] for name, each in series}


def tagged(name, value, tag):
    return Measurement(name, value, {"tag": tag})


def test_odd_names_and_values_arrive_and_the_next_push_replaces_them(announce, gateway, caplog):
    labels = "{job: a/b c, empty: '', up: '..', the.status: $status, plus: ä+%2F?}"
    send = announce(f"{{kind: prometheus, url: '{gateway}/', labels: {labels}}}")
    send(
        tagged("records.in", 3, 'a/"b"\\ ü'),
        tagged("records.in", 4, ""),
        tagged("9 lives", float("nan"), remember("kq7-vx2-ttz")),
        tagged("__x_total", 1.5, "."),
    )
    assert held(gateway) == (
        {"job": "a/b c", "instance": "default", "empty": "", "up": "..", "the_status": "SUCCESS", "plus": "ä+%2F?"},
        {
            ("records_in", 'a/"b"\\ ü'): "3",
            ("records_in", None): "4",
            ("_9_lives", "***"): "NaN",
            ("_x_total", "."): "1.5",
        },
    )
    assert caplog.messages == []
    send(tagged("a.b", 1, "x"), tagged("a_b", 2, "x"))
    assert held(gateway)[1] == {("a_b", "x"): "2"}
    assert "several values of a_b have the same labels" in caplog.text


def test_a_gateway_that_is_down_hangs_or_refuses_only_warns(announce, gateway, caplog, monkeypatch):
    monkeypatch.setattr(prometheus, "_SECONDS", 2)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        ports = [free_port(), mute.getsockname()[1]]
        urls = [*(f"http://me:zq81-xk@127.0.0.1:{port}" for port in ports), f"{gateway}/wrong", "file:///x", gateway]
        announce([{"kind": "prometheus", "url": url} for url in urls])(tagged("rows", 1, "x"))
    assert [message.partition("metric sink: ")[2] for message in caplog.messages] == [
        "the push to the Pushgateway at 127.0.0.1 failed: Connection refused",
        "the push to the Pushgateway at 127.0.0.1 took longer than 2s",
        "the push to the Pushgateway at 127.0.0.1 answered 404 Not Found: 404 page not found",
        "the Pushgateway's 'url' has to start with http:// or https://",
    ]
    assert held(gateway) == ({"job": "flowman", "instance": "default"}, {("rows", "x"): "1"})


def test_an_unknown_sink_is_refused_by_name(announce, shop):
    with pytest.raises(ProjectError, match=r"default-namespace.yml:1: metric sink: the sink kind 'graphite' is not"):
        announce("{kind: graphite}")()
    checked = shop.command("check")
    assert (checked.returncode, "'graphite' is not supported" in checked.stderr) == (5, True)
