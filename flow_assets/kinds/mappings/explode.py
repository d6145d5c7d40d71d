from __future__ import annotations

from typing import ClassVar, Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns, Rest
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import Mapping, MappingRef
from flow_assets.engines.spark import sql
from flow_assets.kinds.mappings.naming import Naming
from flow_assets.kinds.mappings.paths import ColumnPart, flattened, selected, traced, unlisted
from loader.models import Model


class ExplodedColumns(Model):
    may_hold_logins: ClassVar[bool] = False

    keep: list[str] = []
    """Paths, in the order that they get. By default, everything."""
    drop: list[str] = []
    """Paths, removed after `keep`."""
    rename: dict[str, str] = {}
    """For each new name, the old path. Adds a copy: the original stays unless it is dropped."""


class ExplodeMapping(Mapping):
    """Gives a row for each element of an array: the other columns, then the element's members.

    An element that is no struct is one column, named after the array. A NULL or empty array loses its row.
    The extra output `explode` has the element as one column, and is never flattened.

    ```yaml
    kind: explode
    input: orders
    array: items
    outerColumns: {rename: {order_id: id}, drop: id}
    ```

    ```yaml
    mappings:
      orders:
        kind: sql
        sql: SELECT 1 AS id, array(named_struct('article', 'tea', 'amount', 2)) AS items
    ```
    """

    kind: Literal["explode"]
    input: MappingRef
    array: str
    """The path of the array."""
    outer_columns: ExplodedColumns = ExplodedColumns()
    """`keep`, `drop` and `rename` for the columns of the input."""
    inner_columns: ExplodedColumns = ExplodedColumns()
    """`keep`, `drop` and `rename` for the members of the element."""
    flatten: bool = False
    """Replaces each struct by its members."""
    naming: Naming = Naming.SNAKE
    """How `flatten` joins the segments of a path."""

    def outputs(self) -> list[str]:
        return ["main", "explode"]

    def _outer(self, row: ColumnPart) -> list[ColumnPart]:
        wanted = self.outer_columns
        return [*row.keep(wanted.keep).drop([*wanted.drop, self.array]).members, *row.copies(wanted.rename)]

    def frames(self, execution: Execution) -> dict[str, sql.DataFrame]:
        frame = execution.frame(self.input)
        row, wanted = ColumnPart.row(frame), self.inner_columns
        outer, element = self._outer(row), row.get(self.array).element()
        exploded = selected(frame, [*outer, element])
        parts = [*outer, *element.keep(wanted.keep).drop(wanted.drop).spread(), *element.copies(wanted.rename)]
        parts = flattened(parts, self.naming) if self.flatten else parts
        return {"main": selected(frame, parts, exploding=element), "explode": exploded}

    def lineages(self, tracer: Tracer) -> dict[str, Columns]:
        columns = tracer.columns(self.input)
        if columns.rest:
            return {}
        row = ColumnPart.traced_row(columns)
        outer, element = traced(columns, self._outer(row)), traced(columns, [row.get(self.array).element()])
        main = Columns(outer.known, (Rest(lambda name: element.known[0].sources),))
        flat = unlisted(traced(columns, flattened(self._outer(row), self.naming)))
        return {"main": flat if self.flatten else main, "explode": outer + element}
