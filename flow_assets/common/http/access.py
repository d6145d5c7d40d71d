"""The YAML keys that say how to reach a web server, for any kind that does."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Annotated

from flow_assets.common.http.auth import Auth
from flow_assets.common.http.messages import RequestLimits
from flow_assets.common.http.redaction import credentials_among
from loader.models import Mark, Model
from loader.quantities import Size, Span
from loader.references import ProjectFile
from loader.secrets import remember

if TYPE_CHECKING:
    from flow_assets.common.http.client import Client


class WebAccess(Model):
    headers: dict[str, str] = {}
    """Sent with each request to the URL's own server."""
    auth: Annotated[Auth | None, Mark.COSMETIC] = None
    """A `basic`, `bearer` or `oauth2` login."""
    ca_file: Annotated[ProjectFile | None, Mark.COSMETIC] = None
    """A PEM file of the authorities to trust, in place of the usual ones."""
    timeout: Annotated[Span, Mark.COSMETIC] = Span(seconds=60)
    """How long the server may be silent."""
    total_timeout: Annotated[Span, Mark.COSMETIC] = Span(minutes=10)
    """How long one attempt at one request may take."""
    retries: Annotated[int, Mark.COSMETIC] = 3
    """Further attempts after a lost connection, a time-out, or the status 408, 429, 500, 502, 503 or 504."""
    max_size: Annotated[Size, Mark.COSMETIC] = Size(100_000_000)
    """The limit for all replies together, after decompression. More is an error."""

    def validate_access(self) -> None:
        for secret in credentials_among(self.headers.items()):
            remember(secret)
        for name in self.headers:
            if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
                raise self.error(f"'{name}' cannot be the name of a header")
            if self.auth and name.lower() == "authorization":
                raise self.error("both 'auth' and the header 'Authorization' are given", "Remove one.")
        if self.retries < 0:
            raise self.error(f"'retries' is {self.retries}", "Use 0 for none.")
        if not (self.timeout and self.total_timeout):
            raise self.error("a time-out of 0 lets no request through", "Write it like 30s or 5m.")

    def client(self) -> Client:
        from flow_assets.common.http.client import Client

        if self.ca_file and "-----BEGIN" not in self.ca_file.content:
            raise self.ca_file.origin.error(f"'{self.ca_file.text}' holds no certificate in PEM format")
        seconds = self.timeout.total_seconds(), self.total_timeout.total_seconds()
        return Client(
            RequestLimits(*seconds, self.retries, self.max_size, str(self.ca_file.path) if self.ca_file else None)
        )
