"""Finds the expressions in Spark SQL, each with its place in the text.

sqlglot keeps no places, and prints some functions as others. This parser knows no clauses, and passes over whatever
is no expression, so all text but the expressions that are replaced reaches Spark as it was written.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import count, takewhile

_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?\*/
    |(?P<text>[rR]'[^']*'|[rR]"[^"]*"|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")
    |(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?(?i:bd|[ldfsy])?(?!\w))
    |(?P<name>\w+|`(?:``|[^`])*`)
    |(?P<sign><=>|>>>|<<|>>|<=|>=|<>|!=|==|!<|!>|\|\||\|>|::|->|=>|\S)""",
    re.VERBOSE | re.DOTALL,
)
_CLAUSES = {"select", "from", "where", "by", "having", "on", "values", "join", "union", "qualify"}
_KEYWORDS = _CLAUSES | {"distinct", "all", "as", "and", "or", "not", "in", "between", "when", "then", "else", "using"}
_AFTER_SELECT_LIST = {",", ")", ";", "", "from", "union", "except", "intersect", "minus", "order", "limit", "where"}
_PRECEDENCE = {
    **dict.fromkeys(("*", "/", "%", "div"), 4),
    **dict.fromkeys(("+", "-", "||"), 3),
    **dict.fromkeys(("<<", ">>", ">>>", "&", "^", "|"), 2),
}
_COMPARISONS = {"=", "==", "<>", "!=", "<", "<=", ">", ">=", "!<", "!>"}
_TYPED_LITERALS = {"date", "time", "timestamp", "timestamp_ltz", "timestamp_ntz", "x"}
_UNIT = re.compile(r"(year|month|week|day|hour|minute|(milli|micro|nano)?second)s?|to")


class Kind(Enum):
    NAME = auto()
    NUMBER = auto()
    TEXT = auto()
    OPERATION = auto()
    COMPARISON = auto()
    CAST = auto()
    CALL = auto()
    PARENTHESES = auto()
    OTHER = auto()


@dataclass(frozen=True, eq=False)
class SqlNode:
    kind: Kind
    start: int
    end: int
    name: str = ""
    """An operator or a function in lower case, a cast's type, or the last step of a column's path as written."""
    parts: tuple["SqlNode", ...] = ()
    """The expressions directly inside, in the order of the text."""
    arguments: tuple["SqlNode", ...] = ()
    """The parts of a call that are not in its window or filter."""
    lacks_alias: bool = False
    """Whether it is a whole item of a SELECT list, which Spark names after its text."""

    @property
    def is_constant(self) -> bool:
        is_column = self.kind is Kind.NAME and self.name.lower() not in ("null", "true", "false")
        return not is_column and all(part.is_constant for part in self.parts)

    def spelled(self, text: str, part: Callable[["SqlNode"], str]) -> str:
        """Return the node's text, with each part replaced by what the function gives for it."""
        pieces, at = [], self.start
        for each in self.parts:
            pieces += [text[at : each.start], part(each)]
            at = each.end
        return "".join([*pieces, text[at : self.end]])


@dataclass(frozen=True)
class _Token:
    kind: str
    word: str
    start: int
    end: int


def parse(text: str) -> SqlNode:
    """Parse SQL. This never fails: syntax errors are left for Spark to report."""
    parser, parts = _Parser(text), list[SqlNode]()
    while parser.next.kind:
        parts += parser.sequence()
        parser.take()
    return SqlNode(Kind.OTHER, 0, len(text), parts=tuple(parts))


