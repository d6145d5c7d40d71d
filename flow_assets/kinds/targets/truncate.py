from typing import ClassVar, Literal, cast

from flow_assets.common.errors import BuildError, ForeignData
from flow_assets.core.decision import Action, Decision
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.core.relations.base import Relation
from flow_assets.core.relations.removal import RelationRemoval
from flow_assets.core.runtime import Runtime
from flow_assets.core.target import Target
from flow_assets.storage.stores import Stores
from loader import entities
from loader.entities import Read, Selection
from loader.errors import located
from loader.phases import Phase
from loader.references import Ref
from loader.resources import Resource
from loader.scalars import Range

_EMPTY = "it is empty"


class TruncateTarget(Target):
    """Removes rows from a relation, in the **build** phase and in the truncate phase.

    Verifying fails while those partitions hold anything.

    ```yaml
    kind: truncate
    relation:
      kind: file
      location: $basedir/visits
      partitions: [{name: year, type: int}]
    partitions:
      year: {start: 2000, end: 2010}
    ```
    """

    only_removes: ClassVar[bool] = True

    kind: Literal["truncate"]
    relation: Ref[entities.Relation]
    """By name, or written in place."""
    partitions: dict[str, str | list[str] | Range] = {}
    """For each partition column a value, a list, or `start`, `end` (excluded) and `step`. By default, all."""

    @property
    def _emptied(self) -> Relation:
        return cast(Relation, self.relation.get())

    @property
    def _selection(self) -> Selection:
        with located(self.origin.location, self.label):
            return self._emptied.select(self.partitions)

    def phases(self) -> set[Phase]:
        return {Phase.BUILD, Phase.VERIFY, Phase.TRUNCATE}

    def provides(self) -> list[Resource]:
        return Read(self._emptied, self._selection).resources()

    def deletes(self) -> list[Resource]:
        return self.provides()

    def _is_done(self, runtime: Runtime) -> bool:
        return self._emptied.is_empty(self._selection, runtime.stores)

    def why_needless(self, phase: Phase, runtime: Runtime) -> str | None:
        return _EMPTY if phase is Phase.TRUNCATE and self._is_done(runtime) else None

    def decide(self, runtime: Runtime) -> Decision:
        if self._is_done(runtime):
            return Decision(Action.SKIP, _EMPTY)
        try:
            self.refuse_removal(Phase.TRUNCATE, runtime)
        except ForeignData as foreign:
            return Decision(Action.BUILD, foreign.message, refusal=foreign)
        return Decision(Action.BUILD, "it holds data")

    def removals(self, phase: Phase, stores: Stores) -> list[RelationRemoval]:
        return [RelationRemoval(self._emptied, self._selection)]

    def build(self, runtime: Runtime, report: BuildReport) -> None:
        decision = self.decide(runtime)
        if decision.action is Action.BUILD:
            self.truncate(runtime, report)
        report.status, report.reason = Status.BUILT if report.emptied else Status.SKIPPED, decision.reason

    def verify(self, runtime: Runtime, report: BuildReport) -> None:
        if not self._is_done(runtime):
            raise BuildError(f"{self._emptied.label} still holds data", hint="Build the target.")

    def truncate(self, runtime: Runtime, report: BuildReport) -> None:
        self._emptied.truncate(self._selection, runtime)
        report.emptied = self._emptied.emptied_by(self._selection)
