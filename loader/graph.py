"""Orders targets by the resources that they read and write."""

import heapq
import itertools
from collections.abc import Iterable, Mapping
from enum import IntEnum
from graphlib import CycleError, TopologicalSorter

from loader.entities import Target
from loader.resources import Resource, ResourceIndex


class Edge(IntEnum):
    """Why one target waits for another. In a cycle the weakest edge gives way, unless all are firm."""

    OTHER_JOB = 0
    LISTED = 1
    """Both write to one place, so the job's order decides what is left there."""
    CHECK = 2
    """A foreign key looks at the other side."""
    POSSIBLE = 3
    """Whether the paths meet depends on a parameter, as with yesterday's partition."""
    FIRM = 4


Edges = dict[str, dict[str, Edge]]
"""For each name, the names that it waits for."""


def add_edge(edges: Edges, name: str, upstream: str, edge: Edge) -> None:
    edges[name][upstream] = max(edge, edges[name].get(upstream, edge))


def break_cycles(edges: Edges, unbreakable: Edge | None = None) -> list[str] | None:
    """Drop the weakest edge of each cycle. Returns a cycle whose edges are all `unbreakable`."""
    while True:
        try:
            TopologicalSorter(edges).prepare()
        except CycleError as error:
            cycle: list[str] = error.args[1]
            upstream, name = min(itertools.pairwise(cycle), key=lambda pair: edges[pair[1]][pair[0]])
            if edges[name][upstream] is unbreakable:
                return cycle
            del edges[name][upstream]
        else:
            return None


class Writers:
    """Finds the targets that write to a place."""

    def __init__(self, targets: Mapping[str, Target]) -> None:
        self._index: ResourceIndex[tuple[str, Resource]] = ResourceIndex()
        for name, target in targets.items():
            for resource in target.provides():
                self._index.add(resource, (name, resource))

    def of(self, resources: Iterable[Resource]) -> dict[str, Edge]:
        found: dict[str, Edge] = {}
        for read in resources:
            for name, written in self._index.overlapping(read):
                edge = Edge.FIRM if read.surely_overlaps(written) else Edge.POSSIBLE
                found[name] = max(edge, found.get(name, edge))
        return found


class TargetGraph:
    """Which targets of one job wait for which. Raises on a cycle."""

    def __init__(self, targets: Mapping[str, Target]) -> None:
        writers = Writers(targets)
        self.upstream: Edges = {name: writers.of(target.requires()) for name, target in targets.items()}
        position = {name: index for index, name in enumerate(targets)}
        for name, target in targets.items():
            for writer, edge in writers.of(target.provides()).items():
                if edge is Edge.FIRM and position[writer] < position[name]:
                    add_edge(self.upstream, name, writer, Edge.LISTED)
            for writer in writers.of(r for read in target.check_reads() for r in read.resources()):
                add_edge(self.upstream, name, writer, Edge.CHECK)
            for earlier, later in [*((o, name) for o in target.after), *((name, o) for o in target.before)]:
                earlier, later = (n.removeprefix(f"{target.scope.project.name}/") for n in (earlier, later))
                if earlier in targets and later in targets:
                    add_edge(self.upstream, later, earlier, Edge.FIRM)
        if cycle := break_cycles(self.upstream, unbreakable=Edge.FIRM):
            raise targets[cycle[0]].error(
                f"targets form a cycle: {' -> '.join(cycle)}",
                "A target cannot read what it writes, directly or through other targets.",
            )
        self.order = self._sort()

    def _sort(self) -> list[str]:
        """Among the targets that are ready, the earliest listed goes first."""
        sorter = TopologicalSorter(self.upstream)
        sorter.prepare()
        position = {name: index for index, name in enumerate(self.upstream)}
        ready: list[tuple[int, str]] = []
        order = []
        while sorter.is_active():
            for name in sorter.get_ready():
                heapq.heappush(ready, (position[name], name))
            order.append(heapq.heappop(ready)[1])
            sorter.done(order[-1])
        return order
