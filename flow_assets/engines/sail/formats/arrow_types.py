"""The Arrow types in which Sail holds Spark's."""

from __future__ import annotations

from typing import Any

import pyarrow as pa
from pyspark.sql import types as T

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t

PLAIN: dict[T.DataType, Any] = {
    t.BOOLEAN: pa.bool_(), t.STRING: pa.string(), t.BINARY: pa.binary(), t.DATE: pa.date32(), t.BYTE: pa.int8(),
    t.SHORT: pa.int16(), t.INT: pa.int32(), t.LONG: pa.int64(), t.FLOAT: pa.float32(), t.DOUBLE: pa.float64(),
    t.TIMESTAMP: pa.timestamp("us", "UTC"), t.TIMESTAMP_NTZ: pa.timestamp("us"),
}  # fmt: skip


def arrow_type(kind: T.DataType) -> Any:
    """Anything in it may be NULL."""
    if isinstance(kind, T.StructType):
        return pa.struct([(each.name, arrow_type(each.dataType)) for each in kind])
    if isinstance(kind, T.ArrayType):
        return pa.list_(arrow_type(kind.elementType))
    if isinstance(kind, T.MapType):
        return pa.map_(arrow_type(kind.keyType), arrow_type(kind.valueType))
    if isinstance(kind, T.DecimalType):
        return pa.decimal128(kind.precision, kind.scale)
    if kind not in PLAIN:
        raise NeedsSpark(f"reading the type {kind.simpleString()}")
    return PLAIN[kind]
