"""What the graph needs to know of schemas, relations, mappings and targets. Running them is not here."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar

from loader.errors import Cycle, ProjectError, located, suggest
from loader.field_types import Column
from loader.kinds import Entity
from loader.limits import MAPPING_CHAIN, RANGE_VALUES
from loader.models import Choice, Mark, Model, Value, walk
from loader.phases import Phase
from loader.references import Ref
from loader.resources import Resource
from loader.scalars import Key, Range

Selection = dict[str, list[Any]]
"""Typed values for some partition columns. A column that is left out means all of its values."""


class Schema(Entity):
    category: ClassVar[str] = "schema"
    default_kind: ClassVar[str | None] = "inline"

    def declared_columns(self) -> list[Column] | None:
        """The columns, where they are known without Spark."""
        return None

    def shaped_like(self) -> Ref["Mapping"] | None:
        """The mapping whose columns these are."""
        return None


class Connection(Entity):
    category: ClassVar[str] = "connection"
    default_kind: ClassVar[str | None] = "jdbc"

    def jdbc_scheme(self) -> str | None:
        """The word after `jdbc:` in its URL, which says what driver Spark needs for it."""
        return None


class Relation(Entity):
    category: ClassVar[str] = "relation"
    is_containable: ClassVar[bool] = True
    """Whether a write changes nothing but the relation's `resources`, so that a test can move it elsewhere."""

    description: Annotated[str | None, Mark.COSMETIC] = None

    @property
    def summary(self) -> str | None:
        return self.description

    def technologies(self) -> set[str]:
        """Words for Dagster to show as icons, such as `parquet`."""
        return set()

    def partition_keys(self) -> list[Key]:
        return []

    def with_partitions(self, columns: list[Column]) -> list[Column]:
        """The columns as a reader gets them."""
        keys = [Column(key.name, key.type, False, key.description) for key in self.partition_keys()]
        return [column for column in columns if column.name.lower() not in {key.name.lower() for key in keys}] + keys

    def declared_columns(self) -> list[Column] | None:
        """The columns without the partition columns, where they are known without Spark."""
        return None

    def shaped_like(self) -> Ref["Mapping"] | None:
        """The mapping whose columns the relation has, where its schema says so."""
        return None

    def resources(self, selection: Selection) -> list[Resource]:
        """The places that hold the selected partitions."""
        return []

    def structure(self) -> list[Resource]:
        """The table or view that the create phase makes."""
        return []

    def prerequisites(self) -> list[Resource]:
        """The structures that have to be made before it, such as a view's tables."""
        return []

    def select(self, wanted: dict[str, Any]) -> Selection:
        """Type the values, lists and ranges in `wanted`, in the order of the partition columns."""
        keys = {key.name.lower(): key for key in self.partition_keys()}
        by_key: dict[str, str | list[str] | Range] = {name.lower(): value for name, value in wanted.items()}
        for name in wanted:
            if name.lower() not in keys:
                hint = suggest(name, (key.name for key in keys.values())) or "Declare it under 'partitions'."
                raise ProjectError(f"{self.label} has no partition column '{name}'", hint=hint)
        selection = {key.name: key.select(by_key[lower]) for lower, key in keys.items() if lower in by_key}
        if (count := math.prod(map(len, selection.values()))) > RANGE_VALUES:
            raise ProjectError(
                f"the values of {' and '.join(selection)} make {count:,} partitions; the limit is {RANGE_VALUES:,}",
                hint="A column that is left out selects all of its values, however many.",
            )
        return selection


class IfMissing(Choice):
    SKIP = "skip"
    FAIL = "fail"
    EMPTY = "empty"


@dataclass(frozen=True, eq=False)
class Read:
    """Some partitions of a relation."""

    relation: Relation
    selection: Selection
    if_missing: IfMissing | None = IfMissing.SKIP
    """What an absent partition does. None fails only between partitions that exist."""

    @property
    def identity(self) -> tuple[int, str]:
        return id(self.relation), f"{self.selection!r} {self.if_missing}"

    def resources(self) -> list[Resource]:
        return list(self._resources)

    @cached_property
    def _resources(self) -> list[Resource]:
        with located(self.relation.origin.location, self.relation.label):
            return self.relation.resources(self.selection)


class Mapping(Entity):
    category: ClassVar[str] = "mapping"
    reads_catalog: ClassVar[bool] = False
    """Whether it reads a table of Spark's catalog, whose changes no fingerprint shows."""

    def outputs(self) -> list[str]:
        return ["main"]

    def inputs(self) -> list[Ref["Mapping"]]:
        """The mappings whose rows this one uses."""
        return mappings_named_in(self)

    def leading_inputs(self) -> list[Ref["Mapping"]]:
        """The inputs whose rows become this mapping's, as opposed to those that it looks values up in."""
        return self.inputs()[:1]

    def own_reads(self) -> list[Read]:
        """What this mapping reads itself, not through its inputs."""
        return []


