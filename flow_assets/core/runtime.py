"""What the builds of one run share."""

from __future__ import annotations

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

from flow_assets.core.engine_needs import why_definitions_need_spark
from flow_assets.core.execution import Execution, Inputs
from flow_assets.core.metrics.meter import Meter
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.engines.choice import (
    attempt_session,
    chosen_engine,
    on_an_engine,
    require_spark,
    spark_session,
    why_project_needs_spark,
)
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.errors import explain
from flow_assets.engines.spark.interrupts import restoring_ctrl_c
from flow_assets.storage.stores import Stores
from flow_assets.storage.transfers import Transfer
from loader.engine_settings import EngineChoice
from loader.entities import Target
from loader.project import Project
from loader.resources import ResourceIndex

T = TypeVar("T")


class Progress:
    """Receives the progress of builds. This default prints only their results."""

    def phase(self, report: BuildReport, name: str) -> None: ...

    def transferring(self, transfer: Transfer) -> None: ...

    def finished(self, report: BuildReport) -> None: ...

    def show(self, text: str) -> None:
        """Prints the result of a target such as `console`."""
        print(text)


@dataclass
class Runtime:
    project: Project
    stores: Stores
    start_spark: Callable[[], sql.SparkSession]
    lenient: bool = False
    progress: Progress = field(default_factory=Progress)
    batch: str = field(default_factory=lambda: uuid.uuid4().hex)
    """An id that a run shares with its retries."""
    forced_since: float | None = None
    """When the backfill began that the run is part of. What another of its runs has built is not forced again."""
    rebuilt: ResourceIndex[str] = field(default_factory=ResourceIndex)
    min_share: float | None = None
    """The share of its rows that a partition has to keep. Set for builds that nobody has asked for."""
    allow_empty: bool = False
    """Whether source files without a record may empty a partition."""
    take_over: bool = False
    """Whether data that the project did not write may be replaced or removed."""
    keeps_state: bool = True
    """False in a test, which neither uses nor changes what the state folder remembers."""
    why_spark: str | None = None
    """Why none of the run's work may go to Sail, such as the user's own Spark resource."""
    _report: BuildReport | None = field(default=None, init=False)
    """The report of the target that is being built."""

    def __post_init__(self) -> None:
        self.stores.start_spark, self.stores.keeps_state = self._spark_for_hive, self.keeps_state
        self.stores.take_over = self.take_over

    def execution(self, inputs: Inputs | None = None) -> Execution:
        meter = Meter(self._report, self.project.settings.metrics.count_mappings)
        session = partial(attempt_session, self.start_spark)
        return Execution(self.project, inputs or Inputs(self.stores), session, self.lenient, meter)

    def _spark_for_hive(self) -> sql.SparkSession:
        require_spark("Hive")
        return spark_session(self.start_spark)

    def computed(self, work: Callable[[], T], uses: object = ()) -> T:
        """Run `work` on the right engine. It may be called twice. `uses` holds the definitions that it starts from.

        An execution that is made outside of this runs on Spark.
        """
        choice = chosen_engine(self.project)
        return on_an_engine(work, choice, None if choice is EngineChoice.SPARK else self.why_never_sail(uses))

    def executed(self, work: Callable[[Execution], T], uses: object = ()) -> T:
        """Like `computed`, with an execution of its own for each attempt."""

        def attempt() -> T:
            with self.execution() as execution:
                return work(execution)

        return self.computed(attempt, uses)

    def why_never_sail(self, uses: object) -> str | None:
        """The need for Spark that shows in the settings and the kinds, before any SQL is planned."""
        return self.why_spark or why_project_needs_spark(self.project) or why_definitions_need_spark(uses)

    def run(self, phase: Callable[[Runtime, BuildReport], None], target: Target, report: BuildReport) -> None:
        """Run a phase of a target, such as its `build`. A dropped attempt leaves only its time in the report."""
        before = {name: copy(value) for name, value in vars(report).items() if name != "seconds"}

        def attempt() -> None:
            vars(report).update({name: copy(value) for name, value in before.items()})
            phase(self, report)

        self.computed(attempt, target)

    def note_rebuilt(self, target: Target) -> None:
        for resource in target.provides():
            self.rebuilt.add(resource, target.name)

    def rebuilt_upstream(self, target: Target) -> list[str]:
        """The names of the targets that this run has built and whose output the given target reads."""
        return [name for resource in target.requires() for name in self.rebuilt.overlapping(resource)]

    @contextmanager
    def phase(self, report: BuildReport, name: str) -> Iterator[None]:
        self.progress.phase(report, name)
        start = time.perf_counter()
        try:
            yield
        finally:
            report.seconds[name] = report.seconds.get(name, 0.0) + time.perf_counter() - start

    @contextmanager
    def reporting(self, target: Target, report: BuildReport) -> Iterator[None]:
        """Put the block's failure into the report, in a user's words. An interruption goes on up."""
        # In a run that Dagster starts, the first build has the job's earlier phases inside it.
        outer, self._report, report.started = self._report, report, datetime.now(UTC)
        try:
            with restoring_ctrl_c():
                yield
        except Exception as error:
            report.status, report.error = Status.FAILED, explain(error)
            if report.error is not error:
                report.error.__cause__ = error
            if report.error.entity is None:
                report.error.location, report.error.entity = target.origin.location, target.label
        except BaseException:
            report.status = Status.CANCELLED
            raise
        finally:
            self._report, report.ended = outer, datetime.now(UTC)
            if report.status is Status.BUILT:
                self.note_rebuilt(target)
            self.progress.finished(report)
