"""Comparisons, conditions and branches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial

from pyspark.sql.types import DataType, DecimalType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.casts import cast
from flow_assets.engines.sail.functions.table import entry
from flow_assets.engines.sail.values import FALSE, TRUE, Value, as_key, computed, literal, once, opaque, slots, unproved

_COMPARISONS = {"= ==": "=", "!= <>": "<>", "<": "<", "<=": "<=", ">": ">", ">=": ">=", "<=> equal_null": "<=>"}


def beside_decimal(value: Value, other: Value) -> Value:
    """Beside a decimal, an integer literal has just the digits that it needs."""
    is_written = value.constant is not None and not value.is_folded
    if isinstance(other.type, DecimalType) and value.type in (t.SHORT, t.INT, t.LONG) and is_written:
        return replace(literal(Decimal(value.constant), DecimalType(len(str(abs(value.constant))), 0)), nullable=True)
    return value


def comparable(left: Value, right: Value) -> tuple[Value, Value]:
    """Both sides in the type that Spark compares them in."""
    left, right = beside_decimal(left, right), beside_decimal(right, left)
    if t.STRING in (left.type, right.type) and t.VOID not in (left.type, right.type):
        kind = right.type if left.type == t.STRING else left.type
        kind = t.DOUBLE if isinstance(kind, DecimalType) and kind.scale else kind
    else:
        kind = t.common_type([left.type, right.type])
        _require_exact(kind, left.type, right.type)
    kind = t.INT if kind == t.VOID else kind
    return as_key(cast(left, kind), is_ordered=True), as_key(cast(right, kind), is_ordered=True)


def _require_exact(common: DataType, *kinds: DataType) -> None:
    if isinstance(common, DecimalType) and any(isinstance(k, DecimalType) and k.scale > common.scale for k in kinds):
        raise NeedsSpark("comparing decimals that together have more than 38 digits")


def _compared(operator: str, left: Value, right: Value) -> Value:
    nullable = False if operator == "<=>" else None
    return computed(f"({{0}} {operator} {{1}})", t.BOOLEAN, *comparable(left, right), nullable=nullable)


for _names, _operator in _COMPARISONS.items():
    entry(_names, "plain plain")(partial(_compared, _operator))


@entry("in", "plain plain plain*")
def _in(*values: Value) -> Value:
    kind = t.common_type(each.type for each in values)
    _require_exact(kind, *(each.type for each in values))
    value, *items = (as_key(cast(each, t.INT if kind == t.VOID else kind)) for each in values)
    if kind in t.FLOATS and not all(each.is_literal and each.constant for each in values[1:]):
        # Whether Spark tells -0.0 from 0.0 here depends on the length of the list.
        return unproved("`in` with a floating-point zero", t.BOOLEAN) if len(items) > 10 else _any_equal(value, items)
    if not all(each.is_literal and not each.is_null for each in values[1:]):
        return _any_equal(value, items)
    # Sail's optimizer merges lists of the same operand, and forgets NULL as it does so.
    listed = f"CASE WHEN {{0}} IS NOT NULL THEN {{0}} IN ({slots(len(values)).partition(', ')[2]}) END"
    return computed(listed, t.BOOLEAN, value, *items)


def _any_equal(value: Value, items: list[Value]) -> Value:
    tests = [f"{{0}} = {{{index + 1}}}" for index in range(len(items))]
    found = " ".join(f"WHEN {test} THEN TRUE" for test in tests)
    known = " AND ".join(f"{{{index}}} IS NOT NULL" for index in range(len(items) + 1))
    return computed(f"CASE {found} WHEN {known} THEN FALSE END", t.BOOLEAN, value, *items)


@entry("between", "plain plain plain")
def _between(value: Value, low: Value, high: Value) -> Value:
    return both(_compared(">=", value, low), _compared("<=", value, high))


def _connected(operator: str, decisive: Value, left: Value, right: Value) -> Value:
    nullable = left.nullable or right.nullable
    if left.constant is decisive.constant or (right.constant is decisive.constant and not left.may_stop):
        return replace(decisive, nullable=nullable)
    if left.constant is not None or right.constant is (not decisive.constant):
        return replace(right if left.constant is not None else left, nullable=nullable)
    plain = f"({{0}} {operator} {{1}})"
    if operator == "OR" and " AND " not in left.sql + right.sql:
        # Sail would make a list of `x = 1 OR x = 2`, and merge it with the next. See `_in`.
        plain = opaque(plain, t.BOOLEAN)
    # Spark leaves out the right side where the left decides.
    lazy = _lazy_truth([f"{{0}} = {decisive.sql}", decisive.sql, plain])
    return computed(lazy if right.may_stop else plain, t.BOOLEAN, left, right)


def _branches(parts: Sequence[str]) -> str:
    branches = " ".join(f"WHEN {parts[at]} THEN {parts[at + 1]}" for at in range(0, len(parts) - 1, 2))
    return f"CASE {branches} ELSE {parts[-1]} END"


def _lazy_truth(parts: Sequence[str]) -> str:
    """Sail would turn a CASE of booleans into AND and OR, which compute every branch. It leaves one of numbers."""
    numbers = [f"CAST({part} AS INT)" if at % 2 or at == len(parts) - 1 else part for at, part in enumerate(parts)]
    return f"CAST({_branches(numbers)} AS BOOLEAN)"


both = entry("and", "boolean boolean")(partial(_connected, "AND", FALSE))
entry("or", "boolean boolean")(partial(_connected, "OR", TRUE))


@entry("not !", "boolean")
def _not(value: Value) -> Value:
    if value.constant is not None:
        return replace(literal(not value.constant, t.BOOLEAN), nullable=value.nullable)
    # Sail would turn the negation of an AND into an OR, with the same risk.
    return computed(f"(NOT {opaque('{0}', t.BOOLEAN)})", t.BOOLEAN, value)


@entry("isnull", "any")
def _is_null(value: Value) -> Value:
    return literal(value.is_null, t.BOOLEAN) if value.is_literal else _tested("IS NULL", value)


@entry("isnotnull", "any")
def _is_not_null(value: Value) -> Value:
    is_known = value.is_literal or (t.is_interval(value.type) and value.constant is not None)
    return literal(not value.is_null, t.BOOLEAN) if is_known else _tested("IS NOT NULL", value)


def _tested(test: str, value: Value) -> Value:
    return computed(f"({{0}} {test})", t.BOOLEAN, value, nullable=False)


@entry("when", "condition any any*")
def case(*parts: Value) -> Value:
    """Conditions and results in turns, and maybe a last result for all other rows."""
    conditions, results = list(parts[:-1:2]), [*parts[1::2], parts[-1] if len(parts) % 2 else literal(None, t.VOID)]
    if any(each.type != t.BOOLEAN for each in conditions):
        raise NeedsSpark("a condition that is no boolean")
    kind, nullable = t.common_type(each.type for each in results), any(each.nullable for each in results)
    live: list[Value] = []
    for condition, result in zip([*conditions, TRUE], results, strict=True):
        if condition.constant is True:
            live.append(cast(result, kind))
            break
        if not condition.is_literal:
            live += [condition, cast(result, kind)]
    if len(live) == 1:
        return replace(live[0], type=kind, nullable=nullable)
    spelled = _lazy_truth if kind == t.BOOLEAN and any(each.may_stop for each in live[1:]) else _branches
    return computed(spelled(slots(len(live)).split(", ")), kind, *live, nullable=nullable)


entry("if", "boolean any any")(case)


@entry("nvl ifnull", "any any")
@entry("coalesce", "any any*")
def coalesce(*values: Value) -> Value:
    kind = t.common_type(each.type for each in values)
    live = [cast(each, kind) for each in values if not each.is_null] or [literal(None, kind)]
    template, nullable = f"coalesce({slots(len(live))})" if live[1:] else "{0}", all(each.nullable for each in live)
    # Sail repeats the first value, which is costly where that is such a call itself.
    first, *rest = live
    if rest and first.sql.count("coalesce(") > 1:
        return once(first, lambda same: computed(template, kind, same, *rest, nullable=nullable))
    return computed(template, kind, *live, nullable=nullable)


@entry("nullif", "plain plain")
def _null_if(value: Value, other: Value) -> Value:
    return once(value, lambda same: case(_compared("=", same, other), literal(None, value.type), same))


@entry("nvl2", "any any any")
def _if_present(value: Value, present: Value, absent: Value) -> Value:
    return case(_is_not_null(value), present, absent)


def _extreme(name: str, *values: Value) -> Value:
    kind = t.common_type(each.type for each in values)
    if kind == t.VOID or (kind == t.STRING and any(each.type not in (t.STRING, t.VOID) for each in values)):
        raise NeedsSpark(f"`{name}` of these types")
    cast_values = [cast(each, kind) for each in values]
    if kind not in t.FLOATS:
        return computed(
            f"{name}({slots(len(values))})", kind, *cast_values, nullable=all(v.nullable for v in cast_values)
        )
    best, *others = cast_values
    for other in others:
        wins = _compared(">" if name == "greatest" else "<", other, best)
        template = "CASE WHEN {0} IS NULL OR {2} THEN {1} ELSE {0} END"
        best = computed(template, kind, best, other, wins, nullable=best.nullable and other.nullable)
    return best


for _name in ("greatest", "least"):
    entry(_name, "plain plain plain*")(partial(_extreme, _name))


@entry("typeof", "any")
def _type_of(value: Value) -> Value:
    return literal(value.type.simpleString(), t.STRING)


@entry("raise_error", "string")
def _raise(message: Value) -> Value:
    # With `rand`, the optimizer does not move it to where it would see rows that a filter takes out.
    raising = computed("raise_error(CASE WHEN rand() < 2 THEN {0} END)", t.VOID, message, nullable=True)
    return replace(raising, may_stop=True, always_stops=True)


@entry("to_number", "string =text")
def _stop_in_a_constant(message: Value, number_format: Value) -> Value:
    """The guards of constants raise their error by reading its text as a number."""
    if number_format.constant != "9" or "'<lost>" not in message.sql[:60]:
        raise NeedsSpark("`to_number`")
    return cast(_raise(message), DecimalType(1, 0))
