"""Puts a guard around each expression that may lose a value: a failed cast, an impossible date, an overflow.

ANSI mode would stop at these too, but also at what loses nothing, and it changes other values and types in silence.
A guard only adds a condition, so whatever passes keeps Flowman's value and type.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from flow_assets.core.sql_guards import functions
from flow_assets.core.sql_guards.casts import cast_or_null, is_lossless
from flow_assets.core.sql_guards.conditions import FALSE, TRUE, Operand, both, choice, either
from flow_assets.core.sql_guards.syntax import Kind, SqlNode, parse
from flow_assets.core.sql_guards.types import Family, Types

_TRY = {"+": "try_add", "-": "try_subtract", "*": "try_multiply"}
_LITERALS = (Kind.NUMBER, Kind.TEXT)
_NAN = re.compile(r"""(?i)['"]nan['"]""")
_MOST_SHOWN = 4

OnLoss = Callable[[str, Sequence[str], bool], str]
"""Gives the SQL in place of a lost value: from the expression, its operands as text, and whether it is constant."""


@dataclass(frozen=True)
class Guards:
    text: str
    types: Types
    on_loss: OnLoss
    in_conditions: bool = False
    """Whether the operands that a condition repeats are guarded too. That is longer, but matches a GROUP BY."""
    nan_is_null: bool = False
    """Whether NaN counts as NULL in comparisons. Spark ranks it above all numbers."""

    def applied(self) -> str:
        return self._guarded(parse(self.text))

    def _source(self, node: SqlNode) -> str:
        return self.text[node.start : node.end]

    def _repeated(self, node: SqlNode) -> str:
        text = self._guarded(node) if self.in_conditions else self._source(node)
        return text if node.kind in (Kind.NAME, Kind.NUMBER, Kind.CAST, Kind.CALL) else f"({text})"

    def _operand(self, node: SqlNode) -> Operand:
        return Operand(self._repeated(node), self.types.of(node))

    def _inside(self, node: SqlNode) -> str:
        return node.spelled(self.text, self._guarded)

    def _guarded(self, node: SqlNode) -> str:
        match node.kind:
            case Kind.CAST:
                guarded = self._cast(node, node.name)
            case Kind.CALL:
                guarded = self._call(node)
            case Kind.OPERATION if node.name in _TRY:
                guarded = self._arithmetic(node)
            case Kind.OPERATION if node.name in ("/", "%", "div"):
                guarded = self._division(node)
            case Kind.COMPARISON:
                guarded = self._comparison(node)
            case _:
                guarded = self._inside(node)
        if guarded == self._source(node):
            return guarded
        # A keyword may touch it, as in `THEN(a + b) * 2`.
        space = " " if self.text[node.start - 1 : node.start].isalnum() else ""
        name = node.lacks_alias and _name_of_cast(node)
        return f"{space}{guarded} AS {name}" if name else space + guarded

    def _unless(self, fails: str, node: SqlNode, operands: Sequence[SqlNode], value: str) -> str:
        shown = [self._operand(each).text for each in operands if each.kind not in _LITERALS][:_MOST_SHOWN]
        return choice(fails, self.on_loss(self._source(node), shown, node.is_constant), value)

    def _present(self, operands: Sequence[SqlNode]) -> str:
        return both(*(self._operand(each).is_present for each in operands if each.kind is not Kind.NUMBER))

    def _has_text(self, operands: Sequence[SqlNode]) -> str:
        return either(*(self._operand(each).is_text for each in operands))

    def _unless_null(self, node: SqlNode, operands: Sequence[SqlNode], value: str, may_fail: str = TRUE) -> str:
        """Guard an expression that gives NULL when it fails. The guard costs nothing until then."""
        fails = both(may_fail, self._present(operands))
        return value if fails == FALSE else f"coalesce({value}, {self._unless(fails, node, operands, 'NULL')})"

    def _cast(self, node: SqlNode, type_name: str) -> str:
        part = node.parts[0]
        if is_lossless(type_name) or self._source(part).lower() == "null":
            return self._inside(node)
        cast = cast_or_null(self._guarded(part), self._operand(part), type_name, node.is_constant)
        return self._unless_null(node, [part], cast)

    def _call(self, node: SqlNode) -> str:
        name, arguments = node.name, node.arguments
        if name in functions.CASTS and len(node.parts) == 1:
            return self._cast(node, name)
        if name in functions.NULL_ON_FAILURE and arguments:
            operands = arguments[name in functions.WITH_UNIT and len(arguments) == 3 :]
            is_safe = all(self.types.of(each) is Family.MOMENT for each in operands)
            call = self._unless_null(node, operands, self._inside(node), FALSE if is_safe else TRUE)
            return self._unless(self._date_overflows(node), node, operands, call)
        places = functions.NUMBERS_AT.get(name, ())
        numbers = [each for at, each in enumerate(arguments) if name in functions.OF_NUMBERS or at in places]
        if not numbers:
            return self._inside(node)
        call = node.spelled(self.text, lambda p: self._number(p, node) if p in numbers else self._guarded(p))
        if name in functions.TOTALS:
            return self._unless(self._total_overflows(node), node, [], call)
        return self._unless(self._result_overflows(node), node, arguments, call)

    def _date_overflows(self, call: SqlNode) -> str:
        """A date is a 32-bit count of days, which wraps around."""
        if call.name not in ("date_add", "dateadd", "date_sub") or len(call.arguments) != 2:
            return FALSE
        day, days = map(self._operand, call.arguments)
        if call.arguments[1].kind is Kind.NUMBER and len(days.sql) < 10:
            return FALSE
        return (
            f"abs(unix_date(date({day.sql})) {'-' if call.name == 'date_sub' else '+'} bigint({days.sql})) >= {2**31}"
        )

    def _result_overflows(self, call: SqlNode) -> str:
        value, *rest = map(self._operand, call.arguments)
        if call.name in ("abs", "negative"):
            overflows = f"try_multiply({value.sql}, -1Y) IS NULL AND {value.sql} IS NOT NULL"
            return both(value.is_a(Family.INTEGER), overflows)
        if call.name in ("ceil", "ceiling", "floor") and not rest:
            return both(value.is_a(Family.FLOATING, Family.TEXT), f"abs(double({value.sql})) > {2**63}D")
        if call.name in ("round", "bround") and rest and "-" in rest[0].sql:
            # An integer that wraps around changes its sign.
            return f"sign({call.name}({value.sql}, {rest[0].sql})) * sign({value.sql}) < 0"
        return FALSE

    def _number(self, argument: SqlNode, call: SqlNode) -> str:
        is_computed = argument.kind is Kind.OPERATION and argument.name != "||"
        if is_computed or (argument.is_constant and argument.kind is not Kind.TEXT):
            return self._guarded(argument)
        value = self._operand(argument)
        fails = both(value.is_text, f"double({value.text}) IS NULL", value.is_filled)
        return self._unless(fails, call, [argument], self._guarded(argument))

    def _total_overflows(self, node: SqlNode) -> str:
        rest = node.spelled(self.text, self._guarded if self.in_conditions else self._source)[len(node.name) :]
        total = Operand(node.name + rest, self.types.of(node.arguments[0]))
        # A total has ten more digits than its operand, as far as a decimal can.
        is_full = f"startswith(typeof({total.sql}), 'decimal(38')"
        of_decimals = both(total.is_a(Family.DECIMAL), is_full, f"{total.sql} IS NULL", f"count{rest} > 0")
        of_integers = both(total.is_a(Family.INTEGER), f"try_sum{rest} IS NULL", f"{total.sql} IS NOT NULL")
        return either(of_decimals, of_integers) if node.name == "sum" else of_decimals

    def _division(self, node: SqlNode) -> str:
        """Guard a division. Only decimals overflow, and a division by zero loses nothing."""
        result = Operand(node.spelled(self.text, self._repeated), self.types.of(node))
        may_fail = either(result.is_a(Family.DECIMAL), self._has_text(node.parts))
        is_zero = f"double({self._operand(node.parts[1]).text}) <=> 0D"
        return self._unless_null(node, node.parts, self._inside(node), both(may_fail, f"NOT {is_zero}"))

    def _arithmetic(self, node: SqlNode) -> str:
        """Guard a whole sum or product at once. A guard for each step would grow with the square of its length."""
        terms, value = list(_terms(node)), self._of_terms(node, self._guarded)
        if all(term.kind is Kind.NUMBER for term in terms) and _are_small([self._source(term) for term in terms]):
            return value
        # A step of integers may overflow before a later one makes it a decimal or a double.
        families = {self.types.of(step) for step in _steps(node)}
        if families <= {Family.FLOATING, Family.DECIMAL}:
            return self._unless_null(node, terms, value, TRUE if Family.DECIMAL in families else FALSE)
        return self._unless(both(f"{self._with_try_functions(node)} IS NULL", self._present(terms)), node, terms, value)

    def _of_terms(self, node: SqlNode, term: Callable[[SqlNode], str]) -> str:
        return node.spelled(self.text, lambda part: self._of_terms(part, term)) if _is_step(node) else term(node)

    def _with_try_functions(self, node: SqlNode) -> str:
        if not _is_step(node):
            return self._repeated(node)
        operands = list(map(self._with_try_functions, node.parts))
        if len(operands) == 2:
            return f"{_TRY[node.name]}({', '.join(operands)})"
        return f"try_multiply({operands[0]}, -1Y)" if node.name == "-" else operands[0]

    def _comparison(self, node: SqlNode) -> str:
        """Guard a comparison. Literals stay as they are, since Spark pads only those to a `char` column's length."""
        first, second = node.parts[:2]
        bad_dates = [
            both(self._operand(second if side is first else first).is_a(Family.MOMENT), f"timestamp({text}) IS NULL")
            for side in node.parts
            if side.kind is Kind.TEXT and node.name != "in" and _may_be_bad_date((text := self._source(side))[1:-1])
        ]
        return self._unless(either(*bad_dates), node, [], node.spelled(self.text, partial(self._side, node)))

    def _side(self, comparison: SqlNode, side: SqlNode) -> str:
        is_list = comparison.name == "in" and side.kind is Kind.PARENTHESES
        if not self.nan_is_null or is_list or side.kind in _LITERALS or _NAN.search(self._source(comparison)):
            return self._guarded(side)
        return choice(self._operand(side).is_nan, "NULL", self._guarded(side))


def _is_step(node: SqlNode) -> bool:
    if node.kind is Kind.PARENTHESES:
        return _is_step(node.parts[0])
    return node.kind is Kind.OPERATION and node.name in _TRY


def _steps(node: SqlNode) -> Iterator[SqlNode]:
    if _is_step(node):
        yield node
        for part in node.parts:
            yield from _steps(part)


def _terms(node: SqlNode) -> Iterator[SqlNode]:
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


def _name_of_cast(node: SqlNode) -> str | None:
    """Spark names the cast of a column after that column, and other parts of the query may use the name."""
    while node.kind in (Kind.CAST, Kind.PARENTHESES) or (node.name in functions.CASTS and len(node.parts) == 1):
        node = node.parts[0]
    return node.name if node.kind is Kind.NAME else None
