"""Finds the partitions of an asset that read a given path.

The path only suggests partitions. Each is then confirmed by rendering the target for it, as its build would.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from itertools import islice, permutations

from flow_assets.watching.templates import expand_placeholders, placeholder_values, plain_text
from loader.catalog import Asset
from loader.entities import Read, Target
from loader.errors import FlowAssetsError, ProjectError
from loader.jobs import Arguments, Job
from loader.partition_names import NULL_PARTITION, unescape_path_name
from loader.partitioning import Calendar, Dimension
from loader.resources import Resource
from loader.templating.unknown import parameters_in, placeholder

Parts = dict[str, str]
"""A partition key's part for some of its parameters."""
_AHEAD = 2
"""Files may come this many windows early. They wait for theirs."""
_RECENT, _MOST_TRIED = 400, 2000
_PROBES = (0, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377, 610, 987, 1597, 2584)


@dataclass(frozen=True)
class Paths:
    reads: list[list[Resource]]
    writes: list[Resource]


@dataclass
class MatchedPartitions:
    keys: list[str] = field(default_factory=list)
    left_out: int = 0
    """How many built partitions were dropped because of the cap."""


class SourceReader:
    """An asset as `job` builds it, with `fixed` values for the parameters that are not its partition."""

    def __init__(self, asset: Asset, job: Job, fixed: Arguments) -> None:
        self.asset, self.job, self.partitioning = asset, job, asset.partitioning
        self.fixed = {name: value for name, value in fixed.items() if name not in self.partitioning.names}
        self.paths = lru_cache(maxsize=4096)(self._paths)

    def _render(self, arguments: Arguments) -> Target:
        scope = self.asset.target.scope.project.scope(self.job, self.job.defaults() | self.fixed | arguments)
        target: Target = scope.entity("target", self.asset.target.name)
        return target

    def rendered(self, key: str) -> Target:
        return self._render(self.partitioning.arguments(key, self.job.parameters) if key else {})

    def _paths(self, key: str) -> Paths:
        target = self.rendered(key)
        return Paths([read.resources() for read in target.reads()], target.provides())

    @cached_property
    def target(self) -> Target:
        """The target, rendered with placeholders for its partition parameters."""
        with suppress(ProjectError):
            target = self._render({name: placeholder(name) for name in self.partitioning.names})
            target.requires()
            return target
        return self.asset.templates[self.job.name].target

    @cached_property
    def _sample(self) -> Parts:
        """The key parts of an arbitrary partition that can be rendered."""
        parts = {}
        for dimension in self.partitioning.dimensions:
            parameter = self.job.parameters[dimension.name]
            if dimension.calendar:
                parts[dimension.name] = dimension.calendar.key_at(max(_last_index(dimension.calendar), 0))
            for text in filter(None, [parameter.default, "1", "2001-02-03", "true", "PT1H"]):
                with suppress(ProjectError):
                    parts.setdefault(dimension.name, dimension.key(parameter.parse(text)))
        return parts

    @cached_property
    def reads(self) -> list[tuple[Read, list[Resource]]]:
        """Each read with placeholders, and what it gives for one real partition."""
        reads = self.target.reads()
        with suppress(FlowAssetsError, KeyError, ValueError):
            return list(zip(reads, self.paths(self.partitioning.join(self._sample)).reads, strict=True))
        return [(read, []) for read in reads]

    @cached_property
    def _templates(self) -> list[tuple[int, Resource]]:
        return [
            (i, expand_placeholders(r, examples))
            for i, (read, examples) in enumerate(self.reads)
            for r in read.resources()
        ]

    def current_key(self) -> str | None:
        """The latest partition that has begun. None if a parameter has no calendar."""
        dimensions = self.partitioning.dimensions
        parts = {d.name: d.calendar.key_at(max(_current_index(d.calendar), 0)) for d in dimensions if d.calendar}
        return self.partitioning.join(parts) if len(parts) == len(dimensions) else None

    def reads_path(self, key: str, path: Resource) -> bool:
        return any(resource.overlaps(path) for read in self.paths(key).reads for resource in read)

    def of(self, path: Resource, built: Callable[[], Collection[str]], cap: int) -> MatchedPartitions:
        """The partition that `path` is for, built or not, and up to `cap` more that read it and are built."""
        named: set[str] = set()
        tests: list[Callable[[Parts], bool]] = []
        for index, template in self._templates:
            if template.overlaps(path) and (suggested := self._suggest(index, template, path)):
                named.update(islice((key for key in suggested[0] if self.reads_path(key, path)), 1))
                tests += suggested[1]
        own = self._by_age(named)[:1]
        if not tests and len(named) < 2:
            return MatchedPartitions(own)
        others = [key for key in built() if key in named or any(test(self.partitioning.split(key)) for test in tests)]
        waiting = [key for key in reversed(self._by_age(others)) if key not in own]
        found = MatchedPartitions([*own])
        for tried, key in enumerate(waiting):
            if len(found.keys) - len(own) == cap or tried == _MOST_TRIED:
                return MatchedPartitions(found.keys, len(waiting) - tried)
            if self.reads_path(key, path):
                found.keys.append(key)
        return found

    def _suggest(
        self, index: int, template: Resource, path: Resource
    ) -> tuple[Iterable[str], list[Callable[[Parts], bool]]] | None:
        """The keys that the path may name, oldest first, and a test for built keys that may read it too."""
        filled = {name for mark, _ in placeholder_values(template, path) for name in parameters_in(mark)}
        timed = [d for d in self.partitioning.dimensions if d.calendar and d.name in filled]
        searched = timed[0] if len(timed) == 1 else None
        try:
            parts = self.parts_in_path(template, path, but=searched)
        except (ProjectError, ValueError):
            return None

        def agrees(other: Parts) -> bool:
            return parts.items() <= other.items()

        is_whole = len(parts) + bool(searched) == len(self.partitioning.dimensions)
        if searched is None or searched.calendar is None:
            return (
                ([key for key in [self.partitioning.join(parts)] if self.is_near(key)], [])
                if is_whole
                else ([], [agrees])
            )
        calendar, name, last = searched.calendar, searched.name, _last_index(searched.calendar)
        windows = self._search(index, template, path, searched, self._sample | parts)
        tried = range(max(last - _RECENT, 0), last + 1) if windows is None else windows
        keys = (self.partitioning.join(parts | {name: calendar.key_at(i)}) for i in tried) if is_whole else ()
        if windows is None:
            return keys, [agrees]
        tests: list[Callable[[Parts], bool]] = [
            lambda other: agrees(other) and calendar.distance(calendar.key_at(0), other[name]) in tried
        ]
        return keys, tests if len(windows) > is_whole else []

    def parts_in_path(self, template: Resource, path: Resource, but: Dimension | None = None) -> Parts:
        """Extracts the key parts that appear literally in the path. Raises if one is not a valid value."""
        parts = {}
        for dimension in self.partitioning.dimensions:
            if dimension != but and (text := plain_text(template, path, dimension.name)) is not None:
                in_folder_name = f"={placeholder(dimension.name)}" in template.uri
                if text == NULL_PARTITION or not text.isprintable():
                    raise ValueError(text)
                value = self.job.parameters[dimension.name].parse(unescape_path_name(text) if in_folder_name else text)
                parts[dimension.name] = dimension.key(value)
        return parts

    def key_in_path(self, template: Resource, path: Resource) -> str | None:
        with suppress(ProjectError, ValueError, KeyError):
            return self.partitioning.join(self.parts_in_path(template, path))
        return None

    def _search(self, index: int, template: Resource, path: Resource, by: Dimension, parts: Parts) -> range | None:
        """Bisects for the time windows that may read the path. None if the paths do not sort by time."""
        calendar = by.calendar
        assert calendar is not None

        def numbers(resource: Resource) -> list[int]:
            texts = [text for mark, text in placeholder_values(template, resource) if by.name in parameters_in(mark)]
            return [int(run) for text in texts for run in re.findall("[0-9]+", unescape_path_name(text))]

        def read_at(window: int) -> list[list[int]]:
            reads = self.paths(self.partitioning.join(parts | {by.name: calendar.key_at(window)})).reads
            return [numbers(resource) for resource in reads[index]] if len(reads) == len(self.reads) else []

        try:
            wanted, probes = numbers(path), [found for found in map(read_at, _PROBES) if found]
        except ProjectError:
            return None
        if not probes or not wanted or any(len(run) != len(wanted) for probe in probes for run in probe):
            return None
        # Such as day, month, year.
        for order in islice(permutations(range(len(wanted))), 720):

            def ends(runs: list[list[int]], order: tuple[int, ...] = order) -> tuple[list[int], list[int]]:
                ordered = [[run[place] for place in order] for run in runs if len(run) == len(order)]
                return min(ordered, default=[]), max(ordered, default=[])

            lows, highs = map(list, zip(*map(ends, probes), strict=True))
            if lows == sorted(lows) and highs == sorted(highs):
                windows, goal = range(_last_index(calendar) + 1), ends([wanted])[0]
                first = bisect_left(windows, goal, key=lambda window: ends(read_at(window))[1])
                return range(first, bisect_right(windows, goal, first, key=lambda window: ends(read_at(window))[0]))
        return None

    def _calendars(self, key: str) -> Iterator[tuple[Calendar, str]]:
        parts = self.partitioning.split(key) if key else {}
        return ((d.calendar, parts[d.name]) for d in self.partitioning.dimensions if d.calendar)

    def is_near(self, key: str) -> bool:
        """Whether the partition exists, or soon will. False for a key of some earlier partitioning."""
        with suppress(ProjectError, ValueError):
            self.partitioning.arguments(key, self.job.parameters)
            return bool(key) == bool(self.partitioning.dimensions) and all(
                0 <= calendar.distance(calendar.key_at(0), part) <= _last_index(calendar)
                for calendar, part in self._calendars(key)
            )
        return not key and not self.partitioning.dimensions

    def exists(self, key: str) -> bool:
        return all(calendar.holds(part) for calendar, part in self._calendars(key))

    def age(self, key: str) -> tuple[list[datetime], str]:
        return [calendar.start_of(part) for calendar, part in self._calendars(key)], key

    def _by_age(self, keys: Iterable[str]) -> list[str]:
        return sorted(keys, key=self.age)


def _index_at(calendar: Calendar, moment: datetime) -> int:
    return calendar.distance(calendar.key_at(0), moment.strftime(calendar.format))


def _current_index(calendar: Calendar) -> int:
    return min(_index_at(calendar, datetime.now(UTC)), _last_index(calendar))


def _last_index(calendar: Calendar) -> int:
    return _index_at(calendar, calendar.last or datetime.now(UTC)) + (0 if calendar.last else _AHEAD)
