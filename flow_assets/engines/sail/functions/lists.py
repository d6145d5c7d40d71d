"""Collects values into an array, and picks the least or greatest of one."""

from __future__ import annotations

from functools import partial

from pyspark.sql.types import ArrayType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.functions.aggregates import Aggregator
from flow_assets.engines.sail.functions.arrays import element_type
from flow_assets.engines.sail.functions.table import Role, entry
from flow_assets.engines.sail.values import Value, computed


@entry("collect_list", "any", Role.AGGREGATE, in_sql=False)
def _collected(of: Aggregator, value: Value) -> Value:
    if value.type == t.VOID:
        raise NeedsSpark("`collect_list` of NULL")
    return of("collect_list({0})", ArrayType(value.type, False), value, nullable=False)


def _extreme(name: str, array: Value) -> Value:
    if (kind := element_type(array)) not in t.INTEGERS:
        raise NeedsSpark(f"`{name}` of {array.type.simpleString()}")
    return computed(f"{name}({{0}})", kind, array, nullable=True)


for _name in ("array_min", "array_max"):
    entry(_name, "array")(partial(_extreme, _name))
