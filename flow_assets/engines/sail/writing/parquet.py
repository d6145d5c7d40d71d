"""Parquet files, laid out as Spark's."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

import pyarrow as pa
import pyspark
from pyarrow import parquet
from pyspark.sql.types import ArrayType, DataType, DecimalType, MapType, StructField, StructType

from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.planning.plan import Column
from flow_assets.engines.sail.values import Value
from flow_assets.engines.sail.writing.file_format import Append, FileFormat

_SUFFIXES = {"none": "", "snappy": ".snappy", "gzip": ".gz", "zstd": ".zstd"}
_ARROW_TYPES: dict[DataType, pa.DataType] = {
    **{kind: pa.type_for_alias(f"int{t.bits(kind)}") for kind in t.INTEGERS},
    t.BOOLEAN: pa.bool_(),
    t.STRING: pa.string(),
    t.BINARY: pa.binary(),
    t.FLOAT: pa.float32(),
    t.DOUBLE: pa.float64(),
    t.DATE: pa.date32(),
    t.TIMESTAMP: pa.timestamp("us", "UTC"),
    t.TIMESTAMP_NTZ: pa.timestamp("us"),
}


class Parquet(FileFormat):
    name = "parquet"
    allowed: ClassVar = {
        "compression": "(?i)none|uncompressed|snappy|gzip|zstd",
        # Only a reader looks at this one.
        "mergeschema": "(?i)true|false",
    }

    @property
    def _codec(self) -> str:
        return self.options.get("compression", "snappy").lower().replace("uncompressed", "none")

    @property
    def suffix(self) -> str:
        return f"{_SUFFIXES[self._codec]}.parquet"

    def cell(self, column: Column) -> Value:
        if '"void"' in column.type.json():
            raise self.refuse(column)
        return super().cell(column)

    @contextmanager
    def open(self, path: Path) -> Iterator[Append]:
        fields = StructType([StructField(c.name or c.id, c.type, c.nullable, dict(c.metadata)) for c in self.columns])
        schema = pa.schema(_arrow_type(fields))
        # Arrow leaves NaN out of a column's range, so Spark would skip rows that it takes for the greatest.
        with_range = [each.name for each in fields if not (t.is_nested(each.dataType) or each.dataType in t.FLOATS)]
        with parquet.ParquetWriter(
            path,
            schema,
            compression=self._codec,
            write_statistics=with_range,
            store_schema=False,
            store_decimal_as_integer=True,
        ) as writer:
            yield lambda rows: writer.write_table(rows.rename_columns(schema.names).cast(schema))
            writer.add_key_value_metadata(
                {
                    # It tells Spark by which calendar old dates are counted.
                    "org.apache.spark.version": pyspark.__version__,
                    "org.apache.spark.sql.parquet.row.metadata": fields.json(),
                }
            )


def _arrow_type(kind: DataType) -> pa.DataType:
    if isinstance(kind, StructType):
        return pa.struct([pa.field(each.name, _arrow_type(each.dataType), each.nullable) for each in kind])
    if isinstance(kind, ArrayType):
        return pa.list_(pa.field("element", _arrow_type(kind.elementType), kind.containsNull))
    if isinstance(kind, MapType):
        return pa.map_(
            _arrow_type(kind.keyType), pa.field("value", _arrow_type(kind.valueType), kind.valueContainsNull)
        )
    return pa.decimal128(kind.precision, kind.scale) if isinstance(kind, DecimalType) else _ARROW_TYPES[kind]
