"""Keeps a writer's manifest with the broker, as the one message that a subscription leaves unacknowledged."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from flow_assets.connectors.pulsar.broker import Outgoing
from flow_assets.connectors.pulsar.names import TopicName
from flow_assets.connectors.pulsar.receiving import Inbox
from flow_assets.storage.manifest import DamagedManifest, Manifest

if TYPE_CHECKING:
    from flow_assets.connectors.pulsar.access import BrokerAccess

_SUBSCRIPTION = "flow-assets"


class TopicManifests:
    def __init__(self, inbox: Inbox) -> None:
        self._inbox, self._outdated = inbox, list(inbox.messages({}, last_is_due=True))
        self.manifest: Manifest | None = None
        if self._outdated:
            with suppress(DamagedManifest):
                latest = max(self._outdated, key=lambda message: message.position)
                self.manifest = Manifest.decode(latest.payload, f"the last message of {inbox.topic}")

    def put(self, manifest: Manifest) -> None:
        # With a key, all go to one partition.
        self._inbox.broker.send([Outgoing(self._inbox.topic, manifest.encode(), key="manifest")])
        self._inbox.acknowledge(self._outdated)
        self.manifest, self._outdated = manifest, []


@contextmanager
def open_ledger(access: BrokerAccess, topic: TopicName, patient: bool) -> Iterator[TopicManifests]:
    """Keeps out the same writer on any other machine."""
    with access.connect() as broker:
        subscribe = partial(broker.subscribe, topic, _SUBSCRIPTION, patient=patient)
        yield TopicManifests(Inbox(broker, topic, _SUBSCRIPTION, subscribe))
