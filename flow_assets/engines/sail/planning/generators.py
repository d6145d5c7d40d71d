"""Gives a row for each element of an array."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql.connect import proto
from pyspark.sql.types import ArrayType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import syntax as s
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.planning.plan import Column, Plan, aliased, new_id, reference
from flow_assets.engines.sail.values import Value

GENERATORS = {"explode", "explode_outer", "posexplode", "posexplode_outer"}


def generator_in(item: s.Node | Column) -> s.Call | None:
    match item.child if isinstance(item, s.Alias) else item:
        case s.Call(arguments=[_], is_distinct=False, where=None) as generator if generator.name in GENERATORS:
            return generator
    return None


def generated(plan: Plan, name: str, array: Value, names: Sequence[str]) -> tuple[Plan, list[Column]]:
    """The plan with the generator's columns added, and those columns."""
    has_position, is_outer = name.startswith("pos"), name.endswith("_outer")
    names = names or ["pos", "col"][not has_position :]
    if name not in GENERATORS or not isinstance(array.type, ArrayType) or len(names) != 1 + has_position:
        raise NeedsSpark(f"`{name}` of {array.type.simpleString()}")
    added = [Column(names[0], t.INT, is_outer)] * has_position
    added.append(Column(names[-1], array.type.elementType, is_outer or array.type.containsNull))
    source = plan.extended({(elements := new_id()): array.proved()})
    kept = dict.fromkeys([*(column.id for column in plan.columns), *(key.id for key in plan.order)])
    items = [*map(reference, kept), aliased(f"{name}({elements})", *(column.id for column in added))]
    relation = proto.Relation(project=proto.Project(input=source.relation, expressions=items))
    return source.then(relation, columns=[*plan.columns, *added], has_one_row=False), added
