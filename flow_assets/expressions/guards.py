"""Puts a guard around each expression that may lose a value: a failed cast, an impossible date, an overflow.

ANSI mode would stop at these too, but also at what loses nothing, and it changes other values and types in silence.
A guard only adds a condition, so whatever passes keeps Flowman's value and type. Where the condition depends on a type
it asks `typeof`, which Spark works out before it reads a row.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from flow_assets.expressions import functions
from flow_assets.expressions.syntax import Kind, Node, parse

_TRY = {"+": "try_add", "-": "try_subtract", "*": "try_multiply"}
_LITERALS = (Kind.NUMBER, Kind.TEXT)
_MOST_SHOWN = 4

OnLoss = Callable[[str, Sequence[str], bool], str]
"""Gives the SQL to evaluate in place of a lost value: from the expression, its operands, and whether it is constant."""


@dataclass(frozen=True)
class Guards:
    text: str
    on_loss: OnLoss
    in_conditions: bool = False
    """Whether the operands that a condition repeats are guarded too. That is longer, but matches a GROUP BY."""
    nan_is_null: bool = False
    """In comparisons, where Spark has it above all numbers."""

    def applied(self) -> str:
        return self._guarded(parse(self.text))

    def _source(self, node: Node) -> str:
        return self.text[node.start : node.end]

    def _again(self, node: Node) -> str:
        return f"({self._guarded(node) if self.in_conditions else self._source(node)})"

    def _inside(self, node: Node) -> str:
        return node.spelled(self.text, self._guarded)

    def _guarded(self, node: Node) -> str:
        match node.kind:
            case Kind.CAST:
                guarded = self._cast(node, node.name)
            case Kind.CALL:
                guarded = self._call(node)
            case Kind.OPERATION if node.name in _TRY:
                guarded = self._arithmetic(node)
            case Kind.OPERATION if node.name in ("/", "%", "div"):
                divisor = self._again(node.parts[1])
                guarded = self._unless_null(
                    node, self._inside(node), node.parts, f"NOT double(string({divisor})) <=> 0D"
                )
            case Kind.COMPARISON:
                guarded = node.spelled(self.text, lambda side: self._compared(side, node))
            case _:
                guarded = self._inside(node)
        name = node.lacks_alias and guarded != self._source(node) and _name_of_cast(node)
        return f"{guarded} AS {name}" if name else guarded

    def _lost(self, node: Node, operands: Sequence[Node]) -> str:
        shown = [each for each in operands if each.kind not in _LITERALS][:_MOST_SHOWN]
        return self.on_loss(self._source(node), [*map(self._again, shown)], node.is_constant)

    def _present(self, operands: Sequence[Node]) -> list[str]:
        """Blank text holds no value to lose."""
        return [_is_present(self._again(each)) for each in operands if each.kind is not Kind.NUMBER]

    def _unless_null(self, node: Node, value: str, operands: Sequence[Node], *conditions: str) -> str:
        """For what gives NULL when it fails. It costs nothing until then."""
        fails = " AND ".join([*conditions, *self._present(operands)]) or "true"
        return f"coalesce({value}, CASE WHEN {fails} THEN {self._lost(node, operands)} END)"

    def _cast(self, node: Node, type_name: str) -> str:
        operand = node.parts[0]
        if _first_word(type_name) in functions.LOSSLESS_TYPES or self._source(operand).lower() == "null":
            return self._inside(node)
        value = self._guarded(operand)
        if changes := _changed_by_cast(self._again(operand), type_name, node.is_constant):
            value = f"CASE WHEN {changes} THEN NULL ELSE {value} END"
        return self._unless_null(node, f"CAST({value} AS {type_name})", [operand])

    def _call(self, node: Node) -> str:
        name, arguments = node.name, node.arguments
        if name in functions.CASTS and len(node.parts) == 1:
            return self._cast(node, name)
        if name in functions.NULL_ON_FAILURE and arguments:
            has_unit = name in functions.WITH_UNIT and len(arguments) == 3
            return self._unless_null(node, self._inside(node), arguments[has_unit:])
        if name not in functions.OF_NUMBERS or not arguments:
            return self._inside(node)
        call = node.spelled(self.text, lambda p: self._number(p, node) if p in arguments else self._guarded(p))
        if name in functions.TOTALS:
            return f"CASE WHEN {self._total_overflows(node)} THEN {self._lost(node, [])} ELSE {call} END"
        if name in ("abs", "negative"):
            value = self._again(arguments[0])
            overflows = f"try_multiply({value}, -1Y) IS NULL AND {_is_present(value)}"
            return f"CASE WHEN {overflows} THEN {self._lost(node, arguments)} ELSE {call} END"
        return call

    def _number(self, argument: Node, call: Node) -> str:
        is_computed = argument.kind is Kind.OPERATION and argument.name != "||"
        if is_computed or (argument.is_constant and argument.kind is not Kind.TEXT):
            return self._guarded(argument)
        value = self._again(argument)
        fails = f"typeof({value}) = 'string' AND double(string({value})) IS NULL AND {_is_present(value)}"
        return f"CASE WHEN {fails} THEN {self._lost(call, [argument])} ELSE {self._guarded(argument)} END"

    def _total_overflows(self, node: Node) -> str:
        rest = node.spelled(self.text, self._guarded if self.in_conditions else self._source)[len(node.name) :]
        total = node.name + rest
        of_decimals = f"startswith(typeof({total}), 'decimal(38') AND {total} IS NULL AND count{rest} > 0"
        of_integers = f"typeof({total}) = 'bigint' AND try_sum{rest} IS NULL AND {total} IS NOT NULL"
        return f"{of_decimals} OR {of_integers}" if node.name == "sum" else of_decimals

    def _arithmetic(self, node: Node) -> str:
        """One guard for a whole sum or product, since one for each step would grow with the square of its length."""
        terms = list(_terms(node))
        value = self._of_terms(node, self._guarded)
        if all(term.kind is Kind.NUMBER for term in terms) and _are_small([self._source(term) for term in terms]):
            return value
        fails = " AND ".join([f"{self._tried(node)} IS NULL", *self._present(terms)])
        return f"CASE WHEN {fails} THEN {self._lost(node, terms)} ELSE {value} END"

    def _of_terms(self, node: Node, term: Callable[[Node], str]) -> str:
        return node.spelled(self.text, lambda part: self._of_terms(part, term)) if _is_step(node) else term(node)

    def _tried(self, node: Node) -> str:
        if not _is_step(node):
            return self._source(node) if node.kind is Kind.NUMBER else self._again(node)
        operands = list(map(self._tried, node.parts))
        if len(operands) == 2:
            return f"{_TRY[node.name]}({', '.join(operands)})"
        return f"try_multiply({operands[0]}, -1Y)" if node.name == "-" else operands[0]

    def _compared(self, side: Node, comparison: Node) -> str:
        value, first = self._guarded(side), comparison.parts[0]
        if comparison.name == "in" and side is not first:
            return value
        other = comparison.parts[1] if side is first else first
        if side.kind is Kind.TEXT and comparison.name != "in" and _may_be_bad_date(self._source(side)[1:-1]):
            kinds = "'date', 'timestamp', 'timestamp_ntz'"
            fails = f"typeof({self._again(other)}) IN ({kinds}) AND timestamp({value}) IS NULL"
            return f"CASE WHEN {fails} THEN {self._lost(comparison, [])} ELSE {value} END"
        is_row = side.kind is Kind.PARENTHESES and side.parts[0].kind is Kind.OTHER and comparison.name == "in"
        if self.nan_is_null and side.kind not in _LITERALS and not is_row and not _names_nan(self._source(comparison)):
            return f"CASE WHEN {_is_nan(self._again(side))} THEN NULL ELSE {value} END"
        return value


def _is_present(value: str) -> str:
    return rf"string({value}) RLIKE r'\S'"


def _is_nan(value: str) -> str:
    # `isnan` takes only numbers, and the hash saves spelling each of them.
    hashes = "hash(double('NaN')), hash(float('NaN'))"
    return f"typeof({value}) IN ('double', 'float') AND hash({value}) IN ({hashes}) AND string({value}) = 'NaN'"


def _names_nan(text: str) -> bool:
    return bool(re.search(r"""(?i)['"]nan['"]""", text))


