"""Hooks, webhooks, sinks and project files use the client of the relations."""

import logging
import subprocess
import sys
from base64 import b64decode

import pytest

from flow_assets.common.http.calls import call_webhook, send_once
from flow_assets.common.http.messages import Request, WebError
from loader.errors import ProjectError
from tests.connectors.http.server import Answer, Raw
from tests.connectors.http.test_client import OK, moved


def test_a_webhooks_path_is_in_no_error_or_log(api, other, caplog):
    caplog.set_level(logging.DEBUG)
    api.on("/qzv", Answer(b"no such /qzv", 503), moved(f"{other.url}/qzv", 307), Raw(OK + b"X-Slow: ", b"a"))
    for problem in ("failed: the server answered 503", "leads to 127.0.0.1, and a body", "took longer than 0.5s"):
        with pytest.raises(WebError, match=f"^the call to 127.0.0.1 {problem}") as caught:
            call_webhook(Request(f"{api.url}/qzv", "POST", body=b"{}"), 0.5)
        assert ("qzv" in f"{caught.value}{caplog.text}", caught.value.hint) == (False, None)
    assert (len(api.asked), other.asked) == (3, [])


def test_a_push_takes_its_login_from_the_url_and_follows_no_redirect(api):
    api.on("/r", moved("/near"))
    with pytest.raises(WebError, match=f"^GET {api.url}/r answered 302 Found$"):
        send_once(Request(api.url.replace("//", "//me:p%40ss@") + "/r"), 5, redirects=0)
    assert [b64decode(asked.headers["Authorization"].split()[1]) for asked in api.asked] == [b"me:p@ss"]


def test_the_endless_body_of_a_redirect_or_of_a_hooks_reply_is_not_read(api):
    api.on("/r", Raw(b"HTTP/1.1 302 Found\r\nLocation: /near\r\n\r\n", b" " * 100_000))
    api.on("/near", Raw(OK + b"\r\n", b" "))
    call_webhook(Request(f"{api.url}/r"), 5)
    assert [asked.path for asked in api.asked] == ["/r", "/near"]


def test_a_project_file_comes_from_a_url(shop, api):
    shop.define("mappings: {m: {kind: sql, url: $api/old.sql}}")
    api.on("/old.sql", moved("/new.sql"))
    latin = Answer("SELECT 'é'".encode("latin-1"), headers={"Content-Type": "text/plain; charset=latin-1"})
    api.on("/new.sql", latin, Answer(status=404))
    assert shop.load().scope().entity("mapping", "m").url.content == "SELECT 'é'"
    with pytest.raises(ProjectError, match=r"main.yml:1: .*cannot read '.*old.sql': .*answered 404"):
        _ = shop.load().scope().entity("mapping", "m").url.content


@pytest.mark.parametrize("command", ["check", "plan"])
def test_a_command_that_sends_nothing_imports_no_http_library(shop, api, command):
    shop.define(f"""
        relations:
          r:
            kind: http
            url: {api.url}/r
            auth: {{kind: oauth2, tokenUrl: {api.url}/token, clientId: app, clientSecret: cs-4471-qzv}}
            schema: {{fields: {{name: a}}}}
          out: {{kind: file, format: parquet, location: out}}
        mappings: {{r: {{kind: relation, relation: r}}}}
        targets: {{out: {{kind: relation, mapping: r, relation: out}}}}
        jobs: {{main: {{targets: out, hooks: {{kind: web, jobStart: {api.url}/hook}}}}}}
    """)
    words = [sys.executable, "-X", "importtime", "-m", "flow_assets", command]
    ran = subprocess.run(words, cwd=shop.folder, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert (imported & {"loader", "requests", "authlib"}, api.asked) == ({"loader"}, [])