class _Parser:
    def __init__(self, text: str) -> None:
        found = (match for match in _TOKEN.finditer(text) if match.lastgroup)
        self._text, self._at = text, 0
        self._tokens = [_Token(match.lastgroup or "", match[0].lower(), *match.span()) for match in found]

    def _ahead(self, steps: int) -> _Token:
        at = self._at + steps
        return self._tokens[at] if 0 <= at < len(self._tokens) else _Token("", "", len(self._text), len(self._text))

    @property
    def next(self) -> _Token:
        return self._ahead(0)

    def take(self) -> _Token:
        self._at += 1
        return self._ahead(-1)

    def _skip(self, *words: str) -> bool:
        if found := all(self._ahead(steps).word == word for steps, word in enumerate(words)):
            self._at += len(words)
        return found

    def _node(self, kind: Kind, start: int, name: str = "", *parts: SqlNode) -> SqlNode:
        return SqlNode(kind, start, self._ahead(-1).end, name, parts)

    def sequence(self, *stops: str) -> Iterator[SqlNode]:
        """Parse expressions up to a closing bracket, or up to one of the words if it follows an expression."""
        clause, follows_expression = "", False
        while self.next.word not in ("", ")", "]") and not (follows_expression and self.next.word in stops):
            if self._starts_operand(0):
                starts_item = clause == "select" and self._ahead(-1).word in ("select", "distinct", "all", ",")
                node, follows_expression = self._comparison(), True
                yield replace(node, lacks_alias=starts_item and self.next.word in _AFTER_SELECT_LIST)
            else:
                word, follows_expression = self.take().word, False
                clause = word if word in _CLAUSES else clause

    def _starts_operand(self, steps: int) -> bool:
        token = self._ahead(steps)
        if token.word in ("+", "-", "~"):
            return self._starts_operand(steps + 1)
        return token.word == "(" or (token.kind not in ("sign", "") and token.word not in _KEYWORDS)

    def _comparison(self) -> SqlNode:
        left, negated = self._operation(0), int(self.next.word == "not")
        word = self._ahead(negated).word
        is_frame = word == "between" and left.name.lower() in ("rows", "range") and self._ends_frame()
        if word not in (*_COMPARISONS, "between", "in") or is_frame or not self._starts_operand(negated + 1):
            return left
        self._at += negated + 1
        parts = [left, self._operation(0)]
        if word == "between" and self._starts_operand(1) and self._skip("and"):
            parts.append(self._operation(0))
        return self._node(Kind.COMPARISON, left.start, word, *parts)

    def _ends_frame(self) -> bool:
        """Whether a window's bound comes before the next AND. A column may be called `rows` too."""
        ahead = takewhile(lambda word: word not in ("and", ""), (self._ahead(steps).word for steps in count()))
        return any(word in ("preceding", "following", "current") for word in ahead)

    def _operation(self, above: int) -> SqlNode:
        left = self._signed()
        while _PRECEDENCE.get(self.next.word, 0) > above and self._starts_operand(1):
            operator = self.take().word
            left = self._node(Kind.OPERATION, left.start, operator, left, self._operation(_PRECEDENCE[operator]))
        return left

    def _signed(self) -> SqlNode:
        if self.next.word not in ("+", "-", "~"):
            return self._with_suffixes(self._operand())
        sign, operand = self.take(), self._signed()
        if operand.kind is Kind.NUMBER and sign.word != "~":
            return self._node(Kind.NUMBER, sign.start)
        return self._node(Kind.OPERATION, sign.start, sign.word, operand)

    def _with_suffixes(self, node: SqlNode) -> SqlNode:
        while True:
            if self.next.word == "[":
                node = self._node(Kind.OTHER, node.start, "", node, self._bracketed())
            elif self.next.word in (".", ":", "collate") and self._ahead(1).kind in ("name", "sign"):
                self.take()
                step = self.take()
                parts = () if node.kind is Kind.NAME else (node,)
                node = self._node(Kind.NAME, node.start, self._text[step.start : step.end], *parts)
            elif self._skip("::"):
                node = self._node(Kind.CAST, node.start, self._type(), node)
            else:
                return node

    def _type(self) -> str:
        first = self.take()
        depth = int(self._skip("(") or (first.word in ("array", "map", "struct") and self._skip("<")))
        while depth > 0 and (word := self.take().word):
            depth += word in ("(", "<") or -(word.count(">") + (word == ")"))
        while first.word == "interval" and _UNIT.fullmatch(self.next.word):
            self.take()
        return self._text[first.start : self._ahead(-1).end]

    def _bracketed(self) -> SqlNode:
        self.take()
        inside = self._whole()
        self.take()
        return inside

    def _operand(self) -> SqlNode:
        start = self.next.start
        if self.next.word == "(":
            return self._node(Kind.PARENTHESES, start, "", self._bracketed())
        token = self.take()
        if token.kind == "number":
            return self._node(Kind.NUMBER, start)
        if token.kind == "text" or (token.word in _TYPED_LITERALS and self.next.kind == "text"):
            while self.next.kind == "text":
                self.take()
            return self._node(Kind.TEXT if token.kind == "text" else Kind.OTHER, start)
        if token.word == "case" and (self.next.word == "when" or self._starts_operand(0)):
            parts = list(self.sequence("end"))
            self._skip("end")
            return self._node(Kind.OTHER, start, "", *parts)
        if token.word == "interval" and self._skip_interval():
            return self._node(Kind.OTHER, start)
        if self.next.word != "(":
            return self._node(Kind.NAME, start, self._text[start : token.end])
        return self._cast(token) if token.word in ("cast", "try_cast") else self._call(token)

    def _skip_interval(self) -> bool:
        first = self._at
        while True:
            signs = int(self.next.word in ("+", "-"))
            amount, has_unit = self._ahead(signs), _UNIT.fullmatch(self._ahead(signs + 1).word)
            if not (amount.kind in ("number", "text") and has_unit) and (self._at > first or self.next.kind != "text"):
                return self._at > first
            self._at += signs + 1
            while _UNIT.fullmatch(self.next.word):
                self.take()

    def _cast(self, word: _Token) -> SqlNode:
        self.take()
        operand = self._whole("as")
        type_name = self._type() if self._skip("as") else ""
        is_plain = self.next.word == ")"
        # Such as a collation.
        self._whole()
        is_cast = self._skip(")") and is_plain and word.word == "cast" and type_name
        return self._node(Kind.CAST if is_cast else Kind.OTHER, word.start, type_name, operand)

    def _whole(self, *stops: str) -> SqlNode:
        """Parse a sequence such as `NOT a OR b` into one node."""
        start, parts = self.next.start, list(self.sequence(*stops))
        whole = SqlNode(Kind.OTHER, start, max(start, self._ahead(-1).end), parts=tuple(parts))
        return parts[0] if [(part.start, part.end) for part in parts] == [(whole.start, whole.end)] else whole

    def _call(self, word: _Token) -> SqlNode:
        self.take()
        parts, is_query = list[SqlNode](), self.next.word in ("select", "with")
        self._skip_one("distinct", "all")
        if word.word == "extract" and self._ahead(1).word == "from":
            self._at += 2
        while self.next.word not in ("", ")", "]"):
            parts.append(self._whole() if is_query else self._whole(","))
            self._skip(",")
        self._skip(")")
        arguments = tuple(parts)
        while True:
            if self._skip("within", "group") or (self._ahead(1).word == "(" and self._skip_one("filter", "over")):
                parts.append(self._bracketed())
            elif self._skip("over"):
                self.take()
            elif not (self._skip("ignore", "nulls") or self._skip("respect", "nulls")):
                return replace(self._node(Kind.CALL, word.start, word.word, *parts), arguments=arguments)

    def _skip_one(self, *words: str) -> bool:
        return any(map(self._skip, words))
