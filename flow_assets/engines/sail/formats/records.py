"""Has Sail scan the records of CSV or JSON files. They are parsed here, since Sail's parsers ignore most options."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any

import pyarrow as pa
from pyarrow import compute as pc
from pyspark.sql.types import StructField, StructType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.formats.arrow_types import arrow_type
from flow_assets.engines.sail.formats.cells import require_patterns
from flow_assets.engines.sail.formats.parquet import copy_writer
from flow_assets.engines.sail.formats.scans import File, Scratch, scan
from flow_assets.engines.sail.formats.text import opened
from flow_assets.engines.sail.planning.plan import Plan, new_id
from flow_assets.engines.sail.values import text
from flow_assets.engines.spark.errors import stop_marks

BLOCK = 1 << 22
_ROWS_PER_GROUP = 1 << 17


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
            for mask in self.misfits.values():
                texts = pc.if_else(mask, self.texts(), texts)
            columns.insert(schema.names.index(name), texts)
        return columns


Parse = Callable[[IO[str], StructType, Mapping[str, str]], Iterator[Records]]


def corrupt_column(options: Mapping[str, str]) -> str:
    return options.get("columnNameOfCorruptRecord", "_corrupt_record")


def data_fields(schema: StructType, options: Mapping[str, str]) -> StructType:
    """Return the fields that the records fill."""
    require_patterns(options)
    name = corrupt_column(options)
    fields = StructType([each for each in schema if each.name.lower() != name.lower()])
    if len(fields) < len(schema):
        # What Spark puts there depends on the columns that a query uses.
        is_named = "columnNameOfCorruptRecord" in options and name in schema.names
        if not is_named or schema[name].dataType != t.STRING:
            raise NeedsSpark("a column for corrupt records")
    t.spelled(fields)
    return fields


def scan_records(
    parse: Parse, files: Sequence[File], schema: StructType | None, options: Mapping[str, str], scratch: Scratch
) -> Plan:
    if schema is None:
        raise NeedsSpark("inferring the types of columns")
    fields, mode = data_fields(schema, options), options.get("mode", "PERMISSIVE").upper()
    # Spark fails only if a query uses the column, so a flag for each column marks the values to fail at.
    flagged = [at for at, each in enumerate(fields) if mode == "FAILFAST" and each.dataType != t.STRING]
    if mode != "PERMISSIVE" and len(fields) < len(schema):
        raise NeedsSpark("a column for corrupt records")
    kinds = [*(each.dataType for each in schema), *[t.BOOLEAN] * len(flagged)]
    stored = StructType([StructField(f"c{at}", kind) for at, kind in enumerate(kinds)])
    arrow_schema = pa.schema(arrow_type(stored))

    def write(source: str, path: str) -> set[int]:
        bad: set[int] = set()
        with _decoded(source, options) as lines, copy_writer(path, arrow_schema) as writer:
            for records in parse(lines, fields, options):
                columns, no_flags = records.with_bad_texts(schema, options), pa.nulls(len(records.columns[0]), "bool")
                columns += [records.misfits.get(at, no_flags) for at in flagged]
                writer.write_batch(pa.record_batch(columns, schema=arrow_schema), _ROWS_PER_GROUP)
                bad.update(records.misfits)
        return bad

    copies = [scratch.copy(file, (parse, schema.json(), *options.items()), write) for file in files]
    bad = set[int]().union(*(found for _, found in copies))
    if bad and mode == "DROPMALFORMED":
        raise NeedsSpark("dropping malformed records")
    plan = scan("parquet", [copy for copy, _ in copies], stored, {}, scratch)
    columns = [replace(c, name=each.name, metadata=each.metadata) for c, each in zip(plan.columns, schema, strict=False)]
    computed, constants = {}, plan.columns[len(stored) :]
    by_file = f"PARTITION BY {', '.join(each.id for each in constants)}" if constants else ""
    for at, flag in zip(flagged, plan.columns[len(schema) :], strict=False):
        if at in bad:
            value, columns[at] = columns[at], replace(columns[at], id=new_id())
            message = f"a value of '{value.name}' is no {value.type.simpleString()}".join(stop_marks("Mend the input."))
            stop = f"CAST(raise_error({text(message)}) AS INT)"
            # No filter gets past the window, unless it leaves out whole files, which Spark would not open either.
            checked = f"max(CASE WHEN {flag.id} THEN {stop} END) OVER ({by_file})"
            computed[columns[at].id] = f"CASE WHEN {checked} IS NULL THEN {value.id} END"
    return plan.projected([*columns, *constants], computed)


def spans_lines(options: Mapping[str, str]) -> bool:
    return options.get("multiLine", "").lower() == "true"


def _decoded(path: str, options: Mapping[str, str]) -> IO[str]:
    encoding = (options.get("encoding") or options.get("charset") or "utf-8").lower()
    # Only Spark's reader of lines drops a byte order mark.
    drops_mark = encoding in ("utf-8", "utf8") and not spans_lines(options)
    return io.TextIOWrapper(opened(path), "utf-8-sig" if drops_mark else encoding, newline="")
