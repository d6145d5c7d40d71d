"""Tells whether Spark's own reader gets a text right, many times faster than that reads it.

A text passes if Spark reads each value as we would, or else fails on it. The expressions are in the syntax that
Python, Java and RE2 share.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO

from flow_assets.core.conversion.casts import BELOW_MICROSECONDS
from flow_assets.core.parsing.csv_layout import CsvLayout, infers_types
from flow_assets.core.parsing.csv_syntax import Syntax, literal
from flow_assets.core.parsing.format_options import FormatOptions
from flow_assets.core.parsing.iso_dates import patterns_with_iso
from flow_assets.core.parsing.value_parser import FORMAT_OPTIONS, FRACTIONS, declared_mark, parses_type
from flow_assets.engines.spark import sql
from loader.field_types import INTEGER_BITS, Column, FieldType

_BLOCK = 1 << 22
_DAY = r"[0-9]{4}-[0-9][0-9]-[0-9][0-9]"
_SECONDS = r"[0-9][0-9](?:\.[0-9]{1,6}0*)?"


def _floating(digits: int, exponent: str) -> str:
    """Match the numbers that a floating-point type with so many exact digits holds. Fractions may be longer."""
    whole = f"[0-9]{{1,{digits}}}0*|[0-9]{{7}}"
    return rf"[-+]?(?:(?:{whole})(?:\.0*)?|[0-9]*\.0*[1-9][0-9]*|\.0+)(?:[eE][-+]?0?{exponent})?|NaN|-?Inf(?:inity)?"


_CSV_VALUES = dict.fromkeys(INTEGER_BITS, r"[-+]?[0-9]+") | {
    "float": _floating(6, "0?[012]?[0-9]"),
    "double": _floating(15, "[012]?[0-9]?[0-9]"),
    "boolean": "(?i:true|false)",
    "date": _DAY,
    "timestamp": rf"{_DAY}(?:[T ][0-9][0-9]:[0-9][0-9](?::{_SECONDS}(?:Z|[-+][0-9][0-9]:?[0-9][0-9])?)?)?",
}
_MAYBE_THOUSANDS = r"(?:^|[^0-9.])[1-9][0-9]{0,2}\.[0-9]{3}(?:$|[^0-9])"


def _unlike(classes: Sequence[str]) -> str:
    """Match a text that does not start with these character classes in turn."""
    return f"(?:[^{classes[0]}]" + (f"|[{classes[0]}]{_unlike(classes[1:])})" if classes[1:] else ")")


_QUOTED_DAY = ['"', *["0-9"] * 4, "-", *["0-9"] * 2, "-", *["0-9"] * 2]
_ODD_JSON_VALUES = dict.fromkeys(INTEGER_BITS, r'"|-?[0-9]+[.eE]') | {
    "tinyint": r'"|-?[0-9]+[.eE]|12[89]|1[3-9][0-9]|2[0-9][0-9]',
    "float": r'"|-?[0-9]{6}(?:[1-9][0-9]+|0+[1-9][0-9]*)(?:\.0*)?[\s,}]|[-0-9.]+[eE]-(?:[4-9]|[0-9][0-9])[0-9]',
    "double": r'"|-?[0-9]{15}0*[1-9][0-9]*(?:\.0*)?[\s,}]|[-0-9.]+[eE]-[3-9][0-9][0-9]',
    "decimal": r'"(?:[^"]*[^-+.0-9"]|")|-?(?:[1-9]|0\.)[0-9.]*[eE]',
    "boolean": '["0-9]',
    "date": r'[-0-9]|"' + _unlike([*_QUOTED_DAY[1:], '"']),
    "timestamp": r'-|[0-9]{1,6}[^0-9]|[0-9]{12}|[0-9]+[.eE]|"(?:'
    + _unlike(_QUOTED_DAY[1:])
    + rf'|{_DAY}[^"]*(?:[mM]"|{BELOW_MICROSECONDS}))',
}
# Spark takes the first value of a line, or with `multiLine` of the file, and drops the rest in silence.
_NOT_ONE_OBJECT_A_LINE = r"\}[ \t]*\{|(?m:^[^\[\n]*\}[ \t]*,[ \t]*\{|^[ \t]*[^{\s]|[^}\s][ \t\r]*$)"
_NOT_ONE_VALUE = r"[\]}]\s*[\[{]"


@dataclass(frozen=True)
class FastPathPattern:
    forbidden: str
    """A regular expression that must match nowhere in the text."""
    row: str | None = None
    """A regular expression that each row must match."""
    line_end: str = r"\r?\n"
    quote: str | None = None
    """The quote character, if rows may span lines."""

    def passes(self, start: str, rest: IO[str]) -> bool:
        import pyarrow
        from pyarrow.compute import match_substring_regex

        rows = self.row and rf"\A(?:(?:{self.row})?{self.line_end})*(?:{self.row})?\z"
        try:
            for block in self._blocks(start, rest):
                cell = pyarrow.array([block], pyarrow.large_string())
                if match_substring_regex(cell, self.forbidden)[0].as_py():
                    return False
                if rows and not match_substring_regex(cell, rows)[0].as_py():
                    return False
        except (UnicodeError, pyarrow.ArrowInvalid):
            # The latter for an expression of thousands of columns.
            return False
        return True

    def _blocks(self, start: str, text: IO[str]) -> Iterator[str]:
        """Yield the text in blocks of whole rows."""
        while block := start + text.read(_BLOCK):
            start, lines = "", [block, text.readline(_BLOCK)]
            quotes = sum(line.count(self.quote) for line in lines) if self.quote else 0
            while self.quote and quotes % 2 and len(lines) < 10_000 and (line := text.readline(_BLOCK)):
                lines.append(line)
                quotes += line.count(self.quote)
            yield "".join(lines)

    def fails(self, line: sql.Column) -> sql.Column:
        """Whether a line fails the pattern, as a Spark condition. So does U+FFFD, which stands for bad bytes."""
        is_forbidden = line.rlike(f"{self.forbidden}|\ufffd")
        return is_forbidden | ~line.rlike(rf"\A(?:{self.row})?\z") if self.row else is_forbidden


def csv_pattern(
    layout: CsvLayout, columns: Sequence[Column], file_format: FormatOptions, has_crlf: bool
) -> FastPathPattern:
    syntax, spans_lines = layout.syntax, file_format.flag("multiLine", False)
    separator, quote = literal(syntax.separator), literal(syntax.quote)
    between = separator + " " * syntax.is_spaced
    start = rf"[^{quote}{separator}\r\n{' ' if syntax.trims_left else ''}]"
    inside = _inside_quotes(syntax, file_format, "" if spans_lines else r"\r\n")
    text = rf"{' *' if syntax.trims_left else ''}(?:{quote}{inside}{quote}|{start}[^{separator}\r\n]*)?"
    null = file_format.option("nullValue")
    cells = [text] * layout.filled_width + [""] * (layout.width - layout.filled_width)
    forbidden_parts = [rf"(?m:^[{separator}{quote if layout.width > 1 else ''} \t]+\r?$)"]
    for column, place in zip(columns, layout.places, strict=True):
        if place is not None and parses_type(column.type, file_format):
            value = _csv_value(column.type, file_format)
            value = f"(?:{value}|{literal(null)})" if null else f"(?:{value})?"
            cells[place] = f"(?:{value}|{quote}{value}{quote})?"
        elif place is not None and _takes_iso_too(column.type, file_format):
            cells[place] = _without_iso_day(syntax)
    row = between.join(cells)
    has_fractions = infers_types(columns, file_format) or any(column.type.name in FRACTIONS for column in columns)
    if layout.usual_mark == "," and has_fractions and not (layout.shows_points or declared_mark(file_format)):
        forbidden_parts.append(_MAYBE_THOUSANDS)
    forbidden = "|".join([*forbidden_parts, *_nanoseconds(columns)])
    if not spans_lines:
        return FastPathPattern(forbidden, rf"{row}|{literal(syntax.comment)}[^\r\n]*" if syntax.comment else row)
    # Spark then knows only one way in which rows end.
    return FastPathPattern(forbidden, row, r"\r\n" if has_crlf else r"\n", syntax.quote)


def _nanoseconds(columns: Sequence[Column]) -> list[str]:
    """Match a time that a `timestamp_ntz` would cut, if there is such a column. Spark parses that type itself."""
    return [f":[0-9][0-9]{BELOW_MICROSECONDS}"] if any("timestamp_ntz" in each.type.ddl() for each in columns) else []


def _inside_quotes(syntax: Syntax, file_format: FormatOptions, without: str) -> str:
    """Match a quoted cell's text. Two backslashes pass only if the options or the file's start show their meaning."""
    is_doubled = syntax.escape == syntax.quote
    if file_format.option("escape") is not None or (is_doubled and not syntax.is_escape_unsure):
        return syntax.inside_quotes(without)
    quote, backslash = literal(syntax.quote), literal("\\")
    plain = f"[^{quote}{backslash}{without}]"
    if is_doubled:
        return f"(?:{backslash}?(?:{plain}|{quote}{quote}))*{backslash}?"
    return f"{plain}*(?:{backslash}[{quote}{'' if syntax.is_escape_unsure else backslash}]{plain}*)*"


def _csv_value(wanted: FieldType, file_format: FormatOptions) -> str:
    if declared_mark(file_format) == "," and wanted.name in FRACTIONS:
        return _CSV_VALUES["bigint"]
    if wanted.name != "decimal":
        return _CSV_VALUES[wanted.name]
    places = f"[0-9]{{0,{wanted.sizes[1]}}}0*"
    return rf"[-+]?(?:[0-9]+(?:\.{places})?|\.{places}|0E-[0-9]+)"


def _takes_iso_too(wanted: FieldType, file_format: FormatOptions) -> bool:
    return FORMAT_OPTIONS.get(wanted.name) in patterns_with_iso(file_format)


def _without_iso_day(syntax: Syntax) -> str:
    """Match a cell that does not start with four digits and a dash."""
    separator, quote, escape = literal(syntax.separator), literal(syntax.quote), literal(syntax.escape)

    def value(ends: str) -> str:
        return rf"(?:[0-9]{{0,3}}(?:[^0-9{ends}][^{ends}]*)?|[0-9]{{4}}(?:[^-{ends}][^{ends}]*)?)"

    ends = rf"{quote}{escape}\r\n"
    return f"(?:{value(ends + separator)}|{quote}{value(ends)}{quote})"


def json_pattern(columns: Sequence[Column], file_format: FormatOptions) -> FastPathPattern:
    bad_layout = _NOT_ONE_VALUE if file_format.flag("multiLine", False) else _NOT_ONE_OBJECT_A_LINE
    return FastPathPattern("|".join([bad_layout, *_odd_json_pairs(columns, file_format), *_nanoseconds(columns)]))


def key_pattern(columns: Sequence[Column]) -> FastPathPattern:
    """Passes JSON in which no key is a column's in another case, or padded."""
    return FastPathPattern("|".join(_odd_json_pairs(columns, None)) or r"\z.")


