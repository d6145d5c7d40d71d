"""CSV, JSON and plain text, byte for byte as Spark writes them."""

from __future__ import annotations

import json
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

import pyarrow as pa
from pyarrow import compute as pc
from pyspark.sql.types import DataType, DecimalType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.casts import cast
from flow_assets.engines.sail.functions.json_text import to_json
from flow_assets.engines.sail.planning.plan import Column
from flow_assets.engines.sail.values import Value
from flow_assets.engines.sail.writing.file_format import Append, FileFormat

_TEXT = pa.large_string()
_FLAG = "(?i)true|false"
_FORMAT_OPTIONS = {"date": "dateformat", "timestamp": "timestampformat", "timestamp_ntz": "timestampntzformat"}
_COMPRESSION = {"compression": "(?i)none|uncompressed|gzip"}
_TO_THE_MICROSECOND = "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"
_ISO_FORMATS = {
    "dateformat": "yyyy-MM-dd",
    "timestampformat": f"{_TO_THE_MICROSECOND}XXXXX",
    "timestampntzformat": _TO_THE_MICROSECOND,
}
_GROUPS = {
    "yyyy": r"\1",
    "MM": r"\2",
    "dd": r"\3",
    "HH": r"\4",
    "mm": r"\5",
    "ss": r"\6",
    "SSS": r"\7",
    "SSSSSS": r"\7\8",
}
_ISO_FIELDS = r"^(....)-(..)-(..)(?:T(..):(..):(..)\.(...)(...)Z?)?$"
_DAY_FIELD = "yyyy(?!y)|MM(?!M)|dd(?!d)"
_FIELD = f"{_DAY_FIELD}|HH(?!H)|mm(?!m)|ss(?!s)|SSS(?:SSS)?(?!S)"
_TIME_FORMAT = f"(?:{_FIELD})(?:(?:[-/.: ]|'T')?(?:{_FIELD}))*"
_PARSED = _COMPRESSION | {
    "encoding": "(?i)UTF-8",
    "dateformat": f"(?:{_DAY_FIELD})(?:[-/. ]?(?:{_DAY_FIELD}))*",
    "timestampformat": f"{_TIME_FORMAT}(?:XXX|XXXXX)?",
    "timestampntzformat": _TIME_FORMAT,
    # Only a reader looks at these.
    "mode": "(?i)permissive|dropmalformed|failfast",
    "multiline": _FLAG,
}
_MOST_PLAIN_PLACES = 6
"""With more, Java spells a small decimal with an exponent."""


class _Lines(FileFormat):
    extension: ClassVar[str]

    @property
    def _is_gzip(self) -> bool:
        return self.options.get("compression", "").lower() == "gzip"

    @property
    def suffix(self) -> str:
        return self.extension + ".gz" * self._is_gzip

    def flag(self, name: str, default: bool) -> bool:
        return self.options.get(name, str(default)).lower() == "true"

    @abstractmethod
    def lines(self, cells: Sequence[pa.Array]) -> pa.Array: ...

    def header(self) -> pa.Array | None:
        return None

    @contextmanager
    def open(self, path: Path) -> Iterator[Append]:
        with pa.output_stream(path, compression="gzip" if self._is_gzip else None) as stream:

            def write(lines: pa.Array) -> None:
                ended = _joined(lines, self.options.get("linesep", "\n"))
                whole = pa.LargeListArray.from_arrays([0, len(ended)], ended)
                stream.write(pc.binary_join(whole, pa.scalar("", _TEXT))[0].as_buffer())

            if (header := self.header()) is not None:
                write(header)
            yield lambda rows: write(self.lines([each.combine_chunks() for each in rows.columns]))


