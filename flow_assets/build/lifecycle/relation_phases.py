"""Runs a phase directly on a relation, for the `relation` commands."""

from flow_assets.build import verification
from flow_assets.common.errors import MissingInput
from flow_assets.core.checks.base import Subject
from flow_assets.core.metrics.report import BuildReport
from flow_assets.core.relations.base import Relation
from flow_assets.core.relations.removal import RelationRemoval, remove_all
from flow_assets.core.runtime import Runtime
from flow_assets.core.target import Target
from flow_assets.storage.stores import Stores
from loader.entities import Read
from loader.phases import Phase


class RelationPhases(Target):
    """A stand-in target for one relation. It cannot be written in YAML."""

    subject: Relation
    partition: dict[str, str]
    force: bool

    @classmethod
    def of(cls, relation: Relation, partition: dict[str, str], force: bool) -> "RelationPhases":
        relation.select(partition)
        alone = cls(kind="relation", name=relation.name, subject=relation, partition=partition, force=force)
        alone._origin = relation.origin
        return alone

    @property
    def label(self) -> str:
        return self.subject.label

    @property
    def _read(self) -> Read:
        return Read(self.subject, self.subject.select(self.partition))

    def phases(self) -> set[Phase]:
        return {Phase.CREATE, Phase.VERIFY, Phase.TRUNCATE, Phase.DESTROY}

    def reads(self) -> list[Read]:
        return []

    def why_needless(self, phase: Phase, runtime: Runtime) -> str | None:
        if self.force or phase is Phase.VERIFY:
            return None
        if phase is Phase.CREATE:
            return "it exists" if self.subject.is_as_declared(runtime.stores) else None
        if any(removal.is_due(runtime.stores) for removal in self.removals(phase, runtime.stores)):
            return None
        return "it is empty" if phase is Phase.TRUNCATE else "it does not exist"

    def create(self, runtime: Runtime, report: BuildReport) -> None:
        self.subject.create(runtime)

    def verify(self, runtime: Runtime, report: BuildReport) -> None:
        if not self.subject.exists(runtime.stores):
            raise MissingInput("it does not exist")
        with runtime.execution() as execution:
            execution.inputs.snapshot(self._read)
            with runtime.phase(report, "verify"):
                rows = execution.read(self._read)
                report.rows = rows.count()
                report.findings = verification.check_rows(self.subject, Subject(rows, execution, self.subject))
                report.findings += execution.parse_losses
        verification.enforce(report.findings, self.subject, " on the published rows")

    def removals(self, phase: Phase, stores: Stores) -> list[RelationRemoval]:
        return RelationRemoval(self.subject, self._read.selection if phase is Phase.TRUNCATE else None).with_rejects(
            stores
        )

    def truncate(self, runtime: Runtime, report: BuildReport) -> None:
        report.emptied = remove_all(self.removals(Phase.TRUNCATE, runtime.stores), runtime)

    def destroy(self, runtime: Runtime, report: BuildReport) -> None:
        report.emptied = remove_all(self.removals(Phase.DESTROY, runtime.stores), runtime)
