"""The HTTP client: a `requests` session with urllib3's retry policy, and errors that show no credential."""

from __future__ import annotations

import logging
import ssl
from contextlib import suppress
from dataclasses import replace
from http.client import responses
from io import BytesIO
from time import sleep
from typing import IO, Self

import requests
from urllib3.exceptions import HTTPError, InvalidHeader
from urllib3.util.retry import RequestHistory, Retry

from flow_assets.common.http.adapter import FAILURES, DeadlinePassed, LimitingAdapter, TooLarge
from flow_assets.common.http.messages import Refused, Reply, Request, RequestLimits, WebError
from flow_assets.common.http.redaction import excerpt
from loader.errors import counted
from loader.secrets import remember

log = logging.getLogger(__name__)

_LONGEST_WAIT = 300
_DEFAULT_HEADERS = {"User-Agent": "flow-assets", "Accept": "*/*", "Accept-Encoding": "gzip, deflate"}
_RETRY = Retry(
    allowed_methods=None,
    status_forcelist=(408, 429, 500, 502, 503, 504),
    backoff_factor=0.25,
    backoff_jitter=0.5,
    backoff_max=30,
    # urllib3 does not pause after the first failure, so the count starts at one.
    history=(RequestHistory(None, None, None, None, None),),
)


class _Interrupted(WebError):
    """No whole reply came. Another attempt may succeed."""


class _Session(requests.Session):
    """Follows redirects by the rules of `Request.toward`, and reads neither ~/.netrc nor cookies."""

    original: Request
    current: Request
    """The last request of the chain of redirects, which an error has to name."""

    def __init__(self, adapter: LimitingAdapter, redirects: int) -> None:
        super().__init__()
        self.trust_env, self.max_redirects = False, redirects
        self.headers.clear()
        self.headers.update(_DEFAULT_HEADERS)
        self.mount("http://", adapter)
        self.mount("https://", adapter)

    def get_redirect_target(self, resp: requests.Response) -> str | None:
        return super().get_redirect_target(resp) if self.max_redirects else None

    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        """`requests` would send another server the body, and every header but `Authorization` and `Cookie`."""
        sent, headers = response.request, prepared_request.headers
        if "Cookie" in sent.headers:
            headers["Cookie"] = sent.headers["Cookie"]
        body = self.original.body if prepared_request.body else None
        names = dict.fromkeys(headers, "")
        hop = replace(self.original, url=response.url, method=str(sent.method), headers=names, body=body)
        self.current = hop.toward(str(prepared_request.url))
        for name in names.keys() - self.current.headers.keys():
            del headers[name]
        headers.setdefault("Accept-Encoding", _DEFAULT_HEADERS["Accept-Encoding"])
        for secret in self.current.credentials():
            remember(secret)