class Text(_Lines):
    name, extension = "text", ".txt"
    allowed: ClassVar = _COMPRESSION | {"linesep": r"[\x01-\x7f]+"}

    def cell(self, column: Column) -> Value:
        if column.type != t.STRING or len(self.columns) > 1:
            raise self.refuse(column)
        return super().cell(column)

    def lines(self, cells: Sequence[pa.Array]) -> pa.Array:
        return cells[0].cast(_TEXT).fill_null("")


class _Parsed(_Lines):
    def cell(self, column: Column) -> Value:
        kind, value = column.type, super().cell(column)
        if kind in t.FLOATS:
            return cast(value, t.STRING)
        has_format = _FORMAT_OPTIONS.get(kind.typeName())
        is_plain = kind in (t.STRING, t.BOOLEAN, t.DATE, *t.INTEGERS) or isinstance(kind, DecimalType)
        if not (is_plain or has_format in self.options):
            raise self.refuse(column)
        return value

    def texts(self, cells: Sequence[pa.Array]) -> Iterator[tuple[Column, pa.Array]]:
        for column, cell in zip(self.columns, cells, strict=True):
            text, pattern = _spelled(cell, column.type), self.own_format(column.type)
            yield column, _in_format(text, pattern) if pattern else text

    def own_format(self, kind: DataType) -> str | None:
        """The pattern for a date or a time, unless it is the usual one."""
        option = _FORMAT_OPTIONS.get(kind.typeName(), "")
        return None if (pattern := self.options.get(option)) == _ISO_FORMATS.get(option) else pattern


class Csv(_Parsed):
    name, extension = "csv", ".csv"
    allowed: ClassVar = _PARSED | {
        "header": _FLAG,
        "sep": r"[,;|\t]",
        "delimiter": r"[,;|\t]",
        "quote": '"',
        "escape": '"',
        "quoteall": _FLAG,
        "emptyvalue": '""',
        "nullvalue": r'""|[A-Za-z\\/]*',
        "linesep": "\r?\n",
        "ignoreleadingwhitespace": "(?i)false",
        "ignoretrailingwhitespace": "(?i)false",
        # Only a reader looks at this one.
        "inferschema": _FLAG,
        # Spark ignores this one. The cells are escaped before they get here.
        "escapeformulas": _FLAG,
    }

    def __init__(self, columns: Sequence[Column], options: Mapping[str, str]) -> None:
        super().__init__(columns, options)
        if missing := sorted({"escape", "ignoreleadingwhitespace", "ignoretrailingwhitespace"} - self.options.keys()):
            raise NeedsSpark(f"writing csv without the option `{missing[0]}`")
        self._separator = self.options.get("sep", self.options.get("delimiter", ","))
        self._null = self.options.get("nullvalue", "")
        self._quotes_all = self.flag("quoteall", False)
        if self._quotes_all:
            if '"' in self._null:
                raise NeedsSpark("writing csv with `quoteAll` and quotes in `nullValue`")
            self._null = f'"{self._null}"'
        if len(columns) == 1 and not self._null:
            raise NeedsSpark("writing csv with blank lines")

    def header(self) -> pa.Array | None:
        names = [pa.array([column.name], _TEXT) for column in self.columns]
        return (
            self._line([self._quoted(name, at) for at, name in enumerate(names)])
            if self.flag("header", False)
            else None
        )

    def lines(self, cells: Sequence[pa.Array]) -> pa.Array:
        texts = enumerate(self.texts(cells))
        return self._line(
            [
                self._quoted(text, at) if self._quotes_all or each.type == t.STRING else text
                for at, (each, text) in texts
            ]
        )

    def _quoted(self, text: pa.Array, position: int) -> pa.Array:
        if (end := self.options.get("linesep", "\n")) != "\n":
            text = pc.replace_substring(text, "\n", end)
        if self._quotes_all:
            return _in_quotes(text)
        # At the start of a line, `#` would begin a comment.
        needs_quotes = pc.match_substring_regex(text, f'["\r\n{self._separator}]|^$' + "|^#" * (position == 0))
        if not needs_quotes.true_count:
            return text
        return pc.if_else(needs_quotes, _in_quotes(text), text)

    def _line(self, texts: Sequence[pa.Array]) -> pa.Array:
        return _joined(*(text.fill_null(self._null) for text in texts), separator=self._separator)


