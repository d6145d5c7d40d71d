"""How a broker is reached."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

from flow_assets.connectors.pulsar.names import TopicName
from loader.errors import Unconfigured, located
from loader.models import Mark, Model
from loader.quantities import Span
from loader.references import ProjectFile
from loader.resources import Resource
from loader.templating.unknown import is_unknown

if TYPE_CHECKING:
    from flow_assets.connectors.pulsar.broker import Broker

_HOST = r"([\w.-]+|\[[0-9a-fA-F:]+\])(:\d+)?"
_URL = rf"pulsar(\+ssl)?://{_HOST}(,{_HOST})*/?"


class BrokerAccess(Model):
    url: str
    """`pulsar://host:6650`, or with TLS `pulsar+ssl://host:6651`. While it is blank, what needs it is left out."""
    token: Annotated[str | None, Mark.COSMETIC] = None
    """For token authentication."""
    ca_file: Annotated[ProjectFile | None, Mark.COSMETIC] = None
    """A PEM file of the authorities to trust, in place of the usual ones."""
    cert_file: Annotated[ProjectFile | None, Mark.COSMETIC] = None
    """A client certificate in PEM format. Without a `token`, it is the login."""
    cert_key_file: Annotated[ProjectFile | None, Mark.COSMETIC] = None
    """That certificate's private key."""
    timeout: Annotated[Span, Mark.COSMETIC] = Span(seconds=10)
    """How long the broker may take over one request."""
    receiver_queue_size: Annotated[int, Mark.COSMETIC] = 1000
    """How many messages of each partition the client fetches ahead, and holds in memory."""

    def validate_access(self) -> None:
        if self.url.strip() and not (is_unknown(self.url) or re.fullmatch(_URL, self.url)):
            # Without the value, in which a login may stand.
            raise self.error("'url' is not a broker's", "Write pulsar://host:6650 or pulsar+ssl://host:6651.")
        if (self.ca_file or self.cert_file) and self.url.startswith("pulsar://"):
            raise self.error("a certificate is given, but the URL asks for no TLS", "Use pulsar+ssl://.")
        if bool(self.cert_file) != bool(self.cert_key_file):
            raise self.error("'certFile' and 'certKeyFile' go together")
        if self.timeout.total_seconds() < 1:
            raise self.error("'timeout' is less than a second", "Write it like 10s.")
        if not 1 <= self.receiver_queue_size <= 1_000_000:
            raise self.error("'receiverQueueSize' has to be from 1 to 1,000,000")

    @property
    def address(self) -> str:
        if not self.url.strip():
            with located(self.origin.location, self.origin.entity):
                raise Unconfigured("it has no 'url'", hint="If that comes from a variable, set it with -D.")
        return self.url

    def place(self, topic: TopicName) -> Resource:
        hosts = self.address.rpartition("://")[2].rstrip("/").lower()
        return Resource(f"pulsar://{hosts}/{topic.namespace}/{topic.name}")

    def require_client(self) -> None:
        try:
            import pulsar  # noqa: F401
        except ImportError as error:
            hint = "Run: pip install 'flow-assets[pulsar]'"
            raise self.error("Pulsar needs the package pulsar-client", hint) from error

    @contextmanager
    def connect(self) -> Iterator[Broker]:
        self.require_client()
        from flow_assets.connectors.pulsar.broker import Broker

        for file in filter(None, (self.ca_file, self.cert_file, self.cert_key_file)):
            if "-----BEGIN" not in file.content:
                raise file.origin.error(f"'{file.text}' is not in PEM format")
        with located(self.origin.location, self.origin.entity):
            broker = Broker(self)
        try:
            yield broker
        finally:
            broker.close()
