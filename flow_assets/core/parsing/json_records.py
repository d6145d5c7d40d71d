"""Splits JSON into records, however it is laid out: one object, an array of them, or one after another."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from flow_assets.core.parsing.decoding import lines_of
from flow_assets.core.parsing.limits import BadDocument, DocumentLimits

_SIGNIFICANT = re.compile(r"[^ \t\r\n]")
# Only the end of a value is wanted. Spark gets its text, so that numbers keep their digits.
_SCANNER = json.JSONDecoder(object_pairs_hook=len, parse_int=len, parse_float=len)
_LONGEST_TOKEN = 16


class Malformed(NamedTuple):
    """A line of JSON Lines that cannot be parsed."""

    text: str
    problem: str


def is_json_lines(head: str) -> bool:
    lines = [line.rstrip() for line in head.split("\n", 200)[:200] if line.strip()]
    objects = sum(line.startswith("{") and line.endswith("}") for line in lines)
    return len(lines) > 1 and 2 * objects >= len(lines) and not (lines[0] == "{" or lines[0].endswith("["))


def json_lines(lines: Iterator[str], limits: DocumentLimits) -> Iterator[tuple[int, str | Malformed]]:
    """Yield each record of JSON Lines with its line number. A broken line spoils no other."""
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                yield from [(number, record) for _, record in json_records(iter([line]), limits)]
            except BadDocument as error:
                yield number, Malformed(line, str(error).removesuffix(" in line 1"))


def json_items(chunks: Iterator[str], limits: DocumentLimits) -> Iterator[object]:
    """Yield the parsed records in any layout, skipping broken lines."""
    head = next(chunks, "")
    chunks = chain([head] if head else [], chunks)
    texts = lines_of(chunks, limits) if is_json_lines(head) else (text for _, text in json_records(chunks, limits))
    for text in texts:
        with suppress(ValueError):
            yield json.loads(text)


def json_records(chunks: Iterator[str], limits: DocumentLimits) -> Iterator[tuple[int, str]]:
    """Yield the line number and the text of each record."""
    cursor = _Cursor(chunks, limits)
    if not cursor.peek():
        raise BadDocument("it is empty")
    while cursor.peek():
        if not cursor.takes("["):
            yield cursor.value()
        elif not cursor.takes("]"):
            yield cursor.value()
            while cursor.takes(","):
                yield cursor.value()
            if not cursor.takes("]"):
                raise cursor.malformed("Expecting ',' or ']'", cursor.at)


class _Cursor:
    """A position in streamed JSON text, which keeps little more than one record in memory."""

    def __init__(self, chunks: Iterator[str], limits: DocumentLimits) -> None:
        self._chunks, self._limits = chunks, limits
        self._text, self.at = "", 0
        self._line, self._counted = 1, 0

    def peek(self) -> str:
        """Return the next character that is not white space, or the empty text at the end."""
        while not (found := _SIGNIFICANT.search(self._text, self.at)):
            self.at = len(self._text)
            if not self._read_on():
                return ""
        self.at = found.start()
        return found[0]

    def takes(self, character: str) -> bool:
        is_there = self.peek() == character
        self.at += is_there
        return is_there

    def value(self) -> tuple[int, str]:
        self.peek()
        while True:
            try:
                end = _SCANNER.raw_decode(self._text, self.at)[1]
            except RecursionError:
                raise BadDocument("it is nested too deeply") from None
            except json.JSONDecodeError as error:
                may_go_on = error.pos > len(self._text) - _LONGEST_TOKEN or error.msg.startswith("Unterminated")
                if may_go_on and self._read_on():
                    continue
                raise self.malformed(error.msg.removesuffix(" at").removesuffix(" starting"), error.pos) from None
            self._limits.check_record(end - self.at)
            start, self.at = self.at, end
            return self._line_at(start), self._text[start:end]

    def _line_at(self, position: int) -> int:
        """Return a position's line number. Positions have to be asked for in ascending order."""
        self._line, self._counted = self._line + self._text.count("\n", self._counted, position), position
        return self._line

    def malformed(self, problem: str, position: int) -> BadDocument:
        return BadDocument(f"it is not well-formed JSON: {problem} in line {self._line_at(position)}")

    def _read_on(self) -> bool:
        """Doubles what is held, so that a long record is not scanned once for each chunk."""
        held = len(self._text) - self.at
        self._limits.check_record(held)
        more, size = [], 0
        while size <= held and (chunk := next(self._chunks, "")):
            more.append(chunk)
            size += len(chunk)
        if more:
            self._line_at(self.at)
            self._text, self.at, self._counted = "".join([self._text[self.at :], *more]), 0, 0
        return bool(more)
