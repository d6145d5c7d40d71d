from __future__ import annotations

from functools import reduce
from typing import Literal

from flow_assets.core.conversion.column_metadata import declared_columns_of
from flow_assets.core.conversion.common_types import merge_schemas
from flow_assets.core.conversion.conformer import Conformer, Policies, TextPolicy
from flow_assets.core.conversion.losses import converted
from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns, Rest, Traced
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping, MappingRef
from flow_assets.core.view_sql import Select, ViewComposer
from flow_assets.engines.spark import sql
from flow_assets.kinds.mappings.declaring import DeclaringMapping
from loader.field_types import Column, FieldType


class UnionMapping(DeclaringMapping, FilteredMapping):
    """Gives the rows of all inputs. Columns are matched by name, and one that an input lacks is NULL there.

    With `schema` or `columns`, each input is fitted to that, as by the `schema` mapping. Otherwise the inputs' columns
    are merged, as by the `union` schema.

    ```yaml
    kind: union
    inputs: [people, cities]
    distinct: true
    ```
    """

    kind: Literal["union"]
    inputs_: list[MappingRef]
    """The mappings whose rows are put together."""
    distinct: bool = False
    """Removes repeated rows, before `filter`."""

    def validate_definition(self) -> None:
        if not self.inputs_:
            raise self.error("a union needs at least one input")

    def leading_inputs(self) -> list[MappingRef]:
        return self.inputs_

    def transform(self, execution: Execution) -> sql.DataFrame:
        frames = [execution.frame(ref) for ref in self.inputs_]
        if self.states_columns:
            wanted, conformer = self.wanted_columns(execution), Conformer()
        else:
            wanted = merge_schemas(declared_columns_of(frame.schema) for frame in frames)
            conformer = Conformer(Policies(text=TextPolicy.IGNORE), enters_arrays=True)
        sides = (converted(frame, wanted, self.origin, execution, conformer, fills=True) for frame in frames)
        rows = reduce(lambda left, right: left.union(right), sides)
        return rows.distinct() if self.distinct else rows

    def unfiltered_sql(self, composer: ViewComposer) -> Select:
        sides = [composer.rows(ref) for ref in self.inputs_]
        is_stated = self.states_columns
        wanted = self.wanted_columns(composer.execution) if is_stated else merge_schemas(map(composer.columns, sides))
        fitted = [str(composer.fitted(side, wanted, cuts_text=is_stated)) for side in sides]
        return Select(composer.step(" UNION ALL ".join(fitted)), "DISTINCT *" if self.distinct else "*")

    def lineage(self, tracer: Tracer) -> Columns:
        sides = [tracer.columns(ref) for ref in self.inputs_]

        def merged(name: str) -> Traced:
            return Traced(name, frozenset(source for side in sides for source in side.get(name).sources))

        names = self.wanted_names(tracer) if self.states_columns else None
        if not self.states_columns and not any(side.rest for side in sides):
            untyped = ([Column(c.name, FieldType("void")) for c in side.visible] for side in sides)
            names = [merged_column.name for merged_column in merge_schemas(untyped)]
        if names is None:
            return Columns(rest=(Rest(lambda name: merged(name).sources),))
        return Columns.of(map(merged, names))
