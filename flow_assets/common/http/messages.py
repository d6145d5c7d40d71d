"""A request, its reply, and what of a request may go on to another address."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from email.message import Message
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, quote, unquote, unquote_plus, urlencode, urljoin, urlsplit

from flow_assets.common.errors import BuildError
from flow_assets.common.http.redaction import UNMISTAKABLE, credentials_among, pairs_in, shown

if TYPE_CHECKING:
    from flow_assets.common.http.auth import Auth

MOST_REDIRECTS = 10
_PORTS = {"http": 80, "https": 443}
# Any other header may be a credential, whatever it is called.
_HARMLESS = {"accept", "accept-language", "user-agent", "if-none-match", "if-modified-since", "range"}


class WebError(BuildError):
    """A server could not be reached, refused, or gave what cannot be used."""


class Refused(WebError):
    """The server answered with a status that is no success."""

    def __init__(self, reply: Reply, message: str) -> None:
        hint = "Check 'auth'. Credentials are not sent on to another host or port."
        super().__init__(message, hint=hint if reply.status in (401, 403) else None)
        self.status = reply.status


@dataclass(frozen=True)
class RequestLimits:
    silence: float
    """Seconds to connect, and between two bytes."""
    total: float
    """Seconds for one attempt."""
    retries: int
    size: int
    """Bytes of all replies together, after decompression."""
    ca_file: str | None = None
    redirects: int = MOST_REDIRECTS


def origin_of(url: str) -> tuple[str, str, int] | None:
    """Returns scheme, host and port, or None unless it is a plain http or https URL, which all parsers read alike."""
    try:
        parts = urlsplit(url)
        if parts.scheme not in _PORTS or not parts.hostname or set(parts.netloc) & set("@\\% "):
            return None
        return parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme]
    except ValueError:
        return None


def may_share_credentials(url: str, other: str) -> bool:
    here, there = origin_of(url), origin_of(other)
    return here is not None and (there == here or (here, there) == (("http", here[1], 80), ("https", here[1], 443)))


def query_of(url: str) -> list[tuple[str, str]]:
    try:
        return parse_qsl(urlsplit(url).query, keep_blank_values=True)
    except ValueError:
        # The URL is not quoted, since a login in it could not be found and masked.
        raise BuildError("the URL's host cannot be read", hint="Write it like https://example.com/path.") from None


def with_query(url: str, pairs: list[tuple[str, str]]) -> str:
    """The pairs replace those of the same names. The rest of the query keeps its spelling."""
    parts, names = urlsplit(url), {name for name, _ in pairs}
    kept = [pair for pair in parts.query.split("&") if unquote_plus(pair.partition("=")[0]) not in names]
    return parts._replace(query="&".join(filter(None, [*kept, urlencode(pairs, quote_via=quote)]))).geturl()


@dataclass(frozen=True, repr=False)
class Request:
    url: str
    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    auth: Auth | None = None
    withheld: frozenset[str] = frozenset()
    """The credentials of the requests that led to this one."""
    label: str = ""
    """What messages call the request if its URL is a secret. Logs then leave out the URL too."""

    def __str__(self) -> str:
        return self.label or f"{self.method} {shown(self.url)}"

    def credentials(self) -> set[str]:
        in_body = pairs_in((self.body or b"").decode(errors="replace"))
        named = credentials_among([*query_of(self.url), *self.headers.items(), *in_body])
        return named | (self.auth.credentials() if self.auth else set())

    def toward(self, link: str) -> Request:
        """Returns the request for a redirect or paging link. Credentials are dropped for good at another server."""
        try:
            url = urljoin(self.url, link.strip())
        except ValueError:
            url = ""
        if origin_of(url) is None:
            raise WebError(f"{self} leads to an address that is no plain http or https URL")
        if may_share_credentials(self.url, url):
            return replace(self, url=url)
        hint = "If you trust that address, ask it directly."
        target = urlsplit(url).hostname if self.label else shown(url)
        if self.body is not None:
            raise WebError(f"{self} leads to {target}, and a body is not sent on to another server", hint=hint)
        if any(len(s) >= UNMISTAKABLE and (s in unquote(url) or s in unquote_plus(url)) for s in self.withheld):
            raise WebError(f"{self} leads to {target}, another server, with a credential in the URL", hint=hint)
        headers = {name: value for name, value in self.headers.items() if name.lower() in _HARMLESS}
        return replace(self, url=url, headers=headers, auth=None)


@dataclass(frozen=True, repr=False)
class Reply:
    request: Request
    """The request that was answered, after any redirects."""
    status: int
    headers: Mapping[str, str]
    """Their names are not case-sensitive."""
    error_text: str = ""
    """The start of the body, where the status is no success."""

    @property
    def charset(self) -> str | None:
        message = Message()
        message["Content-Type"] = self.headers.get("Content-Type", "")
        return message.get_content_charset()

    def header_time(self, header: str) -> datetime | None:
        with suppress(ValueError, OverflowError):
            moment = parsedate_to_datetime(self.headers.get(header, ""))
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        return None
