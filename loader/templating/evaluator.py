"""Evaluates airspeed's syntax tree by Velocity's strict rules.

airspeed's own evaluation prints undefined variables and reaches any Python attribute.
"""

import math
import operator
from collections.abc import Callable, Hashable, Iterable
from decimal import Decimal
from typing import Any, Protocol

import airspeed

from loader.errors import Missing, ProjectError, suggest
from loader.limits import TEMPLATE_DIGITS, TEMPLATE_RANGES, TEMPLATE_ROUNDS, TEMPLATE_TEXT
from loader.templating.marks import Marked, joined, plain
from loader.templating.members import Members, access, marked_text, to_text
from loader.templating.syntax import parse, reveal
from loader.templating.unknown import derived, is_unknown, one_of


class Variables(Protocol):
    def lookup(self, name: str) -> object:
        """The variable's value. Raises `Undefined` when there is none."""


class Undefined(Missing):
    def __init__(self, name: str, known: list[str]) -> None:
        # `$dat` is more likely `$data` than `$Date`.
        alike = suggest(name, (other for other in known if other[:1].isupper() == name[0].isupper())) or ""
        close = alike if "mean" in alike else suggest(name, known) or ""
        advice = f"Set it under 'environment' or with -D {name}=..., or write \\${name} for plain text."
        super().__init__(f"variable '${name}' is not defined", hint=close if "mean" in close else advice)
        self.name = name


class TextValue(Marked):
    """The text of a variable, which Flowman holds to be true even when it is empty."""

    def __bool__(self) -> bool:
        return True


def is_template(text: str) -> bool:
    return "$" in text or "#" in text


def render(source: str, variables: Variables) -> str:
    return plain(render_marked(source, variables))


def render_marked(source: str, variables: Variables) -> str:
    """Renders a template, marking the parts that come from job arguments."""
    return _Evaluation(variables).text(parse(source)) if is_template(source) else source


def _divide(left: Any, right: Any) -> Any:
    whole = isinstance(left, int) and isinstance(right, int)
    return math.trunc(Decimal(left) / Decimal(right)) if whole else left / right


def _remainder(left: Any, right: Any) -> Any:
    return left - right * math.trunc(_divide(left, right))


_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": _divide, "%": _remainder,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_WORDS = {"or": "||", "and": "&&", "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}


def _apply(symbol: str, left: Any, right: Any) -> object:
    if is_unknown(left) or is_unknown(right):
        return derived(symbol, [left, right])
    if symbol in ("==", "!="):
        by_text = isinstance(left, str) or isinstance(right, str)
        return (to_text(left) == to_text(right) if by_text else left == right) == (symbol == "==")
    if symbol == "+" and (isinstance(left, str) or isinstance(right, str)):
        return _joined([marked_text(left), marked_text(right)])
    try:
        result = _ARITHMETIC[symbol](_number(left), _number(right))
    except (TypeError, ValueError, ArithmeticError, KeyError) as error:
        raise ProjectError(f"cannot compute {to_text(left)} {symbol} {to_text(right)}") from error
    if isinstance(result, int):
        TEMPLATE_DIGITS.check(Decimal(result).adjusted() + 1)
    return result


def _number(value: object) -> object:
    if isinstance(value, list):
        # Python would repeat or join it.
        raise TypeError
    if not isinstance(value, str):
        return value
    return float(value) if "." in value else int(value)


def _joined(parts: Iterable[str]) -> str:
    kept, size = [], 0
    for part in parts:
        TEMPLATE_TEXT.check(size := size + len(part))
        kept.append(part)
    return joined(kept)


def _bounded(collection: object) -> object:
    """Raises if the collection would be too long as text, as nested repeats of one list can be."""
    sizes: dict[int, int] = {}

    def size(value: object) -> int:
        if not isinstance(value, list | dict):
            return len(value if isinstance(value, str) else to_text(value))
        if id(value) not in sizes:
            items = [*value, *value.values()] if isinstance(value, dict) else value
            sizes[id(value)] = sum(map(size, items)) + 2 * max(len(items) - 1, 0) + 2
        return sizes[id(value)]

    TEMPLATE_TEXT.check(size(collection))
    return collection


