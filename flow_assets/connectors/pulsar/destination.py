"""Writes a topic: rows are staged and verified, and only then sent."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from flow_assets.common.errors import BuildError
from flow_assets.connectors.pulsar.names import TopicName
from flow_assets.connectors.pulsar.staging import StagedMessages, StagingArea, as_json
from flow_assets.core.digests import digest
from flow_assets.core.execution import Execution
from flow_assets.core.relations.destination import Destination, Mode, Published, Staged
from flow_assets.core.relations.manifest_store import ManifestEntry
from flow_assets.core.relations.subscription import SubscriptionBusy
from flow_assets.core.schemas.export import export_schema
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import column, columns_of
from flow_assets.storage.build_record import BuildRecord
from flow_assets.storage.manifest import Manifest, new_commit
from flow_assets.storage.stores import Stores
from loader.errors import ProjectError, suggest
from loader.field_types import Column

if TYPE_CHECKING:
    from flow_assets.connectors.pulsar.kinds.pulsar import PulsarRelation
    from flow_assets.connectors.pulsar.manifests import TopicManifests


class TopicDestination(Destination):
    keeps_rows = False

    def __init__(self, relation: PulsarRelation, writer: str, stores: Stores) -> None:
        self.relation, self.uri = relation, relation.place(relation.topic_name).uri
        identity = digest([str(relation.topic_name), relation.scope.project.name, writer])[:12]
        self._manifest_topic = TopicName(relation.topic_name.namespace, f"flow-assets-{identity}")
        self._area = StagingArea(relation.staging_folder(stores), f"{self.uri} {writer}", stores)
        self._manifests: TopicManifests | None = None

    @contextmanager
    def _opened(self, patient: bool) -> Iterator[TopicManifests]:
        self.relation.require_client()
        from flow_assets.connectors.pulsar.manifests import open_manifests

        with open_manifests(self.relation, self._manifest_topic, patient) as manifests:
            yield manifests

    def published(self) -> Published:
        entry = self._manifests.find() if self._manifests else None
        if not self._manifests:
            # While a build is under way nothing is known, and the next one asks again once it has the lock.
            with suppress(SubscriptionBusy), self._opened(patient=False) as manifests:
                entry = manifests.find()
        if entry is None:
            return Published(files=None, bytes=None)
        return entry.published(True, Mode.APPEND, None, entry.manifest.batches)

    def needs_sweep(self) -> bool:
        return self._area.locks.has_leftovers()

    @contextmanager
    def lock(self) -> Iterator[None]:
        with self._area.lock(), self._opened(patient=True) as self._manifests:
            try:
                yield
            finally:
                self._manifests = None

    @contextmanager
    def stage(self, frame: sql.DataFrame, execution: Execution) -> Iterator[Staged]:
        relation = self.relation
        for name in relation.envelope_columns():
            if name.lower() not in map(str.lower, frame.columns):
                raise relation.error(f"the rows have no column '{name}'", suggest(name, frame.columns))
        columns = relation.payload_columns(execution) or columns_of(frame.schema)
        definition = _definition(columns)
        with self._area.stage(frame, self._message([each.name for each in columns]), execution) as staged:
            names = {each["topic"] for each in staged.messages("topic")} - {None}
            staged.send = partial(self._send, staged, {name: self._topic(name) for name in names}, definition)
            yield staged

    def _message(self, payload: list[str]) -> sql.Column:
        def text(name: str | None, otherwise: str | None = None) -> sql.Column:
            return (column(name) if name else F.lit(otherwise)).cast("string")

        relation = self.relation
        return F.struct(
            text(relation.topic_column, relation.topic_name.name).alias("topic"),
            text(relation.key).alias("key"),
            F.array(*map(text, relation.property_columns)).cast("array<string>").alias("properties"),
            as_json(payload).alias("payload"),
        )

    def _topic(self, name: str) -> TopicName:
        if topic := self.relation.topic_name.match(name):
            return topic
        raise BuildError(
            f"a row names the topic '{name[:100]}', which '{self.relation.topic}' does not allow, so nothing was sent",
            hint="'topic' may be a pattern, such as 'orders-*' or '{new,paid}'.",
        )

    def _send(
        self,
        staged: StagedMessages,
        topics: dict[str, TopicName],
        schema: object,
        record: BuildRecord,
        batch: str | None,
    ) -> None:
        from flow_assets.connectors.pulsar.broker import Outgoing

        def outgoing(row: dict[str, Any]) -> Outgoing:
            given = zip(relation.property_columns, row["properties"], strict=True)
            properties = relation.properties | {name: value for name, value in given if value is not None}
            return Outgoing(topics[row["topic"]], row["payload"].encode(), row["key"], properties)

        relation, manifests = self.relation, self._manifests
        assert manifests is not None
        with relation.connect() as broker:
            relation.keep_for_readers(broker, list(topics.values()))
            broker.send((outgoing(row) for row in staged.messages() if row["topic"] is not None), schema)
        manifest, earlier = Manifest.of_build(new_commit(), record, batch), manifests.find()
        manifests.put(ManifestEntry(manifest.following(earlier.manifest.batches if earlier else [])))

    def read(self, execution: Execution) -> sql.DataFrame | None:
        return None

    def amend(self, record: BuildRecord) -> None:
        if self._manifests:
            self._manifests.amend(record)


def _definition(columns: Sequence[Column]) -> object:
    """The topic's JSON schema, which Pulsar writes in Avro's notation."""
    try:
        return _as_sent(json.loads(export_schema(columns, "avro")))
    except ProjectError as error:
        raise ProjectError(error.message, hint="A topic's JSON schema is written in Avro's notation.") from error


def _as_sent(avro: Any) -> Any:
    """Times are text and decimals numbers. A field that may be null has that default, so that one can be added."""
    match avro:
        case {"logicalType": logical}:
            return "double" if logical == "decimal" else "string"
        case {"name": _, "type": [kind, "null"]}:
            return avro | {"type": ["null", _as_sent(kind)], "default": None}
        case dict():
            return {key: _as_sent(value) for key, value in avro.items()}
        case list():
            return list(map(_as_sent, avro))
    return avro
