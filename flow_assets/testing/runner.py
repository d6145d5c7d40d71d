"""Runs tests: their targets in a sandbox, then their assertions. No Dagster, no hooks, no state."""

from __future__ import annotations

import tempfile
import threading
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cache
from pathlib import Path

from flow_assets.build.lifecycle.phases import run_phase
from flow_assets.core.assertions.base import AssertionVerdict, verdicts
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.core.runtime import Progress, Runtime
from flow_assets.core.target import Target
from flow_assets.engines.choice import interrupt_sail
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.errors import explain
from flow_assets.engines.spark.warm.session import side_session
from flow_assets.testing.definition import Test, read_test
from flow_assets.testing.sandbox import sandboxed
from loader.errors import FlowAssetsError, distinct, located
from loader.graph import TargetGraph
from loader.phases import Phase
from loader.resources import ResourceIndex


class AssertionOutcome(StrEnum):
    PASSED = "passed"
    WITH_ERRORS = "passed with errors"
    FAILED = "failed"
    EMPTY = "has no assertions"
    NOT_RUN = "not run"


@dataclass
class Result:
    """How one test went."""

    name: str
    assertions: list[str] = field(default_factory=list)
    """The names of all its assertions, whether or not they ran."""
    outcome: AssertionOutcome = AssertionOutcome.NOT_RUN
    reports: list[BuildReport] = field(default_factory=list)
    verdicts: list[AssertionVerdict] = field(default_factory=list)
    errors: list[FlowAssetsError] = field(default_factory=list)
    """The errors in the test's definition and in its targets."""
    shown: list[str] = field(default_factory=list)
    """What its targets printed."""
    seconds: float = 0.0

    @property
    def has_tolerated_errors(self) -> bool:
        return any(report.status is Status.WITH_ERRORS for report in self.reports)


class _Capturing(Progress):
    def __init__(self, shown: list[str]) -> None:
        self._shown = shown

    def show(self, text: str) -> None:
        self._shown.append(text)


@dataclass(frozen=True)
class Runner:
    runtime: Runtime
    keep_going: bool = False
    dry_run: bool = False
    """Only finds out whether each test could start, and which targets it would run."""

    def run_all(self, names: Sequence[str], workers: int = 1) -> Iterator[Result]:
        """A result for each name, in order. After a failure no further test starts, unless `keep_going`."""
        stop = threading.Event()

        def run(runner: Runner, name: str) -> Result:
            result = runner.run(name, may_start=not stop.is_set())
            if result.outcome is AssertionOutcome.FAILED and not self.keep_going:
                stop.set()
            return result

        if workers <= 1 or self.dry_run:
            yield from (run(self, name) for name in names)
            return
        spark, starting, interrupted = cache(self.runtime.start_spark), threading.Lock(), threading.Event()
        busy: dict[str, sql.SparkSession] = {}

        def run_apart(name: str) -> Result:
            @cache
            def session() -> sql.SparkSession:
                # A query that is interrupted on Sail would be tried again on Spark.
                if interrupted.is_set():
                    raise KeyboardInterrupt
                # In one session, the first test to end would take its settings away from the others.
                with starting:
                    busy[name] = opened = sessions.enter_context(side_session(spark()))
                sessions.callback(busy.pop, name)
                return opened

            with ExitStack() as sessions:
                return run(replace(self, runtime=replace(self.runtime, start_spark=session)), name)

        with ThreadPoolExecutor(workers) as pool:
            try:
                yield from pool.map(run_apart, names)
            except BaseException:
                stop.set()
                interrupted.set()
                interrupt_sail()
                for session in list(busy.values()):
                    with suppress(Exception):
                        session.interruptAll()
                raise

    def run(self, name: str, may_start: bool = True) -> Result:
        result, start = Result(name), time.perf_counter()
        try:
            test = read_test(self.runtime.project, name)
            result.assertions = list(test.assertions)
            if not (test.assertions and may_start):
                return result if test.assertions else replace(result, outcome=AssertionOutcome.EMPTY)
            sandbox = tempfile.TemporaryDirectory(prefix="flow-assets-test-", ignore_cleanup_errors=True)
            with sandbox as folder, located(test.location, test.label):
                self._run_in(Path(folder), test, result)
        except Exception as error:
            result.errors += distinct([explain(error)])
        if result.errors or not all(verdict.passed for verdict in result.verdicts):
            result.outcome = AssertionOutcome.FAILED
        elif not self.dry_run:
            result.outcome = AssertionOutcome.WITH_ERRORS if result.has_tolerated_errors else AssertionOutcome.PASSED
        return replace(result, seconds=time.perf_counter() - start)

    def _run_in(self, folder: Path, test: Test, result: Result) -> None:
        scope = sandboxed(test, folder)
        targets, assertions = test.targets_in(scope), test.assertions_in(scope)
        runtime = replace(
            self.runtime,
            keeps_state=False,
            batch=uuid.uuid4().hex,
            rebuilt=ResourceIndex(),
            progress=_Capturing(result.shown),
        )
        self._build(targets, runtime, result)
        if not self.dry_run and (self.keep_going or not (result.errors or result.has_tolerated_errors)):
            result.verdicts += runtime.executed(lambda on: list(verdicts(assertions, on, self.keep_going)), assertions)

    def _build(self, targets: Mapping[str, Target], runtime: Runtime, result: Result) -> None:
        """Runs the targets' phases up to verify. Nothing is destroyed, since the sandbox is removed whole."""
        failed: set[str] = set()
        for phase in Phase.VERIFY.lifecycle:
            graph = TargetGraph(targets, phase)
            for name in graph.order:
                if not failed.isdisjoint([name, *graph.upstream[name]]):
                    failed.add(name)
                    continue
                result.reports.append(report := BuildReport(name, phase=phase))
                if not self.dry_run:
                    run_phase(targets[name], phase, runtime, report, builds_next=True)
                if report.error:
                    result.errors.append(report.error)
                    failed.add(name)
                    if not self.keep_going:
                        return
