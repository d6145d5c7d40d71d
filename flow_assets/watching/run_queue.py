"""Turns changes into runs: upstream first, and again a few times when they fail."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, partial
from typing import Protocol

from flow_assets.watching.cursor import AssetPartition, Cursor, InFlightRun, PendingWork, short_hash
from flow_assets.watching.job_graph import JobGraph
from flow_assets.watching.readers import SourceReader
from flow_assets.watching.sources import topics_read_by
from loader.errors import FlowAssetsError, counted
from loader.resources import Resource, ResourceIndex
from loader.settings import SensorSettings

MOST_FLIGHTS = 25
LONGEST_PAUSE = 3600
"""Seconds for which waiting messages are left alone, unless `retryDelay` is longer."""
_SECONDS_TO_APPEAR = 600


class RunState(Enum):
    ABSENT = auto()
    UNDER_WAY = auto()
    SUCCEEDED = auto()
    FAILED = auto()
    CANCELLED = auto()


@dataclass(frozen=True)
class RunOutcome:
    state: RunState
    built: Collection[str] = ()
    """The assets that an ended run has materialized."""
    started: float | None = None


class History(Protocol):
    """What the orchestrator knows."""

    def outcome(self, run_key: str) -> RunOutcome: ...

    def built(self, asset: str) -> Collection[str]: ...


@dataclass
class RunQueue:
    """The cursor's debts and flights, during one tick."""

    network: JobGraph
    settings: SensorSettings
    cursor: Cursor
    built: Callable[[SourceReader], Collection[str]]
    warn: Callable[[str], None]
    now: float

    def __post_init__(self) -> None:
        self.built = cache(self.built)
        # The project may have changed since the last tick.
        for item in [item for item in self.cursor.owed if not self.network.knows(item)]:
            del self.cursor.owed[item]
            self.warn(f"{_label(item)} is no longer a partition of this sensor, and is not built")

    def take_change(self, path: Resource, readers: Iterable[SourceReader]) -> bool:
        """False if nothing reads the path."""
        items = list(self._reading([path], readers))
        for item in items:
            self._owe(item)
        # In a project that has never been built, a first year would fail for want of the list of stations.
        flying = {name for flight in self.cursor.flights for name in flight.assets}
        for reader in (reader for name in {item.asset for item in items} for reader in self.network.side_inputs(name)):
            if reader.asset.name not in flying and not self.built(reader):
                self.cursor.owed.setdefault(AssetPartition(reader.asset.name, ""), PendingWork(self.now))
        return bool(items)

    def _owe(self, item: AssetPartition) -> None:
        """New input gives a fresh set of retries."""
        self.cursor.owed[item] = PendingWork(self.cursor.owed.get(item, PendingWork(self.now)).since)

    def _reading(
        self, paths: list[Resource], readers: Iterable[SourceReader], quietly: bool = False
    ) -> Iterator[AssetPartition]:
        warn, cap = (lambda text: None) if quietly else self.warn, self.settings.max_partitions
        for reader, path in ((reader, path) for reader in readers for path in paths):
            name = reader.asset.name
            try:
                found = reader.of(path, partial(self.built, reader), cap)
            except FlowAssetsError as error:
                warn(f"{name} is not rebuilt for {path}: {error}")
                continue
            if found.left_out:
                rest = counted(found.left_out, "older partition")
                warn(f"{path} changed: that leaves {rest} of {name} to a backfill, as 'maxPartitions' is {cap}")
            yield from (AssetPartition(name, key) for key in found.keys)

    def _downstream(
        self, item: AssetPartition, readers: Iterable[SourceReader], quietly: bool = False
    ) -> list[AssetPartition]:
        try:
            written = self.network.readers[item.asset].paths(item.key).writes
        except FlowAssetsError:
            return []
        return [other for other in self._reading(written, readers, quietly) if other != item]

    def follow(self, flight: InFlightRun, outcome: RunOutcome) -> bool:
        """Take in how the run is doing. True if it has to be asked for again, as it never came to be."""
        state = outcome.state
        if state is RunState.ABSENT and self.now - flight.since < _SECONDS_TO_APPEAR:
            if all(map(self.network.knows, flight.items)):
                return True
        elif state is RunState.UNDER_WAY and (
            outcome.started is None or self.now - outcome.started < self.settings.run_timeout.total_seconds()
        ):
            return False
        self.cursor.flights.remove(flight)
        items = [item for item in flight.items if self.network.knows(item)]
        done = [item for item in items if item.asset in outcome.built]
        below = [other for item in done for other in self._downstream(item, self.network.below(item.asset))]
        for item in dict.fromkeys([*(item for item in items if item.asset in flight.owed), *below]):
            if item not in items:
                self._owe(item)
            elif item not in done and state not in (RunState.SUCCEEDED, RunState.CANCELLED):
                self._retry(item, flight)
        return False

    def _retry(self, item: AssetPartition, flight: InFlightRun) -> None:
        failures = flight.failures + 1
        if (delay := self._delay(item, failures)) is not None:
            self.cursor.owed.setdefault(item, PendingWork(flight.since, failures, self.now + delay))
        elif item not in self.cursor.owed:
            self.warn(f"{_label(item)} failed {counted(failures, 'time')}, and is left until its input changes again")

    def _delay(self, item: AssetPartition, failures: int) -> float | None:
        """Until the next try. Messages are never given up on, and one that is to blame needs its `maxRetries`."""
        topics = topics_read_by(self.network.readers[item.asset].target)
        delay = self.settings.retry_delay.total_seconds()
        if (excess := failures - max([self.settings.retries, *(topic.retries_of_a_message for topic in topics)])) <= 0:
            return delay
        if not topics:
            return None
        doubled = max(delay, self.settings.interval.total_seconds()) * 2.0 ** min(excess, 12)
        delay = max(delay, min(doubled, LONGEST_PAUSE))
        self.warn(f"{_label(item)} failed {counted(failures, 'time')}, and is tried again in {delay:.0f} s")
        return delay

    def launch(self, unsettled: Iterable[Resource], stop: Callable[[], bool]) -> list[InFlightRun]:
        """Runs for the debts that wait for nothing. `unsettled` are the places where files are still coming."""
        readers, owed = self.network.readers, self.cursor.owed
        moving: ResourceIndex[bool] = ResourceIndex()
        for path in unsettled:
            moving.add(path, True)
        flying = {item for flight in self.cursor.flights for item in flight.items}
        unfinished: dict[str, set[str]] = defaultdict(set)
        for asset, key in [*flying, *(item for item in owed if readers[item.asset].exists(item.key))]:
            unfinished[asset].add(key)

        def is_ready(item: AssetPartition, beside: list[AssetPartition]) -> bool:
            early = item in owed and owed[item].not_before > self.now
            return not (early or item in flying or self._waits(item, beside, unfinished) or self._moves(item, moving))

        launched: list[InFlightRun] = []
        rank = {name: index for index, name in enumerate(readers)}
        due = [item for item in owed if item.key in unfinished[item.asset]]
        due.sort(key=lambda item: (rank[item.asset], readers[item.asset].age(item.key)))
        for turn, item in enumerate(due):
            if len(self.cursor.flights) >= MOST_FLIGHTS or (turn and stop()):
                break
            if item in owed and is_ready(item, []):
                launched.append(flight := self._depart(self._company(item, is_ready)))
                flying.update(flight.items)
                for name in flight.assets:
                    unfinished[name].add(flight.key)
        return launched

    def _waits(self, item: AssetPartition, beside: list[AssetPartition], unfinished: dict[str, set[str]]) -> bool:
        """Whether something upstream is still to be built, outside the run of `beside`."""
        for ancestor, in_step in self.network.above[item.asset].items():
            keys, in_run = unfinished[ancestor], AssetPartition(ancestor, item.key) in beside
            if (item.key in keys and not in_run) or (not in_step and len(keys) > (item.key in keys)):
                return True
        reader = self.network.readers[item.asset]
        earlier = unfinished[item.asset] if item.asset in reader.asset.upstream else ()
        return any(reader.is_near(key) and reader.age(key) < reader.age(item.key) for key in earlier)

    def _moves(self, item: AssetPartition, moving: ResourceIndex[bool]) -> bool:
        patience, since = self.settings.max_wait, self.cursor.owed.get(item, PendingWork(self.now)).since
        if patience is None or self.now - since < patience.total_seconds():
            with suppress(FlowAssetsError):
                reads = self.network.readers[item.asset].paths(item.key).reads
                return any(any(moving.overlapping(resource)) for read in reads for resource in read)
        return False

    def _company(
        self, first: AssetPartition, is_ready: Callable[[AssetPartition, list[AssetPartition]], bool]
    ) -> list[AssetPartition]:
        """The item, and what lies downstream of it in the same job and partition: one Spark serves them all."""
        leader, items = self.network.readers[first.asset], [first]
        for name, reader in self.network.readers.items():
            item, feeding = (
                AssetPartition(name, first.key),
                [other for other in items if other.asset in reader.asset.upstream],
            )
            fits = reader.job is leader.job and reader.partitioning == leader.partitioning and item != first
            follows = fits and any(
                reader in self.network.below(other.asset) and item in self._downstream(other, [reader], quietly=True)
                for other in feeding
            )
            if follows and is_ready(item, items):
                items.append(item)
        return items

    def _depart(self, items: list[AssetPartition]) -> InFlightRun:
        cursor = self.cursor
        debts = {item.asset: cursor.owed.pop(item) for item in items if item in cursor.owed}
        cursor.serial += 1
        run_key = f"{cursor.epoch}-{cursor.serial}-{short_hash(repr(items)):x}"
        failures = min(debt.failures for debt in debts.values())
        flight = InFlightRun(run_key, items[0].key, [item.asset for item in items], list(debts), failures, self.now)
        cursor.flights.append(flight)
        return flight


def _label(item: AssetPartition) -> str:
    return " ".join(item).strip()
