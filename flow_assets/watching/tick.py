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
    """A tick's time limits, in seconds from its start. Dagster allows 60."""

    listing: float = 25
    total: float = 42
    patience: float = 10
    """How much longer a store that does not answer is waited for."""
    clock: Callable[[], float] = time.time


@dataclass
class Tick:
    graph: JobGraph
    settings: SensorSettings
    stores: Stores
    history: History
    budget: Budget = field(default_factory=Budget)
    warnings: list[str] = field(default_factory=list)

    def run(self, cursor: Cursor) -> list[InFlightRun]:
        """Moves the cursor on, and gives the runs to ask for. Nothing has happened until that cursor is stored."""
        self._start, sources = self.budget.clock(), self.graph.sources
        cursor.sources = {name: cursor.sources.get(name, SourceState()) for name in sources}
        # The longest wait first, so that a large source keeps no other from its turn.
        for turn, (name, state) in enumerate(sorted(cursor.sources.items(), key=lambda pair: pair[1].listed)):
            if not turn or self._elapsed() < self.budget.listing:
                self._list(sources[name][0], state)
        queue = RunQueue(self.graph, self.settings, cursor, self._built, self._warn, self.budget.clock())
        again = []
        for turn, run in enumerate(list(cursor.flights)):
            if (not turn or not self._is_late()) and queue.follow(run, self.history.outcome(run.run_key)):
                again.append(run)
        for name, state in cursor.sources.items():
            source, readers = sources[name]
            # One source may lie where another's pattern looks, as a list of stations beside the years.
            others = [other.resource("") for other, _ in sources.values() if other is not source]
            while state.settled:
                path = source.resource(state.settled.pop())
                if not queue.enqueue_readers(path, readers) and not any(map(path.surely_overlaps, others)):
                    self._warn(f"{path} changed, but no partition that is built or in the calendar reads it")
                if self._is_late():
                    break
        watch_backlogs(
            queue, lambda action, failure: _with_timeout(self._seconds_left(), action, failure), self._is_late
        )
        changing_paths = (
            sources[n][0].resource(slot) for n, w in cursor.sources.items() for slot in [*w.unsettled, *w.settled]
        )
        return again + queue.launch(changing_paths, self._is_late)

    def _elapsed(self) -> float:
        return self.budget.clock() - self._start

    def _seconds_left(self) -> float:
        return max(self.budget.total + self.budget.patience - self._elapsed(), 0)

    def _is_late(self) -> bool:
        return self._elapsed() >= self.budget.total

    def _warn(self, text: str) -> None:
        # A file's name need not be valid text.
        if (text := redact(text).encode(errors="replace").decode()) not in self.warnings:
            self.warnings.append(text)

    def _list(self, source: WatchedSource, state: SourceState) -> None:
        budget, state.listed = self.budget, self.budget.clock()
        # A copy, which a thread that we gave up on can go on changing.
        listing = Listing(**{name: copy(value) for name, value in vars(state.listing or Listing(state.listed)).items()})
        try:
            is_complete = _with_timeout(
                max(budget.listing - self._elapsed(), 0) + budget.patience,
                lambda: advance(source, listing, state.commits, self.stores, lambda: self._elapsed() >= budget.listing),
                f"cannot list {source.resource('')}",
            )
        except FlowAssetsError as error:
            self._warn(str(error))
            return
        for problem in listing.unreadable.values():
            self._warn(problem)
        if is_complete:
            compare(source, state, listing, self.settings, budget.clock())
        else:
            state.listing = listing

    def _built(self, reader: SourceReader) -> Collection[str]:
        keys, name = set(self.history.built(reader.asset.name)), reader.asset.name
        seconds = min(self.budget.patience, self._seconds_left())
        try:
            keys |= _with_timeout(
                seconds, lambda: set(stored_keys(reader, self.stores)), f"cannot list the output of {name}"
            )
        except FlowAssetsError as error:
            self._warn(str(error))
        return [key for key in keys if reader.is_near(key)]


def summary(cursor: Cursor) -> str:
    """What a sensor that asks for no run is doing."""
    sources = cursor.sources.values()
    counts = {
        "still being listed": ("source", sum(state.listing is not None for state in sources)),
        "waiting for quiet": ("changed partition", sum(len(state.unsettled) for state in sources)),
        "waiting to be built": ("partition", len(cursor.owed) + sum(len(state.settled) for state in sources)),
        "under way": ("run", len(cursor.flights)),
    }
    return "; ".join(f"{counted(n, noun)} {doing}" for doing, (noun, n) in counts.items() if n) or "Nothing new"


def _with_timeout(seconds: float, action: Callable[[], T], failure: str) -> T:
    """Runs the action in a thread with a timeout, since a client's own retries can outlast the tick."""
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
