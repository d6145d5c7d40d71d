"""Plans joins."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

from pyspark.sql.connect import proto

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import syntax as s
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.functions.table import call
from flow_assets.engines.sail.planning.plan import Column, Plan, expression, ids_in, new_id
from flow_assets.engines.sail.planning.resolver import Resolver, conjuncts
from flow_assets.engines.sail.values import TRUE, Value

JOIN_TYPES = {
    "inner": proto.Join.JOIN_TYPE_INNER,
    "left": proto.Join.JOIN_TYPE_LEFT_OUTER,
    "right": proto.Join.JOIN_TYPE_RIGHT_OUTER,
    "full": proto.Join.JOIN_TYPE_FULL_OUTER,
    "semi": proto.Join.JOIN_TYPE_LEFT_SEMI,
    "anti": proto.Join.JOIN_TYPE_LEFT_ANTI,
}
_FILTERED_AHEAD = {"inner": (0, 1), "left": (1,), "right": (0,), "full": (), "semi": (0, 1), "anti": (1,)}
"""The sides whose rows have no part in the result unless they meet the condition."""


def joined_on(left: Plan, right: Plan, how: str, conditions: Sequence[Value]) -> Plan:
    """The two sides share no column."""
    if any(each.type != t.BOOLEAN for each in conditions):
        raise NeedsSpark("a condition that is no boolean")
    # What may raise comes last, and is computed only where the rest holds.
    safe, stopping = ([each for each in conditions if each.may_stop is stops] for stops in (False, True))
    ordered = [*safe, reduce(lambda a, b: call("and", a, b), [*safe, *stopping])] if stopping and safe else conditions
    sql = " AND ".join(each.proved() for each in ordered) or "TRUE"
    join = proto.Join(
        left=left.relation, right=right.relation, join_type=JOIN_TYPES[how], join_condition=expression(sql)
    )
    columns = _nullable(left.columns, how in ("right", "full"))
    columns += [] if how in ("semi", "anti") else _nullable(right.columns, how in ("left", "full"))
    has_one_row = how == "inner" and not conditions and left.has_one_row and right.has_one_row
    both = replace(left.beside(right), is_joined=True)
    plan = both.then(proto.Relation(join=join), columns=columns, order=(), partitions=None, has_one_row=has_one_row)
    padded = [*(left.columns if how in ("right", "full") else ()), *(right.columns if how in ("left", "full") else ())]
    return _without_constants(plan, padded) if padded else plan


def _without_constants(plan: Plan, padded: Sequence[Column]) -> Plan:
    """Sail goes on taking a column for a constant after an outer join has added NULL, and then skips sorting by it."""
    always = new_id()
    hidden = {column.id: f"CASE WHEN {always} THEN {column.id} END" for column in padded}
    return plan.extended({always: "(rand() < 2)"}).projected(plan.columns, hidden)


def _nullable(columns: Sequence[Column], may_be_missing: bool) -> list[Column]:
    return [replace(column, nullable=True) if may_be_missing else column for column in columns]


def joined(left: Plan, right: Plan, how: str, condition: s.Node | None, using: Sequence[str] | None = ()) -> Plan:
    right = right.with_new_ids()
    if using is None:
        names = [[column.name for column in side.visible] for side in (left, right)]
        using = [name for name in names[0] if name and name in names[1]]
        alike = [name for name in names[0] if name and any(column.is_named(name) for column in right.visible)]
        # Versions of Spark differ in whether the case of a name counts here.
        if None in names[0] + names[1] or using != alike or not using:
            raise NeedsSpark("a natural join of these columns")
    if using:
        return _joined_using(_with_unique_ids(left), right, how, using)
    return joined_by(left, right, how, list(conjuncts(condition)), Resolver([*left.columns, *right.columns]))


def joined_by(left: Plan, right: Plan, how: str, conditions: Sequence[s.Node], resolve: Resolver) -> Plan:
    """Spark computes the keys, and the conditions on one side, ahead of the join. So it stops at unmatched rows too."""
    sides = [left, right]
    ids = [{column.id for column in side.columns} for side in sides]
    keys: list[dict[str, str]] = [{}, {}]

    def side_of(value: Value) -> int | None:
        using = [at for at in (0, 1) if not ids[at].isdisjoint(ids_in(value.sql))]
        return using[0] if len(using) == 1 else None

    def key(value: Value) -> Value:
        if not value.may_stop:
            return value
        keys[side_of(value) or 0][name := new_id()] = value.proved()
        return Value(name, value.type, value.nullable)

    values = list(map(resolve, conditions))
    for at in _FILTERED_AHEAD[how]:
        own = [each for each in values if side_of(each) == at and each.type == t.BOOLEAN]
        if any(each.may_stop for each in own):
            sides[at] = sides[at].filtered(reduce(partial(call, "and"), own))
            values = [TRUE if each in own else each for each in values]
    for at, node in enumerate(conditions):
        if values[at].may_stop and isinstance(node, s.Call) and node.name in ("=", "==", "<=>"):
            operands = list(map(resolve, node.arguments))
            if set(map(side_of, operands)) == {0, 1}:
                values[at] = call(node.name, *map(key, operands))
    plan = joined_on(sides[0].extended(keys[0]), sides[1].extended(keys[1]), how, values)
    return replace(plan, columns=[column for column in plan.columns if column.id not in keys[0] | keys[1]])


def crossed(tables: Sequence[Plan], where: s.Node | None) -> Plan:
    """Sail joins tables in the order given, so each is put after one that an equation of WHERE links it to."""
    tables = [each.with_new_ids() for each in tables]
    resolvers = [Resolver(each.columns) for each in tables]
    equations = [each for each in conjuncts(where) if isinstance(each, s.Call) and each.name in ("=", "==")]
    names = [[name for name in each.walk() if isinstance(name, s.Name)] for each in equations]
    links = [{at for at, table in enumerate(resolvers) if any(map(table.knows, each))} for each in names]
    plan, waiting = tables[0], set(range(1, len(tables)))
    while waiting:
        linked = [min(missing) for each in links if len(missing := each & waiting) == 1 < len(each)]
        waiting.remove(at := min(linked or waiting))
        plan = joined_on(plan, tables[at], "inner", [])
    return replace(plan, columns=[column for each in tables for column in each.columns])


def _with_unique_ids(plan: Plan) -> Plan:
    return plan if len({column.id for column in plan.columns}) == len(plan.columns) else plan.with_new_ids()


def _joined_using(left: Plan, right: Plan, how: str, names: Sequence[str]) -> Plan:
    if len({name.lower() for name in names}) < len(names):
        raise NeedsSpark("a key that USING names twice")
    lefts, rights = ([Resolver(side.columns).column(s.Name([name]))[0] for name in names] for side in (left, right))
    plan = joined_on(left, right, how, [call("=", a.value, b.value) for a, b in zip(lefts, rights, strict=True)])
    now, computed = {column.id: column for column in plan.columns}, {}
    keys = [now[column.id] for column in (rights if how == "right" else lefts)]
    if how == "full":
        either = [call("coalesce", now[a.id].value, now[b.id].value) for a, b in zip(lefts, rights, strict=True)]
        keys = [Column(key.name, value.type) for key, value in zip(lefts, either, strict=True)]
        computed = {key.id: value.proved() for key, value in zip(keys, either, strict=True)}
    shown, used = {key.id for key in keys}, [column.id for column in (*lefts, *rights)]
    hidden = [replace(now[each], is_hidden=True) for each in used if each in now and each not in shown]
    return plan.projected([*keys, *hidden, *(column for column in plan.columns if column.id not in used)], computed)
