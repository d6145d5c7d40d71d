"""Tells from its text whether the user's Python reads the clock."""

import ast
from collections.abc import Iterator
from functools import lru_cache

from loader import sql

_CLOCK_NAMES = {
    "current_date", "current_time", "current_timestamp", "curdate", "localtimestamp", "now", "today", "utcnow",
    "time_ns",
}  # fmt: skip
# With arguments, these convert a time that they are given.
_CLOCK_CALLS = {"unix_timestamp", "time", "localtime", "gmtime", "ctime"}
_Definitions = dict[str, list[ast.AST]]


@lru_cache(maxsize=256)
def reads_clock(texts: tuple[str, ...], name: str) -> bool:
    """Follows names from the definition of `name` through the top level of these modules."""
    definitions: _Definitions = {}
    for statement in (statement for text in texts for statement in ast.parse(text).body):
        for defined, node in _defined_by(statement):
            definitions.setdefault(defined, []).append(node)
    pending, seen = [name], {name}
    while pending:
        for definition in definitions.get(pending.pop(), ()):
            docstrings = {id(node.value) for node in ast.walk(definition) if isinstance(node, ast.Expr)}
            for node in ast.walk(definition):
                if _is_clock(node) and not (isinstance(node, ast.Constant) and id(node) in docstrings):
                    return True
                if (used := _name_of(node)) and used not in seen:
                    seen.add(used)
                    pending.append(used)
    return False


def _defined_by(statement: ast.stmt) -> Iterator[tuple[str, ast.AST]]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        yield statement.name, statement
        return
    for node in ast.walk(statement):
        if isinstance(node, ast.alias):
            yield node.asname or node.name, node
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name, node
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id, statement


def _name_of(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name):
            return name
    return None


def _is_clock(node: ast.AST) -> bool:
    match node:
        case ast.alias(name=name) | ast.keyword(value=ast.Attribute(attr=name)):
            return name in _CLOCK_NAMES
        case ast.Call(func=ast.Attribute(value=ast.Name(id="time"), attr="strftime"), args=arguments):
            return len(arguments) == 1
        case ast.Call(func=ast.Attribute(value=owner, attr="time")):
            # A datetime has a method of that name.
            return (_name_of(owner) or "").lstrip("_") == "time"
        case ast.Call(func=function, args=arguments):
            return _name_of(function) in _CLOCK_NAMES or (_name_of(function) in _CLOCK_CALLS and not arguments)
        case ast.Constant(value=str(text)):
            return sql.reads_clock(text)
    return False
