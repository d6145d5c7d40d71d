"""The quotes and comments of each SQL dialect, and how a value is written so that it stays inside them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

Escape = Callable[[str, str, str], str | None]
"""Takes what precedes the value since the opening, the value, and the character after it. None refuses the value."""


@dataclass(frozen=True)
class Enclosure:
    what: str
    opening: str
    rest: str | None
    """`opening` and `rest` are regular expressions. None stands for a comment that can nest."""
    escape: Escape
    holds_code: bool = False

    def end(self, text: str, start: int) -> int | None:
        """Where the one that opens at `start` has closed."""
        if self.rest is not None:
            match = re.compile(self.opening + self.rest, re.DOTALL).match(text, start)
            return match.end() if match else None
        depth = 0
        for mark in re.compile(r"/\*|\*/").finditer(text, start):
            if not (depth := depth + (1 if mark[0] == "/*" else -1)):
                return mark.end()
        return None


@dataclass(frozen=True)
class Dialect:
    enclosures: tuple[Enclosure, ...]

    @cached_property
    def _openings(self) -> re.Pattern[str]:
        return re.compile("|".join(f"(?P<e{index}>{each.opening})" for index, each in enumerate(self.enclosures)))

    def open_at_end(self, text: str, position: int = 0) -> tuple[Enclosure | None, int]:
        """What is still open and where it starts, or None and a place from which to go on. `position` is in code."""
        while opening := self._openings.search(text, position):
            enclosure = self.enclosures[int(str(opening.lastgroup)[1:])]
            if (end := enclosure.end(text, opening.start())) is None:
                return enclosure, opening.start()
            position = end
        return None, max(position, text.rfind(","))


def _doubled(characters: str, before: str, value: str, after: str) -> str | None:
    return re.sub(f"[{re.escape(characters)}]", r"\g<0>\g<0>", value)


def _refusing(pattern: str, escape: Escape = lambda before, value, after: value) -> Escape:
    """Builds an escape that refuses a value matching the pattern, even across the value's ends."""

    def guarded(before: str, value: str, after: str) -> str | None:
        start = len(before[-1:])
        matches = re.finditer(f"(?=({pattern}))", before[-1:] + value + after)
        touches = any(match.end(1) > start and match.start(1) < start + len(value) for match in matches)
        return None if touches else escape(before, value, after)

    return guarded


def _after_no_backslash(escape: Escape) -> Escape:
    """A backslash of the project's would undo the one that escapes the value's first character."""

    def guarded(before: str, value: str, after: str) -> str | None:
        escaped, is_pending = escape(before, value, after), (len(before) - len(before.rstrip("\\"))) % 2
        return None if is_pending and value[:1] in ("\\", "'", '"') else escaped

    return guarded


def _for_spark(quote: str, before: str, value: str, after: str) -> str:
    escaped = value.replace("\\", "\\\\").replace(quote, "\\" + quote)
    # Spark puts settings and environment variables in place of `${name}`, even inside quotes.
    return (before[-1:] + escaped).replace("${", r"$\{")[1:]


def _for_raw_string(quote: str, before: str, value: str, after: str) -> str:
    """Escapes a value for a raw string by splitting it into adjacent literals, which Spark joins."""
    other = '"' if quote == "'" else "'"
    spliced = value.replace(quote, f"{quote} {other}{quote}{other} r{quote}")
    return (before[-1:] + spliced).replace("${", f"${quote} r{quote}{{")[1:]


def _in_dollar_quotes(before: str, value: str, after: str) -> str | None:
    _, tag, body = before.split("$", 2)
    return None if f"${tag}$" in body + value or value.endswith(("$", f"${tag}")) else value


def _in_block_comment(before: str, value: str, after: str) -> str | None:
    becomes_code = before == "/*" and value.startswith(("+", "!", "M!"))
    return None if becomes_code else _refusing(r"\*/|/\*|\$\{")(before, value, after)


def _quoted(what: str, opening: str, quote: str, escape: Escape | None = None) -> Enclosure:
    """Describes quotes in which the quote character is escaped by doubling it."""
    closing = re.escape(quote)
    return Enclosure(what, opening, f"(?:[^{closing}]|{closing * 2})*+{closing}", escape or partial(_doubled, quote))


def _with_backslashes(opening: str, quote: str, escape: Escape, goes_on: str = "") -> Enclosure:
    rest = rf"(?:[^{quote}\\]|\\.|{quote}{goes_on}{quote})*+{quote}"
    return Enclosure("a string", opening, rest, _after_no_backslash(escape))


