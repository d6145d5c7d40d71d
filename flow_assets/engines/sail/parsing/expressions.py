"""Parses expressions, with the precedence of Spark's grammar."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace

from pyspark.sql.types import ArrayType, DataType, DecimalType, MapType, StructField, StructType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import syntax as s
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.parsing.tokens import Tokens, moment_of, number_of, text_of

_TYPES: dict[str, DataType] = {
    "STRING": t.STRING, "BOOLEAN": t.BOOLEAN, "BINARY": t.BINARY, "TINYINT": t.BYTE, "BYTE": t.BYTE,
    "SMALLINT": t.SHORT, "SHORT": t.SHORT, "INT": t.INT, "INTEGER": t.INT, "BIGINT": t.LONG, "LONG": t.LONG,
    "FLOAT": t.FLOAT, "REAL": t.FLOAT, "DOUBLE": t.DOUBLE, "DATE": t.DATE, "TIMESTAMP": t.TIMESTAMP,
    "TIMESTAMP_LTZ": t.TIMESTAMP, "TIMESTAMP_NTZ": t.TIMESTAMP_NTZ, "VOID": t.VOID,
}  # fmt: skip
_CAST_FUNCTIONS = {
    "STRING", "BOOLEAN", "BINARY", "TINYINT", "SMALLINT", "INT", "BIGINT", "FLOAT", "DOUBLE", "DATE", "TIMESTAMP",
}  # fmt: skip
_BINARY = [("=", "==", "<>", "!=", "<", "<=", ">", ">=", "<=>"), ("+", "-", "||"), ("*", "/", "%", "DIV")]
_UNITS = ("YEAR", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND")
_TRIMS = {"BOTH": "trim", "LEADING": "ltrim", "TRAILING": "rtrim"}
_MAY_IGNORE_NULLS = {"ANY_VALUE", "FIRST", "FIRST_VALUE", "LAST", "LAST_VALUE"}
KEYWORDS = {
    "ALL", "AND", "ANTI", "AS", "BETWEEN", "BY", "CASE", "CLUSTER", "COLLATE", "CROSS", "DISTINCT", "DISTRIBUTE", "DIV",
    "ELSE", "END", "ESCAPE", "EXCEPT", "FROM", "FULL", "GROUP", "HAVING", "ILIKE", "IN", "INNER", "INTERSECT",
    "INTERVAL", "IS", "JOIN", "LATERAL", "LEFT", "LIKE", "LIMIT", "MINUS", "NATURAL", "NOT", "OFFSET", "ON", "OR",
    "ORDER", "OUTER", "OVER", "PIVOT", "QUALIFY", "REGEXP", "RIGHT", "RLIKE", "SELECT", "SEMI", "SORT", "TABLESAMPLE",
    "THEN", "UNION", "UNPIVOT", "USING", "WHEN", "WHERE", "WINDOW", "WITH",
}  # fmt: skip
"""Words that are taken for no name here, though Spark may take them for one."""


def _negated(node: s.Node, is_negated: bool = True) -> s.Node:
    return s.Call("not", [node]) if is_negated else node


def _in_a_window(node: s.Node) -> s.Node:
    if isinstance(node, s.Call) and node.name in ("first", "last"):
        return replace(node, name=f"{node.name}_value")
    return node


def _in_any_order(node: s.Node) -> s.Node:
    """Only Spark knows the order in which it collects values, but these functions do not show it."""
    match node:
        case s.Call(arguments=[s.Call(name="collect_list" | "collect_set", arguments=[_]) as inner, *others]):
            if node.name in ("sort_array", "array_sort", "size", "cardinality", "array_contains"):
                is_set = inner.is_distinct or inner.name == "collect_set"
                collected = replace(inner, name="collect_sorted", is_distinct=is_set, is_sql=False)
                return replace(node, arguments=[collected, *others])
    return node


class ExpressionParser(Tokens, ABC):
    @abstractmethod
    def query(self) -> s.Query: ...

    def sees_query(self, ahead: int = 0) -> bool:
        return self.peek(ahead).key in ("SELECT", "WITH")

    def alias(self) -> str | None:
        is_bare = self.peek().sort in ("word", "quoted") and self.peek().key not in KEYWORDS
        return self.identifier() if self.accept("AS") or is_bare else None

    def named_expression(self) -> s.Node:
        node = self.expression()
        if isinstance(node, s.Star) and not self.sees_query(2) and self.accept("EXCEPT"):
            return replace(node, left_out=self.enclosed(lambda: self.listed(self.identifier)))
        if self.accept("AS", "("):
            names = self.listed(self.identifier)
            self.expect(")")
            return s.Alias(node, names)
        return node if (name := self.alias()) is None else s.Alias(node, [name])

    def expression(self) -> s.Node:
        return self._chain(("OR",), lambda: self._chain(("AND",), self._negation))

    def _chain(self, operators: tuple[str, ...], operand: Callable[[], s.Node]) -> s.Node:
        node = operand()
        while operator := self.one_of(*operators):
            node = s.Call(operator.lower(), [node, operand()])
        return node

    def _negation(self) -> s.Node:
        return _negated(self._negation()) if self.accept("NOT") else self._predicate(self._value())

    def _predicate(self, value: s.Node) -> s.Node:
        if self.accept("IS"):
            is_negated = self.accept("NOT")
            if self.accept("DISTINCT", "FROM"):
                return _negated(s.Call("<=>", [value, self._value()]), not is_negated)
            if truth := self.one_of("TRUE", "FALSE"):
                # `and` takes nothing but a boolean.
                operands = [s.Call("and", [value, s.Literal(True, t.BOOLEAN)]), s.Literal(truth == "TRUE", t.BOOLEAN)]
                return _negated(s.Call("<=>", list(operands)), is_negated)
            self.expect("NULL")
            return s.Call("isnotnull" if is_negated else "isnull", [value])
        is_negated = self.accept("NOT")
        if self.accept("BETWEEN"):
            low = self._value()
            self.expect("AND")
            return _negated(s.Call("between", [value, low, self._value()]), is_negated)
        if self.accept("IN"):
            if self.sees_query(1):
                return _negated(s.InSubquery(value, self.enclosed(self.query)), is_negated)
            return _negated(s.Call("in", [value, *self.enclosed(lambda: self.listed(self.expression))]), is_negated)
        if name := self.one_of("LIKE", "ILIKE", "RLIKE", "REGEXP"):
            if self.peek().key in ("ANY", "SOME", "ALL") and self.peek(1).key == "(":
                raise NeedsSpark(f"`{name} {self.peek().key}`")
            return _negated(s.Call(name.lower(), [value, self._value()]), is_negated)
        return self.refuse() if is_negated else value

    def _value(self, level: int = 0) -> s.Node:
        return self._signed() if level == len(_BINARY) else self._chain(_BINARY[level], lambda: self._value(level + 1))

    def _signed(self) -> s.Node:
        if self.sees("-") and self.peek(1).sort == "number":
            return self._suffixed(number_of(self.take().text + self.take().text))
        if sign := self.one_of("-", "+"):
            return s.Call("negative" if sign == "-" else "positive", [self._signed()])
        return self._suffixed(self._primary())

    def _suffixed(self, node: s.Node) -> s.Node:
        while suffix := self.one_of("[", ".", "::"):
            if suffix == "[":
                node = s.Member(node, self._value())
                self.expect("]")
            elif suffix == ".":
                node = s.Member(node, s.Literal(self.identifier(), t.STRING))
            else:
                node = s.Cast(node, self.data_type())
        return node

    def _primary(self) -> s.Node:
        token, following = self.peek(), self.peek(1)
        if constant := self._constant():
            return constant
        if self.accept("*"):
            return s.Star()
        if self.sees("("):
            return s.ScalarSubquery(self.enclosed(self.query)) if self.sees_query(1) else self._in_parentheses()
        if self.accept("INTERVAL"):
            count, unit = self._interval()
            return s.Call("interval", [s.Literal(count, t.INT), s.Literal(unit, t.STRING)])
        if self.accept("CASE"):
            return self._case()
        if token.sort == "word" and following.key == "(" and token.key not in KEYWORDS - {"LEFT", "RIGHT"}:
            return self._call(self.take().key)
        if token.key in KEYWORDS:
            self.refuse()
        if following.key == "->":
            name = self.identifier()
            self.take()
            return s.Lambda([name], self.expression())
        parts = [self.identifier()]
        while self.accept("."):
            if self.accept("*"):
                return s.Star(parts)
            parts.append(self.identifier())
        return s.Name(parts)

    def _in_parentheses(self) -> s.Node:
        items = self.enclosed(lambda: self.listed(self.expression))
        return s.Row(items) if items[1:] else items[0]

    def _constant(self) -> s.Node | None:
        token = self.peek()
        if token.sort == "number":
            return number_of(self.take().text)
        if token.sort == "text":
            return s.Literal(text_of(self.take().text), t.STRING)
        if token.sort == "bytes":
            return s.Literal(bytes.fromhex(self.take().text[2:-1]), t.BINARY)
        if word := self.one_of("TRUE", "FALSE", "NULL"):
            return s.Literal(None, t.VOID) if word == "NULL" else s.Literal(word == "TRUE", t.BOOLEAN)
        if token.key in ("DATE", "TIMESTAMP") and self.peek(1).sort == "text":
            return moment_of(_TYPES[self.take().key], text_of(self.take().text))
        return None

    def _case(self) -> s.Node:
        subject, parts = None if self.sees("WHEN") else self.expression(), []
        while self.accept("WHEN"):
            parts.append(self.expression() if subject is None else s.Call("=", [subject, self.expression()]))
            self.expect("THEN")
            parts.append(self.expression())
        parts += [self.expression()] if parts and self.accept("ELSE") else []
        self.expect("END")
        return s.Call("when", parts)

    def _call(self, name: str) -> s.Node:
        if name == "EXISTS" and self.sees_query(1):
            return s.Exists(self.enclosed(self.query))
        node = self.enclosed(lambda: self._arguments(name))
        if (
            isinstance(node, s.Call)
            and name == "PERCENTILE_CONT"
            and self.accept("WITHIN", "GROUP", "(", "ORDER", "BY")
        ):
            node = replace(node, name="percentile", arguments=[self.expression(), *node.arguments])
            self.accept("ASC")
            self.expect(")")
        if isinstance(node, s.Call) and self.accept("FILTER", "(", "WHERE"):
            node = replace(node, where=self.expression())
            self.expect(")")
        if isinstance(node, s.Call) and name in _MAY_IGNORE_NULLS and self.accept("IGNORE", "NULLS"):
            node = replace(node, arguments=[*node.arguments, s.Literal(True, t.BOOLEAN)])
        if isinstance(node, s.Call) and name == "LAG" and len(node.arguments) == 1 and self.accept("IGNORE", "NULLS"):
            return self._last_known(node)
        if not self.accept("OVER"):
            return _in_any_order(node)
        if self.sees("("):
            return replace(self.enclosed(self.window), call=_in_a_window(node))
        return s.Over(_in_a_window(node), [], [], name=self.identifier())

    def _last_known(self, lag: s.Call) -> s.Node:
        self.expect("OVER")
        if (window := self.enclosed(self.window)).frame:
            self.refuse()
        last = replace(lag, name="last_value", arguments=[*lag.arguments, s.Literal(True, t.BOOLEAN)])
        return replace(window, call=last, frame=s.Frame(True, None, -1))

    def _arguments(self, name: str) -> s.Node:
        if name in ("CAST", "TRY_CAST"):
            child = self.expression()
            self.expect("AS")
            if self.accept("VARCHAR"):
                self.enclosed(self.integer)
                return s.Cast(child, t.STRING, is_try=name == "TRY_CAST")
            return s.Cast(child, self.data_type(), is_try=name == "TRY_CAST")
        if name in _CAST_FUNCTIONS:
            return s.Cast(self.expression(), _TYPES[name])
        if worded := self._arguments_with_words(name):
            return worded
        is_distinct = self.accept("DISTINCT")
        item = self.named_expression if name == "STRUCT" else self.expression
        return s.Call(name.lower(), [] if self.sees(")") else self.listed(item), is_distinct)

    def _arguments_with_words(self, name: str) -> s.Node | None:
        if name == "EXTRACT":
            field = s.Literal(self.identifier(), t.STRING)
            self.expect("FROM")
            return s.Call("date_part", [field, self._value()])
        if name == "TIMESTAMPDIFF":
            unit = s.Literal(self.one_of(*_UNITS) or self.refuse(), t.STRING)
            self.expect(",")
            return s.Call("timestampdiff", [unit, *self.listed(self._value)])
        if name == "TRIM" and self.peek().key in _TRIMS and self.peek(1).sort == "text":
            side, characters = _TRIMS[self.take().key], self._value()
            self.expect("FROM")
            return s.Call(side, [characters, self._value()])
        if name == "POSITION":
            part = self._value()
            return s.Call("position", [part, *self.listed(self._value)]) if self.accept(",") else self._within(part)
        if name in ("SUBSTRING", "SUBSTR"):
            parts = self.listed(self.expression)
            if len(parts) == 1 and self.accept("FROM"):
                parts += [self._value(), *([self._value()] if self.accept("FOR") else [])]
            return s.Call(name.lower(), parts)
        return None

    def _within(self, part: s.Node) -> s.Node:
        self.expect("IN")
        return s.Call("position", [part, self._value()])

    def _interval(self) -> tuple[int, str]:
        """One whole number of one unit, as in `3 DAYS`, `'3' DAY` or `'3 days'`."""
        spelled = self.take().text + self.take().text if self.sees("-") else self.take().text
        if not re.fullmatch(r"'.* .*'", spelled):
            spelled += f" {self.take().key}"
        found = re.fullmatch(rf"(?ai)'?(-?\d{{1,7}})'? ({'|'.join(_UNITS)})S?'?", spelled)
        # Spark takes `+ 2 hours` after it for a part of the same interval.
        if not found or (self.peek().key in ("+", "-") and self.peek(1).sort in ("number", "text")):
            self.refuse()
        return int(found[1]), found[2].lower()

    def window(self) -> s.Over:
        partition = self.listed(self.expression) if self.accept("PARTITION", "BY") else []
        order, frame = self.listed(self.order) if self.accept("ORDER", "BY") else [], None
        if unit := self.one_of("ROWS", "RANGE"):
            has_end = self.accept("BETWEEN")
            bounds = [self._bound("PRECEDING"), (0, None)]
            if has_end:
                self.expect("AND")
                bounds[1] = self._bound("FOLLOWING")
            units = {each for distance, each in bounds if distance} or {None}
            if len(units) > 1 or (unit == "ROWS" and any(units)):
                self.refuse()
            frame = s.Frame(unit == "ROWS", bounds[0][0], bounds[1][0], *units)
        return s.Over(s.Node(), partition, order, frame)

    def _bound(self, open_side: str) -> tuple[int | None, str | None]:
        """The distance, and its unit if it is an interval."""
        if self.accept("UNBOUNDED", open_side):
            return None, None
        if self.accept("CURRENT", "ROW"):
            return 0, None
        distance, unit = self._interval() if self.accept("INTERVAL") else (self.integer(), None)
        side = self.one_of("PRECEDING", "FOLLOWING")
        return (-distance if side == "PRECEDING" else distance, unit) if side and distance > 0 else self.refuse()

    def order(self) -> s.Order:
        child, ascends = self.expression(), self.one_of("ASC", "DESC") != "DESC"
        nulls = (self.one_of("FIRST", "LAST") or self.refuse()) if self.accept("NULLS") else None
        return s.Order(child, ascends, nulls == "FIRST" if nulls else ascends)

    def data_type(self) -> DataType:
        if self.one_of("DECIMAL", "DEC", "NUMERIC"):
            sizes = self.enclosed(lambda: self.listed(self.integer)) if self.sees("(") else [10]
            precision, scale, *more = [*sizes, 0]
            is_valid = len(more) < 2 and scale <= precision and 0 < precision <= t.MOST_DIGITS
            return DecimalType(precision, scale) if is_valid else self.refuse()
        if self.accept("MAP", "<"):
            keys, *values = self.listed(self.data_type)
            self.expect(">")
            return MapType(keys, values[0]) if len(values) == 1 else self.refuse()
        if not (nested := self.one_of("ARRAY", "STRUCT")):
            return _TYPES[self.one_of(*_TYPES) or self.refuse()]
        self.expect("<")
        kind = ArrayType(self.data_type()) if nested == "ARRAY" else self.fields()
        self.expect(">")
        return kind

    def fields(self) -> StructType:
        def field() -> StructField:
            name = self.identifier()
            self.accept(":")
            return StructField(name, self.data_type())

        return StructType(self.listed(field))