class Target(Entity):
    category: ClassVar[str] = "target"
    only_removes: ClassVar[bool] = False
    """Whether what it `provides` are places that it empties, and that hold nothing of its own."""

    description: Annotated[str | None, Mark.COSMETIC] = None
    before: Annotated[list[str], Mark.COSMETIC] = []
    """Targets of the same job that must run after this one."""
    after: Annotated[list[str], Mark.COSMETIC] = []
    """Targets of the same job that must run before this one."""

    def written(self) -> Read | None:
        """The partition of a relation that this target writes."""
        return None

    def phases(self) -> set[Phase]:
        """The phases in which the target has anything to do."""
        return {Phase.BUILD}

    @property
    def is_asset(self) -> bool:
        return Phase.BUILD in self.phases()

    def provides(self) -> list[Resource]:
        return written.resources() if (written := self.written()) else []

    def creates(self) -> list[Resource]:
        """The tables, views and databases that its create phase makes."""
        return []

    def prerequisites(self) -> list[Resource]:
        """The tables, views and databases that must be created before this target, and destroyed after it."""
        return []

    def deletes(self) -> list[Resource]:
        """What a build removes, wherever the job's order happens to put it."""
        return []

    def reads(self) -> list[Read]:
        """Everything that the target's rows come from."""
        return list(self._reads)

    @cached_property
    def _reads(self) -> list[Read]:
        return _own_reads(self.mappings_behind)

    @cached_property
    def mappings_behind(self) -> Sequence[Mapping]:
        """The mappings that the rows come through, each after its inputs."""
        return upstream_mappings(mappings_named_in(self))

    @property
    def summary(self) -> str | None:
        return self.description

    def check_reads(self) -> list[Read]:
        """What the target's checks compare its rows with."""
        return []

    def check_names(self) -> dict[str, str]:
        """The name and description of each check that a build reports."""
        return {}

    def advisory_checks(self) -> set[str]:
        """The names of the checks that never stop a build."""
        return set()

    def requires(self) -> list[Resource]:
        return [resource for read in self.reads() for resource in read.resources()]


def named_in(value: object, category: str) -> list[Ref[Any]]:
    """Finds the references to a category, except those in schemas and inline entities."""
    if isinstance(value, Ref):
        return [value] if value.category == category else []
    if isinstance(value, Schema):
        return []
    if isinstance(value, Model | Value):
        value = list(value.parts())
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return [ref for item in items for ref in named_in(item, category)]


def mappings_named_in(entity: Entity) -> list[Ref[Any]]:
    return named_in(list(entity.parts()), "mapping")


def upstream_mappings(refs: Iterable[Ref[Mapping]]) -> list[Mapping]:
    """The mappings behind `refs`, each once and after its inputs."""
    done: dict[int, Mapping] = {}
    path: dict[int, Mapping] = {}
    pending: list[Iterator[Ref[Mapping]]] = [iter(refs)]
    # The length of the longest chain that ends in each mapping, as far as it is known.
    depths: dict[int, int] = {}
    while pending:
        if ref := next(pending[-1], None):
            mapping = _input(ref, path)
            if id(mapping) not in done:
                path[id(mapping)], depths[id(mapping)] = mapping, 1
                pending.append(iter(mapping.inputs()))
                continue
        else:
            pending.pop()
            if not path:
                break
            _, mapping = path.popitem()
            done[id(mapping)] = mapping
        if path:
            reader = path[next(reversed(path))]
            depths[id(reader)] = max(depths[id(reader)], depths[id(mapping)] + 1)
            if depths[id(reader)] > MAPPING_CHAIN.most:
                with located(reader.origin.location, reader.label):
                    MAPPING_CHAIN.check(depths[id(reader)])
    return list(done.values())


def _input(ref: Ref[Mapping], path: dict[int, Mapping]) -> Mapping:
    mapping = ref.get()
    if id(mapping) in path:
        names = [item.name or "(inline)" for item in path.values()][list(path).index(id(mapping)) :]
        raise Cycle("mapping", [*names, names[0]], ref.origin.location, ref.origin.entity)
    if ref.output not in mapping.outputs():
        raise ref.origin.error(f"{mapping.label} has no output '{ref.output}'", suggest(ref.output, mapping.outputs()))
    return mapping


def reads_of(refs: Iterable[Ref[Mapping]]) -> list[Read]:
    return _own_reads(upstream_mappings(refs))


def _own_reads(mappings: Iterable[Mapping]) -> list[Read]:
    reads: dict[object, Read] = {}
    for mapping in mappings:
        with located(mapping.origin.location, mapping.label):
            reads |= {read.identity: read for read in mapping.own_reads()}
    return list(reads.values())


def leading_reads(target: Target) -> list[Read]:
    """The reads whose rows become the target's, through the first input of each join and all inputs of a union."""
    refs = mappings_named_in(target)
    mappings, leading = upstream_mappings(refs), {id(ref.get()) for ref in refs}
    for mapping in reversed(mappings):
        if id(mapping) in leading:
            leading.update(id(ref.get()) for ref in mapping.leading_inputs())
    ends = (mapping for mapping in mappings if id(mapping) in leading and not mapping.inputs())
    return [read for mapping in ends for read in mapping.own_reads()] if mappings else target.reads()


def reads_behind(value: object) -> list[Read]:
    """Returns the reads of every mapping that `value` names, including those in schemas."""
    return reads_of(part for part in walk(value) if isinstance(part, Ref) and part.category == "mapping")


def definitions_behind(value: object) -> list[Entity]:
    """The named entities that `value` uses, directly or not."""
    found: dict[int, Entity] = {}
    pending = [value]
    while pending:
        for part in walk(pending.pop()):
            if isinstance(part, Ref) and part.inline is None and id(entity := part.get()) not in found:
                found[id(entity)] = entity
                pending.append(entity)
    return list(found.values())
