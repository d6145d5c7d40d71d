"""Plans GROUP BY, with its keys, its grouping sets and its aggregates."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from pyspark.sql.types import ArrayType, DataType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import syntax as s
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.functions import Role
from flow_assets.engines.sail.functions.table import call
from flow_assets.engines.sail.planning.aggregate_calls import (
    GROUPING_FUNCTIONS,
    applied,
    has_aggregate,
    names_outside_aggregates,
    role_of,
)
from flow_assets.engines.sail.planning.generators import generated
from flow_assets.engines.sail.planning.names import is_name, position_of
from flow_assets.engines.sail.planning.plan import Column, Plan, ids_in
from flow_assets.engines.sail.planning.resolver import Item, Resolver, UnknownColumn
from flow_assets.engines.sail.planning.sets import group_key
from flow_assets.engines.sail.planning.steps import Steps
from flow_assets.engines.sail.planning.windows import OF_THE_FRAME
from flow_assets.engines.sail.values import Value, as_key, computed, literal

_MOST_SETS = 64
_NOT_GROUPED = "a column that is neither grouped nor aggregated"
_SAME_AS = {
    "==": "=",
    "!=": "<>",
    "||": "concat",
    "substr": "substring",
    "ucase": "upper",
    "lcase": "lower",
}


def _is_aggregate_in_spark(function: s.Node) -> bool:
    return role_of(function) is Role.AGGREGATE or (isinstance(function, s.Call) and function.name in OF_THE_FRAME)


class Grouping:
    def __init__(self, source: Plan, select: s.Select, items: Sequence[Item]) -> None:
        self._source, self._select, self._items = source, select, items
        self._of_rows = Resolver(source.columns)
        self.inputs, self.aggregates = Steps(), Steps()
        self._keys: dict[str, Value] = {}
        """The column of each key, by the key's SQL."""
        self._shapes: set[Hashable] = set()
        self._sets: list[set[str]] = []
        self._set_number: Value | None = None
        if select.grouping_sets is not None:
            self._group_by_sets(select.grouping_sets)
        else:
            self._keys = {key.sql: self.inputs.column(group_key(source, key)) for key in self._plain_keys()}

    @property
    def key_ids(self) -> list[str]:
        return [each.sql for each in (*self._keys.values(), self._set_number) if each]

    def plan(self) -> Plan:
        aggregates = self.aggregates.computed
        columns = [Column(None, t.VOID, id=each, is_hidden=True) for each in (*self.key_ids, *aggregates)]
        rows = self.inputs.added_to(replace(self._source, order=()))
        return rows.aggregated(self.key_ids, aggregates, columns)

    def passed_on(self, column: Column) -> Value:
        if column.id not in self._shapes:
            raise UnknownColumn(_NOT_GROUPED)
        return self._key(column.value)

    def _key(self, value: Value) -> Value:
        if value.sql not in self._keys:
            raise UnknownColumn(_NOT_GROUPED)
        return self._keys[value.sql]

    def value(self, node: s.Node) -> Value | None:
        """The value for a group, if the node is an aggregate or a key."""
        if isinstance(node, s.Call) and role_of(node) is Role.AGGREGATE:
            return applied(node, self._of_rows, _OverGroup(self, node.is_distinct))
        if isinstance(node, s.Call) and node.name in GROUPING_FUNCTIONS:
            return self._left_out(node)
        if isinstance(node, s.Name):
            column, _ = self._of_rows.column(node)
            is_whole = self._shape(node) in self._shapes
            return self._key(self._of_rows(node)) if is_whole else self._of_rows.member(self.passed_on(column), node)
        if not isinstance(node, s.Literal | s.Lambda) and not has_aggregate(node):
            with suppress(NeedsSpark):
                value, shape = self._of_rows(node), self._shape(node)
                if value.is_literal and not any(isinstance(each, s.Name) for each in node.walk()):
                    return value
                # Expressions that are rewritten alike, such as `k` and `coalesce(k)`, differ for Spark.
                if shape in self._shapes:
                    return value if value.is_literal else self._key(value)
        return None

    def _shape(self, item: Item) -> Hashable:
        """What is equal for two spellings of an expression."""
        match item:
            case Column():
                return item.id
            case s.Alias():
                return self._shape(item.child)
            case s.Literal():
                return self._of_rows(item).sql
            case s.Name() | s.Member():
                with suppress(UnknownColumn):
                    return self._of_rows(item).sql
        label = item.name if isinstance(item, s.Call) else type(item).__name__
        return _SAME_AS.get(label, label), *map(self._shape, item.children())

    def require_no_aggregated_keys(self, node: s.Node) -> None:
        """After grouping sets, Spark may take a key's name in an aggregate for the key and not for the input."""
        aggregates = [each for each in node.walk() if self._sets and role_of(each) is Role.AGGREGATE]
        names = [each for aggregate in aggregates for each in aggregate.walk() if isinstance(each, s.Name)]
        if any(self._of_rows(name).sql in self._keys for name in names):
            raise NeedsSpark("an aggregate of a key of grouping sets in this place")

    def require_plain_windows(self) -> None:
        """After grouping sets, Spark refuses some windows that use an expression of the keys, or aggregate a key."""
        clauses = [each for each in (*self._items, self._select.qualify) if self._sets and isinstance(each, s.Node)]
        calls = [each.call for clause in clauses for each in clause.walk() if isinstance(each, s.Over)]
        arguments = [each for call in calls if _is_aggregate_in_spark(call) for each in call.children()]
        has_key = any(next(names_outside_aggregates(each), None) for each in arguments)
        if has_key or (calls and not all(isinstance(key, s.Name) for key in self._select.groups or ())):
            raise NeedsSpark("this window beside grouping sets")

    def _plain_keys(self) -> list[Value]:
        if not self._select.groups_by_all:
            return list(map(self._key_named, self._select.groups or ()))
        if any(column.is_named("all") for column in self._source.columns):
            raise NeedsSpark("GROUP BY ALL beside a column of that name")
        return [self._of_item(item) for item in self._items if not has_aggregate(item)]

    def _of_item(self, item: Item) -> Value:
        """The value of a key."""
        value = item.value if isinstance(item, Column) else self._of_rows(item)
        self._shapes.add(self._shape(item))
        return value

    def _key_named(self, node: s.Node) -> Value:
        if (position := position_of(node, len(self._items))) is not None:
            if any(isinstance(each, s.Star) for each in self._select.items):
                raise NeedsSpark("a position in GROUP BY beside `*`")
            return self._of_item(self._items[position])
        try:
            return self._of_item(node)
        except UnknownColumn:
            named = [each for each in self._items if isinstance(each, s.Alias) and is_name(node, each.names[0])]
            if len(named) != 1:
                raise
            return self._of_item(named[0])

    def _group_by_sets(self, sets: Sequence[Sequence[s.Node]]) -> None:
        """Repeats each row for each set, with NULL for the keys that the set leaves out."""
        members = [list(map(self._key_named, each)) for each in sets]
        keys = {key.sql: key for key in map(self._key_named, self._select.groups or ())}
        self._sets = [{key.sql for key in each} for each in members]
        # Spark tells by its own rules of equality which of such keys an expression stands for.
        overlap = any(key.is_literal or keys.keys() & set(ids_in(sql)) - {sql} for sql, key in keys.items())
        if overlap or not keys or len(sets) > _MOST_SETS:
            raise NeedsSpark("these grouping sets")
        numbers = Value(f"array({', '.join(map(str, range(len(sets))))})", ArrayType(t.INT, False), False)
        self._source, (number,) = generated(self._source, "explode", numbers, ["set"])
        self._set_number = number.value
        for sql, key in keys.items():
            is_in = self._by_set([sql in each for each in self._sets], t.BOOLEAN)
            is_always_in = all(sql in each for each in self._sets)
            self._keys[sql] = self.inputs.column(as_key(key if is_always_in else call("when", is_in, key)))

    def _by_set(self, constants: Sequence[object], kind: DataType) -> Value:
        assert self._set_number
        *first, last = (literal(each, kind).sql for each in constants)
        branches = " ".join(f"WHEN {{0}} = {number} THEN {sql}" for number, sql in enumerate(first))
        return computed(f"CASE {branches} ELSE {last} END" if first else last, kind, self._set_number)

    def _left_out(self, node: s.Call) -> Value:
        """`grouping` and `grouping_id` have a bit for each key that the row's set leaves out."""
        keys = [self._of_rows(each).sql for each in node.arguments] or list(self._keys)
        kind: DataType
        if node.name == "grouping":
            kind, fits = t.BYTE, len(node.arguments) == 1 and keys[0] in self._keys
        else:
            kind, fits = t.LONG, keys == list(self._keys) and len(keys) < 63
        if not (self._sets and fits) or node.is_distinct or node.where:
            raise NeedsSpark(f"`{node.name}` in this place")
        bits = [sum((key not in each) << at for at, key in enumerate(reversed(keys))) for each in self._sets]
        return self._by_set(bits, kind)


@dataclass(frozen=True)
class _OverGroup:
    grouping: Grouping
    is_distinct: bool

    def __call__(self, template: str, kind: DataType, *values: Value, nullable: bool = True) -> Value:
        if unproved := next((each.unproved for each in values if each.unproved), None):
            return Value("NULL", kind, unproved=unproved)
        if self.is_distinct and not template.startswith(("min(", "max(")):
            template, values = template.replace("({0}", "(DISTINCT {0}"), tuple(map(as_key, values))
        names = [self.grouping.inputs.column(each).sql for each in values]
        return self.grouping.aggregates.column(Value(template.format(*names), kind, nullable))

    def for_each_row(self, template: str, kind: DataType, value: Value, is_sorted: bool = False) -> Value:
        inputs, keys = self.grouping.inputs, ", ".join(self.grouping.key_ids)
        name = inputs.column(value).sql
        order = f"ORDER BY {name} NULLS LAST" if is_sorted else ""
        return inputs.column(Value(f"{template.format(name)} OVER ({keys and f'PARTITION BY {keys}'} {order})", kind))
