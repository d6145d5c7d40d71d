"""Splits SQL into tokens, and reads its literals as Spark does."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NoReturn, TypeVar

from pyspark.sql.types import DataType, DecimalType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.syntax import Literal

T = TypeVar("T")
_TOKEN = re.compile(
    r"""(?isxa)
    (?P<space>\s+ | --(?:[^\r\n\\]|\\(?!\n))*(?![^\r\n]) | /\*(?!\+)(?:(?!/\*).)*?\*/)
    | (?P<text>r'[^']*' | r"[^"]*" | '(?:[^'\\]|\\.)*'(?!') | "(?:[^"\\]|\\.)*"(?!"))
    | (?P<hint>/\*\+\s*(?:broadcast|mapjoin|merge|shuffle_hash)\s*\(\s*[a-z]\w*(?:\s*,\s*[a-z]\w*)*\s*\)\s*\*/)
    | (?P<bytes>x'(?:[0-9a-f]{2})*')
    | (?P<number>(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?(?:bd|[lsydf])?(?![\w.]))
    | (?P<word>[a-z_]\w*)
    | (?P<quoted>`(?:[^`]|``)+`)
    | (?P<sign><=>|<>|<=|>=|!=|==|->|\|\||::|(?!--|/\*)[-+*/%=<>(),.\[\]:;])
    """
)
_ESCAPE = re.compile(r"(?s)\\(u[0-9a-fA-F]{4}|.)")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "Z": "\x1a", "%": r"\%", "_": r"\_"}
_SUFFIXES = {"y": t.BYTE, "s": t.SHORT, "l": t.LONG}


@dataclass(frozen=True)
class Token:
    sort: str
    text: str

    @property
    def key(self) -> str:
        """How the grammar names it: a keyword in upper case, or a sign."""
        return self.text.upper() if self.sort in ("word", "sign") else ""


class Tokens:
    def __init__(self, sql: str) -> None:
        self._tokens: list[Token] = []
        self.at = position = 0
        if "${" in sql:
            raise NeedsSpark("a variable in SQL")
        while position < len(sql):
            if not (match := _TOKEN.match(sql, position)):
                raise NeedsSpark(f"the SQL at `{sql[position : position + 12].split(' ')[0].strip()}`")
            if match.lastgroup != "space":
                self._tokens.append(Token(match.lastgroup or "", match[0]))
            position = match.end()

    def peek(self, ahead: int = 0) -> Token:
        return self._tokens[self.at + ahead] if self.at + ahead < len(self._tokens) else Token("end", "")

    def take(self) -> Token:
        self.at += 1
        return self.peek(-1)

    def sees(self, *keys: str) -> bool:
        return all(self.peek(ahead).key == key for ahead, key in enumerate(keys))

    def accept(self, *keys: str) -> bool:
        """Pass these tokens if they come next."""
        if found := self.sees(*keys):
            self.at += len(keys)
        return found

    def one_of(self, *keys: str) -> str | None:
        return self.take().key if self.peek().key in keys else None

    def expect(self, *keys: str) -> None:
        if not self.accept(*keys):
            self.refuse()

    def expect_end(self) -> None:
        if self.peek().sort != "end":
            self.refuse()

    def refuse(self) -> NoReturn:
        raise NeedsSpark(f"the SQL at `{self.peek().text[:30]}`" if self.peek().text else "SQL that ends too early")

    def listed(self, item: Callable[[], T]) -> list[T]:
        items = [item()]
        while self.accept(","):
            items.append(item())
        return items

    def enclosed(self, content: Callable[[], T]) -> T:
        self.expect("(")
        found = content()
        self.expect(")")
        return found

    def identifier(self) -> str:
        if (token := self.peek()).sort not in ("word", "quoted"):
            self.refuse()
        return self.take().text if token.sort == "word" else self.take().text[1:-1].replace("``", "`")

    def integer(self) -> int:
        return int(self.take().text) if self.peek().text.isdigit() and len(self.peek().text) < 10 else self.refuse()


def text_of(spelled: str) -> str:
    return spelled[2:-1] if spelled[0] in "rR" else _ESCAPE.sub(_unescaped, spelled[1:-1])


def _unescaped(match: re.Match[str]) -> str:
    code = int(match[1][1:], 16) if len(match[1]) > 1 else None
    if match[1] in "0123U" or 0xD800 <= (code or 0) <= 0xDFFF:
        raise NeedsSpark(f"the escape {match[0]} in a text")
    return _ESCAPED.get(match[1], match[1]) if code is None else chr(code)


def number_of(spelled: str) -> Literal:
    digits = (spelled := spelled.lower()).rstrip("bdlsyf")
    suffix, value = spelled[len(digits) :], Decimal(digits)
    if suffix == "d" or (not suffix and "e" in digits):
        if abs(value) < Decimal("1e308"):
            return Literal(float(digits), t.DOUBLE)
    elif digits.lstrip("-").isdigit() and suffix in ("", *_SUFFIXES):
        for kind in [_SUFFIXES[suffix]] if suffix else [t.INT, t.LONG]:
            if -(2 ** (t.bits(kind) - 1)) <= value < 2 ** (t.bits(kind) - 1):
                return Literal(int(value), kind)
    if suffix in ("", "bd") and "e" not in digits:
        scale = len(digits.partition(".")[2])
        if (precision := max(len(value.as_tuple().digits), scale)) <= t.MOST_DIGITS:
            return Literal(value, DecimalType(precision, scale))
    if suffix == "f" and abs(value) < Decimal("1e38") and len(value.as_tuple().digits) < 16:
        return Literal(float(digits), t.FLOAT)
    raise NeedsSpark(f"the number {spelled}")


def moment_of(kind: DataType, spelled: str) -> Literal:
    time = r"([ T]\d\d:\d\d:\d\d(\.\d{1,6})?)?" if kind == t.TIMESTAMP else ""
    if re.fullmatch(rf"\d{{4}}-\d\d-\d\d{time}", spelled, re.ASCII):
        with suppress(ValueError):
            since = datetime.fromisoformat(spelled) - datetime(1970, 1, 1)
            return Literal(since.days if kind == t.DATE else since // timedelta(microseconds=1), kind)
    raise NeedsSpark(f"the {kind.simpleString()} '{spelled}'")
