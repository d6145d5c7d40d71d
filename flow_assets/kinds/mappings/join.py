from __future__ import annotations

from functools import reduce
from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping, MappingRef
from flow_assets.core.view_sql import Select, ViewComposer, bare
from flow_assets.engines.spark import F, sql
from loader.models import Choice
from loader.sql import Expression, quote


class JoinMode(Choice):
    LEFT = "left"
    RIGHT = "right"
    INNER = "inner"
    FULL = "full"
    CROSS = "cross"
    SEMI = "semi"
    ANTI = "anti"

    @classmethod
    def synonyms(cls) -> dict[str, str]:
        outer = {f"{side}_outer": side for side in ("left", "right", "full")}
        return outer | {"outer": "full", "left_semi": "semi", "left_anti": "anti"}


class JoinMapping(FilteredMapping):
    """Joins mappings, from left to right.

    ```yaml
    kind: join
    inputs: [people, cities]
    columns: city
    mode: left
    ```

    `mode` also takes the spellings `outer`, `leftOuter`, `rightOuter`, `fullOuter`, `leftSemi` and `leftAnti`.
    """

    kind: Literal["join"]
    inputs_: list[MappingRef]
    """The mappings to join, the leftmost first."""
    columns: list[str] = []
    """The keys, which appear once and first. NULL keys never match."""
    condition: Expression | None = None
    """In place of `columns`, for two inputs, each under its mapping's name. All columns of both stay."""
    mode: JoinMode = JoinMode.LEFT
    """The type of the join."""

    def validate_definition(self) -> None:
        if not self.inputs_ or (self.condition and len(self.inputs_) != 2):
            raise self.error(f"a join needs inputs, and exactly two with 'condition'; it has {len(self.inputs_)}")

    def leading_inputs(self) -> list[MappingRef]:
        return {JoinMode.RIGHT: self.inputs_[-1:], JoinMode.FULL: self.inputs_}.get(self.mode, self.inputs_[:1])

    def transform(self, execution: Execution) -> sql.DataFrame:
        frames = [execution.frame(ref) for ref in self.inputs_]
        if on := self.condition:
            left, right = (frame.alias(ref.name) for frame, ref in zip(frames, self.inputs_, strict=True))
            return execution.planned(lambda evaluator: left.join(right, evaluator.expression(on), self.mode.value))
        # Spark refuses keys on a cross join, which is an inner one once it has them.
        mode = JoinMode.INNER if self.mode is JoinMode.CROSS else self.mode
        return reduce(lambda left, right: left.join(right, self.columns or F.lit(True), mode.value), frames)

    def unfiltered_sql(self, composer: ViewComposer) -> Select:
        tables = [composer.table(ref) for ref in self.inputs_]
        join = f"{'INNER' if self.mode is JoinMode.CROSS else self.mode.upper()} JOIN"
        if self.condition:
            left, right = (f"{table} AS {quote(ref.name)}" for table, ref in zip(tables, self.inputs_, strict=True))
            return Select(f"{left} {join} {right} ON {bare(self.condition.text)}")
        keys = f"USING ({', '.join(map(quote, self.columns))})" if self.columns else "ON true"
        return Select(f" {join} ".join([tables[0], *(f"{t} AS _side{i} {keys}" for i, t in enumerate(tables[1:]))]))

    def lineage(self, tracer: Tracer) -> Columns:
        sides = [tracer.columns(ref) for ref in self.inputs_]
        if self.condition:
            left, right = (side.aliased(ref.name) for side, ref in zip(sides, self.inputs_, strict=True))
            return left.joined(right, self.mode)
        return reduce(lambda left, right: left.joined(right, self.mode, self.columns), sides)
