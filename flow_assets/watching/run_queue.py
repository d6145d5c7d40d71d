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

MAX_RUNS_IN_FLIGHT = 25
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
    """Manages the cursor's pending partitions and in-flight runs during one tick."""

    graph: JobGraph
    settings: SensorSettings
    cursor: Cursor
    built: Callable[[SourceReader], Collection[str]]
    warn: Callable[[str], None]
    now: float

    def __post_init__(self) -> None:
        self.built = cache(self.built)
        # The project may have changed since the last tick.
        for item in [item for item in self.cursor.owed if not self.graph.knows(item)]:
            del self.cursor.owed[item]
            self.warn(f"{_label(item)} is no longer a partition of this sensor, and is not built")

    def enqueue_readers(self, path: Resource, readers: Iterable[SourceReader]) -> bool:
        """Queues the partitions that read the path, and returns whether there are any."""
        items = list(self._partitions_reading([path], readers))
        for item in items:
            self._enqueue(item)
        # In a project that has never been built, a first year would fail for want of the list of stations.
        in_flight = {name for run in self.cursor.flights for name in run.assets}
        for reader in (reader for name in {item.asset for item in items} for reader in self.graph.side_inputs(name)):
            if reader.asset.name not in in_flight and not self.built(reader):
                self.cursor.owed.setdefault(AssetPartition(reader.asset.name, ""), PendingWork(self.now))
        return bool(items)

    def _enqueue(self, item: AssetPartition) -> None:
        """Queues a partition, and resets its retries."""
        self.cursor.owed[item] = PendingWork(self.cursor.owed.get(item, PendingWork(self.now)).since)

    def _partitions_reading(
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
            written = self.graph.readers[item.asset].paths(item.key).writes
        except FlowAssetsError:
            return []
        return [other for other in self._partitions_reading(written, readers, quietly) if other != item]

    def follow(self, run: InFlightRun, outcome: RunOutcome) -> bool:
        """Records a run's outcome. Returns True if the run never appeared and must be requested again."""
        state = outcome.state
        if state is RunState.ABSENT and self.now - run.since < _SECONDS_TO_APPEAR:
            if all(map(self.graph.knows, run.items)):
                return True
        elif state is RunState.UNDER_WAY and (
            outcome.started is None or self.now - outcome.started < self.settings.run_timeout.total_seconds()
        ):
            return False
        self.cursor.flights.remove(run)
        items = [item for item in run.items if self.graph.knows(item)]
        done = [item for item in items if item.asset in outcome.built]
        downstream = [other for item in done for other in self._downstream(item, self.graph.downstream(item.asset))]
        for item in dict.fromkeys([*(item for item in items if item.asset in run.owed), *downstream]):
            if item not in items:
                self._enqueue(item)
            elif item not in done and state not in (RunState.SUCCEEDED, RunState.CANCELLED):
                self._retry(item, run)
        return False

    def _retry(self, item: AssetPartition, run: InFlightRun) -> None:
        failures = run.failures + 1
        if (delay := self._delay(item, failures)) is not None:
            self.cursor.owed.setdefault(item, PendingWork(run.since, failures, self.now + delay))
        elif item not in self.cursor.owed:
            self.warn(f"{_label(item)} failed {counted(failures, 'time')}, and is left until its input changes again")

    def _delay(self, item: AssetPartition, failures: int) -> float | None:
        """Seconds until the retry, or None to give up. An asset that reads a topic is retried indefinitely."""
        topics = topics_read_by(self.graph.readers[item.asset].target)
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
        """Requests runs for the pending partitions that are ready. `unsettled` paths are still receiving files."""
        readers, owed = self.graph.readers, self.cursor.owed
        changing_paths: ResourceIndex[bool] = ResourceIndex()
        for path in unsettled:
            changing_paths.add(path, True)
        in_flight = {item for run in self.cursor.flights for item in run.items}
        unfinished: dict[str, set[str]] = defaultdict(set)
        for asset, key in [*in_flight, *(item for item in owed if readers[item.asset].exists(item.key))]:
            unfinished[asset].add(key)

        def is_ready(item: AssetPartition, same_run: list[AssetPartition]) -> bool:
            early = item in owed and owed[item].not_before > self.now
            return not (
                early
                or item in in_flight
                or self._waits_for_upstream(item, same_run, unfinished)
                or self._has_changing_input(item, changing_paths)
            )

        launched: list[InFlightRun] = []
        rank = {name: index for index, name in enumerate(readers)}
        due = [item for item in owed if item.key in unfinished[item.asset]]
        due.sort(key=lambda item: (rank[item.asset], readers[item.asset].age(item.key)))
        for turn, item in enumerate(due):
            if len(self.cursor.flights) >= MAX_RUNS_IN_FLIGHT or (turn and stop()):
                break
            if item in owed and is_ready(item, []):
                launched.append(run := self._request_run(self._run_group(item, is_ready)))
                in_flight.update(run.items)
                for name in run.assets:
                    unfinished[name].add(run.key)
        return launched

    def _waits_for_upstream(
        self, item: AssetPartition, same_run: list[AssetPartition], unfinished: dict[str, set[str]]
    ) -> bool:
        """Whether an upstream partition outside `same_run` is still to be built."""
        for ancestor, same_key in self.graph.ancestors[item.asset].items():
            keys, in_run = unfinished[ancestor], AssetPartition(ancestor, item.key) in same_run
            if (item.key in keys and not in_run) or (not same_key and len(keys) > (item.key in keys)):
                return True
        reader = self.graph.readers[item.asset]
        earlier = unfinished[item.asset] if item.asset in reader.asset.upstream else ()
        return any(reader.is_near(key) and reader.age(key) < reader.age(item.key) for key in earlier)

    def _has_changing_input(self, item: AssetPartition, changing_paths: ResourceIndex[bool]) -> bool:
        patience, since = self.settings.max_wait, self.cursor.owed.get(item, PendingWork(self.now)).since
        if patience is None or self.now - since < patience.total_seconds():
            with suppress(FlowAssetsError):
                reads = self.graph.readers[item.asset].paths(item.key).reads
                return any(any(changing_paths.overlapping(resource)) for read in reads for resource in read)
        return False

    def _run_group(
        self, first: AssetPartition, is_ready: Callable[[AssetPartition, list[AssetPartition]], bool]
    ) -> list[AssetPartition]:
        """Groups a partition with its downstream assets of the same job and key, so that they share a run."""
        leader, items = self.graph.readers[first.asset], [first]
        for name, reader in self.graph.readers.items():
            item = AssetPartition(name, first.key)
            feeding = [other for other in items if other.asset in reader.asset.upstream]
            fits = reader.job is leader.job and reader.partitioning == leader.partitioning and item != first
            follows = fits and any(
                reader in self.graph.downstream(other.asset) and item in self._downstream(other, [reader], quietly=True)
                for other in feeding
            )
            if follows and is_ready(item, items):
                items.append(item)
        return items

    def _request_run(self, items: list[AssetPartition]) -> InFlightRun:
        cursor = self.cursor
        pending_by_asset = {item.asset: cursor.owed.pop(item) for item in items if item in cursor.owed}
        cursor.serial += 1
        run_key = f"{cursor.epoch}-{cursor.serial}-{short_hash(repr(items)):x}"
        failures = min(pending.failures for pending in pending_by_asset.values())
        run = InFlightRun(
            run_key, items[0].key, [item.asset for item in items], list(pending_by_asset), failures, self.now
        )
        cursor.flights.append(run)
        return run


def _label(item: AssetPartition) -> str:
    return " ".join(item).strip()
