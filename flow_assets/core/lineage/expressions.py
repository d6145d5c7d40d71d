"""Follows a Spark SQL expression back to the columns that it uses."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

from sqlglot import exp

from flow_assets.core.lineage.columns import UNKNOWN, Columns, Rest, Sources, Traced

OPEN = "__open__"
"""Stands in the text for a job parameter that has no value yet."""
_GENERATORS = {"explode", "explode_outer", "posexplode", "posexplode_outer", "inline", "inline_outer"}
_GENERATORS |= {"stack", "json_tuple", "variant_explode", "variant_explode_outer"}
# Spark answers to these although no table has them.
_NO_COLUMNS = {"_metadata", "user", "session_user", "grouping__id"}


@dataclass(frozen=True)
class Names:
    """The scope in which the names in an expression are resolved."""

    columns: Columns
    subquery: Callable[[exp.Expr, Names], Columns]
    outer: Names | None = None
    """The query around this one."""
    aliases: Mapping[str, Traced] = field(default_factory=dict)
    """The earlier items of the same select list."""
    windows: Mapping[str, exp.Expr] = field(default_factory=dict)
    parameters: frozenset[str] = frozenset()
    """The parameters of the lambdas around the expression."""

    def items(self, nodes: Iterable[exp.Expr]) -> Columns:
        """Trace the columns of a select list."""
        aliases: dict[str, Traced] = {}
        names, parts = replace(self, aliases=aliases), []
        for node in nodes:
            parts.append(names._item(node))
            if isinstance(node, exp.Alias):
                aliases |= {column.name.lower(): column for column in parts[-1].known}
        return Columns.chained(parts)

    def _item(self, node: exp.Expr) -> Columns:
        if _is_star(node):
            return self._star(node)
        if isinstance(node, exp.Aliases):
            return self.generated(node.this, [alias.name for alias in node.aliases])
        if _function_name(node) in _GENERATORS:
            return self.generated(node, [])
        # Without an alias, a parameter may stand for a whole list of columns.
        if OPEN in (node.alias if isinstance(node, exp.Alias) else _own_name(node)):
            return UNKNOWN
        column = self.value(node)
        if isinstance(node, exp.Column):
            # It keeps its qualifier, and takes the query's spelling.
            return Columns.of([replace(column, name=node.name)])
        return Columns.of([column.named(node.alias if isinstance(node, exp.Alias) else _own_name(node))])

    def _star(self, node: exp.Expr) -> Columns:
        path = [part.name for part in node.parts[:-1]] if isinstance(node, exp.Column) else []
        star = node.this if isinstance(node, exp.Column) else node
        columns = self.columns.of_table(path[0]) if len(path) == 1 else None if path else self.columns
        if columns is None:
            struct = self._column(path)
            columns = struct.members or Columns(rest=(Rest(lambda name: struct.sources),))
        if any(value for key, value in star.args.items() if key != "except_"):
            return UNKNOWN
        columns = Columns(tuple(columns.visible), columns.rest)
        for dropped in star.args.get("except_") or ():
            parts = [part.name for part in dropped.parts]
            if len(parts) == 1:
                columns = columns.without(parts)
            elif len(parts) == 2 and (table := columns.of_table(parts[0])):
                gone = table.get(parts[1])
                columns = Columns(tuple(column for column in columns.known if column is not gone), columns.rest)
            else:
                columns = columns.with_column(Traced(parts[0]))
        return columns

    def generated(self, call: exp.Expr, names: Sequence[str]) -> Columns:
        """Trace the columns of a generator such as `explode`."""
        if _function_name(call) == "stack":
            cells = call.expressions
            return (
                Columns.of(Traced(name, self._used(cells[i :: len(names)])) for i, name in enumerate(names))
                if names
                else UNKNOWN
            )
        sources = self.value(call).sources
        if names:
            return Columns.of(Traced(name, sources) for name in names)
        return Columns(rest=(Rest(lambda name: sources),))

    def value(self, node: exp.Expr) -> Traced:
        match node:
            case exp.Alias() | exp.Paren() | exp.PropertyEQ():
                return self.value(node.expression if isinstance(node, exp.PropertyEQ) else node.this)
            case exp.Column() if not _is_star(node):
                return self._column([part.name for part in node.parts])
            case exp.Dot() if isinstance(node.expression, exp.Identifier):
                return self.value(node.this).member(node.name)
            case exp.Bracket() if node.expressions[0].is_string and (struct := self.value(node.this)).members:
                return struct.member(node.expressions[0].name)
            case exp.Struct() if all(isinstance(item, exp.PropertyEQ) for item in node.expressions):
                members = Columns.of(self.value(item).named(item.name) for item in node.expressions)
                return Traced("", members.sources, members)
        return Traced("", self._used([node]))

    def _used(self, nodes: Iterable[exp.Expr]) -> Sources:
        # A loop, since a long sum is a deep tree.
        sources: Sources = frozenset()
        pending = list(nodes)
        while pending:
            match node := pending.pop():
                case exp.Exists() if isinstance(node.this, exp.Query):
                    pass
                case exp.Count() if isinstance(node.this, exp.Star):
                    pass
                case exp.Star() | exp.Column() if _is_star(node):
                    sources |= self._star(node).sources
                case exp.Query():
                    sources |= self.subquery(node, self).sources
                case exp.Lambda():
                    shadowed = self.parameters | {parameter.name.lower() for parameter in node.expressions}
                    sources |= replace(self, parameters=shadowed).value(node.this).sources
                case exp.Column():
                    sources |= self.value(node).sources
                case exp.Dot() if isinstance(node.expression, exp.Identifier):
                    sources |= self.value(node).sources
                case exp.Bracket() if node.expressions[0].is_string and (struct := self.value(node.this)).members:
                    sources |= struct.member(node.expressions[0].name).sources
                case exp.Window() if node.alias.lower() in self.windows:
                    pending += [*node.iter_expressions(), *self.windows[node.alias.lower()].iter_expressions()]
                case _:
                    pending += node.iter_expressions()
        return sources

    def _column(self, path: Sequence[str]) -> Traced:
        if any(OPEN in part for part in path) or path[0].lower() in self.parameters:
            return Traced(path[-1])
        names: Names | None = self
        while names and len(path) > 1:
            if table := names.columns.of_table(path[0]):
                return reduce(Traced.member, path[2:], table.get(path[1]))
            names = None if names.columns.has(path[0]) else names.outer
        return reduce(Traced.member, path[1:], self._unqualified(path[0]))

    def _unqualified(self, name: str) -> Traced:
        if self.columns.has(name):
            return self.columns.get(name)
        if name.lower() in _NO_COLUMNS:
            return Traced(name)
        if self.columns.rest:
            # A table's own column would win, and whether there is one is not known.
            is_contested = name.lower() in self.aliases or (self.outer and self.outer._may_have(name))
            return Traced(name) if is_contested else self.columns.get(name)
        return self.aliases.get(name.lower()) or (self.outer._unqualified(name) if self.outer else Traced(name))

    def _may_have(self, name: str) -> bool:
        return self.columns.has(name) or bool(self.columns.rest or (self.outer and self.outer._may_have(name)))


def _is_star(node: exp.Expr) -> bool:
    return isinstance(node.this if isinstance(node, exp.Column) else node, exp.Star)


def _function_name(node: exp.Expr) -> str:
    if isinstance(node, exp.Anonymous):
        return node.name.lower()
    return node.sql_name().lower() if isinstance(node, exp.Func) else ""


def _own_name(node: exp.Expr) -> str:
    """What Spark calls an item without an alias, where that is a column's name."""
    while isinstance(node, exp.Cast | exp.Paren):
        node = node.this
    return node.name if isinstance(node, exp.Column | exp.Dot) else ""
