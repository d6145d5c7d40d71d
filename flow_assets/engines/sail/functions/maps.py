"""Functions of maps."""

from __future__ import annotations

from pyspark.sql.types import ArrayType, MapType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.casts import cast
from flow_assets.engines.sail.functions.table import call, entry
from flow_assets.engines.sail.values import Value, computed, slots


def _type_of(value: Value) -> MapType:
    assert isinstance(value.type, MapType)
    return value.type


@entry("map", "=text plain plain*")
def _map(*parts: Value) -> Value:
    keys, values = parts[::2], parts[1::2]
    if len(parts) % 2 or len({each.constant for each in keys if each.type == t.STRING} - {None}) < len(keys):
        raise NeedsSpark("`map` with keys that are no distinct literal texts")
    if (kind := t.common_type(each.type for each in values)) == t.VOID:
        raise NeedsSpark("`map` of NULL")
    values = tuple(cast(each, kind) for each in values)
    pairs = [each for pair in zip(keys, values, strict=True) for each in pair]
    result = MapType(t.STRING, kind, any(each.nullable for each in values))
    return computed(f"map({slots(len(pairs))})", result, *pairs, nullable=False)


@entry("map_keys", "map")
def _keys(value: Value) -> Value:
    return computed("map_keys({0})", ArrayType(_type_of(value).keyType), value)


@entry("map_values", "map")
def _values(value: Value) -> Value:
    return computed("map_values({0})", ArrayType(_type_of(value).valueType), value)


@entry("map_contains_key", "map exact")
def _has_key(value: Value, key: Value) -> Value:
    return call("array_contains", _keys(value), key)


@entry("element_at try_element_at", "map exact")
def _value_of(value: Value, key: Value) -> Value:
    position = cast(call("array_position", _keys(value), key), t.INT)
    return call("get", _values(value), computed("({0} - 1)", t.INT, position))
