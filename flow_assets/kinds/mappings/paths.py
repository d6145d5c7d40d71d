"""Picks, prunes and regroups nested columns by their paths. The result is a plan, for Spark or for lineage."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

from flow_assets.core.conversion.column_metadata import declared_columns_of, declaring
from flow_assets.core.conversion.conformer import Conformer
from flow_assets.core.lineage.columns import Columns, Rest, Traced
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.conditions import any_of
from flow_assets.engines.spark.types import column
from flow_assets.kinds.mappings.naming import Naming
from loader.errors import ProjectError, suggest
from loader.field_types import Column, FieldType
from loader.sql import quote

_STRUCT, _UNTOLD = FieldType("struct"), FieldType("untold")


@dataclass(frozen=True)
class ColumnPart:
    """A column of the result, or a member of one. The whole row is a part too, with an empty `source`."""

    field: Column
    source: tuple[str, ...] = ()
    """The path of its value in the input."""
    rebuilt: tuple[ColumnPart, ...] | None = None
    """The members of a struct that is put together anew."""
    cast_from: FieldType | None = None
    array: tuple[str, ...] | None = None
    """The array in the input whose element `source` starts at."""

    @classmethod
    def row(cls, frame: sql.DataFrame) -> ColumnPart:
        return cls(Column("", FieldType.struct(declared_columns_of(frame.schema))))

    @classmethod
    def traced_row(cls, columns: Columns) -> ColumnPart:
        """A row of the columns that lineage knows. Lineage has their names, but not their types."""

        def struct(members: Columns) -> FieldType:
            fields = (Column(c.name, struct(c.members) if c.members else _UNTOLD) for c in members.visible)
            return FieldType.struct(fields)

        return cls(Column("", struct(columns)))

    @classmethod
    def struct(cls, name: str, members: Iterable[ColumnPart]) -> ColumnPart:
        return cls(Column(name, _STRUCT), rebuilt=tuple(members))

    @property
    def name(self) -> str:
        return self.field.name

    @property
    def is_struct(self) -> bool:
        return self.field.type.name == "struct"

    @cached_property
    def members(self) -> tuple[ColumnPart, ...]:
        if self.rebuilt is not None:
            return self.rebuilt
        fields = self.field.type.members if self.is_struct else ()
        return tuple(ColumnPart(field, (*self.source, field.name), array=self.array) for field in fields)

    def named(self, name: str) -> ColumnPart:
        return replace(self, field=replace(self.field, name=name))

    def cast(self, field_type: FieldType) -> ColumnPart:
        return replace(self, field=replace(self.field, type=field_type), cast_from=self.cast_from or self.field.type)

    def with_members(self, members: Iterable[ColumnPart]) -> ColumnPart:
        wanted = tuple(members)
        return self if wanted == self.members else replace(self, rebuilt=wanted)

    def element(self) -> ColumnPart:
        """The element of this array. Selecting it gives one row for each element."""
        if self.field.type.name not in ("array", _UNTOLD.name):
            raise ProjectError(f"'{self.name}' is {self.field.type}, and only an array can be exploded")
        inner = self.field.type.members[0] if self.field.type.members else self.field
        return ColumnPart(replace(self.field, type=inner.type, nullable=inner.nullable), array=self.source)

    def find(self, path: str) -> ColumnPart | None:
        if path.strip() in ("", "*"):
            return self
        return next((member.find(rest) for member, rest in self._steps(path)), None)

    def get(self, path: str) -> ColumnPart:
        if (found := self.find(path)) is None:
            raise self._unknown(path)
        return found

    def keep(self, paths: Sequence[str]) -> ColumnPart:
        """Keep only these paths, in their order. An empty list keeps everything."""
        if not paths or "" in paths:
            return self
        below: dict[ColumnPart, list[str]] = {}
        for path in paths:
            self._refuse_descent(path)
            if not (steps := self._steps(path)):
                raise self._unknown(path)
            for member, rest in steps:
                below.setdefault(member, []).append(rest)
        return self.with_members(member.keep(rests) for member, rests in below.items())

    def drop(self, paths: Sequence[str]) -> ColumnPart:
        """Remove these paths, and any struct that loses all its members. Unknown names are ignored."""
        below: dict[ColumnPart, list[str]] = {}
        for path in paths:
            self._refuse_descent(path)
            for member, rest in self._steps(path):
                below.setdefault(member, []).append(rest)
        left = (m.drop(below[m]) if m in below else m for m in self.members if "" not in below.get(m, ()))
        return self.with_members(member for member in left if member.rebuilt != ())

    def copies(self, renames: Mapping[str, str]) -> list[ColumnPart]:
        """For each new name, the part at its old path. Unknown paths are skipped."""
        found = {name: self.find(path) for name, path in renames.items() if path.strip()}
        return [part.named(name) for name, part in found.items() if part]

    def spread(self) -> list[ColumnPart]:
        """The members of a struct, or else the part itself."""
        return list(self.members) if self.is_struct else [self]

    def leaves(self, naming: Naming, prefix: Sequence[str] = ()) -> Iterator[ColumnPart]:
        """Every part that is not a struct, at any depth, named by its path."""
        if not self.is_struct:
            yield self.named(naming.joined([*prefix, self.name]))
        for member in self.members:
            yield from member.leaves(naming, [*prefix, self.name])

    def _steps(self, path: str) -> list[tuple[ColumnPart, str]]:
        """The members that a path starts with, each with the rest of it. The longest name wins, dots and all."""
        path = path.strip()
        head, _, rest = path.partition(".")
        if head == "*":
            return [(member, rest) for member in self.members if not rest or member._steps(rest)]
        for end in reversed([index for index, letter in enumerate(f"{path}.") if letter == "."]):
            if found := self._by_spelling.get(path[:end].lower()):
                return [(member, path[end + 1 :]) for member in found]
        return []

    @cached_property
    def _by_spelling(self) -> dict[str, list[ColumnPart]]:
        index: dict[str, list[ColumnPart]] = {}
        for member in self.members:
            for spelling in {member.name.strip(), quote(member.name)}:
                index.setdefault(spelling.lower(), []).append(member)
        return index

    def _refuse_descent(self, path: str) -> None:
        if not self.is_struct:
            hint = "Explode it first." if self.field.type.name == "array" else None
            raise ProjectError(f"'{self.name}' is {self.field.type}, so a path cannot go on to '{path}'", hint=hint)

    def _unknown(self, path: str) -> ProjectError:
        for member, rest in self._steps(path):
            member._refuse_descent(rest)
            return member._unknown(rest)
        where = f"'{self.name}' has no member" if self.name else "there is no column"
        return ProjectError(f"{where} '{path}'", hint=suggest(path, (member.name for member in self.members)))


def flattened(parts: Iterable[ColumnPart], naming: Naming, prefix: str = "") -> list[ColumnPart]:
    return [leaf for part in parts for leaf in part.leaves(naming, [prefix] if prefix else [])]


def selected(
    frame: sql.DataFrame,
    parts: Sequence[ColumnPart],
    exploding: ColumnPart | None = None,
    conformer: Conformer | None = None,
) -> sql.DataFrame:
    """The parts as the columns of the frame. `exploding` is an element that gives its rows even if no part uses it."""
    arrays = dict.fromkeys(_arrays([exploding, *parts] if exploding else parts))
    elements = {array: f"__flow_assets_element_{index}" for index, array in enumerate(arrays)}
    for array, name in elements.items():
        frame = frame.withColumn(name, F.explode(column(*array)))

    def value(part: ColumnPart) -> sql.Column:
        if part.rebuilt is None:
            source = column(*part.source) if part.array is None else column(elements[part.array], *part.source)
            if conformer and part.cast_from:
                return conformer.cast(source, part.cast_from, part.field.type, ".".join(part.source))
            return source
        values = [value(member) for member in part.rebuilt]
        struct = F.struct(*(declaring(v, member.field) for v, member in zip(values, part.rebuilt, strict=True)))
        if values and all(member.field.nullable for member in part.rebuilt):
            return F.when(any_of(v.isNotNull() for v in values), struct)
        if part.field.nullable and (part.source or part.array):
            return F.when(value(replace(part, rebuilt=None)).isNotNull(), struct)
        return struct

    return frame.select(*(declaring(value(part), part.field) for part in parts))


def traced(columns: Columns, parts: Iterable[ColumnPart]) -> Columns:
    """The lineage of the parts, which were picked from `ColumnPart.traced_row(columns)`."""

    def one(part: ColumnPart) -> Traced:
        if part.rebuilt is not None:
            members = Columns.of(map(one, part.rebuilt))
            return Traced(part.name, members.sources, members)
        first, *others = part.source if part.array is None else part.array
        return reduce(Traced.member, others, columns.get(first)).named(part.name)

    return Columns.of(map(one, parts))


def unlisted(columns: Columns) -> Columns:
    """Lineage for columns whose names depend on types: the sources apply to whichever names turn out to exist."""
    return Columns(rest=(Rest(lambda name: columns.get(name).sources),))


def _arrays(parts: Iterable[ColumnPart]) -> Iterator[tuple[str, ...]]:
    for part in parts:
        if part.array is not None:
            yield part.array
        yield from _arrays(part.rebuilt or ())
