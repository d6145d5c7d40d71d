"""Parses CSV whose syntax is so plain that Arrow and Spark split it alike. Any other goes to Spark."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import IO, Any

import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv
from pyspark.sql.types import StructType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail.formats.cells import converted
from flow_assets.engines.sail.formats.records import BLOCK, Records, scan_records, spans_lines
from flow_assets.engines.sail.formats.scans import File, Scratch
from flow_assets.engines.sail.planning.plan import Plan

_UNUSUAL = "CSV with unusual quotes, line ends or numbers of cells"
_MOST_LINES_IN_A_CELL = 10_000


def read(files: Sequence[File], schema: StructType | None, options: Mapping[str, str], scratch: Scratch) -> Plan:
    if ("sep" in options and "delimiter" in options) or ("lineSep" in options and not spans_lines(options)):
        raise NeedsSpark("this mix of options for CSV")
    return scan_records(_file_records, files, schema, options, scratch)


def parse_texts(texts: Any, fields: StructType, options: Mapping[str, str]) -> Records:
    """Parse one row from each text."""
    syntax = _Syntax(len(fields), {**options, "multiLine": "true", "lineSep": "\n"})
    is_row = pc.match_substring_regex(texts, rf"\A{syntax.rows(has_escapes=True)[0]}\z")
    cells = syntax.cells("\n".join(texts.to_pylist()))
    if is_row.false_count or len(cells[0]) != len(texts):
        raise NeedsSpark(_UNUSUAL)
    return _typed(cells, fields, options, lambda: texts)


def _file_records(lines: IO[str], fields: StructType, options: Mapping[str, str]) -> Iterator[Records]:
    syntax, skipped = _Syntax(len(fields), options), int(options.get("header", "").lower() == "true")
    while block := lines.read(BLOCK):
        pieces = [block, lines.readline()]
        quotes = sum(piece.count('"') for piece in pieces) if spans_lines(options) else 0
        while quotes % 2 and len(pieces) < _MOST_LINES_IN_A_CELL and (line := lines.readline()):
            pieces.append(line)
            quotes += line.count('"')
        if (block := "".join(pieces)).strip("\r\n"):
            cells = [each[skipped:] for each in syntax.cells(block)]
            yield _typed(cells, fields, options, partial(syntax.texts, block, skipped))
            skipped = 0


def _typed(cells: Sequence[Any], fields: StructType, options: Mapping[str, str], texts: Any) -> Records:
    columns, misfits = [], {}
    for at, (column, field) in enumerate(zip(cells, fields, strict=True)):
        if null := options.get("nullValue"):
            column = pc.if_else(pc.equal(column, null), None, column)
        columns.append(values := converted(column, field.dataType, options))
        if values.null_count > column.null_count:
            misfits[at] = pc.and_(values.is_null(), column.is_valid())
    return Records(columns, misfits, texts)


class _Syntax:
    def __init__(self, width: int, options: Mapping[str, str]) -> None:
        self._width, self._options = width, options
        separator = (options.get("sep") or options.get("delimiter") or ",").replace("\\t", "\t")
        self._separator, self._doubles = separator, options.get("escape") == '"'
        self._ends: set[str] = set()

    def rows(self, has_escapes: bool) -> tuple[str, str]:
        """Return expressions for a row and for its end. Where they match, the engines agree."""
        line_end, separator = self._options.get("lineSep"), f"\\x{ord(self._separator):02x}"
        breaks = r"\r\n" if not spans_lines(self._options) else "" if line_end == "\n" else r"\r"
        if self._doubles:
            quoted, bare = f'(?:[^"{breaks}]|"")*', ""
        else:
            # Arrow would take a backslash for an escape outside quotes too.
            quoted, bare = rf'(?:[^"\\{breaks}]|\\["\\])*', r"\\"
            quoted, bare = (quoted, bare) if has_escapes else (rf'[^"\\{breaks}]*', "")
        cell = rf'(?:"{quoted}"|[^"{bare}{separator}\r\n][^{bare}{separator}\r\n]*)?'
        end = {"\n": r"\n", "\r\n": r"\r\n", None: r"\r?\n"}[line_end]
        return separator.join([cell] * self._width), end

    def cells(self, block: str) -> list[Any]:
        """Split rows into columns of text."""
        data = pa.array([block], pa.large_string())
        # Spark skips a line of blanks, and keeps a byte order mark that Arrow would drop.
        is_blank = r"|(?m:^[\x01-\x09\x0b\x0c\x0e-\x20]+\r?$)" * (self._width == 1 or self._separator <= " ")
        if _matches(data, rf"\x00|\A\x{{feff}}{is_blank}") or self._has_mixed_ends(data):
            raise NeedsSpark(_UNUSUAL)
        has_escapes = next((each for each in (False, True) if self._is_plain(data, each)), None)
        if has_escapes is None:
            raise NeedsSpark(_UNUSUAL)
        names = list(map(str, range(self._width)))
        encoded = block.encode() + b"\n"
        table = csv.read_csv(
            pa.BufferReader(encoded),
            csv.ReadOptions(column_names=names, block_size=len(encoded) + 1, use_threads=False),
            csv.ParseOptions(delimiter=self._separator, escape_char=has_escapes and "\\", newlines_in_values=True),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=not self._options.get("nullValue"),
            ),
        )
        return [column.combine_chunks() for column in table.columns]

    def _has_mixed_ends(self, data: Any) -> bool:
        """Without `lineSep`, Spark's reader of whole files goes by the first line end that it sees."""
        if not spans_lines(self._options) or self._options.get("lineSep") == "\n":
            return False
        self._ends |= {end for end in (r"\r\n", r"(?:\A|[^\r])\n") if _matches(data, end)}
        return len(self._ends) > 1

    def _is_plain(self, data: Any, has_escapes: bool) -> bool:
        row, end = self.rows(has_escapes)
        return _matches(data, rf"\A(?:(?:{row})?{end})*(?:{row})?\z")

    def texts(self, block: str, skipped: int) -> Any:
        if spans_lines(self._options):
            raise NeedsSpark("a bad record in CSV whose rows span lines")
        return pa.array([*filter(None, block.replace("\r\n", "\n").split("\n"))][skipped:], pa.string())


def _matches(data: Any, pattern: str) -> bool:
    return bool(pc.match_substring_regex(data, pattern)[0].as_py())
