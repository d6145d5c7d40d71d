"""A plan for Sail, with the columns that Spark would give it. In Sail, each column goes by a name of our making."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import count
from typing import Any

from google._upb._message import SetAllowOversizeProtos
from pyspark.sql.connect import proto
from pyspark.sql.types import DataType, StructField, StructType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.values import Value

# A message copies its parts by parsing them, which by default fails for a plan of some 50 steps.
SetAllowOversizeProtos(True)
_ids = count()
_DEEPEST = 300
"""Sail plans by recursion, and an overflow of its stack would end this process."""
_MOST_STEPS = 2000
"""A view is planned anew for each use, so views that each use the one before twice grow very fast."""
_MOST_COLUMNS = 5000
"""The time that Sail takes to plan grows with the square of the columns."""
_LONGEST_INLINED = 20_000
"""Sail writes a column's SQL into each filter that uses it, and so on down to the source."""
_NAME_OF_A_GUARD = "IF(guarded)"
"""The code that adds guards looks for `IF(`, and then takes all names from the SQL as it was written."""


def ids_in(sql: str) -> list[str]:
    return re.findall(r"\bc\d+\b", sql)


def _has_lambda(sql: str) -> bool:
    """Sail fails on a filter with a lambda that reaches a scan of Parquet."""
    return " -> " in sql


def new_id() -> str:
    return f"c{next(_ids)}"


@dataclass(frozen=True)
class Column:
    name: str | None
    """None where Spark would make up a name from the expression."""
    type: DataType
    nullable: bool = True
    metadata: Mapping[str, Any] = field(default_factory=dict)
    id: str = field(default_factory=new_id)
    qualifier: str | None = None
    plan_ids: frozenset[int] = frozenset()
    """The DataFrames that have it."""
    is_hidden: bool = False
    """Whether only its qualified name finds it, as for a key of `JOIN ... USING`."""
    is_guarded: bool = False
    """Whether Spark would name it after a guard against lost values."""

    @property
    def value(self) -> Value:
        # Spark pads what is compared with such a column.
        is_padded = "char(" in str(self.metadata.get("__CHAR_VARCHAR_TYPE_STRING", "")).replace("varchar(", "")
        return Value(self.id, self.type, self.nullable, unproved="a column of the type char" if is_padded else None)

    def is_named(self, name: str) -> bool:
        return self.name is not None and self.name.lower() == name.lower()

    def renamed(self, name: str) -> Column:
        return replace(self, name=name, qualifier=None, plan_ids=frozenset())

    def is_of(self, table: str) -> bool:
        return self.qualifier is not None and self.qualifier.lower() == table.lower()


@dataclass(frozen=True)
class SortKey:
    id: str
    ascends: bool
    nulls_first: bool

    @property
    def sql(self) -> str:
        return f"{self.id} {'ASC' if self.ascends else 'DESC'} NULLS {'FIRST' if self.nulls_first else 'LAST'}"

    @property
    def message(self) -> proto.Expression.SortOrder:
        order = proto.Expression.SortOrder
        return order(
            child=reference(self.id),
            direction=order.SORT_DIRECTION_ASCENDING if self.ascends else order.SORT_DIRECTION_DESCENDING,
            null_ordering=order.SORT_NULLS_FIRST if self.nulls_first else order.SORT_NULLS_LAST,
        )


class Spread(Enum):
    """How a `repartition` has divided the rows."""

    EVENLY = auto()
    BY_KEYS = auto()


