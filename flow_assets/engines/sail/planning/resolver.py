"""Finds the columns and the table's entries that an expression names, and so types and rewrites it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce

from pyspark.sql.types import ArrayType, StructType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import syntax as s
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.casts import cast
from flow_assets.engines.sail.functions import Role, entry_for
from flow_assets.engines.sail.functions.arrays import field_of
from flow_assets.engines.sail.functions.table import call
from flow_assets.engines.sail.planning.plan import Column, new_id
from flow_assets.engines.sail.values import Value, literal

Special = Callable[[s.Node], Value | None]
"""Gives the value of a node that the plain rules do not cover, such as an aggregate or a subquery."""


class UnknownColumn(NeedsSpark):
    """Spark may know another meaning of the name, and otherwise says what is wrong."""


def conjuncts(node: s.Node | None) -> Iterator[s.Node]:
    if isinstance(node, s.Call) and node.name == "and":
        for each in node.arguments:
            yield from conjuncts(each)
    elif node:
        yield node


def name_of(node: s.Node) -> str | None:
    """The name that Spark gives an expression, where that is easy to tell."""
    match node:
        case s.Alias(names=[name]):
            return name
        case s.Name(parts=parts):
            return parts[-1]
        case s.Call(name="count", arguments=[s.Star(qualifier=[])], is_distinct=False, where=None):
            return "count(1)"
        case s.Literal(value=int(number), type=t.INT):
            return str(number)
    return None


class Resolver:
    def __init__(self, columns: Sequence[Column], *specials: Special) -> None:
        self._columns, self._specials = columns, specials
        self._by_name: dict[str, list[Column]] = {}
        for column in columns:
            if column.name is not None:
                self._by_name.setdefault(column.name.lower(), []).append(column)

    def __call__(self, node: s.Node) -> Value:
        for special in self._specials:
            if value := special(node):
                return value
        match node:
            case s.Literal():
                return literal(node.value, node.type)
            case s.Name():
                column, members = self.column(node)
                return reduce(field_of, members, column.value)
            case s.Cast():
                return cast(self(node.child), node.type, node.is_try)
            case s.Alias():
                return self(node.child)
            case s.Member():
                return self._member(self(node.child), self(node.key))
            case s.Lambda():
                return Value("", t.VOID, body=partial(self._applied, node))
            case s.Call(name="struct"):
                return self._struct(node.arguments)
            case s.Call(is_distinct=False, where=None):
                entry, arguments = entry_for(node.name, list(map(self, node.arguments)), node.is_sql)
                if entry.role is Role.SCALAR:
                    return entry.rewrite(*arguments)
        raise NeedsSpark(
            f"`{node.name}` in this place" if isinstance(node, s.Call) else "a subquery, window or `*` in this place"
        )

    def column(self, name: s.Name) -> tuple[Column, Sequence[str]]:
        """The column that a name starts with, and the members that follow."""
        first, *rest = name.parts
        found = (
            [c for c in self._by_name.get(rest[0].lower(), ()) if (c.qualifier or "").lower() == first.lower()]
            if rest
            else []
        )
        members = rest[1:] if found else rest
        found = found or [
            c for c in self._by_name.get(first.lower(), ()) if not c.is_hidden or name.plan_id is not None
        ]
        found = [column for column in found if name.plan_id is None or name.plan_id in column.plan_ids]
        if not found:
            raise UnknownColumn(f"the name `{'.'.join(name.parts)}`, which is no column")
        if len({column.id for column in found}) > 1:
            raise NeedsSpark(f"the name `{'.'.join(name.parts)}`, which is that of two columns")
        return found[0], members

    def expanded(self, items: Sequence[s.Node]) -> list[s.Node | Column]:
        return [each for item in items for each in (self._star(item) if isinstance(item, s.Star) else [item])]

    def _star(self, star: s.Star) -> Sequence[s.Node | Column]:
        if star.plan_id is not None:
            raise NeedsSpark("all columns of one DataFrame")
        if not star.qualifier:
            return [column for column in self._columns if not column.is_hidden]
        wanted = ".".join(star.qualifier).lower()
        if found := [column for column in self._columns if (column.qualifier or "").lower() == wanted]:
            # Spark puts the keys of `JOIN ... USING` first.
            return sorted(found, key=lambda column: not column.is_hidden)
        if not isinstance(kind := self(s.Name(star.qualifier)).type, StructType):
            raise NeedsSpark(f"`{wanted}.*`")
        return [s.Name([*star.qualifier, name]) for name in kind.names]

    def _struct(self, items: Sequence[s.Node]) -> Value:
        parts = []
        for index, item in enumerate(self.expanded(items), start=1):
            if isinstance(item, Column):
                name, value = item.name, item.value
            else:
                is_unsure = isinstance(item, s.Member | s.Cast)
                name = name_of(item) if is_unsure or isinstance(item, s.Name | s.Alias) else f"col{index}"
                value = self(item)
            if name is None:
                raise NeedsSpark("a member of a struct without a name")
            parts += [literal(name, t.STRING), value]
        return call("named_struct", *parts)

    def _member(self, parent: Value, key: Value) -> Value:
        if isinstance(key.constant, str):
            return field_of(parent, key.constant)
        if isinstance(parent.type, ArrayType):
            return call("get", parent, key)
        raise NeedsSpark(f"an element of {parent.type.simpleString()}")

    def _applied(self, function: s.Lambda, *parameters: Value) -> Value:
        if len(parameters) != len(function.parameters):
            raise NeedsSpark("a lambda with this many parameters")
        bound = {
            name.lower(): replace(each, sql=f"x{new_id()}")
            for name, each in zip(function.parameters, parameters, strict=True)
        }

        def parameter(node: s.Node) -> Value | None:
            if isinstance(node, s.Name) and (value := bound.get(node.parts[0].lower())):
                return reduce(field_of, node.parts[1:], value)
            return None

        def outer(node: s.Node) -> Value | None:
            return None if any(map(parameter, node.walk())) else self(node)

        body = Resolver([], parameter, outer)(function.body)
        names = ", ".join(each.sql for each in bound.values())
        return replace(
            body,
            sql=f"{f'({names})' if len(bound) > 1 else names} -> {body.sql}",
            is_literal=False,
            constant=None,
            always_stops=False,
        )
