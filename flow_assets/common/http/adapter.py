"""A transport adapter for `requests` that adds what the library lacks: a deadline and a size limit."""

from __future__ import annotations

import logging
import os
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from io import BytesIO
from typing import IO, Any

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.utils import get_environ_proxies

from flow_assets.common.http.messages import RequestLimits
from flow_assets.common.http.redaction import IS_URL_SECRET, redact_log_record

# Neither library wraps the ValueError of a URL or header that cannot be sent.
FAILURES = (OSError, ValueError, urllib3.exceptions.HTTPError)
_CHUNK = 1 << 16

for _logger in ("urllib3.connectionpool", "urllib3.connection"):
    logging.getLogger(_logger).addFilter(redact_log_record)


class DeadlinePassed(Exception):
    """The whole reply did not arrive within the total time-out."""


class TooLarge(Exception):
    """The replies together exceed the size limit."""


class LimitingAdapter(HTTPAdapter):
    """Writes the body of a success to `output`, if there is one. Any other response keeps the start of its body."""

    def __init__(self, limits: RequestLimits) -> None:
        super().__init__()
        self._limits, self.received, self.is_url_secret = limits, 0, False
        self.output: IO[bytes] | None = None

    def send(self, request: requests.PreparedRequest, *_: Any, **__: Any) -> requests.Response:
        deadline = time.monotonic() + self._limits.total
        try:
            with self._open(request) as response:
                start = self._read(response, deadline)
        except FAILURES:
            if time.monotonic() >= deadline:
                raise DeadlinePassed from None
            raise
        # The session would read the body of a redirect without a limit, and take cookies from the real stream.
        response.raw = BytesIO(start)
        return response

    def _open(self, request: requests.PreparedRequest) -> requests.Response:
        """Waits for the headers in a thread, since a socket's time-out starts again with each byte that arrives."""
        trusted = self._limits.ca_file or os.environ.get("REQUESTS_CA_BUNDLE") or True
        head: Future[requests.Response] = Future()

        def send() -> None:
            IS_URL_SECRET.set(self.is_url_secret)
            try:
                proxies = get_environ_proxies(str(request.url))
                head.set_result(HTTPAdapter.send(self, request, True, self._limits.silence, trusted, proxies=proxies))
            except Exception as error:
                head.set_exception(error)

        threading.Thread(target=send, daemon=True).start()
        try:
            return head.result(self._limits.total)
        except BaseException:
            head.add_done_callback(lambda late: None if late.exception() else late.result().close())
            raise

    def _read(self, response: requests.Response, deadline: float) -> bytes:
        raw = response.raw

        def cut() -> None:
            with suppress(*FAILURES, RuntimeError):
                raw.shutdown()

        watchdog = threading.Timer(deadline - time.monotonic(), cut)
        watchdog.daemon = True
        watchdog.start()
        try:
            if not 200 <= response.status_code < 300:
                with suppress(*FAILURES):
                    return next(raw.stream(_CHUNK, decode_content=True), b"")
            elif self.output is not None:
                self._copy(raw, self.output, deadline)
            return b""
        finally:
            watchdog.cancel()

    def _copy(self, raw: urllib3.HTTPResponse, output: IO[bytes], deadline: float) -> None:
        output.seek(0)
        output.truncate()
        for chunk in raw.stream(_CHUNK, decode_content=True):
            if self.received + output.tell() + len(chunk) > self._limits.size:
                raise TooLarge
            output.write(chunk)
        # A body without a length looks whole after the cut.
        if time.monotonic() >= deadline:
            raise DeadlinePassed
        self.received += output.tell()
