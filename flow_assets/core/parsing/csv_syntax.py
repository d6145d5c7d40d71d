"""Splits CSV into rows of cells, as Spark does where the text is well-formed.

Python's `csv` drops the backslash of `C:\\data`, loses the rest of the file to one unclosed quote, and does not give a
row's text.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from flow_assets.core.parsing.format_options import FormatOptions

LINE_BREAKS = "line breaks inside cells"
SPACES = "a space after each separator"
_MOST_LINES_IN_A_ROW = 10_000
_SPELLED_OUT = {"\\t": "\t", "\\\\": "\\", "\\u0000": "\0"}


class _QuotedEmpty(str):
    def __reduce__(self) -> str:
        """Stay the same object when a deferred row is pickled."""
        return "QUOTED_EMPTY"


QUOTED_EMPTY = _QuotedEmpty()
"""The cell `""`. With a `nullValue`, Spark tells it from an empty cell."""


class Row(NamedTuple):
    line: int
    text: str
    cells: list[str]
    is_malformed: bool = False


def literal(text: str) -> str:
    """Escape text for a regular expression, in a spelling that Python, Java and RE2 share."""
    return "".join(f"\\x{ord(each):02x}" if each.isascii() and not each.isalnum() else each for each in text)


def declared_separator(file_format: FormatOptions) -> str | None:
    text = file_format.option("sep") or file_format.option("delimiter")
    return text and _SPELLED_OUT.get(text, text)


@dataclass(frozen=True)
class Syntax:
    separator: str = ","
    quote: str = '"'
    escape: str = "\\"
    comment: str = ""
    spans_lines: bool = True
    trims_left: bool = False
    trims_right: bool = False
    is_spaced: bool = False
    """Whether a space after the separator belongs to it."""
    is_escape_unsure: bool = False
    """Whether the file is as well-formed with doubled quotes."""

    @classmethod
    def declared(cls, file_format: FormatOptions, detects: bool) -> Syntax:
        quote, escape = file_format.option("quote"), file_format.option("escape")
        return cls(
            separator=declared_separator(file_format) or ",",
            quote='"' if quote is None else quote or "\0",
            escape="\\" if escape is None else escape or "\0",
            comment=file_format.option("comment") or "",
            spans_lines=file_format.flag("multiLine", detects),
            trims_left=file_format.flag("ignoreLeadingWhiteSpace", False),
            trims_right=file_format.flag("ignoreTrailingWhiteSpace", False),
        )

    @property
    def doubling(self) -> Syntax:
        """This syntax with doubled quotes as the escape, as in RFC 4180."""
        return replace(self, escape=self.quote)

    def fitted_to(self, lines: Callable[[], Iterable[str]]) -> Syntax:
        """Return this syntax with the escape that the lines show, or else with Spark's backslash."""
        if not any(self.escape in line for line in lines()):
            return self.doubling
        return self.shown_by(lines) or replace(self, is_escape_unsure=True)

    def shown_by(self, lines: Callable[[], Iterable[str]]) -> Syntax | None:
        """Return the syntax whose escape makes more rows well-formed, or None. A lone backslash implies doubling."""
        if not any(self.escape in line or self.quote * 2 in line for line in lines()):
            return None
        faults = [sum(row.is_malformed for row in each.rows(lines(), set())) for each in (self, self.doubling)]
        if faults[0] != faults[1]:
            return self.doubling if faults[1] < faults[0] else self
        return self.doubling if any(map(self._has_bare_escape, self.rows(lines(), set()))) else None

    def is_ambiguous(self, row: Row) -> bool:
        """Whether the row has other cells if a backslash stands for itself."""
        may_be = self.is_escape_unsure and self.escape in row.text and self.quote in row.text
        return may_be and self.doubling._cells(row.text)[0] != row.cells

    def _has_bare_escape(self, row: Row) -> bool:
        """Whether a quoted cell has a lone escape character, where Spark would have written two."""
        quote, escape = literal(self.quote), literal(self.escape)
        start = f"(?:^|{literal(self.separator)} ?){quote}(?:[^{quote}{escape}]|{escape}[{quote}{escape}])*+{escape}"
        return self.escape in row.text and re.search(start, row.text) is not None

    def has_spaces(self, rows: Iterable[Row]) -> bool:
        """Whether a space follows a separator in the first row, and in all rows each one before a bare value."""
        separator, quote, found = literal(self.separator), literal(self.quote), False
        quoted = re.compile(f"(^|{separator} ?){quote}{self.inside_quotes()}{quote}")
        for row in (row for row in rows if not row.is_malformed):
            text = quoted.sub(r"\1", row.text)
            found = found or f"{self.separator} " in text
            if not found or re.search(f"{separator}[^ {separator}]", text):
                return False
        return found

    def inside_quotes(self, without: str = "") -> str:
        """Return a regular expression for the text between a cell's quotes."""
        quote, escape = literal(self.quote), literal(self.escape)
        plain = f"[^{quote}{escape}{without}]*"
        escaped = quote * 2 if self.escape == self.quote else escape + (f"[^{without}]" if without else "(?s:.)")
        return f"{plain}(?:{escaped}{plain})*"

    @cached_property
    def _cell(self) -> re.Pattern[str]:
        separator, quote = literal(self.separator), literal(self.quote)
        blank = "[" + " \t".replace(self.separator, "") + "]*+"
        # Spark keeps `"Big" Joe` as it stands.
        nickname = f"{quote}[^{quote}{literal(self.escape)}{separator}\\n]*{quote}[^{quote}{separator}\\n]+"
        bare = f"(?:[^{quote}{separator}\\n][^{separator}\\n]*|{nickname}|)"
        start, space = blank if self.trims_left else "", " ?+" if self.is_spaced else ""
        return re.compile(
            f"{start}(?:{quote}({self.inside_quotes()}){quote}{blank}|({bare}))(?:({separator}{space})|\\Z)"
        )

    @cached_property
    def _unclosed(self) -> re.Pattern[str]:
        start = "[ \\t]*" if self.trims_left else ""
        return re.compile(f"{start}{literal(self.quote)}{self.inside_quotes()}\\\\?\\Z")

    def rows(self, lines: Iterable[str], notes: set[str]) -> Iterator[Row]:
        """Split lines, with or without their ends, into rows. A malformed row is one line, and spoils no other."""
        numbered, again = enumerate(lines, 1), deque[tuple[int, str]]()
        spaced = self.separator + " "

        def next_line() -> tuple[int, str] | None:
            return again.popleft() if again else next(numbered, None)

        while first := next_line():
            number, line = first
            text = start = line.rstrip("\r\n")
            if self.comment and text.startswith(self.comment):
                continue
            if self.quote not in text:
                plain = text.replace(spaced, self.separator) if self.is_spaced else text
                yield Row(number, text, self._trimmed(plain.split(self.separator)))
                continue
            cells, is_open = self._cells(text)
            taken: list[tuple[int, str]] = []
            while is_open and self.spans_lines and len(taken) < _MOST_LINES_IN_A_ROW and (more := next_line()):
                taken.append(more)
                end, line = line[len(line.rstrip("\r\n")) :] or "\n", more[1]
                text += end + line.rstrip("\r\n")
                if self.quote in line:
                    cells, is_open = self._cells(text)
            if cells is None:
                again.extendleft(reversed(taken))
                yield Row(number, start, start.split(self.separator), is_malformed=True)
            else:
                notes.update([LINE_BREAKS] if taken else [])
                yield Row(number, text, cells)

    def _cells(self, text: str) -> tuple[list[str] | None, bool]:
        """Return the cells, or None if the text is no whole row, and whether it ends inside quotes."""
        cells, at = [], 0
        while match := self._cell.match(text, at):
            quoted, bare, goes_on = match.groups()
            cells.append(self._trimmed([bare])[0] if quoted is None else self._unescaped(quoted))
            if not goes_on:
                return cells, False
            at = match.end()
        return None, self._unclosed.match(text, at) is not None

    def _trimmed(self, cells: list[str]) -> list[str]:
        cells = [cell.lstrip(" \t") for cell in cells] if self.trims_left else cells
        return [cell.rstrip(" \t") for cell in cells] if self.trims_right else cells

    def _unescaped(self, text: str) -> str:
        if self.escape not in text:
            return text or QUOTED_EMPTY
        return re.sub(f"{literal(self.escape)}([{literal(self.escape + self.quote)}])", r"\1", text)
