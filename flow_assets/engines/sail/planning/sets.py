"""Plans unions, intersections, differences and the removal of repeated rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql.connect import proto

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.casts import cast
from flow_assets.engines.sail.functions.aggregates import without_negative_zero
from flow_assets.engines.sail.functions.table import call
from flow_assets.engines.sail.planning.joins import joined_on
from flow_assets.engines.sail.planning.plan import Column, Plan, ids_in, new_id
from flow_assets.engines.sail.values import Value, as_key, hand_over, literal

Rows = tuple[Plan, Sequence[Value]]


def group_key(plan: Plan, value: Value) -> Value:
    """Spark makes -0.0 a plain zero as it groups, but not if it finds that it need not group by the value."""
    may_stay = value.type in t.FLOATS and (plan.may_skip_grouping or not ids_in(value.sql))
    return as_key(without_negative_zero(value) if may_stay else value)


def distinct(plan: Plan) -> Plan:
    columns = [replace(column, id=new_id()) for column in plan.visible]
    keys = {new.id: group_key(plan, old.value).proved() for new, old in zip(columns, plan.visible, strict=True)}
    if not keys:
        raise NeedsSpark("rows without columns")
    return plan.projected(columns, keys).aggregated(list(keys), {}, columns)


def distinct_by(plan: Plan, keys: Sequence[Column]) -> Plan:
    """Where rows of one key differ, Spark keeps the first that it meets, and only Spark knows which that is."""
    positions = [plan.visible.index(key) for key in keys]
    # `distinct` makes -0.0 a plain zero, which Spark does only to the keys.
    others = [column for at, column in enumerate(plan.visible) if at not in positions and column.type in t.FLOATS]
    for column in others:
        checked = replace(column, id=new_id())
        columns = [checked if each is column else each for each in plan.columns]
        plan = plan.projected(columns, {checked.id: without_negative_zero(column.value).proved()})
    plan = distinct(plan)
    if len(set(positions)) == len(plan.visible):
        return plan
    over = f"count(1) OVER (PARTITION BY {', '.join(plan.visible[at].id for at in positions)})"
    counted = plan.extended({(rows := new_id()): over})
    is_alone = f"CASE WHEN {rows} = 1 THEN TRUE ELSE {hand_over('a choice among rows with one key', t.BOOLEAN)} END"
    return counted.filtered(Value(is_alone, t.BOOLEAN, may_stop=True))


def union(parts: Sequence[Rows], like: Sequence[Column]) -> Plan:
    """All rows of the parts, each of which has a value for every column of `like`."""
    plans, columns = _aligned(parts, like)
    while len(plans) > 1:
        plans = [_both(*plans[at : at + 2]) if plans[at + 1 :] else plans[at] for at in range(0, len(plans), 2)]
    return replace(plans[0], columns=columns)


def _aligned(parts: Sequence[Rows], like: Sequence[Column]) -> tuple[list[Plan], list[Column]]:
    if any(len(values) != len(like) for _, values in parts):
        raise NeedsSpark("inputs with different numbers of columns")
    kinds = [t.common_type(values[at].type for _, values in parts) for at in range(len(like))]
    rows = [[cast(value, kind) for value, kind in zip(values, kinds, strict=True)] for _, values in parts]
    columns = [
        replace(column, id=new_id(), type=kind, nullable=any(row[at].nullable for row in rows))
        for at, (column, kind) in enumerate(zip(like, kinds, strict=True))
    ]
    plans = []
    for (plan, _), row in zip(parts, rows, strict=True):
        computed = {column.id: value.proved() for column, value in zip(columns, row, strict=True)}
        plans.append(replace(plan, order=()).projected(columns, computed))
    return plans, columns


def _both(left: Plan, right: Plan) -> Plan:
    sort = proto.SetOperation.SET_OP_TYPE_UNION
    both = proto.SetOperation(left_input=left.relation, right_input=right.relation, set_op_type=sort, is_all=True)
    return left.beside(right).then(proto.Relation(set_op=both), partitions=None, has_one_row=False)


def _rows(plan: Plan) -> Rows:
    return plan, [column.value for column in plan.visible]


def combined(name: str, left: Plan, right: Plan, keeps_repeats: bool) -> Plan:
    """A `union`, `intersect` or `except` by position."""
    if name == "union":
        plan = union([_rows(left), _rows(right)], left.visible)
        return plan if keeps_repeats else distinct(plan)
    sides = [_rows(left), _rows(right)]
    (left, right), columns = _aligned(sides, left.visible)
    left, right = (_numbered(left), _numbered(right)) if keeps_repeats else (left, right)
    right = right.with_new_ids()
    equal = [call("<=>", a.value, b.value) for a, b in zip(left.visible, right.visible, strict=True)]
    plan = joined_on(left, right, "semi" if name == "intersect" else "anti", equal)
    deciding = [values for _, values in (sides if name == "intersect" else sides[:1])]
    columns = [
        replace(column, nullable=all(cast(values[at], column.type).nullable for values in deciding))
        for at, column in enumerate(columns)
    ]
    return replace(plan, columns=columns) if keeps_repeats else distinct(replace(plan, columns=columns))


def _numbered(plan: Plan) -> Plan:
    """With a last column that counts the repeats of each row."""
    plan = plan.projected(plan.columns, {column.id: as_key(column.value).proved() for column in plan.columns})
    number, keys = Column(None, t.LONG), ", ".join(column.id for column in plan.columns)
    return plan.projected(
        [*plan.columns, number], {number.id: f"row_number() OVER (PARTITION BY {keys} ORDER BY {keys})"}
    )


def union_by_name(left: Plan, right: Plan, fills: bool) -> Plan:
    sides = [{(column.name or column.id).lower(): column for column in plan.visible} for plan in (left, right)]
    like = sides[0] | {name: column for name, column in sides[1].items() if name not in sides[0]}
    has_repeats = [len(side) for side in sides] != [len(left.visible), len(right.visible)]
    if has_repeats or (not fills and sides[0].keys() != sides[1].keys()):
        raise NeedsSpark("a union of inputs with other columns")
    values = [[side[name].value if name in side else literal(None, t.VOID) for name in like] for side in sides]
    return union(list(zip((left, right), values, strict=True)), list(like.values()))
