"""Reads Parquet. A file that Sail would misread or refuse is first copied by Arrow, in the types that are asked for."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa
from pyarrow import parquet
from pyspark.sql import types as T

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.formats.arrow_types import PLAIN, arrow_type
from flow_assets.engines.sail.formats.scans import File, Scratch, scan
from flow_assets.engines.sail.planning.plan import Plan, new_id
from flow_assets.engines.sail.values import literal

_SPARK_SCHEMA, _SPARK_VERSION = b"org.apache.spark.sql.parquet.row.metadata", b"org.apache.spark.version"
_JULIAN = (b"org.apache.spark.legacyDateTime", b"org.apache.spark.legacyINT96")
_GOOD_STATISTICS = re.compile(r"parquet-mr version 1\.[1-9][0-9]|parquet-cpp-arrow|parquet-rs|datafusion|DuckDB")
"""The writers whose statistics are right. Sail answers from them without looking at the rows."""
_PLAIN = {stored: kind for kind, stored in PLAIN.items()}
_CONVERTED = {
    pa.large_string(): t.STRING, pa.string_view(): t.STRING, pa.large_binary(): t.BINARY, pa.binary_view(): t.BINARY,
    pa.uint8(): t.SHORT, pa.uint16(): t.INT, pa.uint32(): t.LONG, pa.uint64(): T.DecimalType(20, 0),
}  # fmt: skip


def read(files: Sequence[File], schema: T.StructType | None, options: Mapping[str, str], scratch: Scratch) -> Plan:
    known: dict[object, _Layout] = {}
    readable, is_inferred = [], schema is None
    for file in files:
        with _opened(file.path) as opened:
            metadata, notes = opened.metadata, opened.metadata.metadata or {}
            key = str(opened.schema).partition("\n")[2], metadata.created_by, *notes.items()
            if key not in known:
                inferred = _inferred(opened) if is_inferred else None
                schema = inferred if schema is None else schema
                if is_inferred and inferred != schema:
                    raise NeedsSpark("Parquet files with different columns")
                assert schema is not None
                known[key] = _Layout(opened, schema)
            layout = known[key]
            is_direct = layout.is_direct and not layout.hides_nan(opened)
        readable.append(file if is_direct else scratch.copy(file, layout.wanted, layout.write_copy)[0])
    assert schema is not None
    plan = scan("parquet", readable, schema, {}, scratch)
    columns, computed = list(plan.columns), {}
    for at, field in enumerate(schema):
        columns[at] = column = replace(columns[at], metadata=field.metadata)
        if column.type in t.FLOATS:
            # The statistics leave out NaN. Sail cannot apply them to an expression.
            columns[at], nan = replace(column, id=new_id()), literal(math.nan, column.type).sql
            computed[columns[at].id] = f"CASE WHEN isnan({column.id}) THEN {nan} ELSE {column.id} END"
    return plan.projected(columns, computed) if computed else replace(plan, columns=columns)


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    with pa.OSFile(path) as handle:
        yield parquet.ParquetFile(handle, coerce_int96_timestamp_unit="us")


def _copy_writer(path: str, schema: pa.Schema) -> Any:
    return parquet.ParquetWriter(path, schema, compression="none", use_dictionary=False, write_statistics=False)


def _leaves(opened: Any) -> Iterator[Any]:
    return (opened.schema.column(at) for at in range(opened.metadata.num_columns))


def _inferred(opened: Any) -> T.StructType:
    note = (opened.metadata.metadata or {}).get(_SPARK_SCHEMA)
    if note and b'"udt"' in note:
        raise NeedsSpark("a user-defined type")
    if note:
        return T.StructType.fromJson(json.loads(note)).toNullable()
    leaves = _leaves(opened)
    found = T.StructType([T.StructField(each.name, _type_of(each.type, leaves)) for each in opened.schema_arrow])
    if t.VOID in t.leaves(found) or any("nanoseconds" in str(leaf.logical_type) for leaf in _leaves(opened)):
        raise NeedsSpark("a Parquet type that Spark lacks")
    return found


def _type_of(stored: Any, leaves: Iterator[Any]) -> T.DataType:
    """The type in which Spark reads the stored values unchanged, or void if that is not known."""
    if pa.types.is_map(stored):
        return T.MapType(_type_of(stored.key_type, leaves), _type_of(stored.item_type, leaves))
    if pa.types.is_struct(stored):
        return T.StructType([T.StructField(each.name, _type_of(each.type, leaves)) for each in stored])
    if stored.num_fields:
        return T.ArrayType(_type_of(stored.value_type, leaves))
    if isinstance(stored, pa.BaseExtensionType):
        if stored.extension_name not in ("arrow.uuid", "arrow.json"):
            raise NeedsSpark(f"the Parquet type {stored}")
        stored = stored.storage_type
    leaf, stored = next(leaves), stored.value_type if pa.types.is_dictionary(stored) else stored
    if pa.types.is_timestamp(stored):
        is_instant = leaf.physical_type == "INT96" or "isAdjustedToUTC=true" in str(leaf.logical_type)
        return t.LONG if stored.unit == "ns" else t.TIMESTAMP if is_instant else t.TIMESTAMP_NTZ
    if pa.types.is_decimal(stored) and stored.precision <= t.MOST_DIGITS:
        return T.DecimalType(stored.precision, stored.scale)
    if pa.types.is_fixed_size_binary(stored) and leaf.logical_type.type in ("UUID", "NONE"):
        return t.BINARY
    if leaf.logical_type.type in ("ENUM", "BSON", "INTERVAL"):
        return t.VOID
    return _PLAIN.get(stored) or _CONVERTED.get(stored, t.VOID)


def _is_direct(stored: Any) -> bool:
    """Whether Sail takes the type as it is."""
    if pa.types.is_map(stored) or pa.types.is_struct(stored) or pa.types.is_list(stored):
        return all(_is_direct(stored.field(at).type) for at in range(stored.num_fields))
    return stored in _PLAIN or pa.types.is_decimal128(stored) or (pa.types.is_timestamp(stored) and stored.unit == "us")


def _shape(kind: T.DataType) -> object:
    """The type without what may be NULL, and without the order of a struct's members, which go by name."""
    if isinstance(kind, T.StructType):
        return {each.name: _shape(each.dataType) for each in kind}
    if isinstance(kind, T.ArrayType):
        return [_shape(kind.elementType)]
    return (_shape(kind.keyType), _shape(kind.valueType)) if isinstance(kind, T.MapType) else kind


