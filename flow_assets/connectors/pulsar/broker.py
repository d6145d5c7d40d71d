"""One connection to a broker, through Apache's client. Nothing here needs the admin API."""

from __future__ import annotations

import logging
import math
import os
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import _pulsar
import pulsar

from flow_assets.common.errors import StorageError
from flow_assets.connectors.pulsar import client_log
from flow_assets.connectors.pulsar.names import TopicName
from flow_assets.core.relations.subscription import SubscriptionBusy

if TYPE_CHECKING:
    from flow_assets.connectors.pulsar.access import BrokerAccess

log = logging.getLogger(__name__)
_TIMEOUTS_OF_PATIENCE = 30
# By default the client withholds an encrypted message in silence.
_SHOW_ENCRYPTED = {"crypto_failure_action": pulsar.ConsumerCryptoFailureAction.CONSUME}
_UNREACHABLE = "Check that the broker runs, and 'url', 'token' and 'caFile'."
_QUOTA = "Its backlog is full. Drain or remove its subscriptions, or raise the namespace's backlog quota."
_HINTS = {
    "Timeout": _UNREACHABLE,
    "ConnectError": _UNREACHABLE,
    "AuthenticationError": "Check 'token' or 'certFile'.",
    "AuthorizationError": "The login needs the permissions 'produce' and 'consume' on the namespace.",
    "IncompatibleSchema": "The topic has a schema that these columns do not fit. Dead letters and the log have none.",
    "TopicNotFound": "Create the topic, or let the namespace create topics by itself.",
    "MessageTooBig": "Only a payload goes in chunks: the key and properties have to fit the broker's size limit.",
    "ProducerBlockedQuotaExceededError": _QUOTA,
    "ProducerBlockedQuotaExceededException": _QUOTA,
}


@dataclass(frozen=True)
class Outgoing:
    topic: TopicName
    payload: bytes
    key: str | None = None
    properties: dict[str, str] = field(default_factory=dict)


class _EncodedJson(pulsar.schema.BytesSchema):  # type: ignore[misc]
    def __init__(self, definition: object) -> None:
        pulsar.schema.Schema.__init__(self, bytes, _pulsar.SchemaType.JSON, definition, "JSON")


