"""The ways to log in, and the OAuth2 tokens that this process holds."""

from __future__ import annotations

from base64 import b64encode
from typing import TYPE_CHECKING, Literal

from flow_assets.common.http.messages import RequestLimits
from flow_assets.common.http.templates import Url
from loader.models import Model, yaml_key
from loader.secrets import remember

if TYPE_CHECKING:
    from flow_assets.common.http.oauth2 import TokenSession

_KEYS = {
    "basic": {"username", "password"},
    "bearer": {"token"},
    "oauth2": {"token_url", "client_id", "client_secret", "refresh_token", "params", "secret_in_body"},
}
# Shared by all relations and builds, since a server that rotates refresh tokens takes each only once.
_sessions: dict[tuple[str, ...], TokenSession] = {}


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
            remember(secret)
        if strays := sorted(self.model_fields_set - _KEYS[self.kind] - {"kind"}):
            known = ", ".join(sorted(map(yaml_key, _KEYS[self.kind])))
            raise self.error(f"'{yaml_key(strays[0])}' is no key of a {self.kind} login", f"Known: {known}.")
        if self.kind == "oauth2" and self.token_url is None:
            raise self.error("'tokenUrl' is missing")

    def credentials(self) -> set[str]:
        given = {self.password, self.token, self.client_secret, self.refresh_token}
        if session := _sessions.get(self._session_key):
            given |= {session.current["access_token"], session.current["refresh_token"]}
        return {secret.strip() for secret in given} - {""}

    def header(self, limits: RequestLimits) -> str:
        """Returns the value for `Authorization`. A request for a token keeps to the limits."""
        if self.kind == "basic":
            login = f"{self.username if self.password else self._required('username')}:{self.password}"
            return "Basic " + remember(b64encode(login.encode()).decode())
        return f"Bearer {self._required('token') if self.kind == 'bearer' else self._session().access_token(limits)}"

    def expire_token(self) -> bool:
        """Makes the next `header` ask for a new token, and returns whether this login has tokens to renew."""
        if self.kind == "oauth2":
            self._session().current["expires_at"] = 0
        return self.kind == "oauth2"

    def _required(self, name: str) -> str:
        """An empty value is refused here and not while loading, so that `check` and `plan` need no secrets."""
        if not (value := str(getattr(self, name)).strip()):
            raise self.error(f"'{yaml_key(name)}' is empty", "Set the variable that it comes from.")
        return value

    @property
    def _session_key(self) -> tuple[str, ...]:
        return str(self.token_url), self.client_id, self.client_secret, self.refresh_token, repr(self.params)

    def _session(self) -> TokenSession:
        from flow_assets.common.http.oauth2 import TokenSession

        refresh_token = self._required("refresh_token") if "refresh_token" in self.model_fields_set else ""
        client_id = self._required("client_id")
        secret = self.client_secret.strip() if refresh_token else self._required("client_secret")
        if self._session_key not in _sessions:
            _sessions.setdefault(self._session_key, TokenSession(self, client_id, secret, refresh_token))
        return _sessions[self._session_key]
