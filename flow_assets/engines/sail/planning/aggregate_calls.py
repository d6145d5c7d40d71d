"""Finds and resolves the calls of aggregate and window functions."""

from __future__ import annotations

from collections.abc import Iterator

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import syntax as s
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.functions import TABLE, Role, entry_for
from flow_assets.engines.sail.functions.aggregates import Aggregator
from flow_assets.engines.sail.functions.percentiles import PERCENTILES
from flow_assets.engines.sail.functions.table import call
from flow_assets.engines.sail.planning.resolver import Item, Resolver
from flow_assets.engines.sail.values import Value, literal

_WITH_DISTINCT = {"count", "min", "max", "sum", "try_sum", "avg", "mean", "collect_sorted"}
GROUPING_FUNCTIONS = ("grouping", "grouping_id")


def role_of(node: s.Node) -> Role | None:
    return TABLE[node.name][0].role if isinstance(node, s.Call) and node.name in TABLE else None


def has_aggregate(node: Item | None) -> bool:
    """Whether it aggregates a group, and not just a window."""
    if not isinstance(node, s.Node):
        return False
    inner = [*node.call.children(), *node.partition, *node.order] if isinstance(node, s.Over) else node.children()
    return role_of(node) is Role.AGGREGATE or any(map(has_aggregate, inner))


def names_outside_aggregates(node: s.Node) -> Iterator[s.Name]:
    if isinstance(node, s.Name):
        yield node
    elif role_of(node) is not Role.AGGREGATE and not (isinstance(node, s.Call) and node.name in GROUPING_FUNCTIONS):
        for child in node.children():
            yield from names_outside_aggregates(child)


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
    if node.where and node.name in ("first", "last", "any_value"):
        raise NeedsSpark(f"`{node.name}` with FILTER")
    if node.where:
        condition = resolve(node.where)
        if condition.type != t.BOOLEAN:
            raise NeedsSpark("a condition that is no boolean")
        # What has to be a literal is a setting of the function.
        settings = [at for at, sort in enumerate(entry.signature.split()) if at and sort[0] == "="]
        settings += [1] * (node.name in PERCENTILES)
        values = [each if at in settings else call("when", condition, each) for at, each in enumerate(values)]
        entry, values = entry_for(node.name, values, node.is_sql)
    return entry.rewrite(aggregator, *values)
