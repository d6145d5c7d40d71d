"""A topic's dead letters, as the relation that takes the rejects of a target that writes it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, ClassVar, cast

from flow_assets.connectors.pulsar.staging import StagingArea, as_json
from flow_assets.core.execution import Execution
from flow_assets.core.relations.base import Relation, Removal
from flow_assets.core.relations.destination import Destination, Mode, Staged
from flow_assets.core.relations.unstored import Unrecorded
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import column
from flow_assets.storage.build_record import REJECT_REASON, REJECT_RECORD, REJECT_SOURCE, BuildRecord
from flow_assets.storage.stores import Stores
from loader.entities import Selection
from loader.resources import Resource
from loader.secrets import redact

if TYPE_CHECKING:
    from flow_assets.connectors.pulsar.broker import Outgoing
    from flow_assets.connectors.pulsar.kinds.pulsar import PulsarRelation

_KEEPER = "dead-letters"
"""The subscription that makes the broker keep them."""
MESSAGE_ID, SUBSCRIPTION = "reject_message_id", "reject_subscription"


class DeadLetters(Relation):
    """This is no kind of the YAML. A `pulsar` relation implies it."""

    removal: ClassVar[Removal] = Removal.NOTHING
    is_containable: ClassVar[bool] = False
    is_created_by_writing: ClassVar[bool] = True

    owner: Relation

    @property
    def _topic(self) -> PulsarRelation:
        return cast("PulsarRelation", self.owner)

    def resources(self, selection: Selection) -> list[Resource]:
        return [self._topic.place(self._topic.dead_letters)]

    def destination(self, selection: Selection, mode: Mode, writer: str, stores: Stores) -> Destination:
        return _Letters(self._topic, writer, stores)


class _Letters(Unrecorded):
    def __init__(self, relation: PulsarRelation, writer: str, stores: Stores) -> None:
        self.relation, self.writer, self.uri = relation, writer, relation.place(relation.dead_letters).uri
        self._area = StagingArea(relation.staging_folder(stores), f"{self.uri} {writer}", stores)

    def lock(self) -> AbstractContextManager[object]:
        return self._area.lock()

    @contextmanager
    def stage(self, frame: sql.DataFrame, execution: Execution) -> Iterator[Staged]:
        def text(name: str | None) -> sql.Column:
            is_there = name and name.lower() in map(str.lower, frame.columns)
            return (column(name) if name and is_there else F.lit(None)).cast("string")

        row = as_json([name for name in frame.columns if name not in (REJECT_REASON, REJECT_RECORD, REJECT_SOURCE)])
        # A record that never became a row has its own text, or none.
        payload = F.when(text(REJECT_SOURCE).isNull(), row).otherwise(F.coalesce(text(REJECT_RECORD), F.lit("")))
        parts = {"payload": payload, "key": text(self.relation.key), "reason": text(REJECT_REASON)}
        message = F.struct(*(part.alias(name) for name, part in parts.items()), text(REJECT_SOURCE).alias("source"))
        with self._area.stage(frame, message, execution) as staged:

            def send(record: BuildRecord, batch: str | None) -> None:
                if record.rows:
                    self._send(staged.messages())

            staged.send = send
            yield staged

    def _send(self, rows: Iterator[dict[str, Any]]) -> None:
        from flow_assets.connectors.pulsar.broker import Outgoing

        def outgoing(row: dict[str, Any]) -> Outgoing:
            why = {REJECT_REASON: row["reason"] or "", REJECT_SOURCE: row["source"] or f"target '{self.writer}'"}
            return Outgoing(topic, row["payload"].encode(), row["key"], {k: redact(v) for k, v in why.items()})

        topic = self.relation.dead_letters
        send_dead_letters(self.relation, map(outgoing, rows))


def send_dead_letters(relation: PulsarRelation, letters: Iterable[Outgoing]) -> None:
    with relation.connect() as broker:
        broker.keep_for(relation.dead_letters, _KEEPER)
        relation.keep_for_readers(broker, [relation.dead_letters])
        broker.send(letters)
