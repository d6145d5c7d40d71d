"""Turns subqueries into joins, so that nothing depends on how Sail treats NULL and empty inputs in them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import syntax as s
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.functions.logic import both, comparable
from flow_assets.engines.sail.functions.percentiles import PERCENTILES
from flow_assets.engines.sail.functions.table import call
from flow_assets.engines.sail.planning.aggregate_calls import has_aggregate
from flow_assets.engines.sail.planning.generators import generator_in
from flow_assets.engines.sail.planning.joins import joined_by, joined_on
from flow_assets.engines.sail.planning.plan import Column, Plan, ids_in, new_id
from flow_assets.engines.sail.planning.resolver import Resolver, UnknownColumn, conjuncts
from flow_assets.engines.sail.planning.row_numbers import before_filter
from flow_assets.engines.sail.planning.selection import selected
from flow_assets.engines.sail.planning.windows import has_window
from flow_assets.engines.sail.values import TRUE, Value, computed, hand_over, literal

if TYPE_CHECKING:
    from flow_assets.engines.sail.planning.queries import QueryPlanner

Join = Callable[[Plan], Plan]
_MOST_REPEATED = 8
_COUNT = s.Call("count", [s.Star()])
_WITH_WINDOWS = {"median", "min_by", "max_by", *PERCENTILES}
"""They are computed with a window. Above the join of all combinations, Sail can wait for one for ever."""


@dataclass(frozen=True)
class _Rows:
    plan: Plan
    """The rows of a subquery, after the conditions on them alone."""
    conditions: Sequence[s.Node]
    """The conditions that use the outer query."""

    def resolver(self, outer: Sequence[Column]) -> Resolver:
        inner = Resolver(self.plan.columns)

        def inner_first(node: s.Node) -> Value | None:
            return inner(node) if isinstance(node, s.Name) and inner.knows(node) else None

        return Resolver(outer, inner_first)

    def resolved(self, outer: Sequence[Column]) -> list[Value]:
        return list(map(self.resolver(outer), self.conditions))


@dataclass(frozen=True)
class Subqueries:
    planner: QueryPlanner

    def filtered(self, plan: Plan, where: s.Node | None) -> Plan:
        plan, columns = before_filter(plan, where), plan.columns
        earlier: list[s.Node] = []
        # Spark applies the tests that become joins after all the others.
        for condition in sorted(conjuncts(where), key=lambda each: isinstance(_test_in(each), s.Exists | s.InSubquery)):
            is_negated = (test := _test_in(condition)) is not condition
            if isinstance(test, s.Exists):
                plan = self._exists(plan, test.query, is_negated)
            elif isinstance(test, s.InSubquery):
                plan = self._in(plan, test, is_negated)
            else:
                plan = self._plainly_filtered(plan, condition, earlier)
            plan = replace(plan, columns=columns)
        return plan

    def _plainly_filtered(self, plan: Plan, condition: s.Node, earlier: list[s.Node]) -> Plan:
        """`earlier` holds the conditions without a subquery that have been applied, and gains this one."""
        joins: list[Join] = []

        def subquery(node: s.Node) -> Value | None:
            if found := self.value(node, plan.columns):
                joins.append(found[1])
            return found and found[0]

        value = (resolve := Resolver(plan.columns, subquery))(condition)
        if value.may_stop:
            # Sail merges filters in an order of its own, and so could stop at a row that an earlier one drops.
            value = reduce(both, [*map(resolve, earlier[-_MOST_REPEATED:]), value])
        earlier += [] if joins else [condition]
        rows = reduce(lambda joined, join: join(joined), joins, plan)
        is_ours = isinstance(condition, s.Call) and not condition.is_sql
        return (
            rows.filtered_first(value) if value.may_stop and not (plan.is_joined or is_ours) else rows.filtered(value)
        )

    def value(self, node: s.Node, outer: Sequence[Column]) -> tuple[Value, Join] | None:
        """The value of a subquery, and the join that brings it in."""
        if isinstance(node, s.InSubquery):
            return self._is_in(node, outer)
        if isinstance(node, s.Exists):
            count, join = self._aggregate(self._rows_of(node.query), _COUNT, outer)
            return replace(call(">", count, literal(0, t.LONG)), nullable=False), join
        if not isinstance(node, s.ScalarSubquery):
            return None
        try:
            inner = self._one_column(node.query)
        except UnknownColumn:
            return self._correlated_value(node.query, outer)
        if not inner.has_one_row:
            inner = selected(inner.renamed(["value"]), s.Select([_only_value(s.Name(["value"]))]))
        return replace(inner.visible[0].value, nullable=True), lambda plan: _beside(plan, inner, "inner", [])

    def _one_column(self, query: s.Query) -> Plan:
        if len((plan := self.planner(query).with_new_ids()).visible) != 1:
            raise NeedsSpark("a subquery with several columns")
        return plan

    def _correlated(self, query: s.Query) -> _Rows:
        select = _plain_select(query)
        planner = self.planner.within(query)
        rows, correlated = planner.rows_of(select).with_new_ids(), []
        for condition in conjuncts(select.where):
            try:
                rows = Subqueries(planner).filtered(rows, condition)
            except UnknownColumn:
                correlated.append(condition)
        return _Rows(rows, correlated)

    def _rows_of(self, query: s.Query) -> _Rows:
        """The rows that EXISTS asks for."""
        with suppress(UnknownColumn):
            return _Rows(self.planner(query).with_new_ids(), [])
        select, rows = _plain_select(query), self._correlated(query)
        if any(map(has_aggregate, select.items)):
            raise NeedsSpark("EXISTS of an aggregate")
        # Spark refuses a faulty list of columns, though it does not need them.
        selected(rows.plan, select)
        return rows

    def _correlated_value(self, query: s.Query, outer: Sequence[Column]) -> tuple[Value, Join]:
        select, rows = _plain_select(query), self._correlated(query)
        item, *more = select.items
        if more or select.is_distinct or not rows.conditions:
            raise NeedsSpark("this form of correlated subquery")
        return self._aggregate(rows, item if has_aggregate(item) else _only_value(item), outer)

    def _aggregate(self, rows: _Rows, item: s.Node, outer: Sequence[Column]) -> tuple[Value, Join]:
        """An aggregate of the rows that belong to each outer row, even where there are none."""
        if not rows.conditions:
            whole = selected(rows.plan, s.Select([item])).with_new_ids()
            return whole.visible[0].value, lambda plan: _beside(plan, whole, "inner", [])
        of_no_rows = selected(rows.plan.limited(0), s.Select([item])).with_new_ids()
        absent = of_no_rows.visible[0]
        found, is_found = Column(None, absent.type), Column(None, t.BOOLEAN)
        equations = [sides for each in rows.conditions if (sides := _sides(each, rows.plan, outer))]
        conditions = rows.resolved(outer)

        def join(plan: Plan) -> Plan:
            if len(equations) == len(conditions):
                inner, operator, pairs = rows.plan, "=", equations
            elif any(isinstance(each, s.Call) and each.name in _WITH_WINDOWS for each in item.walk()):
                raise NeedsSpark("this aggregate in a correlated subquery without plain equations")
            else:
                inner, used = _for_each_combination(plan, rows.plan, conditions)
                operator, pairs = "<=>", [(each, each) for each in used]
            groups, keys = _by_keys(inner, item, [key for key, _ in pairs])
            computed = {found.id: groups.visible[0].id, is_found.id: "TRUE"}
            equal = [call(operator, key.value, other) for key, (_, other) in zip(keys, pairs, strict=True)]
            joined = _beside(plan, groups.projected([found, is_found, *keys], computed), "left", equal)
            return _beside(joined, of_no_rows, "inner", [])

        return replace(call("when", is_found.value, found.value, absent.value), nullable=True), join

    def _exists(self, plan: Plan, query: s.Query, is_negated: bool) -> Plan:
        rows = self._rows_of(query)
        return joined_by(
            plan, rows.plan, "anti" if is_negated else "semi", rows.conditions, rows.resolver(plan.columns)
        )

    def _candidates(self, test: s.InSubquery, value: Value) -> tuple[_Rows, s.Node]:
        """The rows of the subquery of IN, and its column."""
        try:
            item: s.Node = s.Name(names := [_private_name()])
            rows = _Rows(self._one_column(test.query).renamed(names), [])
        except UnknownColumn:
            item, *more = _plain_select(test.query).items
            if more:
                raise NeedsSpark("this form of correlated subquery") from None
            rows, item = self._correlated(test.query), item.child if isinstance(item, s.Alias) else item
        _equal(value, Resolver(rows.plan.columns)(item))
        return rows, item

    def _is_in(self, test: s.InSubquery, outer: Sequence[Column]) -> tuple[Value, Join]:
        value = Resolver(outer)(test.value)
        rows, item = self._candidates(test, value)
        known = Column(_private_name(), value.type)
        equal = s.Call("=", [item, s.Name([known.name or ""])])
        matches, match = self._aggregate(replace(rows, conditions=[*rows.conditions, equal]), _COUNT, [*outer, known])
        (every, all_rows), (present, values) = (
            self._aggregate(rows, each, outer) for each in (_COUNT, s.Call("count", [item]))
        )
        # Here Spark gives NULL or FALSE for an unknown answer, depending on what stands around it.
        unknown = hand_over("NULL in this IN of a subquery", t.INT)
        is_absent = "{1} = {2} AND {3} IS NOT NULL"
        template = f"(CASE WHEN {{0}} > 0 THEN 1 WHEN {is_absent} THEN 0 ELSE {unknown} END > 0)"
        nullable = value.nullable or Resolver(rows.plan.columns)(item).nullable
        found = computed(template, t.BOOLEAN, matches, every, present, known.value, nullable=nullable)
        return found, lambda plan: values(
            all_rows(match(plan.projected([*plan.columns, replace(known, is_hidden=True)], {known.id: value.proved()})))
        )

    def _in(self, plan: Plan, test: s.InSubquery, is_negated: bool) -> Plan:
        if isinstance(test.value, s.Row) and not is_negated:
            values, inner = list(map(Resolver(plan.columns), test.value.items)), self.planner(test.query).with_new_ids()
            if len(values) != len(inner.visible):
                raise NeedsSpark("IN of a subquery with another number of columns")
            return joined_on(plan, inner, "semi", list(map(_equal, values, (each.value for each in inner.visible))))
        value = Resolver(plan.columns)(test.value)
        rows, item = self._candidates(test, value)
        equal = call("=", value, Resolver(rows.plan.columns)(item))
        if is_negated and rows.conditions:
            equal = call("coalesce", equal, TRUE)
        plan = joined_on(plan, rows.plan, "anti" if is_negated else "semi", [equal, *rows.resolved(plan.columns)])
        if not is_negated:
            return plan
        totals = selected(rows.plan, s.Select([_COUNT, s.Call("count", [item])])).with_new_ids()
        every, known = (column.value for column in totals.visible)
        # NOT IN holds for every row if there are no candidates, and else for none that is compared with NULL.
        # With conditions, the join has seen to that, and the count only keeps the test from moving ahead of it.
        holds = "{0} >= 0" if rows.conditions else "{0} = 0 OR {0} = {1} AND {2} IS NOT NULL"
        # Spark drops a row all the same if it can tell ahead that its value is NULL.
        unsure = hand_over("NULL that is NOT IN no rows", t.INT)
        is_kept = f"(CASE WHEN NOT ({holds}) THEN 0 WHEN {{2}} IS NULL THEN {unsure} ELSE 1 END > 0)"
        return _beside(plan, totals, "inner", []).filtered(computed(is_kept, t.BOOLEAN, every, known, value))


def _test_in(condition: s.Node) -> s.Node:
    """The condition without its NOT."""
    return next(condition.children()) if isinstance(condition, s.Call) and condition.name == "not" else condition


def _plain_select(query: s.Query) -> s.Select:
    match query:
        case s.Query(body=s.Select(groups=None, having=None, qualify=None, order=[]) as select, limit=None, offset=0):
            if not any(generator_in(item) or has_window(item) for item in select.items):
                return select
    raise NeedsSpark("this form of correlated subquery")


def _equal(value: Value, candidate: Value) -> Value:
    # Unlike `=`, IN compares a literal in its own type, and text with a number as text.
    if value.type != candidate.type and (t.STRING in (value.type, candidate.type) or value.is_literal):
        raise NeedsSpark("IN of a subquery of another type")
    return call("=", value, candidate)


def _only_value(node: s.Node) -> s.Node:
    return s.Call("only_value", [node], is_sql=False)


def _beside(plan: Plan, inner: Plan, how: str, conditions: Sequence[Value]) -> Plan:
    """Join rows whose columns no name of the outer query finds."""
    hidden = [replace(column, name=None, qualifier=None, is_hidden=True) for column in inner.columns]
    return joined_on(plan, replace(inner, columns=hidden), how, conditions)


def _by_keys(rows: Plan, item: s.Node, keys: Sequence[Value]) -> tuple[Plan, list[Column]]:
    """The aggregate for each combination of the keys, and the columns of those."""
    named = [Column(_private_name(), key.type) for key in keys]
    sql = {column.id: key.proved() for column, key in zip(named, keys, strict=True)}
    names: list[s.Node] = [s.Name([column.name or ""]) for column in named]
    groups = selected(rows.projected([*rows.columns, *named], sql), s.Select([item, *names], groups=names))
    return groups, groups.visible[1:]


def _for_each_combination(outer: Plan, rows: Plan, conditions: Sequence[Value]) -> tuple[Plan, list[Value]]:
    """The rows that belong to each combination of the outer values in the conditions, and those values."""
    ids = {name for each in conditions for name in ids_in(each.sql)}
    used = list({column.id: column for column in outer.columns if column.id in ids}.values())
    if not used or any(column.type in (t.VOID, *t.FLOATS) or t.is_nested(column.type) for column in used):
        raise NeedsSpark("this form of correlated subquery")
    combinations = outer.aggregated([column.id for column in used], {}, used)
    return _beside(rows, combinations, "inner", conditions), [column.value for column in used]


def _sides(condition: s.Node, rows: Plan, outer: Sequence[Column]) -> tuple[Value, Value] | None:
    """The inner and the outer side of an equation, in the type that they are compared in."""
    inner = Resolver(rows.columns)

    def places(side: s.Node) -> set[bool]:
        return {inner.knows(name) for name in side.walk() if isinstance(name, s.Name)}

    if isinstance(condition, s.Call) and condition.name in ("=", "=="):
        for key, other in (condition.arguments, condition.arguments[::-1]):
            if False not in places(key) and places(other) == {False}:
                return comparable(inner(key), Resolver(outer)(other))
    return None


def _private_name() -> str:
    """No query can spell it."""
    return f"{new_id()}\0"
