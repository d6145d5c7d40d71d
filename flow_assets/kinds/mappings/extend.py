from __future__ import annotations

import re
from functools import partial
from typing import Literal

from flow_assets.core.conversion.column_metadata import replaced
from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping, MappingRef
from flow_assets.core.sql_guards.planning import Evaluator
from flow_assets.core.view_sql import Select, ViewComposer, named
from flow_assets.engines.spark import sql
from loader.sql import Expression, quote


class ExtendMapping(FilteredMapping):
    """Adds columns, or replaces them in place. An expression that names a sibling sees its new value.

    ```yaml
    kind: extend
    input: people
    columns:
      greeting: concat('Hello, ', town)
      town: upper(city)
    ```
    """

    kind: Literal["extend"]
    input: MappingRef
    columns: dict[str, Expression]
    """The expression of each column, by name."""

    def validate_definition(self) -> None:
        self.ordered()

    def ordered(self) -> list[str]:
        """The columns in their written order, except that each follows the siblings that it refers to."""
        done: dict[str, None] = {}
        places = {name: place for place, name in enumerate(self.columns)}

        def visit(name: str, path: list[str]) -> None:
            if name in path:
                raise self.error(f"columns refer to each other: {' -> '.join([*path, name])}", "Use 'select' to swap.")
            if name not in done:
                for sibling in sorted(
                    (self.columns[name].column_names - {name}) & places.keys(), key=places.__getitem__
                ):
                    visit(sibling, [*path, name])
                done[name] = None

        for name in self.columns:
            visit(name, [])
        return list(done)

    def transform(self, execution: Execution) -> sql.DataFrame:
        return execution.planned(partial(self._extended, execution.frame(self.input)))

    def _extended(self, frame: sql.DataFrame, evaluator: Evaluator) -> sql.DataFrame:
        for is_copy, names in self._steps():
            values = {name: evaluator.expression(self.columns[name], frame) for name in names}
            # A plain copy of a column keeps that column's declaration.
            frame = (
                replaced(frame, {n: v.alias(n) for n, v in values.items()}) if is_copy else frame.withColumns(values)
            )
        return frame

    def _steps(self) -> list[tuple[bool, list[str]]]:
        """Group independent columns into one step, since each step makes Spark's plan deeper."""
        steps: list[tuple[bool, list[str]]] = []
        added: set[str] = set()
        for name in self.ordered():
            expression = self.columns[name]
            is_copy = bool(re.fullmatch(r"[\w.`]+", expression.text))
            sees_all = re.search(r"(^|[(,.])\s*\*", expression.text)
            mentioned = {word.strip("`").lower() for word in [name, *expression.words]}
            if not steps or steps[-1][0] != is_copy or sees_all or mentioned & added:
                steps.append((is_copy, []))
                added = set()
            steps[-1][1].append(name)
            added.add(name.lower())
        return steps

    def unfiltered_sql(self, composer: ViewComposer) -> Select:
        select = composer.rows(self.input)
        for name in self.ordered():
            select, value = composer.plain(select), named(self.columns[name], name)
            present = [column.name for column in composer.columns(select)]
            if name.lower() in map(str.lower, present):
                select = select.giving(value if old.lower() == name.lower() else quote(old) for old in present)
            else:
                select = select.giving(["*", value])
        return select

    def lineage(self, tracer: Tracer) -> Columns:
        columns = tracer.columns(self.input)
        for name in self.ordered():
            columns = columns.with_column(tracer.expression(name, self.columns[name], columns))
        return columns
