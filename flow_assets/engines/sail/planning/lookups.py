"""Plans `DataFrame.exists` of a filter on keys, by which a check looks a row up in other rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import syntax as s
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.functions.logic import comparable
from flow_assets.engines.sail.functions.table import call
from flow_assets.engines.sail.planning.joins import joined_on
from flow_assets.engines.sail.planning.plan import Column, Plan, new_id
from flow_assets.engines.sail.planning.resolver import Resolver, conjuncts
from flow_assets.engines.sail.values import Value


def looked_up(rows: Plan, condition: s.Node, outer: Sequence[Column]) -> tuple[Value, Callable[[Plan], Plan]]:
    """Whether one of the rows meets the condition, and the join that brings the answer in."""
    rows, keys, matches = rows.with_new_ids(), dict[str, str](), []
    for each in conjuncts(condition):
        if not isinstance(each, s.Call) or each.name not in ("=", "==", "<=>"):
            raise NeedsSpark("this form of correlated subquery")
        theirs, ours = each.arguments
        # Spark looks for a name among the inner columns first.
        if any(c.is_named(name.parts[0]) for name in ours.walk() if isinstance(name, s.Name) for c in rows.columns):
            raise NeedsSpark("this form of correlated subquery")
        key, value = comparable(Resolver(rows.columns)(theirs), Resolver(outer)(ours))
        keys[name := new_id()] = key.proved()
        matches.append(call(each.name, Value(name, key.type), value))
    count = Column(None, t.LONG, is_hidden=True)
    columns = [*(replace(count, id=name, type=t.VOID) for name in keys), count]
    groups = rows.extended(keys).aggregated(list(keys), {count.id: "count(1)"}, columns)
    return call("isnotnull", count.value), lambda plan: joined_on(plan, groups, "left", matches)