class _Layout:
    """How to get the wanted columns from the files that have one footer's schema."""

    def __init__(self, opened: Any, schema: T.StructType) -> None:
        t.spelled(schema)
        self.wanted = pa.schema(arrow_type(schema))
        self.is_direct = bool(_GOOD_STATISTICS.match(opened.metadata.created_by or ""))
        self._names: dict[str, str] = {}
        leaves, wanted = _leaves(opened), {each.name.lower(): each for each in schema}
        for stored in opened.schema_arrow:
            kind = _type_of(stored.type, leaves)
            if (field := wanted.get(stored.name.lower())) is None:
                continue
            is_empty = pa.types.is_null(stored.type) and field.dataType == t.INT
            if field.name in self._names or not (is_empty or _shape(kind) == _shape(field.dataType) != t.VOID):
                raise NeedsSpark(f"reading the Parquet type {stored.type} as {field.dataType.simpleString()}")
            self._names[field.name] = stored.name
            self.is_direct &= stored.name == field.name and _is_direct(stored.type)
        notes = opened.metadata.metadata or {}
        is_julian = notes.get(_SPARK_VERSION, b"4") < b"3.1" or any(key in notes for key in _JULIAN)
        if is_julian and re.search("date|timestamp", "".join(each.dataType.simpleString() for each in schema)):
            raise NeedsSpark("a Parquet file with dates in the Julian calendar")
        floats = {self._names.get(each.name) for each in schema if each.dataType in t.FLOATS}
        self._floats = {at: leaf.path for at, leaf in enumerate(_leaves(opened)) if leaf.path in floats}

    def hides_nan(self, opened: Any) -> bool:
        """Sail takes a column for a constant if its least and greatest value are equal, even if it also holds NaN."""
        groups = map(opened.metadata.row_group, range(opened.num_row_groups if self._floats else 0))
        names = {
            name
            for group in groups
            for at, name in self._floats.items()
            if (figures := group.column(at).statistics) and figures.has_min_max and not figures.min < figures.max
        }
        batches = opened.iter_batches(columns=list(names)) if names else ()
        return any(values.is_nan().true_count for batch in batches for values in batch.columns)

    def write_copy(self, source: str, path: str) -> None:
        with _opened(source) as opened, _copy_writer(path, self.wanted) as writer:
            for batch in opened.iter_batches(columns=list(self._names.values())):
                columns = [
                    _as(batch[self._names[each.name]], each.type)
                    if each.name in self._names
                    else pa.nulls(batch.num_rows, each.type)
                    for each in self.wanted
                ]
                writer.write_batch(pa.record_batch(columns, schema=self.wanted))


def _as(values: Any, wanted: Any) -> Any:
    values = values.storage if isinstance(values, pa.ExtensionArray) else values
    return (values.dictionary_decode() if pa.types.is_dictionary(values.type) else values).cast(wanted)