def _changed_by_cast(value: str, type_name: str, is_constant: bool = False) -> str | None:
    """Where a cast gives another value than its operand's, and not NULL. A number may lose its fraction."""
    name = _first_word(type_name)
    if name in functions.INTEGER_TYPES:
        has_fraction = f"contains(string({value}), '.') AND string({value}) RLIKE '[.]0*[1-9]'"
        # Text is kept from `try_cast`, which throws and catches an exception for every blank.
        return f"IF(typeof({value}) = 'string', {has_fraction}, try_cast({value} AS {name}) IS NULL)"
    if name in ("float", "real"):
        return f"abs(float({value})) = float('inf') AND NOT string({value}) ILIKE '%inf%'"
    # Spark takes no function with a lambda for a constant.
    if name == "array" and not is_constant:
        element = type_name[type_name.index("<") + 1 : -1] if "<" in type_name else "void"
        if _first_word(element) in functions.LOSSLESS_TYPES:
            return None
        fails = f"CAST(_element AS {element}) IS NULL OR {_changed_by_cast('_element', element) or 'false'}"
        return f"exists({value}, _element -> ({fails}) AND {_is_present('_element')})"
    if name in ("array", "map", "struct"):
        # SQL cannot list the members, so the NULLs and blanks are counted in their spelling.
        before = rf"regexp_count(string({value}), r'\bnull\b|[\[{{ ] *(?=[,}}\]])')"
        return rf"regexp_count(string(CAST({value} AS {type_name})), r'\bnull\b') > {before}"
    return None


def _first_word(type_name: str) -> str:
    return re.split(r"\W", type_name.strip().lower())[0]


def _is_step(node: Node) -> bool:
    if node.kind is Kind.PARENTHESES:
        return _is_step(node.parts[0])
    return node.kind is Kind.OPERATION and node.name in _TRY


def _terms(node: Node) -> Iterator[Node]:
    if _is_step(node):
        for part in node.parts:
            yield from _terms(part)
    else:
        yield node


def _are_small(numbers: Sequence[str]) -> bool:
    """Whether no sum or product of them overflows. Spark wants a plain constant in places such as LIMIT."""
    with suppress(ValueError):
        return math.prod(abs(float(number)) + 1 for number in numbers) < 2**31
    return False


def _may_be_bad_date(text: str) -> bool:
    with suppress(ValueError):
        return not (datetime.fromisoformat(text) and text[4] == "-" == text[7])
    return any(map(str.isdigit, text))


def _name_of_cast(node: Node) -> str | None:
    """Spark names the cast of a column after that column, and other parts of the query may use the name."""
    while node.kind in (Kind.CAST, Kind.PARENTHESES) or (node.name in functions.CASTS and len(node.parts) == 1):
        node = node.parts[0]
    return node.name if node.kind is Kind.NAME else None
