"""The base class of the targets that only check data. Once passed, they are skipped until something changes."""

from __future__ import annotations

import os
import uuid
from pathlib import Path
from typing import ClassVar, Literal

from pydantic import ValidationError

from flow_assets.build.decision import why_due
from flow_assets.build.fingerprint import fingerprint_of_reading, why_unknowable
from flow_assets.common.errors import BuildError
from flow_assets.common.state_folder import keeping_state, state_folder
from flow_assets.core.digests import digest
from flow_assets.core.execution import Execution, Inputs
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.core.relations.destination import Published
from flow_assets.core.runtime import Runtime
from flow_assets.core.target import Target
from flow_assets.storage.build_record import Stored
from loader.entities import Read, reads_behind
from loader.phases import Phase


class _Pass(Stored):
    """A stored format; see docs/storage.md."""

    version: Literal[1]
    target: str
    fingerprint: str


class CheckTarget(Target):
    """A kind names its `phase`, and implements `judge`."""

    phase: ClassVar[Phase] = Phase.VERIFY

    def judge(self, execution: Execution, report: BuildReport) -> None:
        """Raise to fail. A status of `WITH_ERRORS` in the report is no pass either."""
        raise NotImplementedError

    def phases(self) -> set[Phase]:
        return {self.phase}

    def reads(self) -> list[Read]:
        return reads_behind(self)

    def why_needless(self, phase: Phase, runtime: Runtime) -> str | None:
        if not runtime.keeps_state:
            return None
        try:
            last = _Pass.model_validate_json(self._pass_file(runtime).read_bytes())
        except (OSError, ValidationError):
            return None

        def change() -> str | None:
            return None if last == self._pass(runtime, Inputs(runtime.stores)) else "a definition or an input changed"

        is_due = why_due(self, Published(loaded=True), last.target, change)
        return None if is_due else "it has passed, and nothing changed"

    def run_validation(self, runtime: Runtime, report: BuildReport) -> None:
        self.verify(runtime, report)

    def verify(self, runtime: Runtime, report: BuildReport) -> None:
        report.status = Status.VERIFIED
        inputs, file = Inputs(runtime.stores), self._pass_file(runtime)
        earned = self._pass(runtime, inputs) if runtime.keeps_state else None
        if runtime.keeps_state:
            with keeping_state(file.parent):
                # An earlier pass must not outlive a forced run that fails.
                file.unlink(missing_ok=True)
        with runtime.phase(report, "verify"), runtime.execution(inputs) as execution:
            self.judge(execution, report)
        if earned and report.status is Status.VERIFIED:
            with keeping_state(file.parent):
                file.parent.mkdir(parents=True, exist_ok=True)
                (draft := file.with_suffix(f".{uuid.uuid4().hex}")).write_text(earned.model_dump_json())
                os.replace(draft, file)

    def _pass(self, runtime: Runtime, inputs: Inputs) -> _Pass | None:
        """None where a pass today says nothing about tomorrow."""
        unforced = self.scope.unforced().entity("target", self.name) if self.scope.force else self
        try:
            if why_unknowable(self, inputs):
                return None
            state = fingerprint_of_reading(unforced, self.reads(), inputs)
        except BuildError:
            # Whatever needs the input will say what is wrong with it.
            return None
        return _Pass(version=1, target=self.name, fingerprint=digest([state.model_dump(), runtime.lenient]))

    def _pass_file(self, runtime: Runtime) -> Path:
        scope = self.scope
        key = digest([scope.project.name, self.name, scope.job.name if scope.job else "", scope.arguments])
        return state_folder(runtime.project) / "passes" / f"{key}.json"
