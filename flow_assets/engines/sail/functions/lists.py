"""Collects values into an array, and searches, sorts and combines arrays."""

from __future__ import annotations

from functools import partial

from pyspark.sql.types import ArrayType, DataType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.casts import cast
from flow_assets.engines.sail.functions.aggregates import Aggregator
from flow_assets.engines.sail.functions.arrays import element_type
from flow_assets.engines.sail.functions.table import PARAMETERS, Role, entry
from flow_assets.engines.sail.values import Value, computed, slots


@entry("collect_list", "any", Role.AGGREGATE, in_sql=False)
def _collected(of: Aggregator, value: Value) -> Value:
    if value.type == t.VOID:
        raise NeedsSpark("`collect_list` of NULL")
    return of("collect_list({0})", ArrayType(value.type, False), value, nullable=False)


def _exact_elements(name: str, array: Value) -> DataType:
    """Sail tells the two zeros and the sorts of NaN apart, and orders nested values by other rules."""
    if PARAMETERS["exact"](Value("", kind := element_type(array))) is None:
        raise NeedsSpark(f"`{name}` of {array.type.simpleString()}")
    return kind


def _extreme(name: str, array: Value) -> Value:
    return computed(f"{name}({{0}})", _exact_elements(name, array), array, nullable=True)


def _rearranged(name: str, array: Value, *options: Value) -> Value:
    _exact_elements(name, array)
    return computed(f"{name}({slots(1 + len(options))})", array.type, array, *options)


for _name in ("array_min", "array_max"):
    entry(_name, "array")(partial(_extreme, _name))
for _name in ("array_distinct", "array_sort", "reverse"):
    entry(_name, "array")(partial(_rearranged, _name))
entry("sort_array", "array =boolean?")(partial(_rearranged, "sort_array"))


@entry("array_compact", "array")
def _compact(array: Value) -> Value:
    return computed("filter({0}, e -> e IS NOT NULL)", ArrayType(element_type(array), False), array)


@entry("array_position", "array exact")
def _position(array: Value, value: Value) -> Value:
    if element_type(array) != value.type:
        raise NeedsSpark(f"`array_position` of {array.type.simpleString()}, {value.type.simpleString()}")
    template = "CASE WHEN {0} IS NOT NULL AND {1} IS NOT NULL THEN array_position({0}, {1}) END"
    return computed(template, t.LONG, array, value)


@entry("slice", "array =int =int")
def _slice(array: Value, start: Value, length: Value) -> Value:
    if not (0 < start.constant < 2**30 and 0 <= length.constant < 2**30):
        raise NeedsSpark("`slice` with this start or length")
    return computed("slice({0}, {1}, {2})", array.type, array, start, length)


@entry("concat ||", "array array*")
def _concat(*arrays: Value) -> Value:
    kind = t.common_type(each.type for each in arrays)
    parts = [cast(each, kind) for each in arrays]
    _exact_elements("concat", parts[0])
    known = " AND ".join(f"{{{index}}} IS NOT NULL" for index in range(len(parts)))
    return computed(f"CASE WHEN {known} THEN concat({slots(len(parts))}) END", kind, *parts)


@entry("array_join", "array =text =text?")
def _joined(array: Value, separator: Value, *instead_of_null: Value) -> Value:
    _exact_elements("array_join", array)
    operands = [cast(array, ArrayType(t.STRING)), separator, *instead_of_null]
    return computed(f"array_join({slots(len(operands))})", t.STRING, *operands)


def _of_two(name: str, left: Value, right: Value) -> Value:
    """Each keeps the first of equal elements, in the order of the arrays."""
    kind = _exact_elements(name, left)
    if kind != element_type(right):
        raise NeedsSpark(f"`{name}` of {left.type.simpleString()}, {right.type.simpleString()}")
    if name == "array_union":
        return _rearranged("array_distinct", _concat(left, right))
    has_null = "size(array_compact({1})) < size({1})"
    is_in = f"CASE WHEN e IS NULL THEN {has_null} ELSE array_position({{1}}, e) > 0 END"
    kept = f"filter(array_distinct({{0}}), e -> {'NOT ' * (name == 'array_except')}({is_in}))"
    return computed(f"CASE WHEN {{1}} IS NOT NULL THEN {kept} END", left.type, left, right)


for _name in ("array_union", "array_intersect", "array_except"):
    entry(_name, "array array")(partial(_of_two, _name))
