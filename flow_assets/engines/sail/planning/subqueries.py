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
from flow_assets.engines.sail.functions.table import call
from flow_assets.engines.sail.planning.joins import joined_on
from flow_assets.engines.sail.planning.plan import Column, Plan
from flow_assets.engines.sail.planning.resolver import Resolver, UnknownColumn, conjuncts
from flow_assets.engines.sail.planning.selection import has_aggregate, selected
from flow_assets.engines.sail.values import Value, computed

if TYPE_CHECKING:
    from flow_assets.engines.sail.planning.queries import QueryPlanner

Join = Callable[[Plan], Plan]
_TRUE = s.Literal(True, t.BOOLEAN)


@dataclass(frozen=True)
class Subqueries:
    planner: QueryPlanner

    def filtered(self, plan: Plan, where: s.Node | None) -> Plan:
        columns = plan.columns
        for condition in conjuncts(where):
            is_negated = isinstance(condition, s.Call) and condition.name == "not"
            test = next(condition.children()) if is_negated else condition
            if isinstance(test, s.Exists):
                plan = self._exists(plan, test.query, is_negated)
            elif isinstance(test, s.InSubquery):
                plan = self._in(plan, test, is_negated)
            else:
                plan = self._plainly_filtered(plan, condition)
            plan = replace(plan, columns=columns)
        return plan

    def _plainly_filtered(self, plan: Plan, condition: s.Node) -> Plan:
        joins: list[Join] = []

        def subquery(node: s.Node) -> Value | None:
            if found := self.value(node, plan.columns):
                joins.append(found[1])
            return found and found[0]

        value = Resolver(plan.columns, subquery)(condition)
        return reduce(lambda joined, join: join(joined), joins, plan).filtered(value)

    def value(self, node: s.Node, outer: Sequence[Column]) -> tuple[Value, Join] | None:
        """The value of a scalar subquery, and the join that brings it in."""
        if not isinstance(node, s.ScalarSubquery):
            return None
        try:
            inner = self._one_column(node.query)
        except UnknownColumn:
            return self._correlated_value(node.query, outer)
        if not inner.has_one_row:
            raise NeedsSpark("a subquery that may give several rows")
        return replace(inner.visible[0].value, nullable=True), lambda plan: _beside(plan, inner, "inner", [])

    def _one_column(self, query: s.Query) -> Plan:
        if len((plan := self.planner(query).with_new_ids()).visible) != 1:
            raise NeedsSpark("a subquery with several columns")
        return plan

    def _correlated(self, query: s.Query) -> tuple[s.Select, Plan, list[s.Node]]:
        """A plain SELECT, its rows after the conditions on them alone, and the conditions on the outer query."""
        select = query.body
        if (
            not isinstance(select, s.Select)
            or select.groups
            or select.having
            or query.limit is not None
            or query.offset
        ):
            raise NeedsSpark("this form of correlated subquery")
        planner = self.planner.within(query)
        rows, correlated = planner(select.source).with_new_ids(), []
        for condition in conjuncts(select.where):
            try:
                rows = Subqueries(planner).filtered(rows, condition)
            except UnknownColumn:
                correlated.append(condition)
        return select, rows, correlated

    def _correlated_value(self, query: s.Query, outer: Sequence[Column]) -> tuple[Value, Join]:
        select, rows, correlated = self._correlated(query)
        if len(select.items) != 1 or not has_aggregate(select.items[0]) or select.order:
            raise NeedsSpark("a correlated subquery that is no single aggregate")
        keys, others = zip(*(_sides(each, rows, outer) for each in correlated), strict=True) if correlated else ((), ())
        by_key = selected(rows, s.Select([*select.items, _TRUE, *keys], groups=list(keys))).with_new_ids()
        of_no_rows = selected(rows.limited(0), s.Select(select.items)).with_new_ids()
        found, is_found, *key_columns = (column.value for column in by_key.visible)
        equal = [call("=", key, other) for key, other in zip(key_columns, others, strict=True)]
        value = replace(call("when", is_found, found, of_no_rows.visible[0].value), nullable=True)
        return value, lambda plan: _beside(_beside(plan, by_key, "left", equal), of_no_rows, "inner", [])

    def _exists(self, plan: Plan, query: s.Query, is_negated: bool) -> Plan:
        select, rows, correlated = self._correlated(query)
        if selected(rows, select).has_one_row:
            raise NeedsSpark("EXISTS of an aggregate")
        inner = Resolver(rows.columns)

        def inner_first(node: s.Node) -> Value | None:
            with suppress(UnknownColumn):
                return inner(node) if isinstance(node, s.Name) else None
            return None

        conditions = list(map(Resolver(plan.columns, inner_first), correlated))
        return joined_on(plan, rows, "anti" if is_negated else "semi", conditions)

    def _in(self, plan: Plan, test: s.InSubquery, is_negated: bool) -> Plan:
        inner, value = self._one_column(test.query), Resolver(plan.columns)(test.value)
        candidate = inner.visible[0].value
        if (value.type == t.STRING) != (candidate.type == t.STRING):
            raise NeedsSpark("IN of a subquery that compares text with another type")
        plan = joined_on(plan, inner, "anti" if is_negated else "semi", [call("=", value, candidate)])
        if not is_negated:
            return plan
        # NOT IN holds for every row if there are no candidates, and else for none that is compared with NULL.
        counts = [s.Call("count", [each]) for each in (s.Star(), s.Name(["candidate"]))]
        totals = selected(inner.renamed(["candidate"]), s.Select(list(counts))).with_new_ids()
        holds = computed(
            "({0} = 0 OR {0} = {1} AND {2} IS NOT NULL)", t.BOOLEAN, *(c.value for c in totals.visible), value
        )
        return _beside(plan, totals, "inner", []).filtered(holds)


def _beside(plan: Plan, inner: Plan, how: str, conditions: Sequence[Value]) -> Plan:
    """Join rows whose columns no name of the outer query finds."""
    hidden = [replace(column, name=None, qualifier=None, is_hidden=True) for column in inner.columns]
    return joined_on(plan, replace(inner, columns=hidden), how, conditions)


def _sides(condition: s.Node, rows: Plan, outer: Sequence[Column]) -> tuple[s.Node, Value]:
    """The inner and the outer side of an equation."""
    inner = Resolver(rows.columns)

    def is_inner(name: s.Node) -> bool:
        with suppress(UnknownColumn):
            return isinstance(name, s.Name) and bool(inner(name))
        return False

    if isinstance(condition, s.Call) and condition.name in ("=", "=="):
        for key, other in (condition.arguments, condition.arguments[::-1]):
            if is_inner(key) and not any(map(is_inner, other.walk())):
                value = Resolver(outer)(other)
                # A cast of the key could make two groups equal.
                if t.same(inner(key).type, value.type) or {inner(key).type, value.type} <= set(t.INTEGERS):
                    return key, value
    raise NeedsSpark("a correlated subquery whose condition is no plain equation")
