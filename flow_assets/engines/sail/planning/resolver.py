"""Finds the columns and the table's entries that an expression names, and so types and rewrites it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce

from pyspark.sql.types import ArrayType, MapType, StructType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import syntax as s
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.casts import cast
from flow_assets.engines.sail.functions import Role, entry_for
from flow_assets.engines.sail.functions.arrays import field_of
from flow_assets.engines.sail.functions.intervals import interval
from flow_assets.engines.sail.functions.json_text import to_json
from flow_assets.engines.sail.functions.table import call
from flow_assets.engines.sail.planning.plan import Column, new_id
from flow_assets.engines.sail.values import Value, literal

Item = s.Node | Column
"""What a SELECT lists, once `*` is spelled out."""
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


def given_name(node: s.Node) -> str | None:
    """The name that an alias, a column or a member brings along."""
    match node:
        case s.Alias(names=[name]) | s.Name(parts=[*_, name]) | s.Member(key=s.Literal(value=str(name))):
            return name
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
                return self.member(self.column(node)[0].value, node)
            case s.Cast():
                return cast(self(node.child), node.type, node.is_try)
            case s.Alias():
                return self(node.child)
            case s.Member():
                return self._member(self(node.child), self(node.key))
            case s.Call(name="struct", is_distinct=False, where=None):
                return self._struct(node.arguments)
            case s.Call(name="interval", arguments=[s.Literal(value=count), s.Literal(value=unit)], is_sql=True):
                return interval(count, unit)
            case s.Call(name="from_json" | "from_csv", is_sql=False):
                from flow_assets.engines.sail.formats.functions import parsed

                return parsed(node, self)
            case s.Call(name="<", arguments=[s.Call(name="rand"), s.Literal(value=2)], is_sql=False):
                # It always holds. Our own code uses it to keep the optimizer from moving an expression.
                return Value("(rand() < 2)", t.BOOLEAN, nullable=False)
            case s.Call(
                name="timestampadd",
                arguments=[s.Literal("MICROSECOND"), count, s.Cast(s.Literal("1970-01-01"), t.TIMESTAMP_NTZ)],
                is_sql=False,
            ):
                # Our own code reads Parquet's nanoseconds so.
                return cast(self(s.Call("timestamp_micros", [count])), t.TIMESTAMP_NTZ)
            case s.Call(name="to_json", arguments=[subject, s.Call(name="map", arguments=pairs)], is_sql=False):
                options = [self(each).constant for each in pairs]
                return to_json(self(subject), dict(zip(options[::2], options[1::2], strict=True)))
            case s.Call(name="regexp_count", arguments=[s.Cast(s.Cast(type=kind)), _]) if t.is_nested(kind):
                # It is the guard of that cast, and the project's SQL has no such call.
                raise NeedsSpark(f"a cast to {kind.simpleString()}")
            case s.Call(is_distinct=False, where=None):
                entry, arguments = entry_for(node.name, list(map(self._argument, node.arguments)), node.is_sql)
                if entry.role is Role.SCALAR:
                    return entry.rewrite(*arguments)
        what = f"`{node.name}`" if isinstance(node, s.Call) else "a subquery, window, lambda or `*`"
        raise NeedsSpark(f"{what} in this place")

    def _argument(self, node: s.Node) -> Value:
        return Value("", t.VOID, body=partial(self._applied, node)) if isinstance(node, s.Lambda) else self(node)

    def _candidates(self, name: s.Name) -> tuple[list[Column], Sequence[str]]:
        first, *rest = name.parts
        named = self._by_name.get(rest[0].lower(), []) if rest else []
        if qualified := [column for column in named if column.is_of(first)]:
            if first.lower() in self._by_name and all(column.is_hidden for column in qualified):
                # Spark would look inside the column before it looks at the keys of a USING.
                raise NeedsSpark(f"the name `{first}`, which is that of a table and of a column")
            return qualified, rest[1:]
        named = self._by_name.get(first.lower(), [])
        return [column for column in named if not column.is_hidden or name.plan_id is not None], rest

    def knows(self, name: s.Name) -> bool:
        return bool(self._candidates(name)[0])

    def member(self, start: Value, name: s.Name) -> Value:
        """What the name means, if `start` stands for the column that it starts with."""
        return reduce(field_of, self.column(name)[1], start)

    def column(self, name: s.Name) -> tuple[Column, Sequence[str]]:
        """The column that a name starts with, and the members that follow."""
        found, members = self._candidates(name)
        found = [column for column in found if name.plan_id is None or name.plan_id in column.plan_ids]
        if not found:
            raise UnknownColumn(f"the name `{'.'.join(name.parts)}`, which is no column")
        if len({column.id for column in found}) > 1:
            raise NeedsSpark(f"the name `{'.'.join(name.parts)}`, which is that of two columns")
        return found[0], members

    def expanded(self, items: Sequence[Item]) -> list[Item]:
        return [each for item in items for each in (self._star(item) if isinstance(item, s.Star) else [item])]

    def _star(self, star: s.Star) -> Sequence[Item]:
        if star.plan_id is not None:
            raise NeedsSpark("all columns of one DataFrame")
        if star.left_out:
            columns = self._star(replace(star, left_out=()))
            gone = [
                Resolver([c for c in columns if isinstance(c, Column)]).column(s.Name([n]))[0] for n in star.left_out
            ]
            if len(kept := [each for each in columns if each not in gone]) != len(columns) - len(gone) or not kept:
                raise NeedsSpark("this `* EXCEPT`")
            return kept
        if not star.qualifier:
            return [column for column in self._columns if not column.is_hidden]
        wanted = ".".join(star.qualifier).lower()
        if found := [column for column in self._columns if column.is_of(wanted)]:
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
                name, value = given_name(item) or f"col{index}", self(item)
            if name is None:
                raise NeedsSpark("a member of a struct without a name")
            parts += [literal(name, t.STRING), value]
        return call("named_struct", *parts)

    def _member(self, parent: Value, key: Value) -> Value:
        if isinstance(parent.type, MapType):
            return call("element_at", parent, key)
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
        sql = f"({names}) -> {body.sql}" if len(bound) > 1 else f"{names} -> {body.sql}"
        return replace(body, sql=sql, is_literal=False, constant=None, always_stops=False)