def constant_cell_pattern(syntax: Syntax, place: int, value: str) -> FastPathPattern:
    """Passes CSV rows whose cell at that place is the value, or empty."""
    separator, quote = literal(syntax.separator), literal(syntax.quote)
    other = rf"(?:{quote}(?:[^{quote}\\\r\n]|{quote}{quote})*{quote}|[^{quote}{separator}\r\n]*)"
    same = f"0*{value.lstrip('0') or 0}" if value.isdecimal() else literal(value)
    cell = f"(?:{same}|{quote}(?:{same})?{quote})?"
    return FastPathPattern(r"\z.", rf"(?:{other}{separator}){{{place}}}{cell}(?:{separator}[^\r\n]*)?")


def constant_key_pattern(name: str, value: str) -> FastPathPattern:
    """Passes JSON in which that key has only the value, or NULL."""
    quoted = '"' + _unlike([*map(literal, value), '"'])
    first, *digits = list((value.lstrip("0") or "0") if value.isdecimal() else "n")
    bare = rf'[^"n\s{first}]' + ("" if first == "n" else f"|{first}" + _unlike([*digits, r",}\s"]))
    return FastPathPattern(rf'"\s*(?i:{literal(name)})\s*"\s*:\s*(?:{quoted}|{bare}|\z)')


