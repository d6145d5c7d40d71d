"""Plans ORDER BY, LIMIT and OFFSET."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from flow_assets.engines.sail import syntax as s
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.planning.plan import Plan, SortKey, new_id
from flow_assets.engines.sail.planning.steps import Steps
from flow_assets.engines.sail.values import Value, as_key, hand_over


def sort_keys(steps: Steps, order: Sequence[s.Order], values: Sequence[Value]) -> list[SortKey]:
    """A key that comes a second time is left out."""
    keys: dict[str, SortKey] = {}
    for each, value in zip(order, values, strict=True):
        name = steps.column(as_key(value, is_ordered=True)).sql
        keys.setdefault(name, SortKey(name, each.ascends, each.nulls_first))
    return list(keys.values())


def ordered(plan: Plan, order: Sequence[s.Order], values: Sequence[Value]) -> Plan:
    if not order:
        return plan
    steps = Steps()
    keys = sort_keys(steps, order, values)
    return replace(steps.added_to(replace(plan, order=())), columns=plan.columns, order=keys)


def sliced(plan: Plan, limit: int | None, offset: int) -> Plan:
    """Apply LIMIT and OFFSET. If they part rows that tie, only Spark knows which of those it would keep."""
    if limit == 0 or plan.has_one_row:
        return plan.limited(limit, offset)
    end = None if limit is None else offset + limit
    first, last, count = new_id(), new_id(), "count(1) OVER ({})"
    order = ", ".join(key.sql for key in plan.order)
    if order:
        places = {first: f"rank() OVER (ORDER BY {order})", last: count.format(f"ORDER BY {order}")}
    else:
        places = {first: "1", last: count.format("")}
    # One row more shows whether the last one ties with the next.
    rows = (plan if end is None else plan.limited(end + 1)).extended(places)
    is_inside = f"{first} > {offset}" + (f" AND {last} <= {end}" if end else "")
    is_outside = f"{last} <= {offset}" + (f" OR {first} > {end}" if end else "")
    parted = hand_over("a LIMIT or OFFSET among rows that no order tells apart", t.BOOLEAN)
    is_kept = f"CASE WHEN {is_inside} THEN TRUE WHEN {is_outside} THEN FALSE ELSE {parted} END"
    # The limit keeps later filters from hiding the rows that tie.
    return replace(rows.filtered(Value(is_kept, t.BOOLEAN)), columns=plan.columns).limited(limit)