class Json(_Parsed):
    name, extension = "json", ".json"
    allowed: ClassVar = _PARSED | {"ignorenullfields": _FLAG, "linesep": "\r?\n"}

    def cell(self, column: Column) -> Value:
        if not t.is_nested(column.type):
            return super().cell(column)
        for leaf in t.leaves(column.type):
            is_untimed = leaf != t.DATE and leaf in t.MOMENTS and _FORMAT_OPTIONS[leaf.typeName()] not in self.options
            if leaf == t.VOID or t.is_nested(leaf) or is_untimed or self.own_format(leaf):
                raise self.refuse(column)
        options = {
            "ignoreNullFields": str(self.flag("ignorenullfields", True)).lower(),
            "timestampFormat": f"{_TO_THE_MICROSECOND}XXX",
            "timestampNTZFormat": _TO_THE_MICROSECOND,
        }
        return to_json(Value(column.id, column.type), options)

    def lines(self, cells: Sequence[pa.Array]) -> pa.Array:
        members = []
        for column, text in self.texts(cells):
            value = _json_value(text, column.type)
            value = value if self.flag("ignorenullfields", True) else value.fill_null("null")
            key = _json_value(pa.array([column.name], _TEXT), t.STRING)[0].as_py()
            members.append(_joined(f",{key}:", value).fill_null(""))
        return _joined("{", pc.utf8_ltrim(_joined(*members), ","), "}")


def _in_quotes(text: pa.Array) -> pa.Array:
    return _joined('"', pc.replace_substring(text, '"', '""'), '"')


def _json_value(text: pa.Array, kind: DataType) -> pa.Array:
    if kind in t.FLOATS:
        return pc.if_else(pc.match_substring_regex(text, "NaN|Infinity"), _joined('"', text, '"'), text)
    if kind == t.STRING and pc.match_substring_regex(text, r'["\\\x00-\x1f]').true_count:
        for character in '\\"' + "".join(map(chr, range(0x20))):
            escape = json.dumps(character)[1:-1]
            text = pc.replace_substring(text, character, escape[:2] + escape[2:].upper())
    return _joined('"', text, '"') if kind == t.STRING or kind in t.MOMENTS else text


def _spelled(cells: pa.Array, kind: DataType) -> pa.Array:
    if isinstance(kind, DecimalType) and kind.scale > _MOST_PLAIN_PLACES:
        return pa.array([None if each is None else str(each) for each in cells.to_pylist()], _TEXT)
    if kind not in t.MOMENTS:
        return cells.cast(_TEXT)
    text = (cells if kind == t.DATE else cells.cast(pa.timestamp("us"))).cast(_TEXT)
    if pc.match_substring_regex(text, r"^\d{4}-").false_count or pc.starts_with(text, "0000").true_count:
        raise NeedsSpark("writing a year outside 1 to 9999")
    return _joined(pc.replace_substring(text, " ", "T"), "Z" * (kind == t.TIMESTAMP))


def _in_format(iso: pa.Array, pattern: str) -> pa.Array:
    """Times are written in UTC, whose offset is `Z`."""
    spelled = re.sub(r"([yMdHmsS])\1*", lambda field: _GROUPS[field[0]], pattern.replace("'", ""))
    return pc.replace_substring_regex(iso, _ISO_FIELDS, re.sub("X+", "Z", spelled))


def _joined(*parts: pa.Array | str, separator: str = "") -> pa.Array:
    """Join the parts row by row. A NULL among them gives NULL."""
    typed = [pa.scalar(each, _TEXT) if isinstance(each, str) else each for each in (*parts, separator)]
    return pc.binary_join_element_wise(*typed)
