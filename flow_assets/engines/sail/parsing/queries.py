"""Parses queries."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from itertools import combinations
from typing import TypeVar

import pyspark
from pyspark.sql.types import DataType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import syntax as s
from flow_assets.engines.sail.parsing.expressions import KEYWORDS, ExpressionParser

T = TypeVar("T")
_JOINS = {
    ("JOIN",): "inner", ("INNER", "JOIN"): "inner", ("CROSS", "JOIN"): "inner",
    **{(side, *outer, "JOIN"): side.lower() for side in ("LEFT", "RIGHT", "FULL") for outer in ((), ("OUTER",))},
    **{(*left, how, "JOIN"): how.lower() for how in ("SEMI", "ANTI") for left in ((), ("LEFT",))},
}  # fmt: skip
_JOINS |= {("NATURAL", *words): how for words, how in _JOINS.items() if {"CROSS", "SEMI", "ANTI"}.isdisjoint(words)}
_HAS_QUALIFY = not pyspark.__version__.startswith("4.1.")
_MOST_CUBED = 6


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


def _grouping_sets(how: str, keys: list[s.Node]) -> list[list[s.Node]]:
    sizes = range(len(keys), -1, -1)
    if how == "ROLLUP":
        return [keys[:size] for size in sizes]
    if len(keys) > _MOST_CUBED:
        raise NeedsSpark("a cube of many keys")
    return [list(each) for size in sizes for each in combinations(keys, size)]


class _Parser(ExpressionParser):
    def query(self) -> s.Query:
        named = self.listed(self._common_table) if self.accept("WITH") else []
        body = self._set_operations(
            ("UNION", "EXCEPT", "MINUS"), lambda: self._set_operations(("INTERSECT",), self._term)
        )
        if self.accept("ORDER", "BY"):
            select = body if isinstance(body, s.Select) else s.Select([s.Star()], body)
            body = replace(select, order=self.listed(self.order))
        limit = self.integer() if self.accept("LIMIT") else None
        return s.Query(body, named, limit, self.integer() if self.accept("OFFSET") else 0)

    def _windows(self) -> dict[str, s.Over]:
        def definition() -> tuple[str, s.Over]:
            name = self.identifier()
            self.expect("AS")
            return name, self.enclosed(self.window)

        windows = self.listed(definition)
        return dict(windows) if len({name.lower() for name, _ in windows}) == len(windows) else self.refuse()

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
        if self.peek().sort == "hint":
            self.take()
        is_distinct = self.one_of("ALL", "DISTINCT") == "DISTINCT"
        items = self.listed(self.named_expression)
        source = self._from() if self.accept("FROM") else None
        where = self.expression() if self.accept("WHERE") else None
        select = s.Select(items, source, where, is_distinct=is_distinct)
        select = self._grouped(select) if self.accept("GROUP", "BY") else select
        having = self.expression() if self.accept("HAVING") else None
        windows = self._windows() if self.accept("WINDOW") else {}
        qualify = self.expression() if _HAS_QUALIFY and self.accept("QUALIFY") else None
        return replace(select, having=having, windows=windows, qualify=qualify)

    def _grouped(self, select: s.Select) -> s.Select:
        if self.accept("ALL"):
            return replace(select, groups=[], groups_by_all=True)
        if self.accept("GROUPING", "SETS"):
            sets = self.enclosed(lambda: self.listed(self._grouping_set))
            return replace(select, groups=[key for each in sets for key in each], grouping_sets=sets)
        if self.peek(1).key == "(" and (how := self.one_of("ROLLUP", "CUBE")):
            keys = self.enclosed(lambda: self.listed(self.expression))
        else:
            keys = self.listed(self.expression)
            how = (self.one_of("ROLLUP", "CUBE") or self.refuse()) if self.accept("WITH") else None
        return replace(select, groups=keys, grouping_sets=_grouping_sets(how, keys) if how else None)

    def _grouping_set(self) -> list[s.Node]:
        return [] if self.accept("(", ")") else self._row()

    def _from(self) -> s.Source:
        source = self._joins(self._table())
        # Unlike in standard SQL, a comma binds as tightly as JOIN.
        while self.accept(","):
            source = self._joins(s.Join(source, self._table(), "inner"))
        while self.accept("LATERAL", "VIEW"):
            is_outer, name = self.accept("OUTER"), self.identifier().lower()
            arguments = self.enclosed(lambda: self.listed(self.expression))
            generator = s.Call(name + "_outer" * (is_outer and not name.endswith("_outer")), arguments)
            table = self.refuse() if self.sees("AS") else self.identifier()
            source = s.LateralView(source, generator, table, self.listed(self.identifier) if self.accept("AS") else [])
        return source

    def _joins(self, source: s.Source) -> s.Source:
        while words := next((words for words in _JOINS if self.accept(*words)), None):
            how, right = _JOINS[words], self._table()
            if "NATURAL" in words:
                source = s.Join(source, right, how, using=None)
            elif "CROSS" not in words and self.accept("USING"):
                source = s.Join(source, right, how, using=self._column_names() or self.refuse())
            else:
                source = s.Join(source, right, how, self.expression() if self.accept("ON") else None)
        return source

    def _table(self) -> s.Source:
        source: s.Source
        if self.accept("VALUES"):
            source = s.Values(self.listed(self._row))
        elif self.sees("(") and self.peek(1).key not in ("(", "VALUES", *KEYWORDS):
            return self.enclosed(lambda: self._joins(self._table()))
        elif self.sees("("):
            source = self.enclosed(self.query)
        else:
            source = s.Table(self.identifier())
        if self.sees("AS") and self.peek(1).key in KEYWORDS:
            self.refuse()
        if (name := self.alias()) is None:
            return source if isinstance(source, s.Table) else s.Aliased(source, None)
        return s.Aliased(source, name, self._column_names())

    def _row(self) -> list[s.Node]:
        return self.enclosed(lambda: self.listed(self.expression)) if self.sees("(") else [self.expression()]