class Broker:
    def __init__(self, access: BrokerAccess) -> None:
        self.access, self.seconds = access, math.ceil(access.timeout.total_seconds())
        files = (access.ca_file, access.cert_file, access.cert_key_file)
        authorities, certificate, key = (str(file.path) if file else None for file in files)
        login = pulsar.AuthenticationTLS(certificate, key) if certificate else None
        self._knock()
        with self.explained("connect"):
            self.client = pulsar.Client(
                access.address,
                authentication=pulsar.AuthenticationToken(access.token.strip()) if access.token else login,
                operation_timeout_seconds=self.seconds,
                connection_timeout_ms=self.seconds * 1000,
                tls_trust_certs_file_path=authorities,
                tls_certificate_file_path=certificate,
                tls_private_key_file_path=key,
                tls_validate_hostname=True,
                logger=client_log.logger(),
            )

    def _knock(self) -> None:
        """The client takes its whole time-out over a closed port or an unknown host, and then names no cause."""
        scheme, _, hosts = self.access.address.rstrip("/").partition("://")
        for host in hosts.split(","):
            try:
                place, usual = urlsplit(f"//{host}"), 6650 if scheme == "pulsar" else 6651
                return socket.create_connection((place.hostname, place.port or usual), self.seconds).close()
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", None) or str(error)
        raise self._error("reach a broker", cause, hint="Check 'url', and that the broker runs.")

    def close(self) -> None:
        with suppress(pulsar.PulsarException):
            self.client.close()

    @contextmanager
    def explained(self, doing: str) -> Iterator[None]:
        try:
            yield
        except pulsar.Interrupted:
            raise KeyboardInterrupt from None
        except pulsar.PulsarException as error:
            raise self._error(doing, type(error).__name__) from error

    def _error(
        self, doing: str, result: str, kind: type[StorageError] = StorageError, hint: str | None = None
    ) -> StorageError:
        problem = f"no answer within {self.seconds} s" if result == "Timeout" else result
        origin, text = self.access.origin, f"cannot {doing} at {self.access.url}: {problem}"
        return kind(text, hint=hint or _HINTS.get(result), location=origin.location, entity=origin.entity)

    def reach(self, topic: TopicName) -> int:
        """Connects to the topic, and counts its partitions."""
        with self.explained(f"reach the topic {topic.name}"):
            return len(self.client.get_topic_partitions(str(topic)))

    def subscribe(self, topic: TopicName, name: str, from_start: bool = True, patient: bool = False) -> Any:
        """Creates the subscription if need be. Being exclusive, it is a lock, keeps the order and has no limit on
        unacknowledged messages."""
        attempt = partial(self._subscribe_once, topic, name, from_start)
        return self._wait_until_free(attempt) if patient else attempt()

    def _subscribe_once(self, topic: TopicName, name: str, from_start: bool) -> Any:
        doing = f"subscribe to {topic.name} as '{name}'"
        self.reach(topic)
        # pulsar-lite hangs up on a second consumer, which ends as a time-out.
        with self.explained(doing), suppress(pulsar.ConsumerBusy, pulsar.Timeout):
            return self.client.subscribe(
                str(topic),
                name,
                pulsar.ConsumerType.Exclusive,
                consumer_name=f"flow-assets on {socket.gethostname()}, process {os.getpid()}",
                initial_position=pulsar.InitialPosition.Earliest if from_start else pulsar.InitialPosition.Latest,
                receiver_queue_size=self.access.receiver_queue_size,
                # By default it skips a chunked message once ten more have begun.
                max_pending_chunked_message=0,
                **_SHOW_ENCRYPTED,
            )
        hint = f"'pulsar-admin topics stats {topic}' names it. A build shows there with its host and process."
        raise self._error(doing, "another consumer holds the subscription", SubscriptionBusy, hint)

    def _wait_until_free(self, attempt: Callable[[], Any]) -> Any:
        """The broker does not tell a consumer who holds a subscription, so the messages say where to look."""
        seconds, started, said = _TIMEOUTS_OF_PATIENCE * self.seconds, time.monotonic(), False
        while True:
            try:
                return attempt()
            except SubscriptionBusy as busy:
                if time.monotonic() - started >= seconds:
                    raise SubscriptionBusy(f"gave up after {seconds} s: {busy.message}", hint=busy.hint) from None
                if not said:
                    log.warning("waiting up to %s s: %s. %s", seconds, busy.message, busy.hint)
                said = True
            time.sleep(0.5)

    def keep_for(self, topic: TopicName, subscription: str, from_start: bool = True) -> None:
        """Apache's broker keeps only the messages that some subscription waits for."""
        # A time-out below is taken for another consumer. That holds only for a topic that answers.
        with self.explained(f"reach the topic {topic.name}"), suppress(pulsar.AuthorizationError):
            self.client.create_reader(str(topic), pulsar.MessageId.latest).close()
        with suppress(SubscriptionBusy), self.explained(f"leave the topic {topic.name}"):
            self.subscribe(topic, subscription, from_start).close()

    def reader(self, topic: TopicName) -> Any:
        """Sees what the topic still holds, and moves no subscription."""
        with self.explained(f"read the topic {topic.name}"):
            ahead = self.access.receiver_queue_size
            return self.client.create_reader(
                str(topic), pulsar.MessageId.earliest, receiver_queue_size=ahead, **_SHOW_ENCRYPTED
            )

    def send(self, messages: Iterable[Outgoing], definition: object = None) -> None:
        """Returns once the broker has stored them all. `definition` is that of a JSON schema, in Avro's notation."""
        schema = pulsar.schema.BytesSchema() if definition is None else _EncodedJson(definition)
        producers: dict[TopicName, Any] = {}
        failures: list[str] = []
        sent = stored = 0

        def note(result: Any, _: object) -> None:
            nonlocal stored
            if result == pulsar.Result.Ok:
                stored += 1
            else:
                failures.append(result.name)

        for message in messages:
            if failures:
                break
            with self.explained(f"send to the topic {message.topic.name}"):
                if message.topic not in producers:
                    producers[message.topic] = self._producer(message.topic, schema)
                producers[message.topic].send_async(message.payload, note, message.properties, message.key)
            sent += 1
        doing = f"send to {', '.join(topic.name for topic in list(producers)[:3])}"
        for producer in producers.values():
            with self.explained(doing):
                producer.flush()
        # A flush can return just before the last callback has run.
        deadline = time.monotonic() + self.seconds
        while stored < sent and not failures and time.monotonic() < deadline:
            time.sleep(0.002)
        if stored < sent:
            raise self._error(doing, failures[0] if failures else "Timeout")

    def _producer(self, topic: TopicName, schema: object) -> Any:
        # With chunks no message is too large, not even a dead letter that its reason has made longer.
        return self.client.create_producer(
            str(topic),
            schema=schema,
            send_timeout_millis=3000 * self.seconds,
            block_if_queue_full=True,
            chunking_enabled=True,
        )
