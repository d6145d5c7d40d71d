"""Functions of arrays and structs."""

from __future__ import annotations

from dataclasses import replace

from pyspark.sql.types import ArrayType, DataType, StructField, StructType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.casts import cast
from flow_assets.engines.sail.functions.table import entry, template
from flow_assets.engines.sail.values import Value, computed, member, slots

for _sort in ("array", "map"):
    template("size cardinality", _sort, t.INT, "CASE WHEN {0} IS NULL THEN -1 ELSE CAST(size({0}) AS INT) END", False)
template("array_size", "array", t.INT, "CASE WHEN {0} IS NOT NULL THEN CAST(size({0}) AS INT) END")


def element_type(array: Value) -> DataType:
    assert isinstance(array.type, ArrayType)
    return array.type.elementType


def _may_hold_null(array: Value) -> bool:
    return isinstance(array.type, ArrayType) and array.type.containsNull


@entry("array", "any*")
def _array(*values: Value) -> Value:
    kind = t.common_type(each.type for each in values)
    elements = [cast(each, kind) for each in values]
    result = ArrayType(kind, any(each.nullable for each in elements))
    return computed(f"array({slots(len(values))})", result, *elements, nullable=False)


@entry("named_struct", "=text any any*")
def _struct(*parts: Value) -> Value:
    names, values = [each.constant for each in parts[::2]], parts[1::2]
    if len(parts) % 2 or not all(isinstance(name, str) for name in names):
        raise NeedsSpark("`named_struct` with names that are no literals")
    kind = StructType([StructField(name, each.type, each.nullable) for name, each in zip(names, values, strict=True)])
    t.spelled(kind)
    return computed(f"named_struct({slots(len(parts))})", kind, *parts, nullable=False)


def field_of(struct: Value, name: str) -> Value:
    found = (
        [each for each in struct.type if each.name.lower() == name.lower()]
        if isinstance(struct.type, StructType)
        else []
    )
    if len(found) != 1:
        raise NeedsSpark(f"the member `{name}` of {struct.type.simpleString()}")
    return member(struct, found[0])


@entry("get", "array small")
def element(array: Value, index: Value) -> Value:
    if index.always_stops:
        # Sail has no cast to the type of NULL.
        kind = element_type(array)
        return replace(index, type=kind, nullable=True) if kind == t.VOID else replace(cast(index, kind), nullable=True)
    template = "CASE WHEN {1} >= 0 AND {1} < size({0}) THEN try_element_at({0}, {1} + 1) END"
    return computed(template, element_type(array), array, index, nullable=True)


@entry("element_at try_element_at", "array =int")
def _element_at(array: Value, position: Value) -> Value:
    if not 0 < abs(position.constant) < 2**31:
        raise NeedsSpark(f"the element {position.constant} of an array")
    template = "CASE WHEN abs({1}) <= size({0}) THEN try_element_at({0}, {1}) END"
    return computed(template, element_type(array), array, position, nullable=True)


@entry("array_contains", "array plain")
def _contains(array: Value, value: Value) -> Value:
    if not t.same(element_type(array), value.type) or value.type in (t.VOID, *t.FLOATS):
        raise NeedsSpark(f"`array_contains` of {array.type.simpleString()}, {value.type.simpleString()}")
    absent = "CASE WHEN size(array_compact({0})) = size({0}) THEN FALSE END" if _may_hold_null(array) else "FALSE"
    known = "{0} IS NOT NULL AND {1} IS NOT NULL"
    template = f"CASE WHEN {known} THEN CASE WHEN array_contains({{0}}, {{1}}) THEN TRUE ELSE {absent} END END"
    return computed(
        template, t.BOOLEAN, array, value, nullable=array.nullable or value.nullable or _may_hold_null(array)
    )


def _applied(array: Value, function: Value) -> Value:
    assert function.body
    return function.body(Value("", element_type(array), _may_hold_null(array)))


@entry("transform", "array lambda")
def _transform(array: Value, function: Value) -> Value:
    applied = _applied(array, function)
    kind = ArrayType(applied.type, applied.nullable)
    return computed("transform({0}, {1})", kind, array, applied, nullable=array.nullable)


@entry("filter", "array lambda")
def _filter(array: Value, function: Value) -> Value:
    return computed("filter({0}, {1})", array.type, array, _condition(array, function), nullable=array.nullable)


@entry("exists", "array lambda")
def _exists(array: Value, function: Value) -> Value:
    return computed("exists({0}, {1})", t.BOOLEAN, array, _condition(array, function))


@entry("forall", "array lambda")
def _for_all(array: Value, function: Value) -> Value:
    return computed("forall({0}, {1})", t.BOOLEAN, array, _condition(array, function))


def _condition(array: Value, function: Value) -> Value:
    if (applied := _applied(array, function)).type != t.BOOLEAN:
        raise NeedsSpark("a condition that is no boolean")
    return applied
