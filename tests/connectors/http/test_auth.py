import time
from base64 import b64decode

import pytest

from flow_assets.common.http.messages import WebError
from loader.errors import ProjectError
from loader.secrets import redact
from tests.connectors.http.server import Answer

OAUTH = "auth: {kind: oauth2, tokenUrl: $api/token, clientId: app, clientSecret: cs+4471-qzv, %s}"


def token(number, **more):
    return {"access_token": f"at-{number}-8821-qzv", "expires_in": 3600, **more}


def tokens_sent(api):
    return [asked.headers["Authorization"].split("-")[1] for asked in api.to("/r")]


def test_basic_is_utf8_and_masked(api, fetch):
    api.on("/r", [1])
    fetch("auth: {kind: basic, username: zoë, password: 'pw:€-1189'}")
    scheme, encoded = api.asked[0].headers["Authorization"].split()
    assert (scheme, b64decode(encoded).decode(), redact(encoded)) == ("Basic", "zoë:pw:€-1189", "***")


def test_a_missing_secret_loads_but_is_not_sent(api, relation):
    source = relation("""auth: {kind: bearer, token: "$System.getenv('NO_SUCH_TOKEN')"}""")
    with pytest.raises(ProjectError, match=r"main.yml:5.*'token' is empty"):
        list(source.pages())
    assert api.asked == []


def test_client_credentials_are_exchanged_again_only_on_expiry(api, fetch, monkeypatch):
    api.on("/token", token(1), token(2))
    api.on("/r", [1])
    for now in (0, 3000, 3590):
        monkeypatch.setattr(time, "time", lambda now=now: 1e9 + now)
        fetch(OAUTH % "params: {scope: read all}")
    assert tokens_sent(api) == ["1", "1", "2"]
    assert api.asked[0].form == {"grant_type": "client_credentials", "scope": "read all"}
    assert b64decode(api.asked[0].headers["Authorization"].split()[1]) == b"app:cs%2B4471-qzv"


def test_a_rotated_refresh_token_serves_the_next_relation(api, fetch):
    api.on("/token", token(1, expires_in=0, refresh_token="rt-2-5519-qzv"), token(2, expires_in="0"), token(3))
    api.on("/r", [1])
    for _ in range(3):
        fetch(OAUTH % "refreshToken: rt-1-5519-qzv, secretInBody: true")
    fields = {"grant_type": "refresh_token", "client_id": "app", "client_secret": "cs+4471-qzv"}
    assert [asked.form for asked in api.to("/token")] == [
        fields | {"refresh_token": f"rt-{number}-5519-qzv"} for number in (1, 2, 2)
    ]
    assert redact("rt-2-5519-qzv at-3-8821-qzv") == "*** ***"


def test_a_401_renews_the_token_once(api, fetch):
    api.on("/token", token(1), token(2), token(3))
    api.on("/r", Answer(status=401), [1], lambda asked: Answer(asked.headers["Authorization"], 401))
    assert fetch(OAUTH % "") == [1]
    with pytest.raises(WebError, match=r'401 Unauthorized: "Bearer \*\*\*"'):
        fetch(OAUTH % "")
    assert tokens_sent(api) == ["1", "2", "2", "3"]


def test_a_failing_token_server_is_named_and_the_secret_goes_nowhere_else(api, other, fetch):
    elsewhere = Answer(status=307, headers={"Location": f"{other.url}/token"})
    api.on("/token", Answer({"error": "invalid_grant"}, 400), b"access_token=x", elsewhere)
    for message in ("answered 400.*invalid_grant", "gave no JSON with an 'access_token'", "leads to.*not sent on"):
        with pytest.raises(WebError, match=f"POST {api.url}/token {message}"):
            fetch(OAUTH % "secretInBody: true")
    assert api.to("/r") == other.asked == []
