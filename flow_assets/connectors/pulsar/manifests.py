"""Keeps a writer's manifest with the broker, as the one message that a subscription leaves unacknowledged."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from flow_assets.connectors.pulsar.broker import Outgoing
from flow_assets.connectors.pulsar.names import TopicName
from flow_assets.connectors.pulsar.receiving import Inbox
from flow_assets.core.relations.manifest_store import ManifestEntry, ManifestStore

if TYPE_CHECKING:
    from flow_assets.connectors.pulsar.access import BrokerAccess

_SUBSCRIPTION = "flow-assets"


class TopicManifests(ManifestStore[ManifestEntry]):
    def __init__(self, inbox: Inbox) -> None:
        self._inbox, self._outdated = inbox, list(inbox.messages({}, last_is_due=True))
        latest = max(self._outdated, key=lambda message: message.position, default=None)
        self._manifest = self.decode(latest.payload, f"the last message of {inbox.topic}") if latest else None

    def find(self) -> ManifestEntry | None:
        return ManifestEntry(self._manifest) if self._manifest else None

    def put(self, entry: ManifestEntry) -> None:
        # Messages with the same key go to one partition.
        self._inbox.broker.send([Outgoing(self._inbox.topic, entry.manifest.encode(), key="manifest")])
        self._inbox.acknowledge(self._outdated)
        self._manifest, self._outdated = entry.manifest, []


@contextmanager
def open_manifests(access: BrokerAccess, topic: TopicName, patient: bool) -> Iterator[TopicManifests]:
    """Subscribe exclusively, which locks out the same writer on any other machine."""
    with access.connect() as broker:
        subscribe = partial(broker.subscribe, topic, _SUBSCRIPTION, patient=patient)
        yield TopicManifests(Inbox(broker, topic, _SUBSCRIPTION, subscribe))
