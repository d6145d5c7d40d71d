from typing import ClassVar, Literal, cast

from flow_assets.common.errors import BuildError
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.core.relations.base import Relation
from flow_assets.core.relations.migration import Ddl
from flow_assets.core.relations.removal import RelationRemoval, remove_all
from flow_assets.core.runtime import Runtime
from flow_assets.core.target import Target
from flow_assets.storage.stores import Stores
from loader import entities
from loader.phases import Phase
from loader.references import Ref


class DropTarget(Target):
    """Destroys a relation that is no longer wanted, in the **create** phase and in the destroy phase.

    Verifying fails while the relation exists.

    ```yaml
    kind: drop
    relation: {kind: file, location: $basedir/retired}
    ```
    """

    only_removes: ClassVar[bool] = True

    kind: Literal["drop"]
    relation: Ref[entities.Relation]
    """By name, or written in place."""

    @property
    def _doomed(self) -> Relation:
        return cast(Relation, self.relation.get())

    def phases(self) -> set[Phase]:
        return {Phase.CREATE, Phase.VERIFY, Phase.DESTROY}

    def why_needless(self, phase: Phase, runtime: Runtime) -> str | None:
        is_due = phase is Phase.VERIFY or any(
            each.is_due(runtime.stores) for each in self.removals(phase, runtime.stores)
        )
        return None if is_due else "it does not exist"

    def removals(self, phase: Phase, stores: Stores) -> list[RelationRemoval]:
        return RelationRemoval(self._doomed, None).with_rejects(stores)

    def pending_ddl(self, runtime: Runtime) -> list[Ddl]:
        """Gives no statements, but raises the error that the drop would, so that a plan shows it."""
        self.refuse_removal(Phase.DESTROY, runtime)
        return []

    def create(self, runtime: Runtime, report: BuildReport) -> None:
        self.destroy(runtime, report)

    def verify(self, runtime: Runtime, report: BuildReport) -> None:
        if self._doomed.has_remains(runtime.stores):
            raise BuildError(f"{self._doomed.label} still exists", hint="Run the create phase.")

    def destroy(self, runtime: Runtime, report: BuildReport) -> None:
        report.emptied = remove_all(self.removals(Phase.DESTROY, runtime.stores), runtime)
        report.status = Status.DESTROYED
