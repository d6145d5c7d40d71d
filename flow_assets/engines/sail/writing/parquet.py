"""Parquet files, laid out as Spark's."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

import pyspark
from pyarrow import parquet
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructField, StructType

from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.planning.plan import Column
from flow_assets.engines.sail.values import Value
from flow_assets.engines.sail.writing.file_format import Append, FileFormat

_SUFFIXES = {"none": "", "snappy": ".snappy", "gzip": ".gz", "zstd": ".zstd"}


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
        schema = to_arrow_schema(fields)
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
