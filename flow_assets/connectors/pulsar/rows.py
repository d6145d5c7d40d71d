"""Messages as rows. They travel with the plan, since executors cannot see this process."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from flow_assets.core.execution import Execution
from flow_assets.core.parsing.json_coercions import JsonCoercions
from flow_assets.core.parsing.json_texts import check_renamed_keys, has_odd_keys, with_keys_respelled
from flow_assets.core.parsing.json_values import with_declared_keys
from flow_assets.core.parsing.limits import BadDocument
from flow_assets.core.relations.subscription import Message
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import column, empty_frame, spark_schema
from loader.decoding import NoText, decoder_for
from loader.field_types import STRING, Column, FieldType
from loader.models import Model

if TYPE_CHECKING:
    from flow_assets.connectors.pulsar.kinds.pulsar import PulsarRelation

VALUE = Column("value", STRING)
_UNPARSED = "__unparsed"
_LONGEST_SHOWN = 100


class MessageColumns(Model):
    key: str | None = None
    """The column for the message's key."""
    properties: str | None = None
    """The column for its properties, as a map."""
    id: str | None = None
    """The column for its id, as `ledger:entry:partition:index`."""
    publish_time: str | None = None
    """The column for the time at which its producer sent it."""

    def columns(self) -> dict[str, Column]:
        texts = FieldType("map", members=(Column("key", STRING, False), Column("value", STRING)))
        types = {"key": STRING, "properties": texts, "id": STRING, "publish_time": FieldType("timestamp")}
        return {part: Column(name, types[part]) for part in types if (name := getattr(self, part))}


def _text_of(message: Message) -> str:
    return decoder_for(message.payload).text(message.payload)


def _in_utf_8(message: Message) -> bytes:
    """Gives no bytes for a payload that is no text, so that it fails to parse."""
    try:
        return _text_of(message).encode()
    except NoText:
        return b""


def _payloads(messages: Sequence[Message], columns: Sequence[Column] | None) -> list[bytes]:
    payloads = [_in_utf_8(message) for message in messages]
    return payloads if columns is None else with_keys_respelled(payloads, columns)


def _raw(
    messages: Sequence[Message], columns: Sequence[Column] | None, parts: Sequence[str], spark: sql.SparkSession
) -> sql.DataFrame:
    import pyarrow as pa

    arrays = {
        "number": lambda: pa.array(range(len(messages)), pa.int32()),
        "text": lambda: pa.array(_payloads(messages, columns), pa.string()),
        "key": lambda: pa.array([m.key for m in messages], pa.string()),
        "properties": lambda: pa.array([[*m.properties.items()] for m in messages], pa.map_(pa.string(), pa.string())),
        "id": lambda: pa.array([m.id for m in messages], pa.string()),
        "publish_time": lambda: pa.array([m.published * 1000 for m in messages], pa.timestamp("us", "UTC")),
    }
    # From Arrow, createDataFrame starts no Python workers.
    return spark.createDataFrame(pa.table({part: arrays[part]() for part in parts}))


def _parsed(columns: Sequence[Column]) -> sql.Column:
    schema = spark_schema([*(each.made_nullable() for each in columns), Column(_UNPARSED, STRING)])
    return F.from_json("text", schema, {"columnNameOfCorruptRecord": _UNPARSED}).alias("row")


def frame_of(relation: PulsarRelation, messages: Sequence[Message], execution: Execution) -> sql.DataFrame:
    """Makes rows of messages, all of which are known to parse."""
    columns, added = relation.payload_columns(execution), relation.message_columns.columns()
    if not messages:
        return empty_frame(execution.spark, [c.made_nullable() for c in [*(columns or [VALUE]), *added.values()]])
    raw = _raw(messages, columns, ["text", *added], execution.spark)
    extras = [F.col(part).alias(each.name) for part, each in added.items()]
    if columns is None:
        return raw.select(F.col("text").alias(VALUE.name), *extras)
    return raw.select(_parsed(columns), *added).select(*(column("row", c.name).alias(c.name) for c in columns), *extras)


def unfit(relation: PulsarRelation, messages: Sequence[Message], execution: Execution) -> dict[Message, str]:
    """Finds the messages that do not fit the schema, by the rules for JSON files, each with the reason."""
    columns = relation.payload_columns(execution)
    is_respelled = bool(columns) and has_odd_keys([_in_utf_8(message) for message in messages], columns or [])
    reasons = {message: reason for message in messages if (reason := _flaw(message, columns, is_respelled))}
    if columns and (objects := [message for message in messages if message not in reasons]):
        check_renamed_keys([_in_utf_8(message) for message in objects], columns, relation.label, execution)
        rows = _raw(objects, columns, ["number", "text"], execution.spark).select("number", "text", _parsed(columns))
        is_guessed = partial(JsonCoercions({}).found_in, F.col("text"))
        bad = rows.where(column("row", _UNPARSED).isNotNull() | is_guessed(columns))
        losses = F.array(*(column("row", each.name).isNull() | is_guessed([each]) for each in columns))
        for number, are_lost in bad.select("number", losses).collect():
            lost = [each for each, is_lost in zip(columns, are_lost, strict=True) if is_lost]
            reasons[objects[number]] = _misfit(objects[number], lost)
    return {message: reasons[message] for message in messages if message in reasons}


def _flaw(message: Message, columns: Sequence[Column] | None, is_respelled: bool) -> str | None:
    try:
        text = _text_of(message)
    except NoText as error:
        return f"it is not {error.encoding}: {error}"
    if message.flaw or columns is None:
        return message.flaw
    try:
        record = json.loads(with_declared_keys(text, columns) if is_respelled else text)
    except BadDocument as error:
        return str(error)
    except (ValueError, RecursionError) as error:
        return f"it is not JSON: {error}"
    if not isinstance(record, dict):
        return "it is not a JSON object"
    return next((f"it lacks '{name}'" for name in _lacking(record, columns)), None)


def _lacking(record: dict[str, object], columns: Sequence[Column]) -> Iterator[str]:
    for each in columns:
        if (value := record.get(each.name)) is None and not each.nullable:
            yield each.name
        elif each.type.name == "struct" and isinstance(value, dict):
            yield from (f"{each.name}.{name}" for name in _lacking(value, each.type.members))


def _misfit(message: Message, lost: Sequence[Column]) -> str:
    record = json.loads(with_declared_keys(_text_of(message), lost))
    for each in lost:
        if record.get(each.name) is not None:
            return f"'{each.name}' is {json.dumps(record[each.name])[:_LONGEST_SHOWN]}, which does not fit {each.type}"
    return "it does not fit the schema"
