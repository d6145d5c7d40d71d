"""Reads records of strict JSON as Spark does. Anything that is in doubt goes to Spark."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa
from pyarrow import compute as pc
from pyspark.sql.types import StructType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail.formats.blocks import batches, blocks_of, is_set
from flow_assets.engines.sail.formats.json_lines import has_only, plain_columns
from flow_assets.engines.sail.formats.json_types import finished, widened
from flow_assets.engines.sail.formats.json_values import KEEPS_SPELLING, column_of, is_malformed, loaded, loaded_records
from flow_assets.engines.sail.formats.records import WHOLE_RECORD, Records, only_columns, scan_records
from flow_assets.engines.sail.formats.scans import File, Scratch
from flow_assets.engines.sail.planning.plan import Plan

MOST_BYTES_IN_PYTHON = 128 * 1024**2
"""With more JSON than this that Arrow declines, Spark's parser makes up for the time that Spark takes to start."""
_FIRST_LINES = 1 << 16


def read(files: Sequence[File], schema: StructType | None, options: Mapping[str, str], scratch: Scratch) -> Plan:
    if schema is None:
        return only_columns(inferred([file.path for file in files], options), len(files[0].constants))
    return scan_records(JsonParser, files, schema, options, scratch)


class JsonParser:
    def __init__(self, fields: StructType, options: Mapping[str, str]) -> None:
        self._fields, self._is_whole, self._bytes_in_python = fields, is_set(options, "multiLine"), 0
        self._options = options if self._is_whole or "encoding" in options else {**options, KEEPS_SPELLING: "true"}

    @property
    def _ignores_bad_values(self) -> bool:
        """Whether a malformed record only has to be found: it stops the read, or this is our search for such."""
        options = self._options
        only_finds = options.get("mode", "").upper() == "FAILFAST" or "columnNameOfCorruptRecord" in options
        return only_finds and not any(name.startswith("allow") for name in options)

    def blocks(self, path: str) -> Iterator[bytes]:
        if self._is_whole:
            yield b"".join(map(self._counted, blocks_of(path, self._options)))
        else:
            yield from (each if each.endswith(b"\n") else each + b"\n" for each in blocks_of(path, self._options))

    def _counted(self, block: bytes) -> bytes:
        self._bytes_in_python += len(block)
        if self._bytes_in_python > MOST_BYTES_IN_PYTHON:
            raise NeedsSpark("so much JSON that is not one plain object a line")
        return block

    def texts(self, blocks: Sequence[bytes]) -> list[str]:
        texts = blocks if self._is_whole else self._counted(b"".join(blocks)).splitlines()
        return [each.decode() for each in texts if each.strip(b" \t\r\n")]

    def parsed(self, blocks: Sequence[bytes]) -> Records:
        if not self._is_whole and (columns := plain_columns(b"".join(blocks), self._fields, self._options)):
            return Records(columns, {}, lambda: None)
        texts = self.texts(blocks)
        try:
            values = loaded_records(texts)
        except NeedsSpark:
            if not self._ignores_bad_values:
                raise
            values = loaded_records(["null" if is_malformed(each) else each for each in texts])
        records = records_of(objects_in(values), self._fields, self._options, lambda: pa.array(texts, pa.string()))
        if records.misfits and (self._is_whole or list in map(type, values)):
            raise NeedsSpark("a bad record in JSON that is not one object a line")
        return records


def objects_in(values: Iterable[Any]) -> list[Any]:
    """Return the records, of which an array holds several."""
    return [*chain.from_iterable(each if isinstance(each, list) else [each] for each in values)]


def parse_texts(texts: Any, fields: StructType, options: Mapping[str, str]) -> Records:
    """Parse one object from each text."""
    lines = "\n".join([*(each := texts.to_pylist()), ""]).encode()
    if lines.count(b"\n") == len(texts) and (columns := plain_columns(lines, fields, options)):
        return Records(columns, {}, lambda: texts)
    return records_of(loaded_records(each), fields, options, lambda: texts)


def records_of(values: list[Any], fields: StructType, options: Mapping[str, str], texts: Callable[[], Any]) -> Records:
    columns, misfits = [], {}
    if None in values:
        misfits[WHOLE_RECORD] = pa.array([each is None for each in values])
        values = [{} if each is None else each for each in values]
    _require_objects(values)
    for at, field in enumerate(fields):
        given = [each.get(field.name) for each in values]
        columns.append(column := column_of(given, field.dataType, options))
        if column.null_count > given.count(None):
            misfits[at] = pc.and_(column.is_null(), pa.array([each is not None for each in given]))
    return Records(columns, misfits, texts)


def _require_objects(values: Sequence[Any]) -> None:
    if set(map(type, values)) - {dict}:
        raise NeedsSpark("a JSON record that is no object")


def with_fields_of(texts: Sequence[str], known: StructType) -> StructType:
    """Widen the fields that have been inferred so far, to hold these texts too."""
    _require_objects(values := objects_in(loaded(texts)))
    found = widened(known, values)
    assert isinstance(found, StructType)
    return found


def inferred(paths: Sequence[str], options: Mapping[str, str]) -> StructType:
    parser, known, has_lines = JsonParser(StructType(), options), StructType(), not is_set(options, "multiLine")
    for blocks in batches(chain.from_iterable(map(parser.blocks, paths))):
        if has_lines and not len(known):
            known = with_fields_of(parser.texts([blocks[0][: blocks[0].rfind(b"\n", 0, _FIRST_LINES) + 1]]), known)
        # Most records add nothing to what the first ones show, and Arrow confirms that quickly.
        if not (has_lines and len(known) and has_only(b"".join(blocks), known)):
            known = with_fields_of(parser.texts(blocks), known)
    return finished(known)
