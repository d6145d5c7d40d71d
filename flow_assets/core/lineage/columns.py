"""The columns of some rows, each with the stored columns that its values come from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from loader.entities import Read


class SourceColumn(NamedTuple):
    """A column of a relation."""

    read: Read
    column: str


Sources = frozenset[SourceColumn]


@dataclass(frozen=True)
class Traced:
    """One column. Without sources it is a constant, or nothing can be told of it."""

    name: str = ""
    """The name, which is empty where Spark makes one up."""
    sources: Sources = frozenset()
    members: Columns | None = None
    """A struct's fields, where they are known."""
    table: str = ""
    """The name that qualifies it, in lower case."""
    hidden: bool = False
    """Whether only a qualified name reaches it, as with each side's key after a join."""

    def named(self, name: str) -> Traced:
        return Traced(name, self.sources, self.members)

    def member(self, name: str) -> Traced:
        return self.members.get(name) if self.members else Traced(name, self.sources)

    def merged(self, other: Traced) -> Traced:
        """Return a column with the sources of both."""
        members = self.members.union(other.members) if self.members and other.members else None
        return Traced(self.name, self.sources | other.sources, members)


@dataclass(frozen=True)
class Rest:
    """Any number of columns whose names are not known, as those of a relation without a schema."""

    sources_of: Callable[[str], Sources] = lambda name: frozenset()
    """Gives the sources that a column of this name would have."""
    table: str = ""

    def without(self, names: set[str]) -> Rest:
        return Rest(lambda name: frozenset() if name.lower() in names else self.sources_of(name), self.table)


@dataclass(frozen=True)
class Columns:
    """The traced columns of a frame. Names match in any case, and an ambiguous name gets no sources."""

    known: tuple[Traced, ...] = ()
    rest: tuple[Rest, ...] = ()
    """The columns of unknown names. If there are any, the positions in `known` mean nothing."""

    @classmethod
    def of(cls, columns: Iterable[Traced]) -> Columns:
        return cls(tuple(columns))

    @classmethod
    def chained(cls, parts: Sequence[Columns]) -> Columns:
        return cls(tuple(c for part in parts for c in part.known), tuple(r for part in parts for r in part.rest))

    def __add__(self, other: Columns) -> Columns:
        return Columns.chained([self, other])

    @cached_property
    def _by_name(self) -> dict[str, list[Traced]]:
        index: dict[str, list[Traced]] = {}
        for column in self.known:
            if not column.hidden:
                index.setdefault(column.name.lower(), []).append(column)
        return index

    @property
    def visible(self) -> list[Traced]:
        return [column for column in self.known if not column.hidden]

    @property
    def sources(self) -> Sources:
        """The sources of all visible columns together."""
        return frozenset(source for column in self.visible for source in column.sources)

    def has(self, name: str) -> bool:
        """Whether the column is known to be there."""
        return name.lower() in self._by_name

    def get(self, name: str) -> Traced:
        # Spark refuses a name that means two columns, so a known one rules out the rest.
        found = self._by_name.get(name.lower(), [])
        if len(found) == 1:
            return found[0]
        if found or len(self.rest) != 1:
            return Traced(name)
        return Traced(name, self.rest[0].sources_of(name), table=self.rest[0].table)

    def of_table(self, table: str) -> Columns | None:
        known = tuple(replace(c, hidden=False) if c.hidden else c for c in self.known if c.table == table.lower())
        rest = tuple(rest for rest in self.rest if rest.table == table.lower())
        return Columns(known, rest) if known or rest else None

    def aliased(self, table: str) -> Columns:
        known = tuple(Traced(c.name, c.sources, c.members, table.lower()) for c in self.visible)
        return Columns(known, tuple(Rest(rest.sources_of, table.lower()) for rest in self.rest))

    def picked(self, names: Iterable[str]) -> Columns:
        return Columns.of(self.get(name).named(name) for name in names)

    def renamed(self, names: Sequence[str]) -> Columns:
        """Rename all columns by position."""
        if self.rest or len(names) != len(self.visible):
            return Columns.of(map(Traced, names))
        return Columns.of(column.named(name) for column, name in zip(self.visible, names, strict=True))

    def without(self, names: Iterable[str]) -> Columns:
        lower = {name.lower() for name in names}
        known = tuple(column for column in self.known if column.name.lower() not in lower)
        return Columns(known, tuple(rest.without(lower) for rest in self.rest))

    def with_column(self, column: Traced) -> Columns:
        """Put a column in place of the one of its name, or else at the end."""
        if not self.has(name := column.name.lower()):
            return Columns((*self.known, column), self.rest)
        return Columns(tuple(column if c.name.lower() == name and not c.hidden else c for c in self.known), self.rest)

    def union(self, other: Columns) -> Columns:
        """Merge columns by position. If the positions are not known, the other's sources are left out."""
        if self.rest or other.rest or len(self.visible) != len(other.visible):
            return self.aliased("")
        return Columns.of(map(Traced.merged, self.visible, other.visible))

    def joined(self, right: Columns, mode: str, keys: Sequence[str] = ()) -> Columns:
        """Return a join's columns. `keys` appear once and first, from the side that `mode` keeps whole."""
        shared = [
            self.get(key).merged(right.get(key)) if mode == "full" else (right if mode == "right" else self).get(key)
            for key in keys
        ]
        lower = {key.lower() for key in keys}
        sides = [self] if mode in ("semi", "anti") else [self, right]
        both = Columns.chained(sides)
        others = tuple(replace(c, hidden=True) if c.name.lower() in lower else c for c in both.known)
        return Columns((*(column.named(column.name) for column in shared), *others), both.rest)


UNKNOWN = Columns(rest=(Rest(),))
"""The columns of rows whose lineage is not known."""
