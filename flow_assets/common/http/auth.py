"""The ways to log in, and the OAuth2 tokens that this process holds."""

from __future__ import annotations

import json
import math
import threading
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic
from typing import Literal
from urllib.parse import quote, urlencode

from flow_assets.common.http.messages import Request, WebError
from flow_assets.common.http.redaction import conceal
from flow_assets.common.http.templates import Url
from loader.models import Model, yaml_key

Ask = Callable[[Request], bytes]
_KEYS = {
    "basic": {"username", "password"},
    "bearer": {"token"},
    "oauth2": {"token_url", "client_id", "client_secret", "refresh_token", "params", "secret_in_body"},
}
# Seconds. A token must outlast the request that it is sent with.
_MARGIN = 30


@dataclass(repr=False)
class _Grant:
    refresh_token: str
    access_token: str = ""
    good_until: float = -math.inf
    lock: threading.Lock = field(default_factory=threading.Lock)


# Shared by all relations and builds, since a server that rotates refresh tokens takes each only once.
_grants: dict[tuple[str, ...], _Grant] = {}


class Auth(Model):
    """How to log in to a web server."""

    kind: Literal["basic", "bearer", "oauth2"]
    username: str = ""
    """For `basic`."""
    password: str = ""
    """For `basic`."""
    token: str = ""
    """For `bearer`."""
    token_url: Url | None = None
    """For `oauth2`, as are all that follow: where tokens are handed out."""
    client_id: str = ""
    client_secret: str = ""
    refresh_token: str = ""
    """Without this key, the grant is `client_credentials`."""
    params: dict[str, str] = {}
    """More fields for the token request, such as `scope` or `audience`."""
    secret_in_body: bool = False
    """Sends the client's id and secret as fields, for a server that does not take them as a basic login."""

    def validate_definition(self) -> None:
        for secret in self.credentials():
            conceal(secret)
        if strays := sorted(self.model_fields_set - _KEYS[self.kind] - {"kind"}):
            known = ", ".join(sorted(map(yaml_key, _KEYS[self.kind])))
            raise self.error(f"'{yaml_key(strays[0])}' is no key of a {self.kind} login", f"Known: {known}.")
        if self.kind == "oauth2" and self.token_url is None:
            raise self.error("'tokenUrl' is missing")

    def credentials(self) -> set[str]:
        given = {self.password, self.token, self.client_secret, self.refresh_token}
        handed_out = {self._grant.access_token, self._grant.refresh_token} if self.kind == "oauth2" else set()
        return {secret.strip() for secret in given | handed_out} - {""}

    def header(self, ask: Ask) -> str:
        """The value for `Authorization`."""
        if self.kind == "basic":
            return _basic(self.username if self.password else self._given("username"), self.password)
        if self.kind == "bearer":
            return f"Bearer {self._given('token')}"
        with self._grant.lock:
            if monotonic() >= self._grant.good_until:
                self._renew(self._grant, ask)
            return f"Bearer {self._grant.access_token}"

    def forget_token(self) -> bool:
        """Whether the next `header` may be another."""
        if self.kind == "oauth2":
            self._grant.good_until = -math.inf
        return self.kind == "oauth2"

    def _given(self, name: str) -> str:
        """Not asked for while loading, so that `check` and `plan` need no secrets."""
        if not (value := str(getattr(self, name)).strip()):
            raise self.error(f"'{yaml_key(name)}' is empty", "Set the variable that it comes from.")
        return value

    @property
    def _grant(self) -> _Grant:
        key = (str(self.token_url), self.client_id, self.client_secret, self.refresh_token, repr(self.params))
        return _grants.setdefault(key, _Grant(self.refresh_token.strip()))

    def _token_request(self, grant: _Grant) -> Request:
        fields = {"grant_type": "client_credentials"}
        if "refresh_token" in self.model_fields_set:
            token = grant.refresh_token or self._given("refresh_token")
            fields = {"grant_type": "refresh_token", "refresh_token": token}
        headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
        client = self._given("client_id")
        secret = self.client_secret.strip() if grant.refresh_token else self._given("client_secret")
        if secret and not self.secret_in_body:
            headers["Authorization"] = _basic(quote(client, safe=""), quote(secret, safe=""))
        else:
            fields |= {"client_id": client} | ({"client_secret": secret} if secret else {})
        return Request(str(self.token_url), "POST", headers, urlencode(fields | self.params).encode())

    def _renew(self, grant: _Grant, ask: Ask) -> None:
        request, asked_at, answer = self._token_request(grant), monotonic(), None
        body = ask(request)
        with suppress(ValueError, RecursionError):
            answer = json.loads(body)
        if not (isinstance(answer, dict) and isinstance(token := answer.get("access_token"), str) and token):
            raise WebError(f"{request} gave no JSON with an 'access_token'", hint="Check 'tokenUrl'.")
        grant.access_token = conceal(token)
        if grant.refresh_token and answer.get("refresh_token"):
            grant.refresh_token = conceal(str(answer["refresh_token"]))
        grant.good_until = math.inf
        with suppress(KeyError, TypeError, ValueError):
            life = float(answer["expires_in"])
            grant.good_until = asked_at + life - min(_MARGIN, life / 2)


def _basic(username: str, password: str) -> str:
    return "Basic " + conceal(b64encode(f"{username}:{password}".encode()).decode())
