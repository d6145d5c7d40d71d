from __future__ import annotations

import json
import logging
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from flow_assets.common.errors import BuildError
from flow_assets.connectors.pulsar import rows
from flow_assets.connectors.pulsar.access import BrokerAccess
from flow_assets.connectors.pulsar.dead_letters import DeadLetters
from flow_assets.connectors.pulsar.destination import TopicDestination
from flow_assets.connectors.pulsar.names import TopicName
from flow_assets.connectors.pulsar.readers import topic_readers
from flow_assets.connectors.pulsar.rows import MessageColumns
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.sources import note_source
from flow_assets.core.relations.base import Removal, SchemaRelation, Snapshot
from flow_assets.core.relations.destination import Destination, Mode
from flow_assets.core.relations.implied import implied_by
from flow_assets.core.relations.subscription import Message, MessageSnapshot, Subscription, Topic
from flow_assets.engines.spark import sql
from flow_assets.storage.stores import Stores
from loader import entities
from loader.entities import Selection
from loader.errors import counted, located
from loader.field_types import STRING, Column
from loader.models import Choice, Mark
from loader.quantities import Size
from loader.resources import Resource, has_glob

if TYPE_CHECKING:
    from flow_assets.connectors.pulsar.broker import Broker

log = logging.getLogger(__name__)


class StartAt(Choice):
    EARLIEST = "earliest"
    LATEST = "latest"


