"""Has Sail scan the records of CSV or JSON files. They are parsed here, since Sail's parsers ignore most options."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Protocol

import pyarrow as pa
from pyarrow import compute as pc
from pyspark.sql.types import StructField, StructType

from flow_assets.engines.choice import current_attempt
from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.formats.arrow_types import arrow_type
from flow_assets.engines.sail.formats.blocks import batches, side_by_side
from flow_assets.engines.sail.formats.cells import require_patterns
from flow_assets.engines.sail.formats.scans import File, Scratch, scan
from flow_assets.engines.sail.planning.plan import Column, Plan, new_id
from flow_assets.engines.sail.values import Value, hand_over, text
from flow_assets.engines.spark.errors import stop_marks

WHOLE_RECORD = -1
"""Stands for a column in `Records.misfits`, where a record cannot be parsed at all."""
_ROWS_PER_BATCH = 1 << 13


@dataclass(frozen=True)
class Records:
    """Parsed records, with NULL for each value that does not fit."""

    columns: Sequence[Any]
    misfits: Mapping[int, Any]
    """For each column that has such values, a mask of them."""
    texts: Callable[[], Any]
    """Gives the records as they were written."""

    def with_bad_texts(self, schema: StructType, options: Mapping[str, str]) -> list[Any]:
        """Return the schema's columns, which may include the one for the texts of bad records."""
        columns, name = list(self.columns), corrupt_column(options)
        if name in schema.names:
            texts = pa.nulls(len(columns[0]), pa.string())
            written = self.texts() if self.misfits else None
            for mask in self.misfits.values():
                texts = pc.if_else(mask, written, texts)
            columns.insert(schema.names.index(name), texts)
        return columns


class Parser(Protocol):
    """Reads one format into the fields, under the options."""

    def __init__(self, fields: StructType, options: Mapping[str, str]) -> None: ...

    def blocks(self, path: str) -> Iterator[bytes]:
        """Yield the file's records, in pieces that can each be parsed alone."""

    def parsed(self, blocks: Sequence[bytes]) -> Records: ...


def corrupt_column(options: Mapping[str, str]) -> str:
    return options.get("columnNameOfCorruptRecord", "_corrupt_record")


def data_fields(schema: StructType, options: Mapping[str, str]) -> StructType:
    """Return the fields that the records fill."""
    require_patterns(options)
    name = corrupt_column(options)
    fields = StructType([each for each in schema if each.name.lower() != name.lower()])
    if len(fields) < len(schema) and (name not in schema.names or schema[name].dataType != t.STRING):
        raise NeedsSpark("this column for corrupt records")
    t.spelled(fields)
    return fields


def only_columns(schema: StructType, constants: int = 0) -> Plan:
    """Return a plan that tells its columns, and leaves computing the rows to Spark."""
    t.spelled(schema)
    columns = [Column(each.name, each.dataType, True, each.metadata) for each in schema]
    columns += [Column(None, t.STRING) for _ in range(constants)]
    never = Value(hand_over("records that are read without a schema", t.BOOLEAN), t.BOOLEAN)
    nulls = {each.id: f"CAST(NULL AS {t.spelled(each.type)})" for each in columns}
    return Plan.of_one_row().filtered(never).projected(columns, nulls)


def scan_records(
    parser_type: type[Parser], files: Sequence[File], schema: StructType, options: Mapping[str, str], scratch: Scratch
) -> Plan:
    fields, mode = data_fields(schema, options), options.get("mode", "PERMISSIVE").upper()
    # What Spark puts in such a column depends on the columns in use. Only our search for bad rows surely uses all.
    if len(fields) < len(schema) and (mode != "PERMISSIVE" or "columnNameOfCorruptRecord" not in options):
        raise NeedsSpark("a column for corrupt records")
    parser = parser_type(fields, options)
    if current_attempt().only_plans:
        return only_columns(schema, len(files[0].constants))
    # Spark fails only if a query uses the column, so a flag for each column marks the values to fail at.
    flagged = [at for at, each in enumerate(fields) if mode == "FAILFAST" and each.dataType != t.STRING]
    flagged += [WHOLE_RECORD] * (mode == "FAILFAST")
    kinds = [*(each.dataType for each in schema), *[t.BOOLEAN] * len(flagged)]
    stored = StructType([StructField(f"c{at}", kind) for at, kind in enumerate(kinds)])
    arrow_schema = pa.schema(arrow_type(stored))

    def write(sources: Sequence[str], path: str) -> set[int]:
        bad: set[int] = set()
        with pa.ipc.new_file(path, arrow_schema) as writer:
            for records in side_by_side(parser.parsed, batches(chain.from_iterable(map(parser.blocks, sources)))):
                columns, no_flags = records.with_bad_texts(schema, options), pa.nulls(len(records.columns[0]), "bool")
                columns += [records.misfits.get(at, no_flags) for at in flagged]
                writer.write_table(pa.table(columns, schema=arrow_schema), _ROWS_PER_BATCH)
                bad.update(records.misfits)
        return bad

    alike = defaultdict(list)
    for file in files:
        alike[file.constants].append(file)
    purpose = parser_type, schema.json(), *sorted(options.items())
    copies = [scratch.copy_of_all(group, purpose, write) for group in alike.values()]
    bad = set[int]().union(*(found for _, found in copies))
    if bad and mode == "DROPMALFORMED":
        raise NeedsSpark("dropping malformed records")
    plan = scan("arrow", [copy for copy, _ in copies], stored, {}, scratch)
    columns = [replace(c, name=f.name, metadata=f.metadata) for c, f in zip(plan.columns, schema, strict=False)]
    computed, constants = {}, plan.columns[len(stored) :]
    for at, flag in zip(flagged, plan.columns[len(schema) :], strict=False):
        if at in bad and at == WHOLE_RECORD:
            plan = plan.extended({(stops := new_id()): _stops("a record is malformed", flag, constants)})
            plan = plan.filtered(Value(f"({stops} IS NULL)", t.BOOLEAN))
        elif at in bad:
            value, columns[at] = columns[at], replace(columns[at], id=new_id())
            stops = _stops(f"a value of '{value.name}' is no {value.type.simpleString()}", flag, constants)
            computed[columns[at].id] = f"CASE WHEN {stops} IS NULL THEN {value.id} END"
    return plan.projected([*columns, *constants], computed)


def _stops(problem: str, flag: Column, constants: Sequence[Column]) -> str:
    """No filter gets past the window, unless it leaves out whole files, which Spark would not open either."""
    message = problem.join(stop_marks("Mend the input."))
    by_file = f"PARTITION BY {', '.join(each.id for each in constants)}" if constants else ""
    return f"max(CASE WHEN {flag.id} THEN CAST(raise_error({text(message)}) AS INT) END) OVER ({by_file})"
