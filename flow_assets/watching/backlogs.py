"""Queues a build for each asset whose topics have unread messages."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from flow_assets.core.relations.subscription import SubscriptionBusy, Topic
from flow_assets.watching.cursor import AssetPartition, PendingWork, TopicPoll, short_hash
from flow_assets.watching.readers import SourceReader
from flow_assets.watching.run_queue import LONGEST_PAUSE, RunQueue
from flow_assets.watching.sources import topics_read_by
from loader.errors import FlowAssetsError

WithDeadline = Callable[[Callable[[], str], str], str]
"""Runs an action, and raises with the given message if the tick runs out of time."""


def watch_backlogs(queue: RunQueue, with_deadline: WithDeadline, stop: Callable[[], bool]) -> None:
    cursor, readers = queue.cursor, {reader.asset.name: reader for reader in queue.graph.topic_readers}
    cursor.backlogs = {name: cursor.backlogs.get(name, TopicPoll()) for name in readers}
    # A poll would compete with the build for the subscription, and a trickle must not cut a retry's delay short.
    busy = {item.asset for item in cursor.owed} | {name for run in cursor.flights for name in run.assets}
    idle = sorted(readers.keys() - busy, key=lambda name: (cursor.backlogs[name].at, name))
    for turn, name in enumerate(idle):
        if turn and stop():
            return
        if (key := readers[name].current_key()) is None:
            queue.warn(f"{name} reads a topic, but only partitions in time tell which one is to take the messages")
            continue
        poll = cursor.backlogs[name] = cursor.backlogs[name]._replace(at=queue.now)
        waiting = "".join(_backlogs(readers[name], key, queue, with_deadline))
        # The same backlog as before a run that did not fail: it was cancelled, or the target wants none.
        if waiting and (short_hash(waiting) != poll.digest or queue.now - poll.owed >= LONGEST_PAUSE):
            cursor.backlogs[name] = TopicPoll(queue.now, short_hash(waiting), queue.now)
            cursor.owed[AssetPartition(name, key)] = PendingWork(queue.now)


def _backlogs(reader: SourceReader, key: str, queue: RunQueue, with_deadline: WithDeadline) -> Iterator[str]:
    try:
        target = reader.rendered(key)
        for topic in topics_read_by(target):
            yield with_deadline(partial(_backlog, topic, target.name), f"cannot look at {topic.label}")
    except FlowAssetsError as error:
        queue.warn(str(error))


def _backlog(topic: Topic, reader: str) -> str:
    # Whoever holds the subscription is taking the messages.
    with suppress(SubscriptionBusy):
        return topic.backlog(reader) or ""
    return ""
