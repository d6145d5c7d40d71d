"""Rows that are written as text: parsing their cells, and handing them to Spark."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from decimal import ROUND_HALF_UP, Context, Decimal
from itertools import count, islice

from flow_assets.core.conversion.column_metadata import declared_type, declaring
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import spark_type
from loader.errors import ProjectError
from loader.field_types import INTEGER_BITS, Column, FieldType
from loader.scalars import parse_scalar
from loader.templating.times import parse_date

_FIRST_MARK = 0x2400
"""From here on, characters are tried as separators. None has a meaning in a regular expression."""
_ZEROS: dict[str, object] = {
    **dict.fromkeys([*INTEGER_BITS, "float", "double", "decimal", "boolean", "timestamp"], 0),
    **dict.fromkeys(["string", "varchar", "char"], ""),
    "date": date(1970, 1, 1),
}


def parse_cell(text: str | None, field_type: FieldType) -> object:
    """Parse a cell, to None for NULL. A timestamp without an offset is naive: Spark uses the session's zone."""
    if text is None or field_type.is_text:
        return text
    if not text.strip():
        return None
    if field_type.name in ("timestamp", "timestamp_ntz"):
        return _timestamp(text.strip())
    value = parse_scalar(text.replace(",", "") if field_type.name in ("float", "double") else text, field_type)
    try:
        if isinstance(value, Decimal):
            precision, scale = field_type.sizes
            fitted = value.quantize(Decimal(1).scaleb(-scale), ROUND_HALF_UP, Context(prec=precision))
            if fitted.is_nan() or (fitted != value and not scale):
                raise ArithmeticError
        elif isinstance(value, float) and field_type.name == "float":
            return struct.unpack("<f", struct.pack("<f", value))[0]
    except ArithmeticError:
        raise ProjectError(f"'{text}' does not fit a {field_type}") from None
    return value


def _timestamp(text: str) -> datetime:
    try:
        day, time = re.split("[T ]", text, maxsplit=1) if re.search("[T ]", text) else (text, "00:00")
        # Java prints a zone's name after its offset.
        return datetime.fromisoformat(f"{parse_date(day)}T{time.partition('[')[0]}")
    except ValueError:
        raise ProjectError(f"'{text}' is not a valid timestamp: expected a time such as 2024-01-31T12:00") from None


def literal_frame(
    spark: sql.SparkSession, columns: Sequence[Column], rows: Iterable[Sequence[object]]
) -> sql.DataFrame:
    """Return a frame of the rows in order, in one partition. The cells are results of `parse_cell`."""
    texts = [[_spark_text(cell) for cell in row] for row in rows]
    # createDataFrame would start Python workers, and a literal for each cell makes planning slow.
    used = set().union(*(cell or "" for row in texts for cell in row))
    row_end, cell_end, null = islice((mark for mark in map(chr, count(_FIRST_MARK)) if mark not in used), 3)
    whole = row_end.join(cell_end.join(null if cell is None else cell for cell in row) for row in texts)
    lines = spark.range(min(len(texts), 1), numPartitions=1).select(F.explode(F.split(F.lit(whole), row_end)))
    frame = lines.select(F.split("col", cell_end).alias("cells"))

    def typed(index: int, column: Column) -> sql.Column:
        cell, has_values = F.col("cells")[index], any(row[index] is not None for row in texts)
        value = (F.when(cell != null, cell) if has_values else F.lit(None)).cast(declared_type(column.type))
        if not column.nullable and column.type.name in _ZEROS and all(row[index] is not None for row in texts):
            # Never taken. It is how Spark learns that the column holds no NULL.
            value = F.coalesce(value, F.lit(_ZEROS[column.type.name]).cast(spark_type(column.type)))
        return declaring(value, column)

    return frame.select(*(typed(index, column) for index, column in enumerate(columns)))


def _spark_text(cell: object) -> str | None:
    if isinstance(cell, date):
        return cell.isoformat()
    return None if cell is None else str(cell)
