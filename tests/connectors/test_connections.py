"""An `ssh` connection logs in to a real server in tests/kinds/targets/test_sftp_upload.py."""

import json

import pytest

from loader.errors import FlowAssetsError
from loader.secrets import redact


def connection(shop, definition):
    shop.define(f"connections: {{c: {definition}}}")
    return shop.load().scope(None, {}).entity("connection", "c")


@pytest.mark.parametrize("kind", ["", "kind: jdbc,", "kind: mysql,"])
def test_a_url_with_no_known_kind_is_jdbc(shop, kind):
    found = connection(shop, f"{{{kind} url: 'jdbc:h2:$data', driver: a.B, username: u, properties: {{ssl: true}}}}")
    assert (found.kind, found.url, found.properties) == ("jdbc", f"jdbc:h2:{shop.data}", {"ssl": "true"})


def test_ssh_has_two_names_and_a_default_port(shop):
    assert connection(shop, "{kind: ssh, host: localhost}").url("in/a") == "sftp://localhost:22/~/in/a"
    assert connection(shop, "{kind: sftp, host: localhost, port: '2222'}").url("/a") == "sftp://localhost:2222/a"


@pytest.mark.parametrize("kind", ["jdbc", "impala, host: localhost, port: 21050", "ssh, host: localhost"])
def test_a_password_is_masked_and_in_no_fingerprint(shop, kind):
    password = f"open-sesame-{kind[:3]}"
    found = connection(shop, f"{{kind: {kind}, password: {password}}}")
    assert found.password == password
    assert redact(f"with {password}") == "with ***"
    assert password not in json.dumps(found.fingerprint())


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ("{kind: shh, host: localhost}", r"(?s)'shh' is not supported.*Known: .*ssh"),
        ("{kind: ssh}", "'host'"),
        ("{kind: ssh, host: localhost, port: high}", "'high'"),
    ],
)
def test_mistakes_are_explained(shop, definition, message):
    with pytest.raises(FlowAssetsError, match=message):
        connection(shop, definition)
