"""Orders targets by the resources that they read and write."""

import heapq
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from loader.entities import Target
from loader.resources import Resource, ResourceIndex


class TargetGraph:
    """Which of some targets wait for which. Raises on a cycle."""

    def __init__(self, targets: Mapping[str, Target]) -> None:
        self.targets = targets
        self._writers: ResourceIndex[str] = ResourceIndex()
        for name, target in targets.items():
            for resource in target.provides():
                self._writers.add(resource, name)
        self.feeds = {name: self._feeders(name, target) for name, target in targets.items()}
        """For each target, the targets whose output it reads."""
        self.upstream = {name: list(feeders) for name, feeders in self.feeds.items()}
        """The same, and those that it follows for another reason."""
        for name, target in targets.items():
            self.upstream[name] += [other for other in target.after if other in targets]
            for other in target.before:
                self.upstream.get(other, []).append(name)
        self._sort()
        self._add_check_edges()
        self.order = self._sort()

    def writers(self, resources: Iterable[Resource]) -> list[str]:
        return list(dict.fromkeys(name for resource in resources for name in self._writers.overlapping(resource)))

    def _feeders(self, name: str, target: Target) -> list[str]:
        required = target.requires()
        # With parameters still open, a target may be reading an earlier partition of its own.
        reads_itself = any(
            read == written or not (read.parameters or written.parameters) and read.overlaps(written)
            for read in required
            for written in target.provides()
        )
        return [writer for writer in self.writers(required) if writer != name or reads_itself]

    def _add_check_edges(self) -> None:
        """A foreign key waits for the other side, unless that side is built from this one."""
        for name, target in self.targets.items():
            for writer in self.writers(r for read in target.check_reads() for r in read.resources()):
                if writer != name and name not in self.ancestors(writer):
                    self.upstream[name].append(writer)

    def ancestors(self, name: str) -> set[str]:
        found: set[str] = set()
        pending = [name]
        while pending:
            fresh = set(self.upstream[pending.pop()]) - found
            found |= fresh
            pending += fresh
        return found

    def _sort(self) -> list[str]:
        """Among the targets that are ready, the earliest listed goes first."""
        sorter = TopologicalSorter(self.upstream)
        try:
            sorter.prepare()
        except CycleError as error:
            cycle: list[str] = error.args[1]
            raise self.targets[cycle[0]].error(
                f"targets form a cycle: {' -> '.join(cycle)}",
                "A target cannot read what it writes, directly or through other targets.",
            ) from None
        position = {name: index for index, name in enumerate(self.targets)}
        ready: list[tuple[int, str]] = []
        order = []
        while sorter.is_active():
            for name in sorter.get_ready():
                heapq.heappush(ready, (position[name], name))
            order.append(heapq.heappop(ready)[1])
            sorter.done(order[-1])
        return order
