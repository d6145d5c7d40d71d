"""The entries of the table, and how a call finds its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TypeVar

from pyspark.sql.types import ArrayType, DataType, DecimalType, MapType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.casts import cast
from flow_assets.engines.sail.values import Value, computed

R = TypeVar("R", bound=Callable[..., Value])


class Role(Enum):
    SCALAR = auto()
    AGGREGATE = auto()
    """Its rewrite first gets an `Aggregator`. It can be used over a window too."""
    WINDOW = auto()


def _cast_to(to: DataType, takes: Callable[[DataType], bool]) -> Callable[[Value], Value | None]:
    """Spark's implicit cast."""
    return lambda value: cast(value, to) if value.type in (to, t.VOID) or takes(value.type) else None


def _as_is(takes: Callable[[DataType], bool]) -> Callable[[Value], Value | None]:
    return lambda value: value if takes(value.type) and not value.body else None


def _literal(kind: DataType) -> Callable[[Value], Value | None]:
    return lambda value: value if value.type == kind and value.constant is not None else None


def _is_numeric(kind: DataType) -> bool:
    return t.is_number(kind) or kind == t.STRING


def _number(value: Value) -> Value | None:
    return value if t.is_number(value.type) else cast(value, t.DOUBLE) if value.type in (t.STRING, t.VOID) else None


PARAMETERS: dict[str, Callable[[Value], Value | None]] = {
    "any": _as_is(lambda _: True),
    "plain": _as_is(lambda kind: not t.is_nested(kind)),
    "array": _as_is(lambda kind: isinstance(kind, ArrayType)),
    "map": _as_is(lambda kind: isinstance(kind, MapType)),
    "binary": _as_is(lambda kind: kind == t.BINARY),
    "condition": _as_is(lambda kind: kind == t.BOOLEAN),
    "exact": _as_is(lambda kind: not t.is_nested(kind) and kind not in (t.VOID, *t.FLOATS)),
    "interval": lambda value: value if t.is_interval(value.type) and value.constant is not None else None,
    "moment": _as_is(lambda kind: kind in t.MOMENTS),
    "integer": _as_is(lambda kind: kind in t.INTEGERS),
    "decimal": _as_is(lambda kind: isinstance(kind, DecimalType)),
    "floating": _as_is(lambda kind: kind in t.FLOATS),
    "day": _as_is(lambda kind: kind == t.DATE),
    "number": _number,
    "boolean": _cast_to(t.BOOLEAN, lambda _: False),
    "text": _cast_to(t.STRING, lambda kind: t.is_number(kind) or kind in (t.BOOLEAN, *t.MOMENTS)),
    "bytes": _cast_to(t.BINARY, lambda kind: kind == t.STRING),
    "string": _cast_to(t.STRING, lambda _: False),
    "int": _cast_to(t.INT, _is_numeric),
    "small": _cast_to(t.INT, lambda kind: kind in (t.BYTE, t.SHORT)),
    "long": _cast_to(t.LONG, lambda kind: kind in t.INTEGERS),
    "double": _cast_to(t.DOUBLE, _is_numeric),
    "date": _cast_to(t.DATE, lambda kind: kind in (t.STRING, *t.MOMENTS)),
    "timestamp": _cast_to(t.TIMESTAMP, lambda kind: kind in (t.STRING, *t.MOMENTS)),
    "=text": _literal(t.STRING),
    "=int": _literal(t.INT),
    "=boolean": _literal(t.BOOLEAN),
    "lambda": lambda value: value if value.body else None,
}
"""What each sort of parameter makes of an argument, or None if it does not take it. `=` asks for a literal."""


@dataclass(frozen=True)
class Entry:
    name: str
    signature: str
    """Its parameters. `?` follows one that may be left out, and `*` the last if it may be repeated or left out."""
    rewrite: Callable[..., Value]
    role: Role = Role.SCALAR
    in_sql: bool = True
    """False where the answer depends on the order of rows. Our own code may use it to pick an example."""

    def fitted(self, arguments: Sequence[Value]) -> list[Value] | None:
        sorts = self.signature.split()
        if sorts and sorts[-1].endswith("*"):
            sorts += sorts[-1:] * (len(arguments) - len(sorts))
        if not sum(sort[-1] not in "?*" for sort in sorts) <= len(arguments) <= len(sorts):
            return None
        fitted = [PARAMETERS[sort.rstrip("?*")](each) for sort, each in zip(sorts, arguments, strict=False)]
        return [each for each in fitted if each] if all(fitted) else None


TABLE: dict[str, list[Entry]] = defaultdict(list)


def entry(names: str, signature: str, role: Role = Role.SCALAR, in_sql: bool = True) -> Callable[[R], R]:
    """Add a function whose rewrite gets the arguments, cast as the signature says."""

    def add(rewrite: R) -> R:
        for name in names.split():
            TABLE[name].append(Entry(name, signature, rewrite, role, in_sql))
        return rewrite

    return add


def template(names: str, signature: str, result: DataType, sql: str, nullable: bool | None = None) -> None:
    """Add a function whose rewrite is one piece of SQL."""
    entry(names, signature)(lambda *arguments: computed(sql, result, *arguments, nullable=nullable))


def entry_for(name: str, arguments: Sequence[Value], is_sql: bool = True) -> tuple[Entry, list[Value]]:
    if not (entries := [each for each in TABLE.get(name, ()) if each.in_sql or not is_sql]):
        raise NeedsSpark(f"`{name}`")
    for each in entries:
        if (fitted := each.fitted(arguments)) is not None:
            return each, fitted
    raise NeedsSpark(f"`{name}` of {', '.join(each.type.simpleString() for each in arguments) or 'nothing'}")


def call(name: str, *arguments: Value) -> Value:
    """Apply a scalar function of the table."""
    found, fitted = entry_for(name, arguments, is_sql=False)
    return found.rewrite(*fitted)
