"""The names that Spark gives to the columns of a SELECT, and by which its other clauses refer to them."""

from __future__ import annotations

from contextlib import suppress

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import syntax as s
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.planning.resolver import Resolver, given_name
from flow_assets.engines.spark.errors import stop_marks

_OPERATORS = {"+", "-", "*", "/", "%", "=", "<", "<=", ">", ">="}
_SPELLED_AS_CALLED = {
    "abs", "avg", "bool_and", "bool_or", "coalesce", "concat", "count", "count_if", "length", "lower", "max", "max_by",
    "mean", "min", "min_by", "month", "stddev", "stddev_pop", "stddev_samp", "sum", "upper", "var_pop", "var_samp",
    "variance", "year",
}  # fmt: skip
_FUNCTIONS_WITHOUT_PARENTHESES = {
    "current_date", "current_path", "current_time", "current_timestamp", "current_user", "grouping__id",
    "session_user", "user",
}  # fmt: skip


def is_name(node: s.Node, name: str | None) -> bool:
    """Whether the node can only mean a column of this name."""
    if not isinstance(node, s.Name) or name is None or name.lower() in _FUNCTIONS_WITHOUT_PARENTHESES:
        return False
    return node.plan_id is None and [part.lower() for part in node.parts] == [name.lower()]


def position_of(node: s.Node, columns: int) -> int | None:
    """The index of the column that a number in GROUP BY or ORDER BY stands for."""
    if not isinstance(node, s.Literal) or node.type not in t.INTEGERS:
        return None
    if node.type != t.INT or not 1 <= node.value <= columns:
        raise NeedsSpark(f"the position {node.value}")
    return int(node.value) - 1


def name_of(node: s.Node, resolver: Resolver) -> str | None:
    """None where it is not sure."""
    match node:
        case s.Alias() | s.Name():
            return given_name(node)
        case s.Cast(child=s.Name() as name):
            return _spelled(name, resolver)
    return _spelled(node, resolver)


def has_guard(node: s.Node) -> bool:
    """Whether it holds the message with which a guard stops at a lost value."""
    start = stop_marks("")[0].encode()
    literals = (each for each in node.walk() if isinstance(each, s.Literal) and each.type == t.BINARY)
    return any((each.value or b"").startswith(start) for each in literals)


def _spelled(node: s.Node, resolver: Resolver) -> str | None:
    match node:
        case s.Name():
            with suppress(NeedsSpark):
                return None if resolver.column(node)[1] else node.parts[-1]
        case s.Literal(value=bool(truth)):
            return str(truth).lower()
        case s.Literal(value=value) if value is not None and node.type in (t.STRING, *t.INTEGERS):
            return str(value) or None
        case s.Call(name="count", arguments=[s.Star(qualifier=[])], is_distinct=False, where=None):
            return "count(1)"
        case s.Call(where=None):
            arguments = [name for each in node.arguments if (name := _spelled(each, resolver))]
            return _spelled_call(node, arguments) if len(arguments) == len(node.arguments) else None
    return None


def _spelled_call(node: s.Call, arguments: list[str]) -> str | None:
    if node.name in _OPERATORS:
        return f"({f' {node.name} '.join(arguments)})"
    if node.name in _SPELLED_AS_CALLED or (node.name == "round" and len(arguments) == 2):
        return f"{node.name}({'DISTINCT ' * node.is_distinct}{', '.join(arguments)})"
    return None
