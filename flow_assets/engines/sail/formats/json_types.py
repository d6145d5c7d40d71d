"""Infers the types of JSON values as Spark does."""

from __future__ import annotations

from collections import defaultdict
from itertools import chain
from typing import Any

from pyspark.sql import types as T

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.formats.json_values import Fraction, Whole

_SORTS: dict[type, type] = {
    T.BooleanType: bool, T.LongType: Whole, T.DoubleType: Fraction, T.StringType: str, T.ArrayType: list,
    T.StructType: dict,
}  # fmt: skip


def widened(known: T.DataType, values: list[Any]) -> T.DataType:
    """Return the type of the values and of those that gave `known`. It is void while there are none."""
    # An empty text says no more than NULL.
    values = [each for each in values if each is not None and each != ""]
    sorts = set(map(type, values)) | ({_SORTS[type(known)]} if known != t.VOID else set())
    if sorts == {dict}:
        members = {each.name: each.dataType for each in known} if isinstance(known, T.StructType) else {}
        inside = defaultdict(list)
        for key, value in chain.from_iterable(map(dict.items, values)):
            inside[key].append(value)
        members |= {key: widened(members.get(key, t.VOID), found) for key, found in inside.items()}
        return T.StructType([T.StructField(*each) for each in members.items()])
    if sorts == {list}:
        return T.ArrayType(widened(known.elementType if isinstance(known, T.ArrayType) else t.VOID, [*chain(*values)]))
    if sorts == {Whole}:
        if any(len(each) > 20 or not -(2**63) <= int(each) < 2**63 for each in values if len(each) > 18):
            raise NeedsSpark("inferring the type of a very large number in JSON")
        return t.LONG
    if not sorts:
        return t.VOID
    return t.BOOLEAN if sorts == {bool} else t.DOUBLE if sorts <= {Whole, Fraction} else t.STRING


def finished(fields: T.StructType) -> T.StructType:
    """Sort the fields by name, drop the objects that have no keys, and make text of what is always NULL."""
    ordered = sorted(fields, key=lambda each: each.name.encode("utf-16-be"))
    return T.StructType([T.StructField(each.name, kind) for each in ordered if (kind := _finished(each.dataType))])


def _finished(kind: T.DataType) -> T.DataType | None:
    if isinstance(kind, T.ArrayType):
        return (element := _finished(kind.elementType)) and T.ArrayType(element)
    if isinstance(kind, T.StructType):
        return finished(kind) or None
    return t.STRING if kind == t.VOID else kind
