"""Single requests whose limits no YAML key sets: those of hooks, webhooks, metric sinks and project files."""

import os
import ssl
from dataclasses import replace
from urllib.parse import urlsplit

from flow_assets.common.http.messages import MOST_REDIRECTS, Refused, Request, RequestLimits, WebError, origin_of
from loader.limits import FILE_BYTES


def _system_authorities() -> str | None:
    """These calls have no `caFile`, so they trust what the system does, which `SSL_CERT_FILE` overrides."""
    paths = ssl.get_default_verify_paths()
    return os.environ.get("REQUESTS_CA_BUNDLE") or paths.cafile or paths.capath


def send_once(request: Request, seconds: float, redirects: int = MOST_REDIRECTS) -> None:
    """Sends the request without retries, and does not read the body of a success."""
    from flow_assets.common.http.client import Client

    try:
        with Client(RequestLimits(seconds, seconds, 0, 0, _system_authorities(), redirects)) as client:
            client.download(request, None)
    except WebError as error:
        # The hints name keys that only relations have.
        error.hint = None
        raise


def call_webhook(request: Request, seconds: float) -> None:
    """An error names only the host, since the URL often is a secret and the reply may quote it."""
    label = f"the call to {urlsplit(request.url).hostname}"
    if origin_of(request.url) is None:
        raise WebError(f"{label} failed: its URL holds a login, or is not valid")
    try:
        send_once(replace(request, label=label), seconds)
    except Refused as error:
        raise WebError(f"{label} failed: the server answered {error.status}") from None


def fetch_project_file(url: str) -> tuple[bytes, str | None]:
    """Returns the body and its declared charset. A failure is an `OSError`, as it is for a local file."""
    from flow_assets.common.http.client import Client

    try:
        with Client(RequestLimits(30, 600, 0, FILE_BYTES.most, _system_authorities())) as client:
            reply, body = client.fetch(Request(url))
    except WebError as error:
        raise OSError(error.message) from None
    return body, reply.charset
