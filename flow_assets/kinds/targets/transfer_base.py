"""What the targets share that bring files to a place byte for byte."""

from __future__ import annotations

from collections.abc import Container
from contextlib import AbstractContextManager
from functools import cached_property

from flow_assets.common.errors import BuildError, MissingInput
from flow_assets.connectors.transfer.destination import TransferDestination, versions
from flow_assets.connectors.transfer.file_set import FileSet, Receipt
from flow_assets.core.decision import Action, Decision, Staleness
from flow_assets.core.digests import definition_digests, digest
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.core.relations.destination import Published
from flow_assets.core.runtime import Runtime
from flow_assets.core.target import Target


class TransferTarget(Target):
    """A kind says what its `parcel` holds, and opens the `place` that it goes to."""

    def parcel(self, execution: Execution) -> FileSet:
        """Starts no Spark, and reads no content yet."""
        raise NotImplementedError

    def place(self, runtime: Runtime) -> AbstractContextManager[TransferDestination]:
        raise NotImplementedError

    @property
    def may_replace(self) -> bool:
        return True

    @property
    def replaces_earlier_builds(self) -> bool:
        return self.may_replace

    def decide(self, runtime: Runtime) -> Decision:
        with self.place(runtime) as place, runtime.execution() as execution:
            return self.decision(place, execution)

    def decision(self, place: TransferDestination, execution: Execution) -> Decision:
        published = self.published(place)
        if not self.may_replace and not self.scope.force and self._is_taken(place):
            return Decision(Action.SKIP, "it exists, and overwrite is false", published, keeps_any_output=True)
        receipt, is_old = place.receipt(), False
        try:
            reason = self._why_due(receipt, published, parcel := self.parcel(execution))
            is_old = not reason and receipt is not None and receipt.source != parcel.version
        except MissingInput as missing:
            # The build fails and names the path, unless an earlier target fills it.
            reason = f"an input is missing: {missing.message}"
        action, keeps = Action.BUILD if reason else Action.SKIP, not (self.may_replace or self.scope.force)
        return Decision(action, reason or "up to date", published, needs_sweep=is_old, keeps_any_output=keeps)

    def follows_inputs(self, runtime: Runtime) -> bool:
        with self.place(runtime) as place:
            return self.may_replace and (receipt := place.receipt()) is not None and receipt.target == self.name

    def standing(self, runtime: Runtime, snapshots: Container[str]) -> Staleness:
        with self.place(runtime) as place, runtime.execution() as execution:
            receipt, published = place.receipt() or Receipt(target=self.name), self.published(place)
            has_changed = bool(published.damage) or receipt.definition != self._definition
            try:
                parcel = self.parcel(execution)
            except MissingInput:
                return Staleness.of(has_changed, has_expired=True)
        if receipt.source in (parcel.version, parcel.version_by_time):
            return Staleness.of(has_changed, has_expired=False)
        # A copy has no rows to count, so `minShare` goes by bytes.
        has_shrunk = sum(parcel.sizes.values()) < sum(receipt.sizes.values()) * runtime.project.settings.min_share
        has_expired = has_shrunk or len(parcel.sizes) < len(receipt.sizes or receipt.files)
        only_lost = parcel.sizes.items() < receipt.sizes.items()
        return Staleness.of(has_changed or not only_lost, has_expired and bool(parcel.sizes or receipt.sizes))

    def build(self, runtime: Runtime, report: BuildReport) -> None:
        with self.place(runtime) as place, runtime.execution() as execution:
            report.uri = place.uri
            with runtime.phase(report, "decide"):
                decision = self.decision(place, execution)
            if decision.action is Action.BUILD or decision.needs_sweep:
                # Before the lock, so that a missing source leaves no folder behind.
                self.parcel(execution)
                report.reason = decision.reason
                with runtime.phase(report, "publish"):
                    decision = self._deliver(place, execution)
            published = decision.published
        report.status = Status.BUILT if decision.action is Action.BUILD else Status.SKIPPED
        report.reason, report.version = decision.reason, published.version
        if published.loaded:
            report.files, report.bytes = published.files, published.bytes

    def _deliver(self, place: TransferDestination, execution: Execution) -> Decision:
        """Decides afresh, since another writer may have done the work while this one waited."""
        with place.locked() as lock:
            decision = self.decision(place, execution)
            if decision.action is Action.SKIP:
                if decision.needs_sweep and (receipt := place.receipt()):
                    place.note(receipt.of(self.parcel(execution)))
                return decision
            if not self.may_replace and self._is_taken(place):
                raise BuildError(
                    f"{place.uri} exists, and 'overwrite' is false", hint="Remove it, or allow overwriting."
                )
            place.deliver(self.parcel(execution), self.name, self._definition, lock)
            return Decision(Action.BUILD, decision.reason, self.published(place))

    @cached_property
    def _definition(self) -> str:
        return digest(definition_digests(self.scope.unforced().entity("target", self.name)))

    def _is_taken(self, place: TransferDestination) -> bool:
        present, receipt = place.files() or {}, place.receipt()
        # What an interrupted delivery left is finished.
        return bool(present) and not (receipt and receipt.target == self.name and receipt.commit is None)

    def published(self, place: TransferDestination) -> Published:
        present, receipt = place.files(), place.receipt()
        if receipt and receipt.commit and (present is not None or not receipt.files):
            ours = {name: file for name, file in (present or {}).items() if name in receipt.files}
            if versions(ours) == receipt.files:
                return Published(True, receipt.commit, files=len(ours), bytes=sum(f.size for f in ours.values()))
        if not present:
            return Published()
        damage = "it changed since it was written" if receipt else "it was written by something else"
        size = sum(file.size for file in present.values())
        return Published(True, digest(versions(present)), damage=damage, files=len(present), bytes=size)

    def _why_due(self, receipt: Receipt | None, published: Published, parcel: FileSet) -> str | None:
        if self.scope.force:
            return "forced"
        if not published.loaded:
            return "not built yet"
        if published.damage or receipt is None:
            return f"the output is not intact: {published.damage}"
        if receipt.target != self.name:
            return f"the output was written by target '{receipt.target}'"
        if receipt.definition != self._definition:
            return "the definition changed"
        return None if receipt.source in (parcel.version, parcel.version_by_time) else "the source changed"