@dataclass(frozen=True)
class Plan:
    relation: proto.Relation
    columns: Sequence[Column]
    order: Sequence[SortKey] = ()
    """The order that the rows are meant to have. Sail keeps none, so they are sorted only where it shows."""
    partitions: int | None = None
    """How many files the rows are meant to fill. Without a `spread`, it is an upper limit."""
    spread: Spread | None = None
    has_one_row: bool = False
    may_skip_grouping: bool = False
    """Whether Spark may know of a column that it is constant, or of the rows that they are distinct."""
    is_joined: bool = False
    """Whether the rows come from a join, which Spark moves a filter into unless that may stop."""
    depth: int = 0
    steps: int = 0
    inlined: Mapping[str, int] = field(default_factory=dict)
    """How long the SQL of each computed column is in terms of the source."""
    first_rows: Mapping[str, Callable[[int], Plan]] = field(default_factory=dict)
    """For a column of row numbers, gives a plan that needs Spark less often, but is right only up to a number."""

    @classmethod
    def of_source(cls, relation: proto.Relation, schema: StructType) -> Plan:
        """For a relation that Sail gives these columns, in this order."""
        t.spelled(StructType([StructField(f"c{i}", each.dataType) for i, each in enumerate(schema)]))
        columns = [Column(each.name, each.dataType, each.nullable, each.metadata) for each in schema]
        return cls(proto.Relation(to_df=proto.ToDF(input=relation, column_names=[c.id for c in columns])), columns)

    @classmethod
    def of_one_row(cls) -> Plan:
        return cls(proto.Relation(range=proto.Range(start=0, end=1, step=1, num_partitions=1)), [], has_one_row=True)

    @property
    def visible(self) -> list[Column]:
        return [column for column in self.columns if not column.is_hidden]

    def schema(self, needs_names: bool = True) -> StructType:
        if needs_names and any(column.name is None and not column.is_guarded for column in self.visible):
            raise NeedsSpark("an expression without a name")
        names = [c.name or (_NAME_OF_A_GUARD if c.name is None and c.is_guarded else c.id) for c in self.visible]
        return StructType(
            [StructField(n, c.type, c.nullable, dict(c.metadata)) for n, c in zip(names, self.visible, strict=True)]
        )

    def then(self, relation: proto.Relation, **changes: Any) -> Plan:
        if self.depth > _DEEPEST or self.steps > _MOST_STEPS:
            raise NeedsSpark("a query of very many steps")
        if len(self.columns) > _MOST_COLUMNS:
            raise NeedsSpark("a query of very many columns")
        if "partitions" in changes:
            changes.setdefault("spread", None)
        return replace(self, relation=relation, depth=self.depth + 1, steps=self.steps + 1, first_rows={}, **changes)

    def beside(self, other: Plan) -> Plan:
        """This plan, counted as large as both, for a step that has the two as its inputs."""
        inlined = {name: max(self.inlined.get(name, 0), size) for name, size in other.inlined.items()}
        depth, steps = max(self.depth, other.depth), self.steps + other.steps
        may_skip = self.may_skip_grouping or other.may_skip_grouping
        return replace(self, depth=depth, steps=steps, inlined={**self.inlined, **inlined}, may_skip_grouping=may_skip)

    def projected(self, columns: Sequence[Column], computed: Mapping[str, str]) -> Plan:
        """`computed` has the SQL of each new column, by its id."""
        ids = dict.fromkeys([*(column.id for column in columns), *(key.id for key in self.order)])
        computed, inlined = dict(computed), {each: self.inlined.get(each, 0) for each in ids}
        for name, sql in computed.items():
            inlined[name] = len(sql) + sum(self.inlined.get(each, 0) for each in ids_in(sql))
            if inlined[name] > _LONGEST_INLINED or _has_lambda(sql):
                # Sail neither repeats what holds `rand`, nor moves it into a scan.
                computed[name], inlined[name] = f"CASE WHEN rand() < 2 THEN {sql} END", 0
        items = [aliased(computed[each], each) if each in computed else reference(each) for each in ids]
        project = proto.Project(input=self.relation, expressions=items or [aliased("TRUE", new_id())])
        floats = (computed[each.id] for each in columns if each.type in t.FLOATS and each.id in computed)
        may_skip = self.may_skip_grouping or not all(map(ids_in, floats))
        return self.then(proto.Relation(project=project), columns=columns, inlined=inlined, may_skip_grouping=may_skip)

    def extended(self, computed: Mapping[str, str]) -> Plan:
        """Add columns that no name finds."""
        added = [Column(None, t.VOID, id=each, is_hidden=True) for each in computed]
        return self.projected([*self.columns, *added], computed) if computed else self

    def filtered(self, condition: Value) -> Plan:
        if condition.type != t.BOOLEAN:
            raise NeedsSpark("a condition that is no boolean")
        if condition.constant is True:
            return self
        plan, sql = self, "FALSE" if condition.is_null else condition.proved()
        if condition.may_stop or _has_lambda(sql):
            # As a column of its own, it is not merged with the filters before it.
            plan, sql = self.extended({(name := new_id()): sql}), name
        kept = proto.Filter(input=plan.relation, condition=expression(sql))
        return plan.then(proto.Relation(filter=kept), has_one_row=False, columns=self.columns)

    def filtered_first(self, condition: Value) -> Plan:
        """No later filter moves ahead of this one, where it would hide a row at which Spark stops."""
        holds = new_id()
        plan = self.extended({holds: condition.proved()}).filtered(Value(holds, condition.type))
        return plan.projected(self.columns, {each.id: f"CASE WHEN {holds} THEN {each.id} END" for each in self.columns})

    def aggregated(self, keys: Sequence[str], aggregates: Mapping[str, str], columns: Sequence[Column]) -> Plan:
        grouped = proto.Aggregate(
            input=self.relation,
            group_type=proto.Aggregate.GROUP_TYPE_GROUPBY,
            grouping_expressions=map(reference, keys),
            aggregate_expressions=[aliased(sql, name) for name, sql in (aggregates or {new_id(): "count(1)"}).items()],
        )
        plan = replace(self, columns=columns, order=(), has_one_row=not keys, may_skip_grouping=True, is_joined=False)
        relation = proto.Relation(aggregate=grouped)
        if not keys:
            # Sail would move a filter on constants ahead of the aggregate, which then gives its row all the same.
            relation = proto.Relation(limit=proto.Limit(input=relation, limit=1))
        return plan.then(relation, partitions=None)

    def sorted(self) -> Plan:
        if not self.order:
            return self
        keys = [key.message for key in self.order]
        return self.then(proto.Relation(sort=proto.Sort(input=self.relation, order=keys, is_global=True)))

    def limited(self, limit: int | None, offset: int = 0) -> Plan:
        relation = self.sorted().relation
        if offset:
            relation = proto.Relation(offset=proto.Offset(input=relation, offset=offset))
        if limit is not None:
            relation = proto.Relation(limit=proto.Limit(input=relation, limit=limit))
        return self.then(relation, has_one_row=False, may_skip_grouping=True)

    def renamed(self, names: Sequence[str]) -> Plan:
        if len(names) != len(self.visible):
            raise NeedsSpark("a list of names that does not fit the columns")
        pairs = zip(self.visible, names, strict=True)
        return replace(self, columns=[column.renamed(name) for column, name in pairs])

    def qualified(self, qualifier: str | None) -> Plan:
        return replace(self, columns=[replace(column, qualifier=qualifier) for column in self.visible])

    def with_new_ids(self) -> Plan:
        """The same rows, in no order, for use beside another plan that shares some of its columns."""
        columns = [replace(column, id=new_id()) for column in self.columns]
        copies = {new.id: old.id for new, old in zip(columns, self.columns, strict=True)}
        return replace(self, order=()).projected(columns, copies)

    def output(self, names: Iterable[str] | None = None) -> proto.Relation:
        """The finished relation, whose columns have these names or else their own."""
        ordered = replace(self.sorted(), order=())
        names = [column.name or column.id for column in self.visible] if names is None else names
        items = [aliased(column.id, name) for column, name in zip(self.visible, names, strict=True)]
        return proto.Relation(project=proto.Project(input=ordered.relation, expressions=items))


def expression(sql: str) -> proto.Expression:
    return proto.Expression(expression_string=proto.Expression.ExpressionString(expression=sql))


def reference(name: str) -> proto.Expression:
    return proto.Expression(unresolved_attribute=proto.Expression.UnresolvedAttribute(unparsed_identifier=name))


def aliased(sql: str, *names: str) -> proto.Expression:
    is_column = sql[0] == "c" and sql[1:].isdigit()
    return proto.Expression(
        alias=proto.Expression.Alias(expr=reference(sql) if is_column else expression(sql), name=names)
    )
