"""One tick of a sensor, within a budget of time."""

import time
from collections.abc import Callable, Collection
from copy import copy
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from threading import Thread
from typing import TypeVar

from flow_assets.common.errors import StorageError
from flow_assets.storage.stores import Stores
from flow_assets.watching.backlogs import watch_backlogs
from flow_assets.watching.cursor import Cursor, InFlightRun, Listing, SourceState
from flow_assets.watching.job_graph import JobGraph, stored_keys
from flow_assets.watching.listing import advance, compare
from flow_assets.watching.readers import SourceReader
from flow_assets.watching.run_queue import History, RunQueue
from flow_assets.watching.sources import WatchedSource
from loader.errors import FlowAssetsError, counted
from loader.secrets import redact
from loader.settings import SensorSettings

T = TypeVar("T")


@dataclass(frozen=True)
class Budget:
    """In seconds from the tick's start. Dagster allows 60."""

    listing: float = 25
    total: float = 42
    patience: float = 10
    """How much longer a store that does not answer is waited for."""
    clock: Callable[[], float] = time.time


@dataclass
class Tick:
    network: JobGraph
    settings: SensorSettings
    stores: Stores
    history: History
    budget: Budget = field(default_factory=Budget)
    warnings: list[str] = field(default_factory=list)

    def run(self, cursor: Cursor) -> list[InFlightRun]:
        """Moves the cursor on, and gives the runs to ask for. Nothing has happened until that cursor is stored."""
        self._start, sources = self.budget.clock(), self.network.sources
        cursor.sources = {name: cursor.sources.get(name, SourceState()) for name in sources}
        # The longest wait first, so that a large source keeps no other from its turn.
        for turn, (name, watched) in enumerate(sorted(cursor.sources.items(), key=lambda pair: pair[1].listed)):
            if not turn or self._elapsed() < self.budget.listing:
                self._list(sources[name][0], watched)
        work = RunQueue(self.network, self.settings, cursor, self._built, self._warn, self.budget.clock())
        again = []
        for turn, flight in enumerate(list(cursor.flights)):
            if (not turn or not self._is_late()) and work.follow(flight, self.history.outcome(flight.run_key)):
                again.append(flight)
        for name, watched in cursor.sources.items():
            source, readers = sources[name]
            # One source may lie where another's pattern looks, as a list of stations beside the years.
            others = [other.resource("") for other, _ in sources.values() if other is not source]
            while watched.settled:
                path = source.resource(watched.settled.pop())
                if not work.take_change(path, readers) and not any(map(path.surely_overlaps, others)):
                    self._warn(f"{path} changed, but no partition that is built or in the calendar reads it")
                if self._is_late():
                    break
        watch_backlogs(work, self._in_time, self._is_late)
        moving = (
            sources[n][0].resource(slot) for n, w in cursor.sources.items() for slot in [*w.unsettled, *w.settled]
        )
        return again + work.launch(moving, self._is_late)

    def _elapsed(self) -> float:
        return self.budget.clock() - self._start

    def _seconds_left(self) -> float:
        return max(self.budget.total + self.budget.patience - self._elapsed(), 0)

    def _in_time(self, action: Callable[[], T], failure: str) -> T:
        return _within(self._seconds_left(), action, failure)

    def _is_late(self) -> bool:
        return self._elapsed() >= self.budget.total

    def _warn(self, text: str) -> None:
        # A file's name need not be valid text.
        if (text := redact(text).encode(errors="replace").decode()) not in self.warnings:
            self.warnings.append(text)

    def _list(self, source: WatchedSource, watched: SourceState) -> None:
        budget, watched.listed = self.budget, self.budget.clock()
        # A copy, which a thread that we gave up on can go on changing.
        listing = Listing(
            **{name: copy(value) for name, value in vars(watched.listing or Listing(watched.listed)).items()}
        )
        try:
            is_complete = _within(
                max(budget.listing - self._elapsed(), 0) + budget.patience,
                lambda: advance(
                    source, listing, watched.commits, self.stores, lambda: self._elapsed() >= budget.listing
                ),
                f"cannot list {source.resource('')}",
            )
        except FlowAssetsError as error:
            self._warn(str(error))
            return
        for problem in listing.unreadable.values():
            self._warn(problem)
        if is_complete:
            compare(source, watched, listing, self.settings, budget.clock())
        else:
            watched.listing = listing

    def _built(self, reader: SourceReader) -> Collection[str]:
        keys, name = set(self.history.built(reader.asset.name)), reader.asset.name
        seconds = min(self.budget.patience, self._seconds_left())
        try:
            keys |= _within(seconds, lambda: set(stored_keys(reader, self.stores)), f"cannot list the output of {name}")
        except FlowAssetsError as error:
            self._warn(str(error))
        return [key for key in keys if reader.is_near(key)]


def summary(cursor: Cursor) -> str:
    """What a sensor that asks for no run is doing."""
    sources = cursor.sources.values()
    counts = {
        "still being listed": ("source", sum(watched.listing is not None for watched in sources)),
        "waiting for quiet": ("changed partition", sum(len(watched.unsettled) for watched in sources)),
        "waiting to be built": ("partition", len(cursor.owed) + sum(len(watched.settled) for watched in sources)),
        "under way": ("run", len(cursor.flights)),
    }
    return "; ".join(f"{counted(n, noun)} {doing}" for doing, (noun, n) in counts.items() if n) or "Nothing new"


def _within(seconds: float, action: Callable[[], T], failure: str) -> T:
    """A client's own timeouts and retries can outlast a tick, which would then lose all of its progress."""
    replies: SimpleQueue[tuple[T] | Exception] = SimpleQueue()

    def act() -> None:
        try:
            replies.put((action(),))
        except Exception as error:
            replies.put(error)

    Thread(target=act, daemon=True).start()
    try:
        reply = replies.get(timeout=seconds)
    except Empty:
        raise StorageError(f"{failure}: there is no answer") from None
    if isinstance(reply, Exception):
        raise reply
    return reply[0]
