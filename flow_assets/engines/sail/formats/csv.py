"""Parses CSV whose syntax is so plain that Arrow and Spark split it alike. Any other goes to Spark."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv
from pyspark.sql.types import StructField, StructType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.formats.blocks import as_cell, batches, blocks_of, is_set, matches, side_by_side
from flow_assets.engines.sail.formats.cells import converted
from flow_assets.engines.sail.formats.csv_types import inferred_type, sorts_in
from flow_assets.engines.sail.formats.records import Records, only_columns, scan_records
from flow_assets.engines.sail.formats.scans import File, Scratch
from flow_assets.engines.sail.planning.plan import Plan

_UNUSUAL = "CSV with unusual quotes, line ends or numbers of cells"
_FIRST_LINE = re.compile(rb"(?:\r?\n)*([^\n]*\n?)")
_MOST_COLUMNS = 20_000
_TRIMS = {"ignoreLeadingWhiteSpace": pc.ascii_ltrim, "ignoreTrailingWhiteSpace": pc.ascii_rtrim}
_BLANKS = bytes(range(33)).decode()


def read(files: Sequence[File], schema: StructType | None, options: Mapping[str, str], scratch: Scratch) -> Plan:
    if {"sep", "delimiter"} <= options.keys() or ("comment" in options and is_set(options, "multiLine")):
        raise NeedsSpark("this mix of options for CSV")
    # Spark's parser then fails on some blank cells.
    if is_set(options, "ignoreTrailingWhiteSpace") and not is_set(options, "ignoreLeadingWhiteSpace"):
        raise NeedsSpark("trimming only the ends of cells")
    if schema is None:
        return only_columns(inferred([file.path for file in files], options), len(files[0].constants))
    return scan_records(CsvParser, files, schema, options, scratch)


def parse_texts(texts: Any, fields: StructType, options: Mapping[str, str]) -> Records:
    """Parse one row from each text."""
    parser = CsvParser(fields, {**options, "multiLine": "true", "lineSep": "\n"})
    is_row = pc.match_substring_regex(texts, rf"\A(?:{parser.row(False)}|{parser.row(True)})\z")
    cells = parser.cells(["\n".join([*texts.to_pylist(), ""]).encode()])
    if is_row.false_count or len(cells[0]) != len(texts):
        raise NeedsSpark(_UNUSUAL)
    return parser.typed(cells, lambda: texts)


def _separator(options: Mapping[str, str]) -> str:
    return (options.get("sep") or options.get("delimiter") or ",").replace("\\t", "\t")


class CsvParser:
    def __init__(self, fields: StructType, options: Mapping[str, str]) -> None:
        if len(fields) > _MOST_COLUMNS:
            raise NeedsSpark("so many columns of CSV")
        self._fields, self._options, self._separator = fields, options, _separator(options)
        self._spans_lines, self._doubles = is_set(options, "multiLine"), options.get("escape") == '"'
        self._line_end = options.get("lineSep")
        self._end = {"\n": r"\n", "\r\n": r"\r\n", None: r"\r?\n"}[self._line_end]
        self.headers: dict[bytes, list[str | None]] = {}
        """The cells of each header line that has been skipped."""

    def blocks(self, path: str) -> Iterator[bytes]:
        has_header, ends = is_set(self._options, "header"), set[bytes]()
        for block in blocks_of(path, self._options, b'"' if self._spans_lines else None):
            if self._spans_lines and not self._line_end:
                # Spark then goes by the first line end that it sees.
                pairs = block.count(b"\r\n")
                ends |= {end for end, count in ((b"\r\n", pairs), (b"\n", block.count(b"\n") - pairs)) if count}
                if len(ends) > 1:
                    raise NeedsSpark(_UNUSUAL)
            if (mark := self._options.get("comment", "").encode()) and mark in block:
                block = self._without_comments(self._ended(block), mark)
            if has_header and (start := _FIRST_LINE.match(block)) and (header := start[1]):
                if start[0] not in self.headers:
                    self.headers[start[0]] = self._header_cells(start[0])
                block, has_header = block[start.start(1) + len(header) :], False
            yield self._ended(block)

    def _without_comments(self, block: bytes, mark: bytes) -> bytes:
        # Spark takes an indented mark for a comment only in some places.
        if re.search(rb"(?m)^[\x00-\x09\x0b-\x20]+" + mark, block):
            raise NeedsSpark("an indented comment in CSV")
        return re.sub(rb"(?m)^%b[^\r\n]*%b" % (mark, self._end.encode()), b"", block)

    def _header_cells(self, lines: bytes) -> list[str | None]:
        if not len((columns := self.cells([self._ended(lines)]))[0]):
            raise NeedsSpark(_UNUSUAL)
        return [each[0].as_py() for each in columns]

    def _ended(self, block: bytes) -> bytes:
        if block.endswith(b"\r"):
            raise NeedsSpark(_UNUSUAL)
        return block if block.endswith(b"\n") else block + (self._line_end or "\n").encode()

    def parsed(self, blocks: Sequence[bytes]) -> Records:
        return self.typed(self.cells(blocks), lambda: self._texts(blocks))

    def typed(self, cells: Sequence[Any], texts: Callable[[], Any]) -> Records:
        columns, misfits = [], {}
        for at, (column, field) in enumerate(zip(cells, self._fields, strict=True)):
            if null := self._options.get("nullValue"):
                column = pc.if_else(pc.equal(column, null), None, column)
            columns.append(values := converted(column, field.dataType, self._options))
            if values.null_count > column.null_count:
                misfits[at] = pc.and_(values.is_null(), column.is_valid())
        return Records(columns, misfits, texts)

    def row(self, has_escapes: bool) -> str:
        """Return an expression for the rows on which the engines agree."""
        separator = f"\\x{ord(self._separator):02x}"
        never = r"\x00" + (r"\r\n" if not self._spans_lines else "" if self._line_end else r"\r")
        quoted, bare = rf'[^"\\{never}]*', ""
        if self._doubles:
            quoted = f'(?:[^"{never}]|"")*'
        elif has_escapes:
            # Arrow would take a backslash for an escape outside quotes too.
            quoted, bare = rf'(?:[^"\\{never}]|\\["\\])*', r"\\"
        cell = rf'(?:"{quoted}"|[^"{bare}{separator}\x00\r\n][^{bare}{separator}\x00\r\n]*)?'
        return separator.join([cell] * len(self._fields))

    def cells(self, blocks: Sequence[bytes]) -> list[Any]:
        """Split rows into columns of text."""
        data = as_cell(joined := b"".join(blocks))
        # A quote that one file leaves open must not be closed by the next.
        checked = pa.array(blocks, pa.large_binary()) if self._spans_lines and blocks[1:] else data
        has_escapes = next((each for each in (False, True) if self._are_rows(checked, each)), None)
        # Spark skips a line of blanks, and keeps a byte order mark that Arrow would drop.
        may_be_blank = len(self._fields) == 1 or self._separator <= " "
        has_blanks = may_be_blank and matches(data, r"(?m:^[\x01-\x09\x0b\x0c\x0e-\x20]+\r?$)")
        if has_escapes is None or has_blanks or joined.startswith(BOM_UTF8):
            raise NeedsSpark(_UNUSUAL)
        names = list(map(str, range(len(self._fields))))
        table = csv.read_csv(
            pa.BufferReader(joined),
            csv.ReadOptions(column_names=names, block_size=len(joined) + 1, use_threads=False),
            csv.ParseOptions(delimiter=self._separator, escape_char=has_escapes and "\\", newlines_in_values=True),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=not self._options.get("nullValue"),
            ),
        )
        columns = [each.chunk(0) if each.num_chunks == 1 else each.combine_chunks() for each in table.columns]
        for option, trim in _TRIMS.items():
            if is_set(self._options, option):
                columns = [self._trimmed(each, trim, b'"' in joined) for each in columns]
        return columns

    def _trimmed(self, cells: Any, trim: Callable[[Any, str], Any], has_quotes: bool) -> Any:
        if (trimmed := trim(cells, _BLANKS)).equals(cells):
            return cells
        # Spark keeps the blanks inside quotes, and Arrow does not tell which cells had those.
        if has_quotes or self._separator == " ":
            raise NeedsSpark("CSV with both quotes and blanks to trim")
        return pc.if_else(pc.equal(trimmed, ""), None, trimmed)

    def _are_rows(self, blocks: Any, has_escapes: bool) -> bool:
        return not pc.match_substring_regex(blocks, rf"\A(?:(?:{self.row(has_escapes)})?{self._end})*\z").false_count

    def _texts(self, blocks: Sequence[bytes]) -> Any:
        if self._spans_lines:
            raise NeedsSpark("a bad record in CSV whose rows span lines")
        return pa.array([line for block in blocks for line in block.splitlines() if line], pa.string())


def inferred(paths: Sequence[str], options: Mapping[str, str]) -> StructType:
    """Name and type the columns as Spark does, where that does not depend on the order of the files and rows."""
    start = _FIRST_LINE.match(next(blocks_of(paths[0], options), b""))
    if not (start and start[1].strip()) or any(re.search("Format|comment|ignore", name) for name in options):
        raise NeedsSpark("inferring the columns of this CSV")
    width = re.sub(rb'"[^"]*"', b"", start[1]).count(_separator(options).encode()) + 1
    names = [f"_c{at}" for at in range(width)]
    parser = CsvParser(StructType([StructField(name, t.STRING) for name in names]), options)

    def sorts_by_column(blocks: Sequence[bytes]) -> list[set[str]]:
        # While it infers, Spark skips every line that equals the header.
        if is_set(options, "header") and any(b"\n" + start[1].rstrip(b"\r\n") in b"\n" + each for each in blocks):
            raise NeedsSpark("CSV that repeats its header")
        columns = parser.parsed(blocks).columns
        return [sorts_in(each) if is_set(options, "inferSchema") else set() for each in columns]

    found = [*side_by_side(sorts_by_column, batches(chain.from_iterable(map(parser.blocks, paths))))]
    if is_set(options, "header"):
        header, *others = {tuple(cells) for cells in parser.headers.values()}
        names = [name for name in header if name and name != options.get("nullValue")]
        if others or len(names) < width or len({line.strip(b"\r\n") for line in parser.headers}) > 1:
            raise NeedsSpark("CSV with headers that differ or lack a name")
    kinds = [inferred_type(set[str]().union(*sorts)) for sorts in zip(*found, strict=True)]
    return StructType([StructField(name, kind) for name, kind in zip(names, kinds, strict=True)])
