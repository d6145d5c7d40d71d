"""Orders targets by the resources that they read and write."""

import heapq
import itertools
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum
from graphlib import CycleError, TopologicalSorter

from loader.entities import Target
from loader.phases import Phase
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
    """Which targets of one job take part in a phase, and which of them wait for which. Raises on a cycle."""

    def __init__(self, targets: Mapping[str, Target], phase: Phase = Phase.BUILD) -> None:
        active = {name: target for name, target in targets.items() if phase in target.phases()}
        self.upstream: Edges = {name: {} for name in targets}
        if active:
            is_manual = _keeps_list_order(next(iter(active.values())))
            self._add_resource_edges(active, Edge.FIRM if phase is Phase.BUILD and not is_manual else Edge.POSSIBLE)
            if phase in (Phase.CREATE, Phase.DESTROY):
                self._add_structure_edges(active)
            for earlier, later in itertools.pairwise(targets) if is_manual else _declared_order(targets):
                add_edge(self.upstream, later, earlier, Edge.FIRM)
        if cycle := break_cycles(self.upstream, unbreakable=Edge.FIRM):
            raise targets[cycle[0]].error(
                f"targets form a cycle: {' -> '.join(cycle)}",
                "A target cannot read what it writes, except through a 'previous' mapping.",
            )
        self._keep_only(active)
        self.order = self._sort()
        self._pin_deletions(active)
        if phase.removes:
            self._reverse()

    def _add_resource_edges(self, targets: Mapping[str, Target], strongest: Edge) -> None:
        writers = Writers(targets)
        position = {name: index for index, name in enumerate(targets)}
        for name, target in targets.items():
            for writer, edge in writers.of(target.requires()).items():
                add_edge(self.upstream, name, writer, min(edge, strongest))
            for writer, edge in writers.of(target.provides()).items():
                if edge is Edge.FIRM and position[writer] < position[name]:
                    add_edge(self.upstream, name, writer, Edge.LISTED)
            for writer in writers.of(r for read in target.check_reads() for r in read.resources()):
                add_edge(self.upstream, name, writer, Edge.CHECK)

    def _add_structure_edges(self, targets: Mapping[str, Target]) -> None:
        makers: ResourceIndex[str] = ResourceIndex()
        for name, target in targets.items():
            for resource in target.creates():
                makers.add(resource, name)
        for name, target in targets.items():
            for maker in (each for resource in target.prerequisites() for each in makers.overlapping(resource)):
                add_edge(self.upstream, name, maker, Edge.POSSIBLE)

    def _pin_deletions(self, targets: Mapping[str, Target]) -> None:
        """Adds edges that fix the current order around deletions, so that it holds in any run."""
        for name, gone in [(each, place) for each in self.order for place in targets[each].deletes()]:
            for other in self.order:
                if any(map(gone.overlaps, [*targets[other].provides(), *targets[other].requires()])):
                    earlier, later = sorted((name, other), key=self.order.index)
                    add_edge(self.upstream, later, earlier, Edge.LISTED)

    def _keep_only(self, active: Mapping[str, Target]) -> None:
        """A target that sits the phase out still passes on what it waits for."""
        for name in TopologicalSorter(self.upstream).static_order():
            for idle in [other for other in self.upstream[name] if other not in active]:
                del self.upstream[name][idle]
                for other, edge in self.upstream[idle].items():
                    add_edge(self.upstream, name, other, edge)
        self.upstream = {name: self.upstream[name] for name in active}

    def _reverse(self) -> None:
        forward, self.upstream = self.upstream, {name: {} for name in self.upstream}
        for name, earlier in forward.items():
            for other, edge in earlier.items():
                add_edge(self.upstream, other, name, edge)
        self.order.reverse()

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


def _keeps_list_order(target: Target) -> bool:
    return target.scope.run.top.config.get("flowman.execution.scheduler.class", "").endswith("ManualScheduler")


def _declared_order(targets: Mapping[str, Target]) -> Iterator[tuple[str, str]]:
    """Each `before` and `after` that names a target of the job, as (earlier, later)."""
    for name, target in targets.items():
        qualified = target.scope.project.qualified
        yield from ((other, name) for other in map(qualified, target.after) if other in targets)
        yield from ((name, other) for other in map(qualified, target.before) if other in targets)
