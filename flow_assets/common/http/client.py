"""Sends a request until it has an answer: logs in, retries, and follows redirects."""

from __future__ import annotations

import logging
import random
from dataclasses import replace
from datetime import UTC, datetime
from http.client import responses
from io import BytesIO
from time import sleep
from typing import IO, Self

from flow_assets.common.http.exchange import Interrupted, RequestLimits, Transport
from flow_assets.common.http.messages import Refused, Reply, Request, WebError
from flow_assets.common.http.redaction import conceal, excerpt
from loader.errors import counted

log = logging.getLogger(__name__)

MOST_REDIRECTS = 10
LONGEST_WAIT = 300
_LONGEST_BACKOFF = 30
_LARGEST_TOKEN_REPLY = 1 << 20
_PASSING = (408, 429, 500, 502, 503, 504)
_REDIRECTS = (301, 302, 303, 307, 308)


class Client:
    def __init__(self, limits: RequestLimits) -> None:
        self._limits, self._line = limits, Transport(limits)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._line.close()

    def fetch(self, request: Request) -> tuple[Reply, bytes]:
        body = BytesIO()
        return self.download(request, body), body.getvalue()

    def download(self, request: Request, into: IO[bytes]) -> Reply:
        """Streams the body of a success. Raises for any other status, except 304 to a conditional request."""
        first = request
        for _ in range(MOST_REDIRECTS + 1):
            reply = self._logged_in(request, into)
            if reply.status not in _REDIRECTS or "Location" not in reply.headers:
                return _accepted(reply)
            is_repeated = reply.status in (307, 308)
            request = (reply.request if is_repeated else reply.request.as_get()).toward(reply.headers["Location"])
        raise WebError(f"{first} was redirected more than {MOST_REDIRECTS} times")

    def _logged_in(self, request: Request, into: IO[bytes]) -> Reply:
        reply = self._retried(request, into)
        if reply.status == 401 and request.auth and request.auth.forget_token():
            reply = self._retried(request, into)
        # A paging link may carry credentials of the server's own making, which it is free to pass on.
        ours = request.withheld or request.credentials()
        known = frozenset(ours | (request.auth.credentials() if request.auth else set()))
        return replace(reply, request=replace(request, withheld=known))

    def _retried(self, request: Request, into: IO[bytes]) -> Reply:
        for secret in request.credentials():
            conceal(secret)
        for attempt in range(self._limits.retries):
            # Asked each time, since a token may expire during the wait.
            headers = self._authorization(request)
            wait = min(2**attempt, _LONGEST_BACKOFF) * random.uniform(0.5, 1)
            try:
                reply = self._line.exchange(request, headers, into)
            except Interrupted as error:
                problem = error.message
            else:
                if reply.status not in _PASSING:
                    return reply
                problem, wait = _answered(reply), max(wait, _asked_wait(reply))
            if wait > LONGEST_WAIT:
                message = f"{problem}, and asks to wait {wait:,.0f}s, which is more than {LONGEST_WAIT}s"
                raise WebError(message, hint="Build again later.")
            left = counted(self._limits.retries - attempt, "attempt")
            log.warning("%s; trying again in %.0fs (%s left)", problem, wait, left)
            sleep(wait)
        return self._line.exchange(request, self._authorization(request), into)

    def _authorization(self, request: Request) -> dict[str, str]:
        return {"Authorization": request.auth.header(self._ask_for_token)} if request.auth else {}

    def _ask_for_token(self, request: Request) -> bytes:
        with Client(replace(self._limits, size=_LARGEST_TOKEN_REPLY)) as client:
            return client.fetch(request)[1]


def _answered(reply: Reply) -> str:
    return f"{reply.request} answered {reply.status} {responses.get(reply.status, '')}".strip()


def _accepted(reply: Reply) -> Reply:
    is_conditional = any(name.lower().startswith("if-") for name in reply.request.headers)
    if 200 <= reply.status < 300 or (reply.status == 304 and is_conditional):
        return reply
    hint = "Check 'auth'. Credentials are not sent on to another host or port." if reply.status in (401, 403) else None
    raise Refused(": ".join(filter(None, [_answered(reply), excerpt(reply.complaint)])), reply.status, hint)


def _asked_wait(reply: Reply) -> float:
    """Seconds. A date is counted from the server's own clock, where it tells that."""
    text = reply.headers.get("Retry-After", "").strip()
    if text.replace(".", "", 1).isdecimal():
        return float(text)
    until = reply.moment("Retry-After")
    return (until - (reply.moment("Date") or datetime.now(UTC))).total_seconds() if until else 0
