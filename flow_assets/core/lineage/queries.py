"""Follows the columns of a Spark SQL query back to those of its tables."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

import sqlglot
from sqlglot import exp

from flow_assets.core.lineage.columns import UNKNOWN, Columns, Traced
from flow_assets.core.lineage.expressions import OPEN, Names
from loader.sql import tokenize
from loader.templating.unknown import PLACEHOLDER, branches_of, is_unknown

_SPARK = sqlglot.Dialect.get_or_raise("spark")


def of_query(text: str, table: Callable[[str], Columns]) -> Columns:
    tree = _parse(text)
    return UNKNOWN if tree is None else _Tables(table, {}).query(tree, None)


def of_items(texts: Iterable[str], columns: Columns) -> Columns:
    """Trace expressions that name their own columns, as in a select list."""
    trees = [_parse(f"SELECT {text}") for text in texts]
    names = _names(columns)
    return Columns.chained([names.items(tree.expressions) if tree else UNKNOWN for tree in trees])


def of_expression(text: str, columns: Columns) -> Traced:
    tree = _parse(text)
    return Traced() if tree is None else _names(columns).value(tree)


def _names(columns: Columns) -> Names:
    """Return an expression's scope. Its subqueries name tables of Spark's catalog, whose columns are unknown."""
    return Names(columns, _Tables(lambda name: UNKNOWN, {}).query)


@lru_cache(maxsize=20_000)
def _parse(text: str) -> exp.Expr | None:
    """Parse SQL. Returns None for syntax that sqlglot lacks, and for text with an undecided `#if`."""
    if is_unknown(text) and branches_of(text) != [text]:
        return None
    plain = PLACEHOLDER.sub(OPEN, text)
    try:
        # From the tokens that fingerprints need anyway.
        trees = _SPARK.parser().parse(list(tokenize(plain)), plain)
    except sqlglot.errors.SqlglotError:
        return None
    return trees[0] if trees else None


@dataclass(frozen=True)
class _Tables:
    """The tables that are in scope at one place of a query."""

    mapping: Callable[[str], Columns]
    ctes: dict[str, Columns]

    def query(self, node: exp.Expr, outer: Names | None) -> Columns:
        tables = self._with_ctes(node, outer)
        match node:
            case exp.Select():
                return tables._select(node, outer)
            case exp.Except():
                return tables.query(node.this, outer).aliased("")
            case exp.SetOperation() if not node.args.get("by_name"):
                return tables.query(node.this, outer).union(tables.query(node.expression, outer))
            case exp.Subquery() | exp.Table():
                return tables._joined(node, outer)
        return UNKNOWN

    def _with_ctes(self, node: exp.Expr, outer: Names | None) -> _Tables:
        tables, clause = self, node.args.get("with_")
        for cte in clause.expressions if clause else ():
            name = cte.alias.lower()
            inside = replace(tables, ctes=tables.ctes | {name: UNKNOWN}) if clause and clause.recursive else tables
            tables = replace(tables, ctes=tables.ctes | {name: _as_aliased(inside.query(cte.this, outer), cte)})
        return tables

    def _select(self, node: exp.Select, outer: Names | None) -> Columns:
        if any(isinstance(item, exp.QueryTransform) for item in node.expressions) or node.args.get("pivots"):
            return UNKNOWN
        source = node.args.get("from_")
        columns = self._with_joins(self._joined(source.this, outer) if source else Columns(), node, outer)
        windows = {window.name.lower(): window for window in node.args.get("windows") or ()}
        return Names(columns, self.query, outer, windows=windows).items(node.expressions)

    def _joined(self, node: exp.Expr, outer: Names | None) -> Columns:
        return self._with_joins(self._source(node, Columns(), outer), node, outer)

    def _with_joins(self, columns: Columns, node: exp.Expr, outer: Names | None) -> Columns:
        for join in node.args.get("joins") or ():
            right = self._with_joins(self._source(join.this, columns, outer), join.this, outer)
            keys = [key.name for key in join.args.get("using") or ()]
            if join.args.get("pivots") or join.this.args.get("pivots"):
                return UNKNOWN
            if join.method == "NATURAL":
                if columns.rest or right.rest:
                    return UNKNOWN
                keys = [column.name for column in columns.visible if right.has(column.name)]
            columns = columns.joined(right, (join.kind if join.kind in ("SEMI", "ANTI") else join.side).lower(), keys)
        for lateral in node.args.get("laterals") or ():
            columns += self._source(lateral, columns, outer)
        return columns

    def _source(self, node: exp.Expr, left: Columns, outer: Names | None) -> Columns:
        """Trace one item of a FROM clause. `left` has the columns of the items before it."""
        inner, beside = node.this, Names(left, self.query, outer)
        if node.args.get("pivots"):
            return UNKNOWN.aliased(node.alias)
        if isinstance(node, exp.Table) and isinstance(inner, exp.Identifier):
            name = ".".join(part.name for part in node.parts)
            columns = (self.ctes.get(name.lower()) or self.mapping(name)).aliased(node.name)
        elif isinstance(node, exp.Subquery):
            columns = self.query(inner, outer)
        elif isinstance(node, exp.Lateral) and isinstance(inner, exp.Query):
            columns = self.query(inner, beside)
        elif isinstance(node, exp.Lateral | exp.Table) and isinstance(inner, exp.Func):
            columns = beside.generated(inner, node.alias_column_names)
        else:
            columns = UNKNOWN
        return _as_aliased(columns, node)


def _as_aliased(columns: Columns, node: exp.Expr) -> Columns:
    renamed = columns.renamed(node.alias_column_names) if node.alias_column_names else columns
    return renamed.aliased(node.alias) if node.alias else renamed