class Client:
    """Keeps connections open between requests. The size limit is for all of its replies together."""

    def __init__(self, limits: RequestLimits) -> None:
        self._limits, self._adapter = limits, LimitingAdapter(limits)
        self._session = _Session(self._adapter, limits.redirects)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def fetch(self, request: Request) -> tuple[Reply, bytes]:
        body = BytesIO()
        return self.download(request, body), body.getvalue()

    def download(self, request: Request, into: IO[bytes] | None) -> Reply:
        """Streams the body of a success. Raises for any other status, except 304 to a conditional request."""
        for secret in request.credentials():
            remember(secret)
        self._adapter.output, self._adapter.is_url_secret = into, bool(request.label)
        reply = self._send_with_retries(request)
        if reply.status == 401 and reply.request.auth and reply.request.auth.expire_token():
            reply = self._send_with_retries(request)
        is_conditional = any(name.lower().startswith("if-") for name in reply.request.headers)
        if 200 <= reply.status < 300 or (reply.status == 304 and is_conditional):
            return reply
        raise Refused(reply, ": ".join(filter(None, [_status_line(reply), excerpt(reply.error_text)])))

    def _send_with_retries(self, request: Request) -> Reply:
        """An adapter's own `max_retries` would not cover the body, the deadline, or a token that expires meanwhile."""
        retry = _RETRY.new(total=self._limits.retries)
        while left := retry.total:
            retry = retry.increment()
            wait = retry.get_backoff_time()
            # Outside the `try`, since the request for a token has retries of its own.
            headers = self._headers(request)
            try:
                reply = self._send(request, headers)
            except _Interrupted as error:
                problem = error.message
            else:
                if not retry.is_retry(request.method, reply.status):
                    return reply
                problem, wait = _status_line(reply), max(wait, _retry_after(reply))
            if wait > _LONGEST_WAIT:
                message = f"{problem}, and asks to wait {wait:,.0f}s, which is more than {_LONGEST_WAIT}s"
                raise WebError(message, hint="Build again later.")
            log.warning("%s; trying again in %.0fs (%s left)", problem, wait, counted(left, "attempt"))
            sleep(wait)
        return self._send(request, self._headers(request))

    def _headers(self, request: Request) -> dict[str, bytes]:
        login = {"Authorization": request.auth.header(self._limits)} if request.auth else {}
        headers = {**request.headers, **login}
        for name, value in headers.items():
            if not (name + value).isprintable():
                raise WebError(f"the header '{name}' holds a line break or another control character")
        return {name: value.strip().encode() for name, value in headers.items()}

    def _send(self, request: Request, headers: dict[str, bytes]) -> Reply:
        # A paging link may carry credentials of the server's own making, which it is free to pass on.
        ours = (request.withheld or request.credentials()) | (request.auth.credentials() if request.auth else set())
        self._session.original = self._session.current = request = replace(request, withheld=frozenset(ours))
        try:
            response = self._session.request(request.method, request.url, headers=headers, data=request.body)
        except (*FAILURES, DeadlinePassed, TooLarge) as error:
            failure = self._explain(error)
        else:
            answered = _as_redirected(request, response.request) if response.history else request
            return Reply(answered, response.status_code, response.headers, response.content.decode(errors="replace"))
        # Raised out here, since the library's error holds the whole URL and would be kept as the context.
        raise failure

    def _explain(self, error: BaseException) -> WebError:
        request, limits, root = self._session.current, self._limits, error
        while inner := root.__cause__ or root.__context__:
            root = inner
        if isinstance(error, TooLarge):
            together = " with the pages before it" * bool(self._adapter.received)
            return WebError(f"{request} gave more than {limits.size:,} bytes{together}", hint="Raise 'maxSize'.")
        if isinstance(error, DeadlinePassed):
            return _Interrupted(f"{request} took longer than {limits.total:g}s", hint="Raise 'totalTimeout'.")
        if isinstance(root, TimeoutError):
            return _Interrupted(f"{request} was silent for {limits.silence:g}s", hint="Raise 'timeout'.")
        if isinstance(error, requests.TooManyRedirects):
            return WebError(f"{self._session.original} was redirected more than {limits.redirects} times")
        if isinstance(root, ssl.SSLCertVerificationError):
            message = f"{request}: the server's certificate is not trusted: {root.verify_message}"
            return WebError(message, hint="Name the certificate of its authority under 'caFile'.")
        if isinstance(error, ValueError):
            return WebError(f"{request} cannot be sent: its URL, a header or a redirect is not valid")
        reason = excerpt(getattr(root, "strerror", None) or str(root))
        is_transient = isinstance(error, requests.RequestException | HTTPError)
        return (_Interrupted if is_transient else WebError)(f"{request} failed: {reason}")


def _as_redirected(request: Request, sent: requests.PreparedRequest) -> Request:
    """Returns what is left of the request after its redirects."""
    headers = {name: value for name, value in request.headers.items() if name in sent.headers}
    body, auth = request.body if sent.body else None, request.auth if "Authorization" in sent.headers else None
    return replace(request, url=str(sent.url), method=str(sent.method), headers=headers, body=body, auth=auth)


def _status_line(reply: Reply) -> str:
    return f"{reply.request} answered {reply.status} {responses.get(reply.status, '')}".strip()


def _retry_after(reply: Reply) -> float:
    """Returns seconds. Unlike urllib3, it counts a date from the server's clock, and rounds a fraction up."""
    if (until := reply.header_time("Retry-After")) and (now := reply.header_time("Date")):
        return (until - now).total_seconds()
    whole, _, fraction = reply.headers.get("Retry-After", "").partition(".")
    with suppress(InvalidHeader):
        return _RETRY.parse_retry_after(whole) + bool(fraction.strip("0 "))
    return 0
