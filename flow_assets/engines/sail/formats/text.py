"""Reads lines of text as Hadoop does: without a byte order mark, and ending at LF, CR or both."""

from __future__ import annotations

import bz2
import io
import re
import shutil
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import IO, cast

from pyspark.sql.types import StructType
from zlib_ng import gzip_ng, zlib_ng

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.formats.scans import File, Scratch, compression_suffix, scan
from flow_assets.engines.sail.planning import sets
from flow_assets.engines.sail.planning.plan import Plan, new_id
from flow_assets.engines.sail.values import Value, hand_over

_OTHER_CODECS = re.compile(r"\.(gz|gzip|bz2|bzip2|deflate|lz4|lzo|snappy|xz|zst|zstd)\Z", re.IGNORECASE)
_LONE_CR = re.compile(rb"\r[^\n]")
_START = 1024


def read(files: Sequence[File], schema: StructType | None, options: Mapping[str, str], scratch: Scratch) -> Plan:
    schema = StructType().add("value", t.STRING) if schema is None else schema
    if [each.dataType for each in schema] != [t.STRING]:
        raise NeedsSpark("text with other columns than one of text")
    by_compression = defaultdict(list)
    for file in files:
        start = _start_of(file.path)
        if start.startswith(BOM_UTF8) or _LONE_CR.search(start):
            file, _ = scratch.copy(file, "lines", _write_lines)
        by_compression[compression_suffix(file.path)].append(file)
    # Left to find the ends of lines itself, Sail adds an empty line where a batch ends between CR and LF.
    plan, *others = (scan("text", group, schema, {"lineSep": "\n"}, scratch) for group in by_compression.values())
    for other in others:
        plan = sets.combined("union", plan, other, True)
    line, *constants = plan.columns
    has_cr, without_end = f"contains({line.id}, '\\r')", f"regexp_replace({line.id}, '\\r$', '')"
    unusual = hand_over("a line that ends in CR alone", t.BOOLEAN)
    is_one = f"CASE WHEN NOT {has_cr} THEN TRUE WHEN {line.id} RLIKE '\\r(?s:.)' THEN {unusual} ELSE TRUE END"
    value = replace(line, id=new_id(), metadata=schema[0].metadata)
    plan = plan.filtered(Value(is_one, t.BOOLEAN))
    return plan.projected([value, *constants], {value.id: f"CASE WHEN {has_cr} THEN {without_end} ELSE {line.id} END"})


def _compression(path: str) -> str:
    if not (suffix := compression_suffix(path)) and (other := _OTHER_CODECS.search(path)):
        raise NeedsSpark(f"a file that ends in {other[0]}")
    return suffix


def opened(path: str) -> IO[bytes]:
    """Open a file, decompressed as its name says."""
    return cast(IO[bytes], {".gz": gzip_ng.open, ".bz2": bz2.open, "": open}[_compression(path)](path, "rb"))  # type: ignore[operator]


def _start_of(path: str) -> bytes:
    if _compression(path) == ".gz":
        # This is many times quicker than a `GzipFile`, which fills its buffers.
        with open(path, "rb", buffering=0) as handle:
            start = zlib_ng.decompressobj(31).decompress(handle.read(_START), _START)
        if len(start) >= len(BOM_UTF8):
            return start
    with opened(path) as handle:
        return handle.read(_START)


def _write_lines(source: str, path: str) -> None:
    with io.TextIOWrapper(opened(source), "utf-8-sig") as lines, open(path, "w", encoding="utf-8", newline="") as copy:
        shutil.copyfileobj(lines, copy)
