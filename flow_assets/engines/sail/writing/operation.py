"""Carries out a DataFrame's `write`, for the formats that are known to come out as on Spark."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from functools import partial
from itertools import count, groupby
from operator import itemgetter
from pathlib import Path

import pyarrow as pa
from pyarrow import compute as pc
from pyspark.sql.connect import proto
from pyspark.sql.types import StructField, StructType

from flow_assets.engines.choice import require_rows
from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.planning.plan import Column, Plan, SortKey, Spread
from flow_assets.engines.sail.server import running_server
from flow_assets.engines.sail.writing.failures import handing_over
from flow_assets.engines.sail.writing.file_format import Append, FileFormat
from flow_assets.engines.sail.writing.folder import write_files
from flow_assets.engines.sail.writing.lines import Csv, Json, Text
from flow_assets.engines.sail.writing.parquet import Parquet
from loader.partition_names import folder_name

FORMATS: dict[str, type[FileFormat]] = {each.name: each for each in (Parquet, Csv, Json, Text)}
KEY_TYPES = (t.STRING, t.BOOLEAN, t.DATE, *t.INTEGERS)
_UNDERSTOOD = {"input", "source", "path", "options", "partitioning_columns"}
_MOST_OPEN_FILES = 200


def write(plan: Plan, operation: proto.WriteOperation) -> int | None:
    """Returns the number of rows that went into files."""
    if operation.source == "noop":
        _compute(plan, operation)
        return None
    if not (kind := FORMATS.get(operation.source.lower())):
        raise NeedsSpark(f"writing {operation.source.rpartition('.')[2]}")
    if unknown := sorted({field.name for field, _ in operation.ListFields()} - _UNDERSTOOD):
        raise NeedsSpark(f"writing with `{unknown[0]}`")
    if not operation.path.startswith("file:///") or (folder := Path(operation.path.removeprefix("file://"))).exists():
        raise NeedsSpark("writing to anything but a new folder of this machine")
    keys = _keys(plan, operation.partitioning_columns)
    file_format = kind(
        [column for column in plan.visible if not any(column.is_named(str(key.name)) for key in keys)],
        operation.options,
    )
    require_rows()
    with handing_over():
        return _write(plan, file_format, keys, folder)


def _compute(plan: Plan, operation: proto.WriteOperation) -> None:
    rows = plan.output(f"_{at}" for at in range(len(plan.visible)))
    discard = proto.WriteOperation(input=rows, source="noop", mode=operation.mode)
    require_rows()
    list(running_server().execute(proto.Plan(command=proto.Command(write_operation=discard))))


def _keys(plan: Plan, names: Sequence[str]) -> list[Column]:
    present = [name.lower() for name in plan.schema().names]
    wanted = {name.lower() for name in names}
    if len(set(present)) < len(present) or len(wanted) < len(names) or not wanted < set(present):
        raise NeedsSpark("writing these columns")
    keys = [replace(plan.visible[present.index(name.lower())], name=name) for name in names]
    for key in keys:
        if key.type not in KEY_TYPES:
            raise NeedsSpark(f"a partition column of the type {key.type.simpleString()}")
    return keys


def _write(plan: Plan, file_format: FileFormat, keys: Sequence[Column], root: Path) -> int:
    most, numbers, job = _most_files(plan), count(), uuid.uuid4()

    def new_file(folder: Path) -> AbstractContextManager[Append]:
        folder.mkdir(parents=True, exist_ok=True)
        return file_format.open(folder / f"part-{next(numbers):05d}-{job}-c000{file_format.suffix}")

    rows, evenly = 0, plan.spread is Spread.EVENLY
    with closing(running_server().tables(*_cells(plan, file_format, keys))) as tables:
        root.mkdir(parents=True)
        for name, runs in groupby(_by_folder(tables, keys), itemgetter(0)):
            rows += write_files(map(itemgetter(1), runs), partial(new_file, root / name), most, evenly)
    if not (rows or keys):
        with new_file(root):
            pass
    (root / "_SUCCESS").touch()
    return rows


def _most_files(plan: Plan) -> int:
    """How many files a folder gets, given enough rows."""
    if plan.spread is None or plan.partitions in (None, 1):
        # Sorted rows go into one, which keeps their order.
        return 1 if plan.order or plan.spread else min(plan.partitions or pa.cpu_count(), pa.cpu_count())
    assert plan.partitions is not None
    if plan.spread is Spread.BY_KEYS or plan.order or plan.partitions > _MOST_OPEN_FILES:
        raise NeedsSpark(f"dividing these rows among {plan.partitions} files")
    return plan.partitions


def _cells(plan: Plan, file_format: FileFormat, keys: Sequence[Column]) -> tuple[proto.Relation, StructType]:
    """The format's cells and then the keys, with the rows of each folder together."""
    values = [file_format.cell(column) for column in file_format.columns]
    cells = [Column(None, value.type) for value in values]
    computed = {cell.id: value.proved() for cell, value in zip(cells, values, strict=True)}
    order = [*(SortKey(key.id, True, True) for key in keys), *plan.order]
    plan = replace(plan.projected([*cells, *keys], computed), order=order)
    schema = StructType([StructField(f"_{at}", column.type) for at, column in enumerate(plan.columns)])
    return plan.output(schema.names), schema


def _by_folder(tables: Iterable[pa.Table], keys: Sequence[Column]) -> Iterator[tuple[str, pa.Table]]:
    for table in filter(len, tables):
        width, start = table.num_columns - len(keys), 0
        cells, values = table.select(range(width)), [each.combine_chunks() for each in table.columns[width:]]
        ends = {end for each in values for end in pc.run_end_encode(each).run_ends.to_pylist()}
        for end in sorted(ends | {len(table)}):
            found = [each[start].as_py() for each in values]
            names = [folder_name(str(k.name), "" if v is None else v) for k, v in zip(keys, found, strict=True)]
            yield "/".join(names), cells.slice(start, end - start)
            start = end
