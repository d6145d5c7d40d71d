"""Plans parsed SQL."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pyspark.sql.types import StructType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import syntax as s
from flow_assets.engines.sail.planning.generators import generated
from flow_assets.engines.sail.planning.joins import crossed, joined
from flow_assets.engines.sail.planning.ordering import sliced
from flow_assets.engines.sail.planning.plan import Column, Plan
from flow_assets.engines.sail.planning.resolver import Resolver
from flow_assets.engines.sail.planning.selection import selected
from flow_assets.engines.sail.planning.sets import combined, union
from flow_assets.engines.sail.planning.subqueries import Subqueries
from flow_assets.engines.sail.types import STRING, VOID, leaves


@dataclass(frozen=True)
class QueryPlanner:
    tables: Mapping[str, Plan]
    """The views and common table expressions, by their names in lower case."""

    def __call__(self, source: s.Source | None) -> Plan:
        match source:
            case None:
                return Plan.of_one_row()
            case s.Table(name):
                if name.lower() not in self.tables:
                    raise NeedsSpark(f"the table `{name}`")
                return self.tables[name.lower()].qualified(name)
            case s.Aliased(inner, name, columns):
                plan = self(inner)
                return (plan.renamed(columns) if columns else plan).qualified(name)
            case s.Values(rows):
                return _inline_table(rows)
            case s.Join(left, right, how, condition, using):
                return joined(self(left), self(right), how, condition, using)
            case s.LateralView():
                return self._lateral_view(source)
            case s.SetOperation(name, left, right, keeps_repeats):
                return combined(name, self(left), self(right), keeps_repeats)
            case s.Select():
                subqueries = Subqueries(self)
                return selected(subqueries.filtered(self.rows_of(source), source.where), source, subqueries.value)
            case s.Query():
                plan = self.within(source)(source.body)
                return sliced(plan, source.limit, source.offset) if source.limit is not None or source.offset else plan

    def rows_of(self, select: s.Select) -> Plan:
        """What its FROM gives."""
        first, others = select.source, list[s.Source]()
        while isinstance(first, s.Join) and (first.how, first.condition, first.using) == ("inner", None, ()):
            others.insert(0, first.right)
            first = first.left
        return crossed([self(first), *map(self, others)], select.where) if others else self(first)

    def within(self, query: s.Query) -> QueryPlanner:
        """The planner that also knows the query's common table expressions."""
        if len({name.lower() for name, _ in query.named}) < len(query.named):
            raise NeedsSpark("two common table expressions of one name")
        planner = self
        for name, definition in query.named:
            planner = QueryPlanner({**planner.tables, name.lower(): planner(definition)})
        return planner

    def _lateral_view(self, view: s.LateralView) -> Plan:
        source, (array, *more) = self(view.source), view.generator.arguments
        if more:
            raise NeedsSpark(f"`{view.generator.name}`")
        plan, added = generated(source, view.generator.name, Resolver(source.columns)(array), view.columns)
        return replace(plan, columns=[*source.columns, *(replace(column, qualifier=view.name) for column in added)])


def _inline_table(rows: Sequence[Sequence[s.Node]]) -> Plan:
    values = [list(map(Resolver([]), row)) for row in rows]
    if any(len(row) == 1 and isinstance(row[0].type, StructType) for row in values):
        raise NeedsSpark("a struct as a row of VALUES")
    for column in zip(*values, strict=False):
        places_of_text = {tuple(leaf == STRING for leaf in leaves(each.type)) for each in column if each.type != VOID}
        if len(places_of_text) > 1:
            raise NeedsSpark("VALUES that mix text with other types")
    like = [Column(f"col{index + 1}", VOID) for index in range(len(rows[0]))]
    return union([(Plan.of_one_row(), row) for row in values], like)
