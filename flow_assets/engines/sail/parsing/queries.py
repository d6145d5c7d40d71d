"""Parses queries."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

from pyspark.sql.types import DataType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import syntax as s
from flow_assets.engines.sail.parsing.expressions import ExpressionParser

T = TypeVar("T")
_JOINS = {
    ("JOIN",): "inner", ("INNER", "JOIN"): "inner", ("CROSS", "JOIN"): "inner",
    **{(side, *outer, "JOIN"): side.lower() for side in ("LEFT", "RIGHT", "FULL") for outer in ((), ("OUTER",))},
    **{(*left, how, "JOIN"): how.lower() for how in ("SEMI", "ANTI") for left in ((), ("LEFT",))},
}  # fmt: skip


def _whole(sql: str, part: Callable[[_Parser], T]) -> T:
    parser = _Parser(sql)
    found = part(parser)
    parser.expect_end()
    return found


@lru_cache(maxsize=4096)
def parse_expression(sql: str) -> s.Node:
    return _whole(sql, _Parser.named_expression)


def parse_query(sql: str) -> s.Query:
    return _whole(sql.rstrip().removesuffix(";"), _Parser.query)


def parse_type(sql: str) -> DataType:
    """Parse a type, or a list of columns."""
    try:
        return _whole(sql, _Parser.data_type)
    except NeedsSpark:
        return _whole(sql, _Parser.fields)


class _Parser(ExpressionParser):
    def query(self) -> s.Query:
        named = self.listed(self._common_table) if self.accept("WITH") else []
        body = self._set_operations(
            ("UNION", "EXCEPT", "MINUS"), lambda: self._set_operations(("INTERSECT",), self._term)
        )
        if self.accept("ORDER", "BY"):
            body = replace(
                body if isinstance(body, s.Select) else s.Select([s.Star()], body), order=self.listed(self.order)
            )
        limit = self.integer() if self.accept("LIMIT") else None
        return s.Query(body, named, limit, self.integer() if self.accept("OFFSET") else 0)

    def named_window(self, name: str) -> s.Over:
        """Looks ahead, since a WINDOW clause comes after the expressions that use it."""
        here, depth = self.at, 0
        while not (depth <= 0 and self.accept("WINDOW")):
            if self.peek().sort == "end" or (depth <= 0 and self.sees("SELECT")):
                raise NeedsSpark(f"the window `{name}`")
            depth += {"(": 1, ")": -1}.get(self.take().key, 0)
        windows, self.at = self._windows(), here
        return windows.get(name) or self.refuse()

    def _windows(self) -> dict[str, s.Over]:
        def definition() -> tuple[str, s.Over]:
            name = self.identifier()
            self.expect("AS")
            return name, self.enclosed(self.window)

        return dict(self.listed(definition))

    def _column_names(self) -> list[str]:
        return self.enclosed(lambda: self.listed(self.identifier)) if self.sees("(") else []

    def _common_table(self) -> tuple[str, s.Source]:
        name, columns = self.identifier(), self._column_names()
        self.accept("AS")
        return name, s.Aliased(self.enclosed(self.query), name, columns)

    def _set_operations(self, names: tuple[str, ...], operand: Callable[[], s.Source]) -> s.Source:
        source = operand()
        while name := self.one_of(*names):
            keeps_repeats = self.one_of("ALL", "DISTINCT") == "ALL"
            source = s.SetOperation(name.lower().replace("minus", "except"), source, operand(), keeps_repeats)
        return source

    def _term(self) -> s.Source:
        if self.sees("("):
            return self.enclosed(self.query)
        return self._table() if self.sees("VALUES") else self._select()

    def _select(self) -> s.Select:
        self.expect("SELECT")
        is_distinct = self.one_of("ALL", "DISTINCT") == "DISTINCT"
        items = self.listed(self.named_expression)
        source = self._from() if self.accept("FROM") else None
        where = self.expression() if self.accept("WHERE") else None
        groups = self.listed(self.expression) if self.accept("GROUP", "BY") else None
        having = self.expression() if self.accept("HAVING") else None
        if self.accept("WINDOW"):
            self._windows()
        return s.Select(items, source, where, groups, having, is_distinct)

    def _from(self) -> s.Source:
        source = self._joins()
        while self.accept(","):
            source = s.Join(source, self._joins(), "inner")
        while self.accept("LATERAL", "VIEW"):
            is_outer, name = self.accept("OUTER"), self.identifier().lower()
            arguments = self.enclosed(lambda: self.listed(self.expression))
            generator = s.Call(name + "_outer" * (is_outer and not name.endswith("_outer")), arguments)
            table = self.refuse() if self.sees("AS") else self.identifier()
            source = s.LateralView(source, generator, table, self.listed(self.identifier) if self.accept("AS") else [])
        return source

    def _joins(self) -> s.Source:
        source = self._table()
        while how := next((how for words, how in _JOINS.items() if self.accept(*words)), None):
            right = self._table()
            if self.accept("USING"):
                source = s.Join(source, right, how, using=self._column_names() or self.refuse())
            else:
                source = s.Join(source, right, how, self.expression() if self.accept("ON") else None)
        return source

    def _table(self) -> s.Source:
        source: s.Source
        if self.accept("VALUES"):
            source = s.Values(self.listed(self._row))
        elif self.sees("("):
            source = self.enclosed(self.query)
        else:
            source = s.Table(self.identifier())
        if (name := self.alias()) is None:
            return source if isinstance(source, s.Table) else s.Aliased(source, None)
        return s.Aliased(source, name, self._column_names())

    def _row(self) -> list[s.Node]:
        return self.enclosed(lambda: self.listed(self.expression)) if self.sees("(") else [self.expression()]
