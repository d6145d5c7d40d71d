"""One request and its reply, within a time and a size.

It uses an adapter of `requests` and no session, which would read ~/.netrc, pass cookies between ports, and read the
body of a redirect without a limit.
"""

from __future__ import annotations

import logging
import os
import ssl
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.structures import CaseInsensitiveDict
from requests.utils import get_environ_proxies

from flow_assets.common.http.messages import Reply, Request, WebError
from flow_assets.common.http.redaction import excerpt, without_queries

_CHUNK = 1 << 16
_DEFAULT_HEADERS = {"User-Agent": "flow-assets", "Accept": "*/*", "Accept-Encoding": "gzip, deflate"}
_FAILURES = (OSError, ValueError, urllib3.exceptions.HTTPError)

for _logger in ("urllib3.connectionpool", "urllib3.connection"):
    logging.getLogger(_logger).addFilter(without_queries)


class Interrupted(WebError):
    """No whole reply came. Another attempt may go better."""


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


class Transport:
    """Keeps connections open between requests, and counts what came."""

    def __init__(self, limits: RequestLimits) -> None:
        self._limits, self._adapter, self._received = limits, HTTPAdapter(), 0

    def close(self) -> None:
        self._adapter.close()

    def exchange(self, request: Request, headers: Mapping[str, str], into: IO[bytes]) -> Reply:
        """The body of a success replaces what `into` holds."""
        deadline = time.monotonic() + self._limits.total
        try:
            with self._head(request, headers) as response:
                return self._rest(request, response, into, deadline)
        except _FAILURES as error:
            failure = self._explained(request, error, is_late=time.monotonic() >= deadline)
        # Raised out here, since the library's error holds the whole URL and would be kept as the context.
        raise failure

    def _head(self, request: Request, headers: Mapping[str, str]) -> requests.Response:
        """In a thread, since a socket's time-out starts again with each byte of a dripping header."""
        merged = CaseInsensitiveDict({**_DEFAULT_HEADERS, **request.headers, **headers})
        for name, value in merged.items():
            if not (name + value).isprintable():
                raise WebError(f"the header '{name}' holds a line break or another control character")
        encoded = {name: value.strip().encode() for name, value in merged.items()}
        prepared = requests.Request(request.method, request.url, encoded, data=request.body).prepare()
        trusted = self._limits.ca_file or os.environ.get("REQUESTS_CA_BUNDLE") or True
        head: Future[requests.Response] = Future()

        def send() -> None:
            try:
                proxies = get_environ_proxies(request.url)
                head.set_result(self._adapter.send(prepared, True, self._limits.silence, trusted, proxies=proxies))
            except Exception as error:
                head.set_exception(error)

        threading.Thread(target=send, daemon=True).start()
        try:
            return head.result(self._limits.total)
        except BaseException:
            head.add_done_callback(lambda late: None if late.exception() else late.result().close())
            raise

    def _rest(self, request: Request, response: requests.Response, into: IO[bytes], deadline: float) -> Reply:
        def cut() -> None:
            with suppress(*_FAILURES, RuntimeError):
                response.raw.shutdown()

        watchdog = threading.Timer(deadline - time.monotonic(), cut)
        watchdog.daemon = True
        watchdog.start()
        try:
            if not 200 <= response.status_code < 300:
                complaint = b""
                with suppress(*_FAILURES):
                    complaint = next(response.iter_content(_CHUNK), b"")
                return Reply(request, response.status_code, response.headers, complaint.decode(errors="replace"))
            size = self._copy(request, response, into)
        finally:
            watchdog.cancel()
        # A body without a length looks whole after the cut.
        if time.monotonic() >= deadline:
            raise TimeoutError
        self._received += size
        return Reply(request, response.status_code, response.headers)

    def _copy(self, request: Request, response: requests.Response, into: IO[bytes]) -> int:
        into.seek(0)
        into.truncate()
        for chunk in response.iter_content(_CHUNK):
            if self._received + into.tell() + len(chunk) > self._limits.size:
                message = f"{request} gave more than {self._limits.size:,} bytes"
                raise WebError(message + " with the pages before it" * bool(self._received), hint="Raise 'maxSize'.")
            into.write(chunk)
        return into.tell()

    def _explained(self, request: Request, error: BaseException, is_late: bool) -> WebError:
        root = error
        while inner := root.__cause__ or root.__context__:
            root = inner
        if is_late:
            return Interrupted(f"{request} took longer than {self._limits.total:g}s", hint="Raise 'totalTimeout'.")
        if isinstance(root, TimeoutError):
            return Interrupted(f"{request} was silent for {self._limits.silence:g}s", hint="Raise 'timeout'.")
        if isinstance(root, ssl.SSLCertVerificationError):
            message = f"{request}: the server's certificate is not trusted: {root.verify_message}"
            return WebError(message, hint="Name the certificate of its authority under 'caFile'.")
        if isinstance(error, ValueError):
            return WebError(f"{request} cannot be sent: its URL or a header is not valid")
        reason = excerpt(getattr(root, "strerror", None) or str(root))
        is_passing = isinstance(error, requests.RequestException | urllib3.exceptions.HTTPError)
        return (Interrupted if is_passing else WebError)(f"{request} failed: {reason}")