def _line_comment(opening: str, rest: str = r"[^\r\n]*+[\r\n]") -> Enclosure:
    return Enclosure("a comment", opening, rest, _refusing(r"[\r\n]|\\\n|\$\{"))


def _block_comment(opening: str = r"/\*", nests: bool = True) -> Enclosure:
    return Enclosure("a comment", opening, None if nests else r".*?\*/", _in_block_comment)


def _spark(escape_for: Callable[[str], Escape]) -> Dialect:
    raw = (Enclosure("a string", rf"\b[rR]{q}", f"[^{q}]*{q}", partial(_for_raw_string, q)) for q in "'\"")
    return Dialect(
        (
            *raw,
            *(_with_backslashes(quote, quote, escape_for(quote)) for quote in "'\""),
            _quoted("a quoted name", "`", "`", _refusing(r"\$\{", partial(_doubled, "`"))),
            _line_comment("--", r"(?:\\\n|[^\r\n])*+[\r\n]"),
            # A hint is code.
            _block_comment(r"/\*(?!\+)"),
        )
    )


_STRING, _NAME = _quoted("a string", "'", "'"), _quoted("a quoted name", '"', '"')
_BACKTICKS, _BRACKETS = _quoted("a quoted name", "`", "`"), _quoted("a quoted name", r"\[", "]")
_DOLLARS = r"(?<![\w$])(?P<{0}>\$(?:[^\W\d]\w*)?\$)"

SPARK = _spark(lambda quote: partial(_for_spark, quote))
SPARK_WITHOUT_ESCAPES = _spark(lambda quote: _refusing(rf"\\?{quote}|\$\{{"))
_MYSQL = Dialect(
    (
        *(_with_backslashes(quote, quote, partial(_doubled, quote + "\\")) for quote in "'\""),
        _BACKTICKS,
        _line_comment(r"(?:#|--(?=\s))", r"[^\n]*+\n"),
        # These run what they hold.
        _block_comment(r"/\*(?![+!]|M!)", nests=False),
    )
)
_POSTGRESQL = Dialect(
    (
        _with_backslashes(r"\b[eE]'", "'", partial(_doubled, "'\\"), goes_on=r"(?:\s*\n\s*)?"),
        _quoted("a string", r"\b[uU]&'", "'", partial(_doubled, "'\\")),
        _STRING,
        _NAME,
        Enclosure(
            "a block of code",
            r"(?i:\b(?:do|as|language\s+\w+))\s+" + _DOLLARS.format("code"),
            ".*?(?P=code)",
            _in_dollar_quotes,
            holds_code=True,
        ),
        Enclosure("a string", _DOLLARS.format("tag"), ".*?(?P=tag)", _in_dollar_quotes),
        _line_comment("--"),
        _block_comment(),
    )
)
_SQL_SERVER = Dialect(
    (
        # It drops a backslash at the end of a line, together with the line break.
        _quoted("a string", "'", "'", _refusing(r"\\[\r\n]", _STRING.escape)),
        _NAME,
        _BRACKETS,
        _line_comment("--"),
        _block_comment(),
    )
)
_ORACLE = Dialect(
    (
        *(
            Enclosure("a string", rf"\b[nN]?[qQ]'{left}", f".*?{right}'", _refusing(f"{closing}'"))
            for left, right, closing in [
                *((re.escape(a), re.escape(b), re.escape(b)) for a, b in ("[]", "()", "{}", "<>")),
                ("(?P<mark>.)", "(?P=mark)", ""),
            ]
        ),
        _STRING,
        _NAME,
        _line_comment("--"),
        _block_comment(r"/\*(?!\+)", nests=False),
    )
)
# Whether another database takes a backslash for an escape is not known.
_ANY_OTHER = Dialect(
    (
        *(_quoted("quotes", quote, quote, _refusing(r"\\", partial(_doubled, quote))) for quote in "'\"`"),
        _line_comment("--"),
        _block_comment(nests=False),
    )
)
_BY_SCHEME = {
    "mysql": _MYSQL, "mariadb": _MYSQL, "postgresql": _POSTGRESQL, "sqlserver": _SQL_SERVER, "oracle": _ORACLE,
}  # fmt: skip


def dialect_of(jdbc_url: str | None) -> Dialect:
    scheme = (jdbc_url or "").strip().lower().removeprefix("jdbc:").partition(":")[0]
    return _BY_SCHEME.get(scheme, _ANY_OTHER)
