"""Keeps `row_number` on Sail where rows tie, but the result does not show in which order they come."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from flow_assets.engines.sail import syntax as s
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.planning.plan import Column, Plan
from flow_assets.engines.sail.planning.resolver import Resolver, conjuncts
from flow_assets.engines.sail.values import Value, hand_over

TIES = "rows that tie in the order of a window"


@dataclass(frozen=True)
class RowNumbers:
    number: str
    first_tie: str
    """The SQL of the lowest rank in the partition at which different rows tie."""

    def sql(self, most: int | None = None) -> str:
        """With `most`, a number above it may be that of another row above it."""
        has_tie = f"{self.first_tie} {'IS NOT NULL' if most is None else f'<= {most}'}"
        return f"CASE WHEN {has_tie} THEN {hand_over(TIES, t.INT)} ELSE {self.number} END"

    def relaxed(self, sql: str, most: int) -> str:
        return sql.replace(self.sql(), self.sql(most))


def fingerprint(columns: Sequence[Column]) -> Value | None:
    """A number that is equal only for equal rows. The hash passes over NULL, and takes -0.0 for 0.0."""
    if any(t.is_nested(column.type) for column in columns):
        return None
    kinds = {column.id: column.type for column in columns if column.type != t.VOID}
    parts = [f"{f'CAST({n} AS STRING)' if kind in t.FLOATS else n}, {n} IS NULL" for n, kind in kinds.items()]
    return Value(f"xxhash64({', '.join(parts) or 0})", t.LONG)


def upper_bounds(condition: s.Node | None) -> Iterator[tuple[s.Node, int]]:
    """The expressions that are at most some number wherever the condition holds."""
    for each in conjuncts(condition):
        match each:
            case s.Call(name="=" | "==" | "<=" | "<", arguments=[subject, s.Literal(int(most), t.INT)]):
                yield subject, most - (each.name == "<")
            case s.Call(name="between", arguments=[subject, _, s.Literal(int(most), t.INT)]):
                yield subject, most


def before_filter(plan: Plan, condition: s.Node | None) -> Plan:
    """A plan with the same rows that meet the condition, in which ties among the others do no harm."""
    for subject, most in upper_bounds(condition) if plan.first_rows else ():
        resolver = Resolver(plan.columns)
        name = resolver.column(subject)[0].id if isinstance(subject, s.Name) and resolver.knows(subject) else ""
        if name in plan.first_rows:
            return replace(plan, relation=plan.first_rows[name](most).relation, first_rows={})
    return plan
