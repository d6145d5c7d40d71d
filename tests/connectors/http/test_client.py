import gzip
import logging
import socket
import ssl
import traceback

import pytest

from flow_assets.common.http.calls import call_webhook
from flow_assets.common.http.messages import Request, WebError, may_share_credentials
from loader.errors import ProjectError
from tests.certificates import certify
from tests.connectors.http.server import Answer, Raw, running_server

OK = b"HTTP/1.1 200 OK\r\n"
LOGIN = """
auth: {kind: bearer, token: tk-5512-qzv}
headers: {X-Tenant: t-9981, Cookie: sid=ck-7731-qzv, Accept-Language: nb}
params: {key: pk-3391-qzv}
"""


def moved(location, status=302, **headers):
    return Answer(status=status, headers={"Location": location, **headers})


@pytest.fixture
def secure(shop):
    """A server whose certificate is the project's `ca.pem`."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*certify(shop, "ca", "127.0.0.1"))
    with running_server(tls) as server:
        yield server


def test_passing_failures_are_retried_with_growing_waits(api, fetch, waits):
    api.on("/r", Answer(status=503), Raw(), Raw(OK + b"Content-Length: 99\r\n\r\n[7,7,7,7"), [1])
    assert fetch() == [1]
    assert [2**n / 2 <= wait <= 2**n for n, wait in enumerate(waits)] == [True] * 3


@pytest.mark.parametrize(("status", "requests"), [(500, 3), (404, 1), (401, 1), (304, 1)])
def test_retries_end_and_a_refusal_has_none(api, fetch, status, requests):
    api.on("/r", Answer(status=status))
    with pytest.raises(WebError, match=f"GET {api.url}/r answered {status}"):
        fetch("retries: 2")
    assert len(api.asked) == requests


def test_retry_after_is_honoured_up_to_a_bound(api, fetch, waits):
    dated = {"Date": "Wed, 01 Jan 2020 10:00:00 GMT", "Retry-After": "Wed, 01 Jan 2020 10:02:00 GMT"}
    asked = [{"Retry-After": 17}, dated, {"Retry-After": "soon"}, {"Retry-After": 3600}]
    api.on("/r", *(Answer(status=429, headers=headers) for headers in asked))
    with pytest.raises(WebError, match="asks to wait 3,600s"):
        fetch("retries: 9")
    assert (waits[:2], len(waits), waits[2] <= 4) == ([17, 120], 3, True)


@pytest.mark.parametrize(
    ("answer", "limit", "message"),
    [
        (Raw(b"", b""), "timeout", "was silent for 0.2s"),
        (Raw(OK + b"\r\n[", b""), "timeout", "was silent for 0.2s"),
        (Raw(OK + b"X-Slow: ", b"a"), "totalTimeout", "took longer than 0.2s"),
        (Raw(OK + b"\r\n[1]", b" "), "totalTimeout", "took longer than 0.2s"),
        (Raw(OK + b"Content-Length: 999999\r\n\r\n", b" "), "totalTimeout", "took longer than 0.2s"),
    ],
    ids=["silent", "silent in the body", "dripping header", "dripping body", "dripping body with a length"],
)
def test_a_slow_server_is_left(api, fetch, answer, limit, message):
    api.on("/r", answer)
    with pytest.raises(WebError, match=message) as caught:
        fetch(f"{limit}: 0.2s\nretries: 0")
    assert limit in caught.value.hint


def test_the_size_counts_unpacked_bytes_of_all_pages_as_they_come(api, fetch):
    packed = Answer(
        gzip.compress(b"[1]" + b" " * 600_000), headers={"Content-Encoding": "gzip", "Link": "<2>;rel=next"}
    )
    api.on("/r", packed)
    api.on("/2", packed)
    api.on("/endless", Raw(OK + b"\r\n", b" " * 500_000))
    assert fetch("maxSize: 1MB") == [1]
    for keys, url in [("paging: link", "$api/r"), ("", "$api/endless")]:
        with pytest.raises(WebError, match="more than 1,000,000 bytes"):
            fetch(f"maxSize: 1MB\n{keys}", url)


def test_credentials_follow_a_redirect_only_on_the_same_server_and_never_come_back(api, other, fetch):
    api.on("/r", moved("/near", **{"Set-Cookie": "s=1"}))
    api.on("/near", moved(f"{other.url}/far", 307))
    other.on("/far", moved(f"{api.url}/back"))
    api.on("/back", [1])
    assert fetch(LOGIN) == [1]
    names = ["Authorization", "X-Tenant", "Cookie", "Accept-Language"]
    assert [api.asked[1].headers[name] for name in names] == ["Bearer tk-5512-qzv", "t-9981", "sid=ck-7731-qzv", "nb"]
    for asked in (other.asked[0], api.asked[2]):
        assert ([asked.headers[name] for name in names], asked.query) == ([None, None, None, "nb"], {})


def test_a_body_stays_with_its_server(api, other, fetch):
    api.on("/r", moved("/near", 308))
    api.on("/near", moved(f"{other.url}/far", 307), moved(f"{other.url}/far", 303))
    other.on("/far", [1])
    with pytest.raises(WebError, match="a body is not sent on"):
        fetch("json: {a: b}")
    assert (api.asked[1].json, other.asked) == ({"a": "b"}, [])
    assert fetch("json: {a: b}") == [1]
    assert [(asked.method, asked.body) for asked in other.asked] == [("GET", b"")]


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("/r", "redirected more than 10 times"),
        ("OTHER/far?k=pk-3391-qzv", "with a credential in the URL"),
        ("ftp://127.0.0.1:PORT/far", "no plain http or https URL"),
        ("http://someone@127.0.0.1:PORT/far", "no plain http or https URL"),
    ],
)
def test_a_bad_redirect_is_refused(api, other, fetch, location, message):
    api.on("/r", moved(location.replace("OTHER", other.url).replace("PORT", str(other.server_port))))
    with pytest.raises(WebError, match=message):
        fetch(LOGIN)
    assert other.asked == []


def test_a_failure_after_a_redirect_names_the_server_that_failed(api, other, fetch):
    api.on("/r", moved(f"{other.url}/far?sig=sg-6604-qzv"))
    other.on("/far", Raw())
    with pytest.raises(WebError, match=f"GET {other.url}/far failed"):
        fetch("retries: 1")
    assert (len(api.asked), len(other.asked)) == (2, 2)


def test_only_an_upgrade_changes_the_origin_and_keeps_credentials():
    shared = ["http://a.test:80/x", "http://A.test", "https://a.test/"]
    others = ["http://b.test/", "http://a.test:81/", "https://a.test:8443/", "http://a.test.b.test/"]
    assert [url for url in shared + others if may_share_credentials("http://a.test/", url)] == shared
    assert not may_share_credentials("https://a.test:8443/", "http://a.test:8443/")


def test_a_certificate_needs_its_authority_and_a_downgrade_loses_the_login(api, secure, fetch, waits):
    secure.on("/r", moved(f"{api.url}/plain"))
    api.on("/plain", [1])
    with pytest.raises(WebError, match="certificate is not trusted"):
        fetch(LOGIN, f"{secure.url}/r")
    with pytest.raises(ProjectError, match="holds no certificate"):
        fetch("caFile: project.yml", f"{secure.url}/r")
    assert (fetch(LOGIN + "caFile: ca.pem", f"{secure.url}/r"), waits) == ([1], [])
    assert [server.asked[0].headers["Authorization"] for server in (secure, api)] == ["Bearer tk-5512-qzv", None]


def test_a_webhook_trusts_the_systems_authorities(secure, shop, monkeypatch):
    secure.on("/r", [1])
    monkeypatch.delenv("REQUESTS_CA_BUNDLE", raising=False)
    with pytest.raises(WebError, match="certificate is not trusted"):
        call_webhook(Request(f"{secure.url}/r"), 10)
    monkeypatch.setenv("SSL_CERT_FILE", str(shop.folder / "ca.pem"))
    call_webhook(Request(f"{secure.url}/r"), 10)
    assert len(secure.asked) == 1


def test_netrc_is_not_read(api, shop, fetch, monkeypatch):
    monkeypatch.setenv("NETRC", str(shop.put("netrc", "machine 127.0.0.1 login me password nr-2281-qzv")))
    api.on("/r", moved("/near"))
    api.on("/near", [1])
    assert fetch() == [1]
    assert [asked.headers["Authorization"] for asked in api.asked] == [None, None]


def test_no_error_or_log_shows_a_query_or_an_echoed_credential(api, fetch, caplog):
    caplog.set_level(logging.DEBUG)
    api.on("/r", lambda asked: Answer({"you": str(asked.headers), "session_token": "new-8812-qzv"}, 500))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for base, message in [
            (api.url, "answered 500.*session_token"),
            ("http://{}:{}".format(*deaf.getsockname()), "refused"),
        ]:
            with pytest.raises(WebError, match=message) as caught:
                fetch(LOGIN, f"{base}/r?odd=un-1200-qzv")
            assert caught.value.__context__ is None
            assert "qzv" not in traceback.format_exception_only(caught.value)[0] + caplog.text
    assert '"GET /r HTTP' in caplog.text


def test_a_conditional_download_streams_into_a_file_or_leaves_it(api, relation, tmp_path):
    api.on("/a.gz", lambda asked: Answer(status=304) if asked.headers["If-None-Match"] else b"archive")
    with relation().client() as client, open(tmp_path / "a.gz", "wb") as file:
        requests = [Request(f"{api.url}/a.gz", headers=headers) for headers in ({}, {"If-None-Match": '"1"'})]
        assert [client.download(request, file).status for request in requests] == [200, 304]
    assert (tmp_path / "a.gz").read_bytes() == b"archive"
