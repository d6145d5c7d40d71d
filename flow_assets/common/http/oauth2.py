"""Authlib's OAuth2 client, with its requests sent through ours and its tokens masked."""

from __future__ import annotations

import json
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import requests
from authlib.integrations.requests_client import OAuth2Session

from flow_assets.common.http.client import Client
from flow_assets.common.http.messages import Request, RequestLimits, WebError
from loader.secrets import remember

if TYPE_CHECKING:
    from flow_assets.common.http.auth import Auth

_LARGEST_REPLY = 1 << 20
# A token must outlast the request that it is sent with.
_LEEWAY_SECONDS = 30


class TokenSession(OAuth2Session):
    def __init__(self, auth: Auth, client_id: str, secret: str, refresh_token: str) -> None:
        method = "client_secret_post" if secret and auth.secret_in_body else None
        expired = {"access_token": "", "refresh_token": refresh_token, "expires_at": 0}
        super().__init__(client_id, secret, method, token=expired)
        self._url, self._fields, self._lock = str(auth.token_url), auth.params, threading.Lock()

    @property
    def current(self) -> Any:
        return self.token

    def access_token(self, limits: RequestLimits) -> str:
        with self._lock:
            if self.current.is_expired(leeway=0):
                self._limits = replace(limits, size=_LARGEST_REPLY)
                (self.refresh_token if self.current["refresh_token"] else self.fetch_token)(self._url)
            return str(self.current["access_token"])

    def post(self, url: Any, data: Any = None, json: Any = None, **keys: Any) -> Any:
        prepared: Any = requests.Request("POST", url, data=data | self._fields, **keys).prepare()
        with Client(self._limits) as client:
            return client.fetch(Request(url, "POST", prepared.headers, prepared.body.encode()))

    def parse_response_token(self, resp: Any) -> Any:
        """Authlib would accept a reply without a token, and take `expires_in: 0` for no expiry."""
        (reply, body), answer = resp, None
        with suppress(ValueError, RecursionError):
            answer = json.loads(body)
        if not (isinstance(answer, dict) and isinstance(access := answer.get("access_token"), str) and access):
            raise WebError(f"{reply.request} gave no JSON with an 'access_token'", hint="Check 'tokenUrl'.")
        refresh = self.current["refresh_token"] and str(answer.get("refresh_token") or self.current["refresh_token"])
        token: dict[str, object] = {"access_token": remember(access), "refresh_token": remember(refresh)}
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            life = float(answer["expires_in"])
            token["expires_at"] = int(time.time() + life - min(_LEEWAY_SECONDS, life / 2))
        self.token = token
        return self.token
