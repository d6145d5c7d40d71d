"""The Parquet files that go to BigQuery and come from it. Memory holds one batch or page at a time."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from google.cloud.bigquery import SchemaField

from flow_assets.common.errors import BuildError
from flow_assets.connectors.bigquery.table import BigQueryTable
from flow_assets.connectors.bigquery.types import (
    arrow_schema,
    as_loaded,
    by_name,
    column_of,
    field_of,
    kind_of,
    parsed_as,
)
from loader.field_types import Column

_ROWS_AT_A_TIME, _GROUP_BYTES = 8192, 32 * 1024**2


def merge(files: Iterable[Path], given: Sequence[Column], live: Sequence[SchemaField], into: Path) -> int:
    """Makes one file with the table's columns, since one upload is one job, and only a job is atomic. Counts rows."""
    ours = by_name(given)
    columns = [
        Column(field.name, as_loaded(ours[field.name.lower()]).type) if field.name.lower() in ours else column_of(field)
        for field in live
        if field.name.lower() in ours or _is_fillable(field)
    ]
    schema = arrow_schema(columns)
    batches = (batch for file in files for batch in pq.ParquetFile(file).iter_batches(_ROWS_AT_A_TIME))
    return _write((_fitted(batch, schema) for batch in batches), schema, into)


def _is_fillable(field: SchemaField) -> bool:
    """Whether a column that the rows lack can be sent as NULLs. BigQuery fills any other."""
    return not field.default_value_expression and kind_of(field_of(column_of(field))) == kind_of(field)


def _fitted(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    given = dict(zip(map(str.lower, batch.schema.names), batch.columns, strict=True))
    arrays = []
    for field in schema:
        array = given.get(field.name.lower())
        arrays.append(pa.nulls(len(batch), field.type) if array is None else array.cast(field.type))
        _refuse_null_elements(arrays[-1], field.name)
    return pa.record_batch(arrays, schema=schema)


def _refuse_null_elements(array: pa.Array, path: str) -> None:
    if pa.types.is_list(array.type):
        if (elements := array.flatten()).null_count:
            raise BuildError(
                f"an array in the column '{path}' holds NULL, which BigQuery cannot store",
                hint="Nothing was published. array_compact() removes such elements.",
            )
        _refuse_null_elements(elements, path)
    elif pa.types.is_struct(array.type):
        for field, member in zip(array.type, array.flatten(), strict=True):
            _refuse_null_elements(member, f"{path}.{field.name}")


def download(
    tables: Sequence[BigQueryTable], live: Sequence[SchemaField], columns: Sequence[Column], into: Path
) -> int:
    """Download the tables' rows into one file, and return their count."""
    schema, fields = arrow_schema(columns), [parsed_as(*pair) for pair in zip(live, columns, strict=True)]

    def batches() -> Iterator[pa.RecordBatch]:
        for rows in (page for table in tables for page in table.pages(fields)):
            arrays = [pa.array([row[field.name] for row in rows], field.type) for field in schema]
            yield pa.record_batch(arrays, schema=schema)

    return _write(batches(), schema, into)


def _write(batches: Iterable[pa.RecordBatch], schema: pa.Schema, into: Path) -> int:
    """Write row groups of the size that BigQuery asks for, 16 MiB or more, however small the batches are."""
    into.parent.mkdir(parents=True, exist_ok=True)
    group: list[pa.RecordBatch] = []
    count = size = 0
    with pq.ParquetWriter(into, schema, use_compliant_nested_type=True, store_schema=False) as writer:
        for batch in filter(len, batches):
            group.append(batch)
            count, size = count + len(batch), size + batch.nbytes
            if size >= _GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group))
    return count
