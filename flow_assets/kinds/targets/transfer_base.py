"""The base class of the targets that bring files to a place byte for byte."""

from __future__ import annotations

from collections.abc import Container, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property

from flow_assets.build.decision import why_due
from flow_assets.build.driver import Build
from flow_assets.common.errors import BuildError, MissingInput
from flow_assets.connectors.transfer.destination import TransferDestination
from flow_assets.connectors.transfer.file_set import FileSet, Receipt
from flow_assets.core.decision import Action, Decision, Staleness
from flow_assets.core.digests import definition_digests, digest
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.core.runtime import Runtime
from flow_assets.core.target import Target


class TransferTarget(Target):
    """A kind says what its `file_set` holds, and opens the `place` that it goes to."""

    def file_set(self, execution: Execution) -> FileSet:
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
        published = place.published()
        if not self.may_replace and place.is_taken(self.name):
            if self.scope.force:
                hint = "Remove it, or allow overwriting."
                refusal = BuildError(f"{place.uri} exists, and 'overwrite' is false", hint=hint)
                return Decision(Action.BUILD, refusal.message, published, refusal=refusal)
            return Decision(Action.SKIP, "it exists, and overwrite is false", published, keeps_any_output=True)
        receipt, is_old = place.receipt(), False
        try:
            file_set = self.file_set(execution)
            reason = why_due(
                self, published, receipt.target if receipt else None, lambda: self._change(receipt, file_set)
            )
            is_old = not reason and receipt is not None and receipt.source != file_set.version
        except MissingInput as missing:
            # The build fails and names the path, unless an earlier target fills it.
            reason = f"an input is missing: {missing.message}"
        action, keeps = Action.BUILD if reason else Action.SKIP, not (self.may_replace or self.scope.force)
        return Decision(action, reason or "up to date", published, needs_sweep=is_old, keeps_any_output=keeps)

    def follows_inputs(self, runtime: Runtime) -> bool:
        with self.place(runtime) as place:
            return self.may_replace and (receipt := place.receipt()) is not None and receipt.target == self.name

    def staleness(self, runtime: Runtime, snapshots: Container[str]) -> Staleness:
        with self.place(runtime) as place, runtime.execution() as execution:
            receipt, published = place.receipt() or Receipt(target=self.name), place.published()
            has_changed = bool(published.damage) or receipt.definition != self.definition_digest
            try:
                file_set = self.file_set(execution)
            except MissingInput:
                return Staleness.of(has_changed, has_expired=True)
        if receipt.source in (file_set.version, file_set.version_by_time):
            return Staleness.of(has_changed, has_expired=False)
        # A copy has no rows to count, so `minShare` goes by bytes.
        has_shrunk = sum(file_set.sizes.values()) < sum(receipt.sizes.values()) * runtime.project.settings.min_share
        has_expired = has_shrunk or len(file_set.sizes) < len(receipt.sizes or receipt.files)
        only_lost = file_set.sizes.items() < receipt.sizes.items()
        return Staleness.of(has_changed or not only_lost, has_expired and bool(file_set.sizes or receipt.sizes))

    def build(self, runtime: Runtime, report: BuildReport) -> None:
        with self.place(runtime) as place, runtime.execution() as execution:
            _Transfer(self, place, execution, runtime, report).run()

    def _change(self, receipt: Receipt | None, file_set: FileSet) -> str | None:
        if receipt is None or receipt.definition != self.definition_digest:
            return "the definition changed"
        return None if receipt.source in (file_set.version, file_set.version_by_time) else "the source changed"

    @cached_property
    def definition_digest(self) -> str:
        return digest(definition_digests(self.scope.unforced().entity("target", self.name)))


class _Transfer(Build):
    def __init__(
        self,
        target: TransferTarget,
        place: TransferDestination,
        execution: Execution,
        runtime: Runtime,
        report: BuildReport,
    ) -> None:
        super().__init__(runtime, report)
        self._target, self._place, self._execution, report.uri = target, place, execution, place.uri

    def decide(self) -> Decision:
        return self._target.decision(self._place, self._execution)

    @contextmanager
    def lock(self) -> Iterator[None]:
        # The source is listed first, so that a missing one leaves no folder behind.
        self._target.file_set(self._execution)
        with self._place.locked() as self._lock:
            yield

    def upgrade_record(self, decision: Decision) -> None:
        if decision.needs_sweep and (receipt := self._place.receipt()):
            self._place.note(receipt.of(self._target.file_set(self._execution)))

    def write(self, decision: Decision) -> None:
        target, place = self._target, self._place
        with self.runtime.phase(self.report, "publish"):
            place.deliver(target.file_set(self._execution), target.name, target.definition_digest, self._lock)
        self.report_output(Status.BUILT, place.published())
