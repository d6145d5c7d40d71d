from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping, MappingRef
from flow_assets.engines.spark import sql
from loader import entities
from loader.assignments import Assignment
from loader.models import fingerprint_of
from loader.references import Ref


class TemplateMapping(FilteredMapping):
    """Another mapping of the project, with other variables. It has the same outputs, and `filter` applies to each.

    Only that definition sees the variables; the mappings and relations that it names do not.

    ```yaml
    kind: template
    mapping: of_age
    environment:
      - least=18
    ```

    ```yaml
    mappings:
      of_age: {kind: filter, input: people, condition: age >= $least}
    ```
    """

    kind: Literal["template"]
    mapping: str
    """The name of the mapping to copy. A test's override of it is not copied."""
    environment: list[Assignment] = []
    """Variables, as `name=value`. They outrank all others."""

    @cached_property
    def copied(self) -> entities.Mapping:
        copied: entities.Mapping = self.scope.copy_of("mapping", self.mapping.strip(), self.environment, self.name)
        return copied

    def validate_definition(self) -> None:
        _ = self.copied

    def _output(self, name: str) -> MappingRef:
        return Ref("mapping", f":{name}", self.origin, self.copied)

    def outputs(self) -> list[str]:
        return self.copied.outputs()

    def parts(self) -> Iterator[object]:
        # One output stands for all, since a mapping is planned whole.
        return iter([self.filter, *map(self._output, self.outputs()[:1])])

    def fingerprint(self) -> object:
        return {"kind": self.kind, "mapping": self.copied.fingerprint(), "filter": fingerprint_of(self.filter)}

    def frames(self, execution: Execution) -> dict[str, sql.DataFrame]:
        return {name: self.filtered(execution.frame(self._output(name)), execution) for name in self.outputs()}

    def lineages(self, tracer: Tracer) -> dict[str, Columns]:
        return {name: tracer.columns(self._output(name)) for name in self.outputs()}
