from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, reduce
from typing import Annotated, Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns, Traced
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import Mapping, MappingRef
from flow_assets.engines.spark import sql
from loader.errors import located
from loader.models import Mark, Model, fingerprint_of
from loader.templating.unknown import is_unknown


class Case(Model):
    condition: Annotated[str, Mark.VERBATIM]
    """A template condition, as between the parentheses of `#if`. It is not SQL."""
    input: MappingRef
    """The mapping to take if the condition holds."""

    def holds(self) -> bool | None:
        """Whether the condition holds, or None if it depends on a job parameter that has no value yet."""
        with located(self.origin.location, self.origin.entity):
            answer = self.scope.render(f"#if({self.condition.strip()})yes#end")
        return None if is_unknown(answer) else bool(answer)


class CaseMapping(Mapping):
    """The input of the first case whose condition on the variables holds. The other inputs are not read.

    Any defined text is true, even `false`, so compare it: `$flag == 'true'`.

    ```yaml
    kind: case
    cases:
      - condition: ${topic|'people'} == 'cities'
        input: cities
      - condition: true
        input: people
    ```
    """

    kind: Literal["case"]
    cases: list[Case]
    """The cases, in order. It is an error if none holds."""

    @cached_property
    def candidates(self) -> list[MappingRef]:
        """The inputs that may be chosen: one in a run, and in the asset graph each that an argument could pick."""
        found = []
        for case in self.cases:
            if (holds := case.holds()) is not False:
                found.append(case.input)
            if holds:
                break
        if not found:
            raise self.error("no case holds", "Check the variables, or end with a case whose condition is true.")
        return found

    def validate_definition(self) -> None:
        _ = self.candidates

    def parts(self) -> Iterator[object]:
        return iter(self.candidates)

    def fingerprint(self) -> object:
        return {"kind": self.kind, "input": fingerprint_of(self.candidates)}

    def transform(self, execution: Execution) -> sql.DataFrame:
        return execution.frame(self.candidates[0])

    def lineage(self, tracer: Tracer) -> Columns:
        return reduce(_either, map(tracer.columns, self.candidates))


def _either(left: Columns, right: Columns) -> Columns:
    names = {column.name.lower(): column.name for column in [*left.visible, *right.visible]}
    known = (Traced.merged(left.get(name), right.get(name)).named(name) for name in names.values())
    return Columns(tuple(known), left.rest + right.rest)
