from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Literal

from flow_assets.build.writing_target import WritingTarget
from flow_assets.core.decision import Action, Decision
from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.core.relations.removal import RelationRemoval
from flow_assets.core.runtime import Progress, Runtime
from flow_assets.engines.spark import sql
from flow_assets.kinds.datasets.base import Dataset
from flow_assets.kinds.targets.schema_file_base import SchemaFileTarget
from flow_assets.storage.stores import Stores
from loader.entities import Read
from loader.field_types import Column
from loader.models import Mark, Model
from loader.phases import Phase
from loader.resources import Resource

_SCHEMA_DUE = "the schema file is out of date"


class SchemaFile(Model):
    file: Annotated[str, Mark.PATH]
    """The file that is written."""
    format: str = "avro"
    """`avro` or `spark`."""


class _SourceSchema(SchemaFileTarget):
    """The part of a copy that writes its schema file."""

    source: Dataset

    def own_reads(self) -> list[Read]:
        return self.source.own_reads()

    def columns(self, execution: Execution) -> list[Column]:
        return self.source.describe(execution)


class CopyTarget(WritingTarget):
    """Writes the rows of one dataset to another. It neither creates nor destroys that one.

    ```yaml
    kind: copy
    source: {kind: relation, relation: people_file}
    target: {kind: file, format: parquet, location: $basedir/export/people}
    schema: {file: $basedir/export/people.avsc}
    ```
    """

    kind: Literal["copy"]
    source: Dataset
    target: Dataset
    """Of kind `relation` or `file`."""
    schema_: Annotated[SchemaFile | None, Mark.COSMETIC] = None
    """A file for the columns of the source. It is all that destroy removes."""

    def validate_definition(self) -> None:
        _ = self._schema_file

    @cached_property
    def _schema_file(self) -> _SourceSchema | None:
        if (wanted := self.schema_) is None:
            return None
        part = _SourceSchema(kind=self.kind, name=self.name, source=self.source, file=wanted.file, format=wanted.format)
        part._origin = wanted.origin
        part.validate_definition()
        return part

    def phases(self) -> set[Phase]:
        return {Phase.BUILD, Phase.VERIFY, Phase.TRUNCATE} | ({Phase.DESTROY} if self.schema_ else set())

    def reads(self) -> list[Read]:
        return super().reads() + self.source.own_reads()

    def output(self) -> Read:
        return self.target.output()

    def provides(self) -> list[Resource]:
        return super().provides() + (self._schema_file.provides() if self._schema_file else [])

    def rows(self, execution: Execution) -> sql.DataFrame:
        return self.source.frame(execution).drop(*self.output().selection)

    def lineage(self, tracer: Tracer) -> Columns:
        return self.source.lineage(tracer)

    def why_needless(self, phase: Phase, runtime: Runtime) -> str | None:
        if not self._schema_file:
            return super().why_needless(phase, runtime)
        reason = self._schema_file.why_needless(phase, runtime)
        return reason if phase is Phase.DESTROY or reason is None else super().why_needless(phase, runtime)

    def decide(self, runtime: Runtime) -> Decision:
        decision = super().decide(runtime)
        side = self._schema_file.decide(runtime) if self._schema_file else None
        if side and side.refusal and not decision.refusal:
            return replace(decision, action=Action.BUILD, reason=side.reason, refusal=side.refusal)
        if decision.action is Action.SKIP and side and side.action is Action.BUILD:
            return replace(decision, action=Action.BUILD, reason=_SCHEMA_DUE, is_final=False, keeps_any_output=False)
        return decision

    def build(self, runtime: Runtime, report: BuildReport) -> None:
        if self._schema_file and (due := self._schema_file.decide(runtime)).action is Action.BUILD:
            if due.refusal:
                raise due.refusal
            # Columns that the format cannot hold fail the build before any row is published.
            with runtime.execution() as execution:
                self._schema_file.text(execution)
        super().build(runtime, report)
        if self._schema_file:
            side = BuildReport(report.target, report.partition)
            self._schema_file.build(replace(runtime, progress=Progress()), side)
            if side.status is Status.BUILT and report.status is Status.SKIPPED:
                report.status, report.reason = Status.BUILT, _SCHEMA_DUE

    def verify(self, runtime: Runtime, report: BuildReport) -> None:
        if self._schema_file:
            self._schema_file.verify(runtime, BuildReport(report.target, report.partition))
        if super().why_needless(Phase.VERIFY, runtime) is None:
            super().verify(runtime, report)

    def removals(self, phase: Phase, stores: Stores) -> list[RelationRemoval]:
        return super().removals(phase, stores) if phase is Phase.TRUNCATE else []

    def removed(self, phase: Phase, stores: Stores) -> list[Resource]:
        return super().removed(phase, stores) + (self._schema_file.removed(phase, stores) if self._schema_file else [])

    def refuse_removal(self, phase: Phase, runtime: Runtime) -> None:
        super().refuse_removal(phase, runtime)
        if self._schema_file:
            self._schema_file.refuse_removal(phase, runtime)

    def truncate(self, runtime: Runtime, report: BuildReport) -> None:
        self.refuse_removal(Phase.TRUNCATE, runtime)
        self.destroy(runtime, report)
        if super().why_needless(Phase.TRUNCATE, runtime) is None:
            super().truncate(runtime, report)

    def destroy(self, runtime: Runtime, report: BuildReport) -> None:
        if self._schema_file and self._schema_file.why_needless(report.phase, runtime) is None:
            # The rows stay, so Dagster is told of nothing that was emptied.
            self._schema_file.destroy(runtime, replace(report))
