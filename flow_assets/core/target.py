"""The base class of all target kinds."""

from __future__ import annotations

from collections.abc import Container
from typing import TYPE_CHECKING, Annotated, ClassVar

from flow_assets.common.errors import ForeignData
from flow_assets.core.decision import Decision, Staleness
from flow_assets.core.digests import definition_digests
from flow_assets.core.lineage.columns import UNKNOWN, Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.metrics.report import BuildReport
from flow_assets.core.runtime import Runtime
from loader import entities
from loader.models import Mark, Model
from loader.phases import Phase
from loader.resources import Resource

if TYPE_CHECKING:
    from flow_assets.core.relations.migration import Ddl
    from flow_assets.core.relations.removal import RelationRemoval
    from flow_assets.storage.stores import Stores


class TargetDocumentation(Model):
    description: str | None = None


class Target(entities.Target):
    """A kind names its `phases`, and has a method for each."""

    finds_missing_inputs: ClassVar[bool] = False
    """Whether `decide` reports a missing input even before the first build."""

    documentation: Annotated[TargetDocumentation | None, Mark.COSMETIC] = None

    @property
    def summary(self) -> str | None:
        return self.description or (self.documentation.description if self.documentation else None)

    def validate_use(self, stores: Stores) -> None:
        """Raise for a mistake that shows only together with the entities that the target names."""

    def lineage(self, tracer: Tracer) -> Columns:
        """The columns of the rows that are written. By default, nothing is claimed."""
        return UNKNOWN

    def changed_relations(self) -> list[entities.Relation]:
        """The relations that some phase may change: by default the written one, and those named but not read."""
        read, written = {id(read.relation) for read in self.reads()}, self.written()
        named = [ref.get() for ref in entities.named_in(list(self.parts()), "relation")]
        return [relation for relation in named if id(relation) not in read] + ([written.relation] if written else [])

    def changes(self) -> list[Resource]:
        """Every place that some phase may write, empty or remove. A test moves them into its sandbox."""
        return self.provides() + [place for relation in self.changed_relations() for place in relation.resources({})]

    def why_uncontainable(self) -> str | None:
        """What the target does that moving its `changes` would not contain. A test then refuses it."""
        outside = (relation for relation in self.changed_relations() if not relation.is_containable)
        return next((f"{relation.label} is of kind '{relation.kind}'" for relation in outside), None)

    def why_needless(self, phase: Phase, runtime: Runtime) -> str | None:
        """Why a phase other than build has nothing to do now. Starts no Spark and changes nothing.

        `self.scope.force` tells whether the run is forced.
        """
        return None

    @property
    def is_created_by_building(self) -> bool:
        """Whether a build needs no create phase before it."""
        return False

    def pending_ddl(self, runtime: Runtime) -> list[Ddl]:
        """What the create phase would run, for `plan`. Changes nothing."""
        return []

    def run_validation(self, runtime: Runtime, report: BuildReport) -> None:
        """The validate phase: raise to keep the job from building."""
        raise NotImplementedError

    def create(self, runtime: Runtime, report: BuildReport) -> None:
        raise NotImplementedError

    def deciding_inputs(self) -> list[Resource]:
        """The resources whose data decides the output."""
        return self.requires()

    def definition_key(self) -> object:
        """A value that is equal for two sets of job arguments if they give the same output for the same data."""
        return definition_digests(self), self.deciding_inputs()

    def is_unknowable(self, runtime: Runtime) -> bool:
        """Whether even an output that has just been built cannot be known to be up to date."""
        return False

    @property
    def replaces_earlier_builds(self) -> bool:
        """Whether a build leaves the same behind, whatever builds came before it."""
        return False

    def follows_inputs(self, runtime: Runtime) -> bool:
        """Whether a change to what it reads makes its readers out of date. If not, it counts as its last commit."""
        return False

    def staleness(self, runtime: Runtime, snapshots: Container[str]) -> Staleness:
        """Called only if `follows_inputs`. `snapshots` has the labels of the sources whose former rows are gone."""
        raise NotImplementedError

    def decide(self, runtime: Runtime) -> Decision:
        """What `build` would do now. Starts no Spark and changes nothing."""
        raise NotImplementedError

    def refusal(self, runtime: Runtime) -> ForeignData | None:
        """The foreign data that a build would find. A plan asks this where an earlier target makes the build due."""
        return None

    def build(self, runtime: Runtime, report: BuildReport) -> None:
        """Bring the target up to date. `report` is filled as far as the build gets."""
        raise NotImplementedError

    def verify(self, runtime: Runtime, report: BuildReport) -> None:
        """Check what is published, and change nothing."""
        raise NotImplementedError

    @property
    def overwrites(self) -> bool:
        """Whether a build replaces some of what it finds, and does not add to it."""
        return False

    def replaced(self, stores: Stores) -> list[Resource]:
        """The places where a build keeps nothing of what it finds."""
        return []

    def removals(self, phase: Phase, stores: Stores) -> list[RelationRemoval]:
        """What the truncate or the destroy phase does to relations."""
        return []

    def removed(self, phase: Phase, stores: Stores) -> list[Resource]:
        """The places that the truncate or the destroy phase takes data from."""
        due = [each for each in self.removals(phase, stores) if each.is_due(stores)]
        return [place for each in due for place in each.relation.resources(each.selection or {})]

    def refuse_removal(self, phase: Phase, runtime: Runtime) -> None:
        """Raise where that phase would take what is not the project's. Changes nothing."""
        for removal in self.removals(phase, runtime.stores):
            removal.refuse(runtime.stores)

    def truncate(self, runtime: Runtime, report: BuildReport) -> None:
        raise NotImplementedError

    def destroy(self, runtime: Runtime, report: BuildReport) -> None:
        raise NotImplementedError