class _Evaluation:
    def __init__(self, variables: Variables) -> None:
        self.variables = variables
        self.locals: dict[str, object] = {}
        self.rounds = self.ranged = 0

    def text(self, node: Any) -> str:
        match node:
            case airspeed.Block():
                return _joined(self.text(child) for child in node.children)
            case airspeed.Text() | airspeed.FallthroughHashText():
                return reveal(node.text)
            case airspeed.FormalReference():
                value = self.reference(node)
                if value is None and not node.silent:
                    raise ProjectError(f"'{reveal(node.my_text())}' is null", hint="Write $! to allow that.")
                return "" if value is None else marked_text(value)
            case airspeed.IfDirective():
                return self.branch(node)
            case airspeed.ForeachDirective():
                return self.loop(node)
            case airspeed.SetDirective() if len(node.terms) == 1:
                self.locals[node.terms[0]] = self.value(node.value)
                return ""
            case airspeed.Comment():
                return ""
        raise ProjectError(f"'{reveal(node.my_text())}' is not supported in templates")

    def branch(self, node: Any) -> str:
        for case in [node, *node.elseifs]:
            condition = self.condition(case.condition)
            if is_unknown(condition):
                return one_of(node.my_text(), condition, self.mentioned(node))
            if condition:
                return self.text(case.block)
        return self.text(node.else_block.block) if isinstance(node.else_block, airspeed.ElseBlock) else ""

    def mentioned(self, node: Any) -> list[str]:
        """What the branches of an undecided `#if` give, since any of them may be taken."""
        otherwise = [node.else_block] if isinstance(node.else_block, airspeed.ElseBlock) else []
        texts = []
        for case in [node, *node.elseifs, *otherwise]:
            try:
                texts.append(self.text(case.block))
            except Undefined:
                continue
        TEMPLATE_TEXT.check(sum(map(len, texts)))
        return texts if otherwise else [*texts, ""]

    def loop(self, node: Any) -> str:
        items = self.value(node.value)
        if is_unknown(items):
            return derived(node.my_text(), [items])
        items = list(items.values()) if isinstance(items, dict) else items
        if not isinstance(items, list):
            raise ProjectError(f"#foreach needs a list, not '{to_text(items)}'")
        self.rounds += len(items)
        TEMPLATE_ROUNDS.check(self.rounds)
        return _joined(self.each_round(node, items))

    def each_round(self, node: Any, items: list[object]) -> Iterable[str]:
        outer = {name: self.locals[name] for name in (node.loop_var_name, "foreach") if name in self.locals}
        for index, item in enumerate(items):
            last = index == len(items) - 1
            state = {"index": index, "count": index + 1, "first": not index, "last": last, "hasNext": not last}
            self.locals |= {node.loop_var_name: item, "foreach": state}
            yield self.text(node.block)
        self.locals = {k: v for k, v in self.locals.items() if k not in (node.loop_var_name, "foreach")} | outer

    def condition(self, node: Any) -> object:
        """Like `value`, except that a lone undefined variable is false."""
        while not isinstance(node, airspeed.FormalReference):
            if isinstance(node, airspeed.Condition | airspeed.ParenthesizedExpression):
                node = node.calculate.__self__
            elif isinstance(node, airspeed.Value):
                node = node.expression
            elif isinstance(node, airspeed.Expression) and len(node.expression) == 1:
                node = node.expression[0]
            else:
                return self.value(node)
        return self.reference(node, optional=True)

    def value(self, node: Any) -> object:
        match node:
            case airspeed.Value():
                return self.value(node.expression)
            case airspeed.FormalReference():
                return self.reference(node)
            case airspeed.Expression():
                return self.expression(node.expression)
            case airspeed.ParenthesizedExpression() | airspeed.ArrayLiteral():
                return self.value(node.calculate.__self__)
            case airspeed.InterpolatedStringLiteral():
                return self.text(node.block)
            case airspeed.StringLiteral():
                return reveal(node.value)
            case airspeed.UnaryOperatorValue():
                operand = self.condition(node.value)
                return derived("!", [operand]) if is_unknown(operand) else not operand
            case airspeed.ValueList():
                return _bounded([self.value(item) for item in node.values])
            case airspeed.DictionaryLiteral():
                return _bounded({self.key(key): self.value(item) for key, item in node.local_data.items()})
            case airspeed.Range():
                return self.numbers(self.value(node.value1), self.value(node.value2))
        return node.calculate(None, None)

    def key(self, node: Any) -> object:
        if not isinstance(key := self.value(node), Hashable) or isinstance(key, Members):
            raise ProjectError(f"'{to_text(key)}' cannot be the key of a map")
        return key

    def numbers(self, first: object, last: object) -> object:
        if is_unknown(first) or is_unknown(last):
            return derived("..", [first, last])
        try:
            start, end = int(to_text(first)), int(to_text(last))
        except ValueError as error:
            raise ProjectError(f"[{to_text(first)}..{to_text(last)}] needs two integers") from error
        self.ranged += abs(end - start) + 1
        TEMPLATE_RANGES.check(self.ranged)
        return list(range(start, end + 1) if start <= end else range(start, end - 1, -1))

    def expression(self, terms: list[Any], operand: Callable[[Any], object] | None = None) -> object:
        if len(terms) == 1:
            return (operand or self.value)(terms[0])
        # The last of the loosest operators is applied last.
        split = max(range(1, len(terms), 2), key=lambda index: (terms[index].precedence, index))
        symbol = terms[split].my_text().strip()
        symbol = _WORDS.get(symbol, symbol)
        if symbol not in ("&&", "||"):
            return _apply(symbol, self.expression(terms[:split]), self.expression(terms[split + 1 :]))
        left = self.expression(terms[:split], self.condition)
        if not is_unknown(left) and bool(left) == (symbol == "||"):
            return bool(left)
        right = self.expression(terms[split + 1 :], self.condition)
        return derived(symbol, [left, right]) if is_unknown(left) or is_unknown(right) else bool(right)

    def reference(self, node: Any, optional: bool = False) -> object:
        name = node.expression.part.name
        try:
            value = self.locals[name] if name in self.locals else self.variables.lookup(name)
        except Undefined as error:
            if error.name != name or not (optional or node.alternate):
                raise
            value = None
        else:
            value = self.follow(self.index(value, node.expression.part.index), node.expression.subexpression)
        return self.value(node.alternate.expression) if node.alternate and not value else value

    def follow(self, value: object, step: Any) -> object:
        while step is not None and value is not None:
            if isinstance(step.expression, airspeed.ArrayIndex):
                value, step = self.index(value, step.expression), step.subexpression
                continue
            part, step = step.expression.part, step.expression.subexpression
            arguments: Any = None if part.parameters is None else self.value(part.parameters.values)
            value = self.index(access(value, part.name, arguments), part.index)
        return value

    def index(self, value: object, node: Any) -> object:
        return value if node is None else access(value, "get", [self.value(node.index)])