class PulsarRelation(SchemaRelation, Topic, BrokerAccess):
    """A topic of JSON messages in Apache Pulsar. Needs the extra `pulsar`.

    A target that reads it takes a batch of the messages that are new to it, and acknowledges them once it has
    published. A target that writes it sends its rows once they are verified. Without a `schema`, a message is read as
    the text column `value`.

    ```yaml
    kind: pulsar
    url: pulsar://localhost:6650
    topic: people
    key: id
    schema:
      fields: [{name: id, type: int}, {name: city}, {name: age, type: int}]
    ```

    ## Connecting

    `url` may name several hosts, separated by commas. Only persistent topics work, partitioned or not. Over TLS, the
    host's name is always checked. `token` is masked like a password. A closed port or an unknown host fails at once,
    whatever the `timeout`.

    Loading the project and `check` need neither the extra nor a broker. While `url` is blank, a job that needs the
    relation is left out of Dagster; for the job `main` that is an error.

    The admin API is not used. The login has to produce and consume in the namespace. Unless the namespace creates
    topics automatically, create the dead letter topic, the log topic, and each writer's `flow-assets-<digest>`, which
    the error names. Give that last one no message TTL, or an unchanged target sends again once its manifest has
    expired. The dead letter and log topics must not enforce a schema.

    ## Reading

    A subscription is exclusive, so a second build waits for the first, for up to 30 times `timeout`.
    `pulsar-admin topics stats` shows the host and process that hold it. After a rewind on the broker, only the latest
    1,000 chunked messages are recognised as repeats.

    A message becomes a dead letter at once if it is neither UTF-8 nor starts with a byte-order mark, is not a JSON
    object, or lacks a column that is not nullable. So does one with a value of the wrong type, or a value that would
    need a guess, such as a time in milliseconds.

    A message that fails the build is found by staging and verifying halves of the batch, in at most 64 trials for each
    build. It is blamed only if the build passes both with no message and with some other message. If the target reads
    nothing but topics, up to 10 messages that fail a check need no other.

    A chunk that arrives twice shows only in the client's log. If your own code created a Pulsar client earlier in the
    process, that log cannot be read, and the batch goes on. The message stays in the subscription, and becomes a row
    when it arrives whole.

    ## Writing

    The payload has the columns of `schema`, by default all. They are declared to the broker as a JSON schema, with
    times as ISO text and decimals as numbers. A name in `topicColumn` that does not match `topic` fails the build
    before anything is sent. A payload beyond the broker's size limit, by default 5 MB, is sent in chunks, but the key
    and properties have to fit. A target that writes a topic is built before those that read it.

    ## Limits

    - Two seconds of silence end a batch, and the rest waits for the next build. So a broker that always takes longer
      over its first message cannot be read. On a partitioned topic, a batch also ends after `timeout`.
    - A build subscribes again every 30 s, since the client would discard a chunked message that is incomplete for a
      minute. That also ends a batch. If another reader takes the subscription at that moment, the build fails before it
      publishes.
    - Backlog quotas, TTL and the expiry of subscriptions apply to waiting messages and to dead letters. A full backlog
      fails the sender, or makes the broker drop messages.
    - A subscription that times out counts as held by another consumer, since pulsar-lite answers a second consumer that
      way. Nothing is sent to a topic that answers no reader either.
    - pulsar-lite may stall on a long backlog, which ends the batch early and loses nothing. Set `receiverQueueSize` to
      over twice the backlog, or to about 10 for messages of a megabyte or more.
    """

    removal: ClassVar[Removal] = Removal.NOTHING
    is_containable: ClassVar[bool] = False
    is_created_by_writing: ClassVar[bool] = True

    kind: Literal["pulsar"]
    topic: str
    """`name`, or `tenant/namespace/name`. With `topicColumn`, a pattern such as `orders-*` or `{new,paid}`."""
    subscription: Annotated[str | None, Mark.COSMETIC] = None
    """By default each reading target has its own, named `project.target`."""
    start_at: Annotated[StartAt, Mark.COSMETIC] = StartAt.EARLIEST
    """Where a new subscription begins."""
    max_messages: Annotated[int, Mark.COSMETIC] = 100_000
    """Of one build. The others wait for the next."""
    max_size: Annotated[Size, Mark.COSMETIC] = Size(50_000_000)
    """Of the payloads of one build together."""
    max_retries: Annotated[int, Mark.COSMETIC] = 5
    """How many more builds a message may fail before it becomes a dead letter."""
    message_columns: Annotated[MessageColumns, Mark.COSMETIC] = MessageColumns()
    """Names the columns that a read adds for a message's `key`, `properties`, `id` and `publishTime`."""
    key: str | None = None
    """The column that becomes the key of a message that is sent."""
    properties: dict[str, str] = {}
    """Sent with every message."""
    property_columns: list[str] = []
    """Columns that are sent as properties of their names, unless NULL."""
    topic_column: str | None = None
    """The column that names each row's topic. A row with NULL there is not sent."""
    dead_letter_topic: Annotated[str | None, Mark.COSMETIC] = None
    """For messages that cannot be parsed or keep failing, and for rejects. By default the topic's name and `-DLQ`."""
    log_topic: Annotated[str | None, Mark.COSMETIC] = None
    """Gets the warnings and the error of each build that reads or writes the relation."""
    staging: Annotated[str | None, Mark.COSMETIC] = None
    """A folder for rows on their way, by default in the state folder. A cluster needs one that it can reach."""

    def validate_definition(self) -> None:
        self.validate_access()
        for other in filter(None, (self.dead_letter_topic, self.log_topic)):
            if TopicName.parse(other) == self.topic_name:
                raise self.error(f"'{other}' is the topic itself", "Give dead letters and the log other topics.")
        _ = self.topic_name
        if self.max_messages < 1 or self.max_retries < 0:
            raise self.error("'maxMessages' has to be 1 or more, and 'maxRetries' 0 or more")
        names = [each.name.lower() for each in self.declared_columns() or self._as_read(None)]
        if twice := [name for name in names if names.count(name) > 1]:
            raise self.error(f"there are two columns '{twice[0]}'", "Choose another name under 'messageColumns'.")
        super().validate_definition()

    @cached_property
    def topic_name(self) -> TopicName:
        with located(self.origin.location, self.label):
            return TopicName.parse(self.topic, may_be_pattern=self.topic_column is not None)

    @property
    def dead_letters(self) -> TopicName:
        if self.dead_letter_topic:
            return TopicName.parse(self.dead_letter_topic)
        if has_glob(self.topic):
            raise self.error("its dead letters have no topic", "With a pattern as 'topic', give a 'deadLetterTopic'.")
        return self.topic_name.suffixed("-DLQ")

    def technologies(self) -> set[str]:
        return {"pulsar"}

    def resources(self, selection: Selection) -> list[Resource]:
        return [self.place(self.topic_name)]

    def payload_columns(self, execution: Execution) -> list[Column] | None:
        return super().data_columns(execution)

    def envelope_columns(self) -> list[str]:
        return [name for name in (self.key, self.topic_column, *self.property_columns) if name]

    def _as_read(self, payload: list[Column] | None) -> list[Column]:
        return [*(payload or [rows.VALUE]), *self.message_columns.columns().values()]

    def declared_columns(self) -> list[Column] | None:
        payload = super().declared_columns()
        return None if payload is None else self._as_read(payload)

    def data_columns(self, execution: Execution) -> list[Column] | None:
        return self._as_read(self.payload_columns(execution))

    def verified_columns(self, execution: Execution) -> list[Column] | None:
        return self.payload_columns(execution)

    def written_columns(self, given: list[Column], execution: Execution) -> list[Column] | None:
        """A column for the key, the topic or a property need not be in the schema."""
        if (payload := self.payload_columns(execution)) is None:
            return None
        beside = set(map(str.lower, self.envelope_columns())) - {each.name.lower() for each in payload}
        return [*payload, *(Column(each.name, STRING) for each in given if each.name.lower() in beside)]

    @property
    def starts_at_earliest(self) -> bool:
        return self.start_at is StartAt.EARLIEST

    @property
    def retries_of_a_message(self) -> int:
        return self.max_retries

    def subscription_of(self, reader: str) -> str:
        return self.subscription or re.sub(r"[^\w.-]", "_", f"{self.scope.run.top.name}.{reader}", flags=re.ASCII)

    def _require_one_topic(self) -> None:
        if has_glob(self.topic):
            raise self.error(f"the pattern '{self.topic}' cannot be read", "Declare a relation for each topic.")
        self.require_client()

    def subscribe(self, reader: str, patient: bool) -> AbstractContextManager[Subscription]:
        self._require_one_topic()
        from flow_assets.connectors.pulsar.subscription import subscribed

        return subscribed(self, self.subscription_of(reader), patient)

    def backlog(self, reader: str) -> str | None:
        self._require_one_topic()
        from flow_assets.connectors.pulsar.subscription import subscribed

        with subscribed(self, self.subscription_of(reader), patient=False) as subscription:
            first = next(subscription.inbox.messages({}), None)
            return f"{first.id} {first.published} {subscription.inbox.last}" if first else None

    def read(self, snapshot: Snapshot, execution: Execution) -> sql.DataFrame:
        if isinstance(snapshot, MessageSnapshot):
            messages, unfit = snapshot.messages, snapshot.dead_letters
        else:
            messages, unfit = ([], 0) if execution.only_describes else self._retained(execution)
        note_source(rows=len(messages), bytes=sum(len(message.payload) for message in messages), rejected=unfit)
        return rows.frame_of(self, messages, execution)

    def _retained(self, execution: Execution) -> tuple[list[Message], int]:
        """Reads the oldest retained messages without consuming them, and counts those that cannot be parsed."""
        if not execution.stores.keeps_state:
            raise BuildError("a test reads no topic", hint="Put a mock of the relation under 'overrideRelations'.")
        self._require_one_topic()
        from flow_assets.connectors.pulsar.receiving import Inbox, bounded

        with self.connect() as broker:
            messages = bounded(Inbox(broker, self.topic_name, "").messages({}), self.max_messages, self.max_size)
        if unfit := rows.unfit(self, messages, execution):
            count, reason = counted(len(unfit), "message"), next(iter(unfit.values()))
            log.warning("%s: left out %s that cannot be parsed; of the first, %s", self.label, count, reason)
        return [message for message in messages if message not in unfit], len(unfit)

    def destination(self, selection: Selection, mode: Mode, writer: str, stores: Stores) -> Destination:
        if mode is Mode.UPDATE:
            raise self.error(f"a topic cannot be written in the mode '{mode}'", "Leave 'mode' out.")
        return TopicDestination(self, writer, stores)

    def staging_folder(self, stores: Stores) -> str:
        return stores.staging_folder(self.staging, "topics")

    def keep_for_readers(self, broker: Broker, topics: Sequence[TopicName]) -> None:
        places = set(map(self.place, topics))
        readers = ((each, name) for each, name in topic_readers(self.scope) if isinstance(each, PulsarRelation))
        wanted = {
            (each.topic_name, each.subscription_of(name), each.starts_at_earliest)
            for each, name in readers
            if each.resources({})[0] in places
        }
        for topic, subscription, from_start in wanted:
            broker.keep_for(topic, subscription, from_start)

    def rejects_relation(self) -> entities.Relation | None:
        return super().rejects_relation() or self._dead_letters

    @cached_property
    def _dead_letters(self) -> DeadLetters:
        return implied_by(self, DeadLetters(kind=self.kind, name=self.dead_letters.name, owner=self))

    def warning_log(self) -> Resource | None:
        return self.place(TopicName.parse(self.log_topic)) if self.log_topic else None

    def log_warnings(self, build: str, entries: Sequence[tuple[str, str]]) -> None:
        assert self.log_topic is not None
        topic, now = TopicName.parse(self.log_topic), datetime.now(UTC).isoformat(timespec="milliseconds")
        common = {"version": 1, "time": now, "project": self.scope.run.top.name, "target": build}
        with self.connect() as broker:
            from flow_assets.connectors.pulsar.broker import Outgoing

            self.keep_for_readers(broker, [topic])
            lines = (json.dumps(common | {"level": level, "message": text}) for level, text in entries)
            broker.send(Outgoing(topic, line.encode(), build) for line in lines)
