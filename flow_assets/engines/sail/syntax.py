"""Expressions and queries before they are typed, whether they come from SQL or from the DataFrame API."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pyspark.sql.types import DataType


class Node:
    def children(self) -> Iterator[Node]:
        for value in vars(self).values():
            yield from (each for each in (value if isinstance(value, list) else [value]) if isinstance(each, Node))

    def walk(self) -> Iterator[Node]:
        """Itself and all that is in it, but for the queries of subqueries."""
        yield self
        for child in self.children():
            yield from child.walk()


@dataclass(frozen=True, eq=False)
class Name(Node):
    parts: Sequence[str]
    plan_id: int | None = None
    """The DataFrame that it was taken from."""


@dataclass(frozen=True, eq=False)
class Star(Node):
    qualifier: Sequence[str] = ()
    plan_id: int | None = None
    left_out: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Literal(Node):
    value: Any
    """A date is a count of days, a timestamp one of microseconds."""
    type: DataType


@dataclass(frozen=True, eq=False)
class Call(Node):
    """A function or an operator."""

    name: str
    arguments: list[Node]
    is_distinct: bool = False
    where: Node | None = None
    is_sql: bool = True
    """False for a call that our own code makes through the DataFrame API."""


@dataclass(frozen=True, eq=False)
class Cast(Node):
    child: Node
    type: DataType
    is_try: bool = False


@dataclass(frozen=True, eq=False)
class Alias(Node):
    child: Node
    names: Sequence[str]
    metadata: Mapping[str, Any] | None = None


@dataclass(frozen=True, eq=False)
class Member(Node):
    """A field of a struct, or an element of an array."""

    child: Node
    key: Node


@dataclass(frozen=True, eq=False)
class Row(Node):
    """Several values in parentheses."""

    items: list[Node]


@dataclass(frozen=True, eq=False)
class Lambda(Node):
    parameters: Sequence[str]
    body: Node


@dataclass(frozen=True, eq=False)
class Order(Node):
    child: Node
    ascends: bool = True
    nulls_first: bool = True


@dataclass(frozen=True)
class Frame:
    """The bounds of a window, as distances from the current row. None is unbounded."""

    by_rows: bool
    start: int | None
    end: int | None
    unit: str | None = None
    """That of the distances, if they are intervals."""


@dataclass(frozen=True, eq=False)
class Over(Node):
    call: Node
    partition: list[Node]
    order: list[Order]
    frame: Frame | None = None
    name: str | None = None
    """The window of the WINDOW clause that it stands for."""


@dataclass(frozen=True, eq=False)
class ScalarSubquery(Node):
    query: Query


@dataclass(frozen=True, eq=False)
class Exists(Node):
    query: Query


@dataclass(frozen=True, eq=False)
class FrameExists(Node):
    """Whether a DataFrame has a row."""

    plan_id: int


@dataclass(frozen=True, eq=False)
class InSubquery(Node):
    value: Node
    query: Query


@dataclass(frozen=True)
class Table:
    name: str


@dataclass(frozen=True)
class Values:
    rows: list[list[Node]]


@dataclass(frozen=True)
class Aliased:
    source: Source
    name: str | None
    columns: Sequence[str] = ()


@dataclass(frozen=True)
class Join:
    left: Source
    right: Source
    how: str
    condition: Node | None = None
    using: Sequence[str] | None = ()
    """None for all names that both sides have."""


@dataclass(frozen=True)
class LateralView:
    source: Source
    generator: Call
    name: str
    columns: Sequence[str]


@dataclass(frozen=True)
class Select:
    items: list[Node]
    source: Source | None = None
    where: Node | None = None
    groups: list[Node] | None = None
    having: Node | None = None
    is_distinct: bool = False
    order: list[Order] = field(default_factory=list)
    groups_by_all: bool = False
    grouping_sets: list[list[Node]] | None = None
    """Each holds some of the `groups`."""
    windows: Mapping[str, Over] = field(default_factory=dict)
    qualify: Node | None = None


@dataclass(frozen=True)
class SetOperation:
    name: str
    left: Source
    right: Source
    keeps_repeats: bool


@dataclass(frozen=True)
class Query:
    body: Source
    named: Sequence[tuple[str, Source]] = ()
    """Its common table expressions."""
    limit: int | None = None
    offset: int = 0


Subquery = ScalarSubquery | Exists | FrameExists | InSubquery
Source = Table | Values | Aliased | Join | LateralView | Select | SetOperation | Query
