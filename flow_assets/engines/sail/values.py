"""A typed expression, written in Sail's SQL."""

from __future__ import annotations

import math
import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pyspark.sql.types import DataType, DecimalType, StructField

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t

UNPROVED_START, UNPROVED_END = "<unproved>", "</unproved>"
_LONG = 300
_LONGEST = 400_000
"""How much a rewrite may add. It may repeat its operands, so nested ones grow fast."""


@dataclass(frozen=True)
class Value:
    sql: str
    """It needs no parentheses around it."""
    type: DataType
    nullable: bool = True
    constant: Any = None
    is_literal: bool = False
    is_folded: bool = False
    """Whether it is a literal here, but an expression when Spark types it."""
    may_stop: bool = False
    """Whether it holds a `raise_error`, and so must be computed for no more rows than on Spark."""
    always_stops: bool = False
    unproved: str | None = None
    """What Sail may not compute in it. That does no harm in a branch which is never taken."""
    body: Callable[..., Value] | None = None
    """For a lambda, gives the whole of it and its result type from the types of its parameters."""

    @property
    def is_null(self) -> bool:
        return self.is_literal and self.constant is None

    def proved(self) -> str:
        if self.unproved:
            raise NeedsSpark(self.unproved)
        return self.sql


def computed(template: str, kind: DataType, *operands: Value, nullable: bool | None = None) -> Value:
    """Put the operands into the template. By default, the result may be NULL if one of them may."""
    sql = _filled(template, operands)
    if len(sql) > _LONGEST + sum(len(each.sql) for each in operands):
        raise NeedsSpark("an expression that is nested too deeply")
    return Value(
        sql,
        kind,
        any(each.nullable for each in operands) if nullable is None else nullable,
        may_stop=any(each.may_stop for each in operands),
        unproved=next((each.unproved for each in operands if each.unproved), None),
    )


def _filled(template: str, operands: Sequence[Value]) -> str:
    """A long operand that the template repeats is computed once."""
    # Only a sole operand is sure to be needed, and one inside a lambda may use its parameters.
    bound = {
        at: each
        for at, each in enumerate(operands)
        if _is_long(each)
        and template.count(f"{{{at}}}") > 1
        and not (each.may_stop and len(operands) > 1)
        and "->" not in template
    }
    sql = template.format(*(_parameter(each) if at in bound else each.sql for at, each in enumerate(operands)))
    for each in {each.sql: each for each in bound.values()}.values():
        sql = _binding(each, sql)
    return sql


def once(value: Value, use: Callable[[Value], Value]) -> Value:
    """What `use` makes of a value that it needs in every row, and may repeat."""
    if not _is_long(value):
        return use(value)
    result = use(replace(value, sql=_parameter(value), may_stop=False, always_stops=False))
    if result.is_literal:
        return use(value)
    return replace(result, sql=_binding(value, result.sql), may_stop=value.may_stop or result.may_stop)


def _is_long(value: Value) -> bool:
    return len(value.sql) >= _LONG and not (value.is_literal or value.type == t.VOID or t.is_nested(value.type))


def _parameter(value: Value) -> str:
    return f"v{zlib.crc32(value.sql.encode(errors='replace'))}_{len(value.sql)}"


def _binding(value: Value, body: str) -> str:
    """SQL that passes the value to the body as a lambda's parameter."""
    # Without the cast, Sail fails if it finds out later that the value is never NULL.
    return f"transform(CAST(array({value.sql}) AS ARRAY<{t.spelled(value.type)}>), {_parameter(value)} -> {body})[0]"


def slots(count: int, separator: str = ", ") -> str:
    return separator.join(f"{{{index}}}" for index in range(count))


def unproved(what: str, kind: DataType) -> Value:
    return Value("NULL", kind, unproved=what)


def hand_over(what: str, kind: DataType) -> str:
    """SQL that sends the work to Spark when a row gets to it. It is for values that a rewrite does not cover."""
    return f"CAST(raise_error({text(UNPROVED_START + what + UNPROVED_END)}) AS {t.spelled(kind)})"


def only_if(condition: str, what: str, value: Value) -> Value:
    """The value, as long as it is NULL or meets the condition, in which `{0}` stands for it."""
    if value.is_null:
        return value
    return computed(f"CASE WHEN NOT ({condition}) THEN {hand_over(what, value.type)} ELSE {{0}} END", value.type, value)


def opaque(sql: str, kind: DataType) -> str:
    """Sail drops a cast that is compared with a literal, even one that changes values. This hides it."""
    return f"nullif({sql}, CAST(NULL AS {t.spelled(kind)}))"


def tried(sql: str, kind: DataType) -> str:
    """SQL for a cast that may round, and that gives NULL for what does not fit."""
    return opaque(f"try_cast({sql} AS {t.spelled(kind)})", kind)


def member(struct: Value, field: StructField) -> Value:
    # Sail gives whatever lies in the field of a struct that is NULL.
    template = f"CASE WHEN {{0}} IS NOT NULL THEN ({{0}})[{text(field.name)}] END"
    return computed(template, field.dataType, struct, nullable=struct.nullable or field.nullable)


def text(value: str) -> str:
    """A text literal. It holds no braces, so that it can stand in a template."""
    return "'" + re.sub(r"[\x00-\x1f\x7f\\'{}]", lambda match: f"\\u{ord(match[0]):04x}", value) + "'"


def literal(value: Any, kind: DataType) -> Value:
    return Value(_literal_sql(value, kind), kind, value is None, value, is_literal=True)


def _literal_sql(value: Any, kind: DataType) -> str:
    if value is None:
        return "NULL" if kind == t.VOID else f"CAST(NULL AS {t.spelled(kind)})"
    if kind == t.STRING:
        return text(value)
    if kind == t.BOOLEAN:
        return str(value).upper()
    if kind == t.INT and value >= 0:
        return str(value)
    if kind == t.BINARY:
        return f"X'{value.hex()}'"
    if kind == t.DATE:
        return f"date_from_unix_date(CAST('{value}' AS INT))"
    if kind in t.MOMENTS:
        return f"CAST(timestamp_micros(CAST('{value}' AS BIGINT)) AS {t.spelled(kind)})"
    if kind in t.FLOATS and not math.isfinite(value):
        value = "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return f"CAST('{format(value, 'f') if isinstance(kind, DecimalType) else value}' AS {t.spelled(kind)})"


TRUE, FALSE = literal(True, t.BOOLEAN), literal(False, t.BOOLEAN)


def as_key(value: Value, is_ordered: bool = False) -> Value:
    """The value in a form that Sail compares, groups and sorts as Spark does: with one NaN and one zero."""
    kind = value.type
    if kind in t.FLOATS:
        if value.is_literal and value.constant:
            return value
        nan, zero = literal(math.nan, kind).sql, literal(0.0, kind).sql
        return computed(
            f"CASE WHEN isnan({{0}}) THEN {nan} WHEN abs({{0}}) = {zero} THEN {zero} ELSE {{0}} END", kind, value
        )
    if t.is_nested(kind) and (is_ordered or any(each in t.FLOATS or t.is_nested(each) for each in t.leaves(kind))):
        return replace(value, unproved=f"comparing values of {kind.simpleString()}")
    return value
