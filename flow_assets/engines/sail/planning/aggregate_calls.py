"""Finds and resolves the calls of aggregate and window functions."""

from __future__ import annotations

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import syntax as s
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.functions import TABLE, Role, entry_for
from flow_assets.engines.sail.functions.aggregates import Aggregator
from flow_assets.engines.sail.functions.table import call
from flow_assets.engines.sail.planning.resolver import Item, Resolver
from flow_assets.engines.sail.values import Value, literal

_WITH_DISTINCT = {"count", "min", "max", "sum", "try_sum", "avg", "mean"}


def role_of(node: s.Node) -> Role | None:
    return TABLE[node.name][0].role if isinstance(node, s.Call) and node.name in TABLE else None


def has_aggregate(node: Item | None) -> bool:
    """Whether it aggregates a group, and not just a window."""
    if not isinstance(node, s.Node):
        return False
    inner = [*node.call.children(), *node.partition, *node.order] if isinstance(node, s.Over) else node.children()
    return role_of(node) is Role.AGGREGATE or any(map(has_aggregate, inner))


def applied(node: s.Call, resolve: Resolver, aggregator: Aggregator) -> Value:
    match node:
        case s.Call(name="count", arguments=[s.Star(qualifier=[], plan_id=None)], is_distinct=False):
            values = [literal(1, t.INT)]
        case _:
            values = list(map(resolve, node.arguments))
    entry, values = entry_for(node.name, values, node.is_sql)
    # Longs that differ can be equal as the doubles that are averaged.
    averages_longs = node.name in ("avg", "mean") and values[0].type == t.LONG
    if node.is_distinct and (node.name not in _WITH_DISTINCT or averages_longs):
        raise NeedsSpark(f"`{node.name}` with DISTINCT")
    if node.where:
        condition = resolve(node.where)
        if condition.type != t.BOOLEAN:
            raise NeedsSpark("a condition that is no boolean")
        values = [call("when", condition, each) for each in values]
        entry, values = entry_for(node.name, values, node.is_sql)
    return entry.rewrite(aggregator, *values)
