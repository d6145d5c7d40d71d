"""Partitions as the manifests of a table spell them, and which of them share rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from loader.partition_names import NULL_PARTITION, partition_text

Partition = Mapping[str, list[str]]
"""The values of each column. A column that is left out has any value, so `{}` is the whole table."""


def as_partition(selection: Mapping[str, Sequence[Any]]) -> dict[str, list[str]]:
    return {
        name.lower(): [NULL_PARTITION if value is None else partition_text(value) for value in values]
        for name, values in sorted(selection.items())
    }


def partitions_of(rows: Iterable[Mapping[str, Any]]) -> list[Partition]:
    return [as_partition({name: [value] for name, value in row.items()}) for row in rows]


def distinct(partitions: Iterable[Partition]) -> list[Partition]:
    return list({repr(sorted(each.items())): each for each in partitions}.values())


class Partitions:
    """Several partitions that name the same columns. They are indexed, since a dynamic write may have thousands."""

    def __init__(self, members: Sequence[Partition]) -> None:
        self.members, self.columns = members, list(members[0]) if members else []
        self._by_value: dict[tuple[str, str], list[Partition]] = defaultdict(list)
        for member in members:
            for name, values in member.items():
                for value in values:
                    self._by_value[name, value].append(member)

    def _candidates(self, other: Partition) -> Sequence[Partition]:
        shared = (name for name in self.columns if name in other)
        found = ([m for value in other[name] for m in self._by_value.get((name, value), ())] for name in shared)
        return min(found, key=len, default=self.members)

    def overlap(self, other: Partition) -> bool:
        return any(
            all(set(values) & set(member.get(name, values)) for name, values in other.items())
            for member in self._candidates(other)
        )

    def cover(self, other: Partition) -> bool:
        return any(
            all(name in other and set(other[name]) <= set(values) for name, values in member.items())
            for member in self._candidates(other)
        )