def _odd_json_pairs(columns: Sequence[Column], file_format: FormatOptions | None) -> list[str]:
    """Return patterns for the keys that Spark would miss, and with a format for the values it would misread."""
    found = []
    for column in columns:
        name, wanted = column.name, column.type
        flipped = [
            f"{literal(name[:at] + each.swapcase())}(?i:{literal(name[at + 1 :])})"
            for at, each in enumerate(name)
            if each.swapcase() != each
        ]
        padded = [rf"\s+(?i:{literal(name)})\s*", rf"(?i:{literal(name)})\s+"]
        found.append(rf'"(?:{"|".join([*flipped, *padded])})"\s*:')
        items = wanted
        while items.name in ("array", "map"):
            items = items.members[-1].type
        if items.name == "struct":
            found += _odd_json_pairs(items.members, file_format)
        elif file_format and (odd := _odd_json_value(wanted, items, file_format)) is not None:
            found.append(rf'"{literal(name)}"\s*:\s*(?:{odd})')
    return found


def _odd_json_value(wanted: FieldType, items: FieldType, file_format: FormatOptions) -> str | None:
    if _takes_iso_too(items, file_format):
        return ("" if items is wanted else r"[\[{][^\]}]*") + f'"{_DAY}'
    if not parses_type(items, file_format):
        return None
    if items is wanted and items.name == "decimal":
        quoted = '"' if declared_mark(file_format) == "," else _ODD_JSON_VALUES["decimal"]
        return rf'{quoted}|"?[-+]?[0-9]*\.[0-9]{{{items.sizes[1]}}}0*[1-9]'
    if items is wanted:
        return _ODD_JSON_VALUES[items.name]
    # Spark guesses at these, and no key stands next to them.
    if items.name in ("date", "timestamp", "decimal", "tinyint"):
        return r"\[\s*[^\]\s]|\{\s*[^}\s]"
    return r'\[[^\]]*"' if wanted.name == "array" else None
