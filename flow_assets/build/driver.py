"""The loop that every target with a stored output goes through: decide, lock, decide again, write."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, ExitStack

from flow_assets.core.decision import Action, Decision
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.core.relations.destination import Published
from flow_assets.core.runtime import Runtime


class Build(ABC):
    """One build of one partition. A subclass says how its kind of output is compared, locked and written."""

    def __init__(self, runtime: Runtime, report: BuildReport) -> None:
        self.runtime, self.report = runtime, report

    def run(self) -> None:
        decision = self._decided()
        if decision.action is Action.SKIP and not decision.needs_sweep:
            return self.report_output(Status.SKIPPED, decision.published)
        with ExitStack() as held:
            with self.runtime.phase(self.report, "lock"):
                held.enter_context(self.lock())
            return self.run_locked()

    def run_locked(self) -> None:
        """Decides again, since another writer may have done the work while this one waited for the lock."""
        decision = self._decided()
        if decision.refusal:
            raise decision.refusal
        if decision.action is not Action.SKIP:
            return self.write(decision)
        self.upgrade_record(decision)
        return self.report_output(Status.SKIPPED, decision.published)

    def _decided(self) -> Decision:
        with self.runtime.phase(self.report, "decide"):
            decision = self.decide()
        self.report.reason = decision.reason
        return decision

    @abstractmethod
    def decide(self) -> Decision: ...

    @abstractmethod
    def lock(self) -> AbstractContextManager[object]: ...

    @abstractmethod
    def write(self, decision: Decision) -> None:
        """Stages, verifies and publishes the output, and calls `report_output`."""

    @abstractmethod
    def upgrade_record(self, decision: Decision) -> None:
        """Rewrites the record of an output that is up to date, if an earlier release wrote that record."""

    def report_output(self, status: Status, published: Published) -> None:
        report = self.report
        report.status, report.version = status, published.version if published.loaded else None
        report.files, report.bytes = published.files, published.bytes
        if record := published.record:
            report.input_columns, report.columns, report.findings = (
                record.input_columns,
                record.columns,
                record.findings,
            )
            report.rows = record.rows if report.rows is None else report.rows
