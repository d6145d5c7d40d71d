"""The figures of Sail's queries. Sail reports none of its own, so a task here is a whole query."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from pyspark.sql.connect import proto

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import syntax as s
from flow_assets.engines.sail.parsing.queries import parse_expression
from flow_assets.engines.sail.session import gateway_of
from flow_assets.engines.spark import sql
from flow_assets.engines.work import NodeOutput, Recording, Task, Work

_MAKES_ROWS = re.compile(r"\b(explode|posexplode|inline|stack)(_outer)?\(", re.IGNORECASE)


@dataclass
class _Query:
    relation: proto.Relation
    rows: int | None
    task: Task


@dataclass
class _Source:
    frame: sql.DataFrame
    rows: int | None = None
    tasks: list[Task] = field(default_factory=list)


class SailRecording(Recording, Work):
    def __init__(self, spark: sql.SparkSession) -> None:
        self._spark, self._queries, self._sources = spark, list[_Query](), dict[str, _Source]()
        self._is_counting = False

    def note(self, plan: proto.Plan, rows: int, seconds: float) -> None:
        """Take note of a query that has run to its end."""
        if not self._is_counting:
            task = Task(seconds, None, 0, " ".join(self._spark.getTags()), wrote_rows=False)
            self.tasks = [*self.tasks, task]
            has_root = plan.HasField("root")
            relation = plan.root if has_root else plan.command.write_operation.input
            self._queries.append(_Query(relation, rows if has_root else None, task))

    def mark_source(self, frame: sql.DataFrame) -> str:
        self._sources[(mark := str(len(self._sources)))] = _Source(frame)
        return mark

    def settle(self) -> None:
        self._is_counting = True
        try:
            for source in self._sources.values():
                # A figure that cannot be had is left out. Spark would not have read what fails here.
                with suppress(NeedsSpark, Exception):
                    if not source.tasks:
                        self._count(source)
        finally:
            self._is_counting = False

    def _count(self, source: _Source) -> None:
        origin = _origin(gateway_of(self._spark).plan_of(source.frame).relation)
        spelled = origin.SerializeToString(deterministic=True)
        queries = [each for each in self._queries if spelled in each.relation.SerializeToString(deterministic=True)]
        source.tasks = [each.task for each in queries]
        for query in queries:
            if query.rows is not None and _origin(query.relation) == origin:
                source.rows = query.rows
                return
        if queries:
            source.rows = source.frame.count()

    def work(self) -> Work:
        self.settle()
        return self

    def output_of(self, mark: Sequence[str]) -> NodeOutput | None:
        source = self._sources.get(mark[0])
        return NodeOutput(source.rows, frozenset(source.tasks)) if source and source.rows is not None else None


def _origin(relation: proto.Relation) -> proto.Relation:
    """The lowest relation whose rows this one has, one for one."""
    while (sort := relation.WhichOneof("rel_type")) in ("project", "to_df", "sort", "filter"):
        step = getattr(relation, sort)
        if sort == "project" and any(_MAKES_ROWS.search(_sql_of(each)) for each in step.expressions):
            break
        if sort == "filter" and not _only_guards(step):
            break
        relation = step.input
    return relation


def _sql_of(expression: proto.Expression) -> str:
    return (expression.alias.expr if expression.HasField("alias") else expression).expression_string.expression


def _only_guards(step: proto.Filter) -> bool:
    """Whether the filter passes every row at which it does not stop the query."""
    condition = _sql_of(step.condition)
    computed = {each.alias.name[0]: each for each in step.input.project.expressions if each.alias.name}
    try:
        return _is_never_false(parse_expression(_sql_of(computed[condition]) if condition in computed else condition))
    except (NeedsSpark, RecursionError):
        return False


def _is_never_false(node: s.Node) -> bool:
    match node:
        case s.Cast():
            return _is_never_false(node.child)
        case s.Call(name="when", arguments=[s.Call(name="<", arguments=[s.Call(name="rand"), _]), long_condition]):
            # A plan wraps a long expression in this, which always holds.
            return _is_never_false(long_condition)
        case s.Call(name="when", arguments=[*branches, otherwise]):
            return len(branches) % 2 == 0 and all(map(_is_never_false, [*branches[1::2], otherwise]))
        case s.Call(name="raise_error") | s.Literal(value=True):
            return True
    return False
