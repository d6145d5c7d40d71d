from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import Mapping, MappingRef
from flow_assets.engines.spark import sql
from loader.assignments import Assignment
from loader.models import Origin, ReadAs
from loader.references import Ref
from loader.yaml_reader import Node


class UnitMapping(Mapping):
    """A group of mappings with names of their own, which inside the unit hide the project's.

    Each is an output, `unit:inner`. The unit's bare name stands for the one called `main`.

    ```yaml
    kind: unit
    environment:
      - least=18
    mappings:
      adults: {kind: filter, input: people, condition: age >= $least}
      main: {kind: sql, sql: SELECT count(*) AS n FROM adults}
    ```
    """

    kind: Literal["unit"]
    mappings: Annotated[dict[str, Node], ReadAs("mapping")]
    """Mappings by name."""
    environment: list[Assignment] = []
    """Variables for these mappings, as `name=value`. They outrank all others."""

    @cached_property
    def members(self) -> dict[str, MappingRef]:
        """The unit's mappings that have the output `main`."""
        place = self.name or f"unit at {self.origin.entity}"
        scope = self.scope.nested(self.environment).with_private(self.mappings, place)
        refs: dict[str, MappingRef] = {
            name: Ref("mapping", name, Origin(node.location, self.origin.entity, scope))
            for name, node in self.mappings.items()
        }
        return {name: ref for name, ref in refs.items() if "main" in ref.get().outputs()}

    def validate_definition(self) -> None:
        _ = self.members

    def outputs(self) -> list[str]:
        return list(self.members)

    def parts(self) -> Iterator[object]:
        return iter(self.members.values())

    def fingerprint(self) -> object:
        # Each member has a fingerprint of its own.
        return {"kind": self.kind, "mappings": sorted(self.members)}

    def frames(self, execution: Execution) -> dict[str, sql.DataFrame]:
        return {name: execution.frame(ref) for name, ref in self.members.items()}

    def lineages(self, tracer: Tracer) -> dict[str, Columns]:
        return {name: tracer.columns(ref) for name, ref in self.members.items()}
