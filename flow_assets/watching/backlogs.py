"""Turns the messages that wait in topics into work."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from flow_assets.core.relations.subscription import SubscriptionBusy, Topic
from flow_assets.watching.cursor import AssetPartition, PendingWork, TopicPoll, short_hash
from flow_assets.watching.readers import SourceReader
from flow_assets.watching.run_queue import LONGEST_PAUSE, RunQueue
from flow_assets.watching.sources import topics_read_by
from loader.errors import FlowAssetsError

Bounded = Callable[[Callable[[], str], str], str]
"""Runs an action, or fails with the text when the tick's time is up."""


def watch_backlogs(work: RunQueue, bounded: Bounded, stop: Callable[[], bool]) -> None:
    cursor, readers = work.cursor, {reader.asset.name: reader for reader in work.network.topic_readers}
    cursor.backlogs = {name: cursor.backlogs.get(name, TopicPoll()) for name in readers}
    # A look would compete with the build for the subscription, and a trickle must not cut a retry's delay short.
    busy = {item.asset for item in cursor.owed} | {name for flight in cursor.flights for name in flight.assets}
    idle = sorted(readers.keys() - busy, key=lambda name: (cursor.backlogs[name].at, name))
    for turn, name in enumerate(idle):
        if turn and stop():
            return
        if (key := readers[name].current_key()) is None:
            work.warn(f"{name} reads a topic, but only partitions in time tell which one is to take the messages")
            continue
        look = cursor.backlogs[name] = cursor.backlogs[name]._replace(at=work.now)
        waiting = "".join(_backlogs(readers[name], key, work, bounded))
        # The same backlog as before a run that did not fail: it was cancelled, or the target wants none.
        if waiting and (short_hash(waiting) != look.digest or work.now - look.owed >= LONGEST_PAUSE):
            cursor.backlogs[name] = TopicPoll(work.now, short_hash(waiting), work.now)
            cursor.owed[AssetPartition(name, key)] = PendingWork(work.now)


def _backlogs(reader: SourceReader, key: str, work: RunQueue, bounded: Bounded) -> Iterator[str]:
    try:
        target = reader.rendered(key)
        for topic in topics_read_by(target):
            yield bounded(partial(_backlog, topic, target.name), f"cannot look at {topic.label}")
    except FlowAssetsError as error:
        work.warn(str(error))


def _backlog(topic: Topic, reader: str) -> str:
    # Whoever holds the subscription is taking the messages.
    with suppress(SubscriptionBusy):
        return topic.backlog(reader) or ""
    return ""
